"""Finds the requests that name an item of a list by its id, so that what is learned of one holds for all."""

from collections import defaultdict
from collections.abc import Hashable

from ..._engine.data import MISSING, Path, Select
from .documents import Documents, Sighting
from .events import Event
from .likeness import Catalogue
from .requests import Request
from .trees import is_under, leaves
from .words import NUMBER, are_related, is_id

_LISTS = 20  # an id that more lists have is looked for in none


def find_subjects(events: list[Event], documents: Documents) -> None:
    """Set each event's `item` and `id_path`, and add the sightings of items that were found to be gone."""
    catalogue = documents.catalogue
    owners: dict[str, list[Path]] = defaultdict(list)
    for path, items in catalogue.lists.items():
        for text in items:
            owners[text].append(path)
    if not owners:
        return
    routes: dict[Hashable, Path] = {}
    for event in {event.key: event for event in events if not event.is_refused}.values():
        for path in _id_paths(event.request):
            lists = owners.get(str(event.request.values[path]), [])
            found = [each for each in lists if len(lists) <= _LISTS and _names(event, path, each, catalogue)]
            if len(found) == 1:
                routes.setdefault(event.request.route(path), found[0])
    for event in events if routes else ():
        for path in _id_paths(event.request):
            if where := routes.get(event.request.route(path)):
                event.id_path, event.item = path, _item(where, str(event.request.values[path]), catalogue)
                break
    reads = [event for event in events if event.item and event.is_read and not _shows(event, event.item)]
    forget(events, {route_of(event) for event in reads if not event.is_refused and not _is_empty(event)})
    _see_removals(events, documents)


def route_of(event: Event) -> Hashable:
    return event.request.route(event.id_path or ())


def forget(events: list[Event], routes: set[Hashable]) -> None:
    """Requests of these routes are learned for each id apart."""
    for event in events if routes else ():
        if event.id_path and route_of(event) in routes:
            event.item = event.id_path = None


def _id_paths(request: Request) -> list[Path]:
    found = []
    for path, value in request.values.items():
        is_alone = type(path[-1]) is int and (*path[:-1], 1) not in request.values
        if type(value) in (str, int) and path != request.verb_path and len(path) > 1:
            is_positional = type(path[-1]) is int and not is_id(path[-2])
            if is_id(path[-1]) or is_positional or (is_alone and is_id(path[-2])):
                found.append(path)
    return found


def _names(event: Event, path: Path, where: Path, catalogue: Catalogue) -> bool:
    """Whether the value at `path`, which is an id in the list at `where`, is meant as one."""
    request, text = event.request, str(event.request.values[path])
    if event.is_read:
        return _shows(event, (*where, catalogue.lists[where][text]))
    if len(text) > 7 and any(map(str.isdigit, text)):
        return True
    if path[0] == "path":
        return (
            request.segments[: path[1]] == catalogue.documents[where[0]].request.segments and len(where) < 3
        )
    said = " ".join([request.title(), *(step for step in path[1:] if type(step) is str)])
    return any(map(is_id, path[-2:])) and are_related(said, str(where[-1]))


def _item(where: Path, text: str, catalogue: Catalogue) -> Path:
    items = catalogue.lists[where]
    key, example = next(iter(items.values()))
    is_number = type(example) is int and NUMBER.fullmatch(text) and "." not in text
    return (*where, items.get(text) or Select(key, int(text) if is_number else text))


def _shows(event: Event, item: Path) -> bool:
    paths = [path for shown in event.shown if shown.is_answer for path in shown.mounts.values()]
    return bool(paths) and all(is_under(path, item) for path in paths)


def _is_empty(event: Event) -> bool:
    """Whether the answer is an empty list, in an envelope or not."""
    values = [value for shown in event.shown for _, value in leaves(shown.body.tree, ())]
    return [] in values and len(values) < 6


def _see_removals(events: list[Event], documents: Documents) -> None:
    """A read that finds nothing, straight after a command to that item, shows that the item is gone."""
    commanded: set[Path] = set()
    for event, after in zip(events, [*events[1:], None], strict=True):
        if not event.item:
            continue
        is_retried = after is not None and after.key == event.key and not after.is_refused
        if event.is_command:
            commanded.add(event.item)
        elif event.is_read and _shows(event, event.item):
            commanded.discard(event.item)
        elif event.is_read and event.item in commanded and not (event.is_refused and is_retried):
            documents.sightings.append(Sighting(event.time, event.item, MISSING, None, None))
    documents.sightings.sort(key=lambda each: each.time)
