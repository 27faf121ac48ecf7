"""Finds the pushes that follow every change of a place, whoever makes it, and writes them as `on_change`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from ..._engine.data import MISSING, Path, Select, get
from ..rules.interaction import Spec
from .events import Event, Shown
from .messages import Files, message, signature
from .model import Model
from .session import is_address
from .templates import Case, Scope
from .trees import SUBJECT, absolute, common_start, is_relative, is_under, relative, spelled

Push = tuple[Event, Shown]


def watches(model: Model, events: list[Event], files: Files) -> tuple[list[Spec], set[Shown]]:
    """The steps of `on_change`, and the outputs that they send."""
    writers = [
        event
        for event in events
        if model.after[event.time] is not model.before[event.time] or model.writes.get(event)
    ]
    kinds: dict[Hashable, list[Push]] = defaultdict(list)
    for event in writers:
        for shown in event.shown:
            if (to := shown.output.to or event.call.channel) and model.mounts(shown):
                _, *rest = signature(model, shown, _item(model, shown))
                kinds[to, *rest].append((event, shown))
    steps, sent = [], set[Shown]()
    for pushes in kinds.values():
        if all(shown.is_answer for _, shown in pushes):
            continue
        for place in _places(model, pushes):
            if (own := _following(model, writers, pushes, place)) and (
                step := _step(model, own, place, files)
            ):
                steps.append(step)
                sent.update(shown for _, shown in own)
                break
    return steps, sent


def _item(model: Model, shown: Shown) -> Path | None:
    """The item that a push is about."""
    paths = list(model.mounts(shown).values())
    is_item = len(paths) == 1 and type(paths[0][-1]) is Select and paths[0][-1].key == "id"
    return paths[0] if is_item else None


def _places(model: Model, pushes: list[Push]) -> Iterator[Path]:
    """What the pushes may follow: all that they show, or else what is written of it."""
    shown = pushes[0][1]
    mounts = [relative(path, _item(model, shown)) for path in model.mounts(shown).values()]
    targets = {write.target for event, _ in pushes for write in model.writes[event]}
    written = sorted((each for each in targets if any(is_under(each, top) for top in mounts)), key=repr)
    if not any(each in model.twins for each in written) and (place := common_start(mounts)):
        yield place
    place = common_start([model.twins.get(each, each) for each in written]) if written else ()
    if place and not is_relative(place):
        yield place


def _following(model: Model, writers: list[Event], pushes: list[Push], place: Path) -> list[Push] | None:
    """The pushes in their order, if there is one for each change of the place, and no other."""
    to = pushes[0][1].output.to or pushes[0][0].call.channel or ""
    by_event: dict[Event, list[Shown]] = defaultdict(list)
    for event, shown in pushes:
        by_event[event].append(shown)
    found = []
    for event in writers:
        own = by_event.get(event, [])
        if not own and to not in event.call.audience and not is_address(to):
            continue
        before, after = model.before[event.time], model.after[event.time]
        if is_relative(place):
            size = len(place)
            items = {absolute(each.target, event.item)[:size] for each in model.writes[event]}
            items |= {path[:size] for shown in event.shown for path in model.moved.get(shown, ())}
            pairs = {item: (get(before, item), get(after, item)) for item in items if item[:-1] == place[:-1]}
            changed = {item for item, (old, new) in pairs.items() if old != new and MISSING not in (old, new)}
            own = [each for each in own if MISSING not in pairs.get(_item(model, each) or (), ())]
            is_kept = len(own) == len(changed) and {_item(model, each) for each in own} == changed
        else:
            is_kept = len(own) == (get(before, place) != get(after, place))
        replies = [each for each in event.shown if each.output.to is None]
        heard = [each for each in own if each.output.to is None]
        if not is_kept or (heard and replies[-len(heard) :] != heard):
            return None
        found += [(event, shown) for shown in own]
    return found


def _step(model: Model, pushes: list[Push], place: Path, files: Files) -> Spec | None:
    event, first = pushes[0]
    scope = Scope(model, subject="change.key" if is_relative(place) else "", watched=place)
    cases = [
        Case(n, event, model.seen[shown], _item(model, shown)) for n, (event, shown) in enumerate(pushes)
    ]
    push = message(scope, cases, [shown for _, shown in pushes], files, f"{place[0]} changed")
    if scope.is_in_order:
        return None
    is_each = type(place[-1]) is Select and place[-1].value == SUBJECT
    return {
        "of": f"{spelled(place[:-1])}.*" if is_each else spelled(place),
        **({"readings": scope.readings} if scope.readings else {}),
        "push": {
            "to": first.output.to or event.call.channel,
            **({"if": "change.was and change.value"} if is_each else {}),
            **push,
        },
    }
