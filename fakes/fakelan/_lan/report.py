"""The text that a failing test shows: what went wrong, and the traffic before it."""

import traceback
from collections import Counter
from collections.abc import Callable
from itertools import islice
from operator import attrgetter

from .._engine.journal import Entry
from .._errors import FakelanError
from .device_server import DeviceServer

_EXPLAINED = 10


def traffic(servers: list[DeviceServer], lines: list[Entry], count: int, seed: int) -> str:
    logs = [server.engine.log for server in servers]
    entries = [entry for log in logs for entry in islice(reversed(log.entries), count)] + lines
    shown = sorted(entries, key=attrgetter("order"))[-count:]
    earlier = sum(len(log.entries) + log.dropped for log in logs) + len(lines) - len(shown)
    devices = ", ".join(f"{server.name} at {server.engine.info['url']}" for server in servers[:10])
    head = [f"seed {seed}; {devices or 'no devices'}{', ...' if len(servers) > 10 else ''}"]
    if earlier:
        head.append(f"({earlier} earlier entries)")
    pending = [
        f"{server.name} is waiting on {what}"
        for server in servers
        for listener in server.ports.listeners.values()
        for stream in listener.streams
        if (what := stream.reader.unfinished())
    ]
    failed = {entry.rule for log in logs for entry in log.entries if entry.problem}
    unused = [
        f"{server.name}: the on() at {rule.place} has answered nothing"
        for server in servers
        for rule in server.test_rules
        if rule not in server.engine.uses and rule.place not in failed
    ]
    return "\n".join(
        [*head, *([*map(str, shown), *pending[:10]] or ["no traffic"]), *dict.fromkeys(unused[:10])]
    )


def problems(
    servers: list[DeviceServer], is_expected: Callable[[Entry], bool], errors: list[BaseException | str]
) -> str:
    """Takes the problems from the journals. The same one again is counted, not repeated."""
    found: list[Entry] = []
    more = 0
    for server in servers:
        kept, dropped = server.engine.log.take_problems()
        found += [entry for entry in kept if not is_expected(entry)]
        more += dropped
    if not (found or more or errors):
        return ""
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
