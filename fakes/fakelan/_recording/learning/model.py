"""The state and the writes that explain a session, found by trying them on it until nothing contradicts them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ..._engine.data import MISSING, Path, Select, get
from .creations import creations, find_creators
from .documents import Documents, Sighting
from .effects import Effects, moving_part
from .events import Event, Shown
from .history import NEVER, Arrival, History, surprises
from .subjects import find_subjects, forget, route_of
from .ties import Ties, find_clues
from .trees import absolute, is_relative, placed, top_of
from .writes import Add, Copy, Create, Write

State = dict[str, Any]
_ROUNDS = 8


@dataclass
class Model:
    """A first state, and the writes that lead from it through the session.

    `writes` are by command. `moving` places change by themselves. `twins` repeat another place's value. `before` and
    `after` are the state around each event's writes. `seen` is the state as each output shows it, and `moved` has the
    moving places that had to change for that.
    """

    first: State
    writes: dict[Event, list[Write]]
    creators: dict[Event, Arrival]
    moving: set[Path]
    twins: dict[Path, Path]
    refuted: set[Event]
    before: list[State] = field(default_factory=list)
    after: list[State] = field(default_factory=list)
    seen: dict[Shown, State] = field(default_factory=dict)
    moved: dict[Shown, list[Path]] = field(default_factory=dict)

    def mounts(self, shown: Shown) -> dict[Path, Path]:
        """An output's mounts on the documents that some command writes."""
        return {at: path for at, path in shown.mounts.items() if path[0] in self.first}

    def finds_item(self, event: Event) -> bool:
        return not (event.id_path and event.item) or get(self.before[event.time], event.item) is not MISSING


def infer(events: list[Event], documents: Documents) -> Model | None:
    """The model of a session, or None if no command explains any change."""
    find_subjects(events, documents)
    history = History(events, documents.sightings)
    creators = find_creators(history)
    clues = find_clues(history, set(creators))
    known = {
        moving_part(change.path)
        for change in history.changes
        if change.since != NEVER and not history.between(change.since, change.time, 1)
    }
    untied: set[Path] = set()
    apart: set[Path] = set()
    for _ in range(_ROUNDS):
        moving = set(known)
        ties = Ties(history, clues, lambda path: path in untied or top_of(path, known) is not None)
        writes: dict[Event, list[Write]] = defaultdict(list, {e: [*own] for e, own in ties.of.items()})
        writes |= {event: [create] for event, create in creations(creators).items()}
        twins = _twins(ties, documents, apart)
        _write_twins(writes, twins)
        Effects(history, writes, moving)
        _write_twins(writes, twins)
        if derived := _derived(writes, moving):
            known.update(derived)
            continue
        if strays := _strays(writes):
            forget(events, strays)
            continue
        live = {write.target[0] for own in writes.values() for write in own}
        if not live:
            return None
        forget(events, {route_of(event) for event in events if event.item and event.item[0] not in live})
        model = Model(_first(history, live, writes, twins), writes, creators, moving, twins, ties.refuted)
        if not (misses := _simulate(model, events, history.sightings)):
            return model
        tied = {absolute(copy.target, event.item) for event, own in ties.of.items() for copy in own}
        for path in misses:
            is_twin = path in twins or path in twins.values()
            (apart if is_twin else untied if path in tied else known).add(moving_part(path))
    return None


def _derived(writes: dict[Event, list[Write]], moving: set[Path]) -> set[Path]:
    """The places that follow a command to one item, in another that also moves by itself, as a room does."""
    restless = {
        path[:size] for path in moving for size in range(2, len(path)) if type(path[size - 1]) is Select
    }
    return {
        write.target
        for event, own in writes.items()
        if event.id_path and any(is_relative(each.target) for each in own)
        for write in own
        if top_of(write.target, restless)
    }


def _strays(writes: dict[Event, list[Write]]) -> set[Any]:
    """The routes that name an item and write outside it, so that another id would write elsewhere."""
    return {
        route_of(event)
        for event, own in writes.items()
        if event.id_path and any(not is_relative(each.target) and not isinstance(each, Add) for each in own)
    }


def _twins(ties: Ties, documents: Documents, apart: set[Path]) -> dict[Path, Path]:
    """Places in different documents that one sent value goes to. The earliest document keeps the value."""
    order = {name: number for number, name in enumerate(documents.catalogue.documents)}
    twins: dict[Path, Path] = {}
    for copies in {tuple(own) for own in ties.of.values()}:
        groups: dict[Any, list[Path]] = defaultdict(list)
        for copy in copies:
            if Select not in map(type, copy.target) and copy.target not in apart:
                groups[copy.source, copy.conversion].append(twins.get(copy.target, copy.target))
        for places in groups.values():
            main = min(places, key=lambda each: (order[each[0]], repr(each)))
            others = [each for each in places if each[0] != main[0]]
            twins = {k: main if v in others else v for k, v in twins.items()} | dict.fromkeys(others, main)
    return dict(sorted(twins.items(), key=repr))


def _write_twins(writes: dict[Event, list[Write]], twins: dict[Path, Path]) -> None:
    """What writes one of them writes all."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    for twin, main in twins.items():
        groups[main].append(twin)
    for own in writes.values() if twins else ():
        for write in list(own):
            main = twins.get(write.target, write.target)
            for place in [main, *groups[main]] if main in groups else ():
                if all(each.target != place for each in own):
                    own.append(type(write)(**{**vars(write), "target": place}))


def _first(
    history: History, live: set[str], writes: dict[Event, list[Write]], twins: dict[Path, Path]
) -> State:
    state = {name: value for name, value in history.first.items() if name in live}
    firsts: dict[Path, Arrival] = {}
    for arrival in history.arrivals:
        firsts.setdefault(arrival.path, arrival)
    for event, own in writes.items():
        if (
            event.item
            and any(isinstance(each, Create) for each in own)
            and event.item in firsts
            and firsts[event.item].time >= event.time
        ):
            state = placed(state, event.item, MISSING)
    for twin, main in twins.items():
        places = [main, *(each for each in twins if twins[each] == main)]
        value = get(history.first, min(places, key=lambda each: history.seen_after(each, 0)[0]))
        state = placed(placed(state, main, value), twin, value)
    return state


def _simulate(model: Model, events: list[Event], sightings: list[Sighting]) -> set[Path]:
    """Runs the session on the model, and gives the places where it is wrong."""
    by_time: dict[int, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        if sighting.path[0] in model.first:
            by_time[sighting.time].append(sighting)
    state, misses = model.first, set()
    for event in events:
        model.before.append(state)
        for write in model.writes.get(event, ()) if model.finds_item(event) else ():
            place = absolute(write.target, event.item)
            if get(state, place[:-1]) is MISSING:
                misses.add(place)
            state = placed(state, place, _written(write, event, get(state, place), model))
        model.after.append(state)
        for sighting in by_time.get(event.time, ()):
            for path, _, new in surprises(state, sighting):
                state = placed(state, path, new)
                if (top := top_of(path, model.moving)) and sighting.shown:
                    model.moved.setdefault(sighting.shown, []).append(top)
                elif not top:
                    misses.add(path)
            if sighting.shown:
                model.seen[sighting.shown] = state
        if model.writes.get(event):  # what moved with a write is a part of that change
            model.after[-1] = state
    return misses


def _written(write: Write, event: Event, old: Any, model: Model) -> Any:
    if isinstance(write, Copy):
        return write.conversion(event.request.values[write.source])
    return model.creators[event].value if isinstance(write, Create) else write.after(old)
