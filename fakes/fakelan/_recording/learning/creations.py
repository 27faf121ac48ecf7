"""Finds the commands that add an item to a list, and which of their values the item keeps."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from ..._engine.data import MISSING, Path, Select, get
from .events import Event
from .history import NEVER, Arrival, History
from .trees import id_of, leaves, relative
from .words import are_related, is_id, is_telling
from .writes import SAME, Copy, Create, conversions


def find_creators(history: History) -> dict[Event, Arrival]:
    """The commands that made an item, with its arrival. It sets each one's `item`."""
    announcers: dict[str, list[Event]] = defaultdict(list)
    for event in history.commands if history.arrivals else ():
        for text in _announced(event):
            announcers[text].append(event)
    found: dict[Event, Arrival] = {}
    for arrival in history.arrivals:
        window = [each for each in history.between(arrival.since, arrival.time) if each not in found]
        latest = announcers.get(str(arrival.path[-1].value), [])[-16:]
        named = [each for each in latest if arrival.since < each.time <= arrival.time and each not in found]
        if arrival.since == NEVER:
            suspects = [each for each in named if _sent(each, arrival.value)][:1]
        else:
            suspects = named[:1] or [each for each in window if _sent(each, arrival.value)] or window
        if len(suspects) == 1 and suspects[0].item in (None, arrival.path):
            found[suspects[0]] = arrival
            suspects[0].item, suspects[0].id_path = arrival.path, None
    return found | _makers_of_entries(history)


def _makers_of_entries(history: History) -> dict[Event, Arrival]:
    """The commands that added an entry to a mapping of mappings.

    Other commands that name an entry get it as their `item` too.
    """
    found: dict[Event, Arrival] = {}
    for path, old, new, since, time in history.changes:
        if old is MISSING and type(new) is dict and since != NEVER and type(path[-1]) is str:
            makers = [
                each for each in history.between(since, time) if _naming(each, path[-1]) and not each.item
            ]
            if len(makers) == 1 and Select not in map(type, path):
                found[makers[0]], makers[0].item = Arrival(path, new, since, time), path
    mappings = {arrival.path[-1]: arrival.path[:-1] for arrival in found.values()}
    for event in history.commands if mappings else ():
        for source, value in event.request.arguments() if not event.item else ():
            if type(value) is str and value in mappings:
                event.item, event.id_path = (*mappings[value], value), source
                break
    return found


def _naming(event: Event, name: str) -> bool:
    return is_telling(name) and any(
        event.request.values[each] == name for each in event.request.holding(name)
    )


def _announced(event: Event) -> set[str]:
    """The ids in a short answer that its request lacks."""
    return {
        str(value)
        for shown in event.shown
        if shown.is_answer and all(len(path) > 1 for path in shown.mounts.values())
        for path, value in leaves(shown.body.tree, ("",))
        if (is_id(path[-1]) or path[-1] in ("rid", "result"))
        and ("json", *path[1:]) not in event.request.loose
        if len(path) < 5 and not any(map(is_id, (each[-1] for each in event.request.holding(value))))
    }


def _sent(event: Event, item: Any) -> bool:
    return any(is_telling(value) and event.request.holding(value) for _, value in leaves(item, ()))


def creations(creators: dict[Event, Arrival]) -> dict[Event, Create]:
    groups: dict[Hashable, list[Event]] = defaultdict(list)
    for event, arrival in creators.items():
        sources = frozenset(path for path, _ in event.request.arguments())
        named = event.request.holding(id_of(arrival.path).value)
        groups[event.request.route(named[0] if named else ()), sources, arrival.path[:-1]].append(event)
    found: dict[Event, Create] = {}
    for events in groups.values():
        first = creators[events[0]]
        copies = [_copy(events, creators, path, value) for path, value in leaves(first.value, ())]
        if not id_of(first.path).key:
            copies.append(Copy(("",), events[0].request.holding(first.path[-1])[0], SAME))
        create = Create(relative(first.path, first.path), tuple(filter(None, copies)))
        found |= dict.fromkeys(events, create)
    return found


def _copy(events: list[Event], creators: dict[Event, Arrival], path: Path, value: Any) -> Copy | None:
    request = events[0].request
    for source in sorted(request.holding(value), key=lambda each: each[-1] != path[-1]):
        is_own_id = path == (id_of(creators[events[0]].path).key,)
        is_named = source[-1] == path[-1] or are_related(request.name_of(source), str(path[-1]))
        if not (is_named or (is_telling(value) and not (is_own_id and source[0] != "path"))):
            continue
        for conversion in conversions(request.values[source], value):
            pairs = (
                (conversion(each.request.values[source]), get(creators[each].value, path)) for each in events
            )
            if all(sent is not MISSING and shown in (sent, MISSING) for sent, shown in pairs):
                return Copy(path, source, conversion)
    return None
