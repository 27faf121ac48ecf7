"""The text that a failing test shows: what went wrong, and the traffic before it."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from operator import attrgetter

from .._engine.journal import Entry
from .._errors import FakelanError
from .station import Station

_EXPLAINED = 10


def traffic(stations: list[Station], lines: list[Entry], count: int, seed: int) -> str:
    logs = [station.engine.log for station in stations]
    entries = [entry for log in logs for entry in islice(reversed(log.entries), count)] + lines
    shown = sorted(entries, key=attrgetter("order"))[-count:]
    earlier = sum(len(log.entries) + log.dropped for log in logs) + len(lines) - len(shown)
    devices = ", ".join(f"{station.name} at {station.engine.facts['url']}" for station in stations[:10])
    head = [f"seed {seed}; {devices or 'no devices'}{', ...' if len(stations) > 10 else ''}"]
    if earlier:
        head.append(f"({earlier} earlier entries)")
    pending = [
        f"{station.name} is waiting on {what}"
        for station in stations
        for listener in station.ports.listeners.values()
        for stream in listener.streams
        if (what := stream.reader.unfinished())
    ]
    return "\n".join([*head, *([*map(str, shown), *pending[:10]] or ["no traffic"])])


def problems(
    stations: list[Station], is_expected: Callable[[Entry], bool], errors: Iterable[BaseException | str]
) -> str:
    """Takes the problems from the journals. The same one again is counted, not repeated."""
    found: list[Entry] = []
    more = 0
    for station in stations:
        kept, dropped = station.engine.log.take_problems()
        found += [entry for entry in kept if not is_expected(entry)]
        more += dropped
    first: dict[tuple[str, str], Entry] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for entry in sorted(found, key=attrgetter("order")):
        assert entry.problem
        first.setdefault((entry.device, entry.problem.title), entry)
        counts[entry.device, entry.problem.title] += 1
    parts = []
    for key, entry in islice(first.items(), _EXPLAINED):
        title, newline, details = str(entry.problem).partition("\n")
        times = f" ({counts[key]} times)" if counts[key] > 1 else ""
        parts.append(f"{entry.device}: {title}{times}{newline}{details}")
    more += sum(islice(counts.values(), _EXPLAINED, None))
    if more:
        parts.append(f"and {more} more")
    for error in errors:
        if isinstance(error, str | FakelanError):
            parts.append(str(error))
        else:
            parts.append("".join(traceback.format_exception(error)).rstrip())
    if any(entry.unmatched for entry in found):
        parts.append("Add a rule, or call lan.expect_unmatched() if this is what the test is about.")
    return "\n".join(parts)
