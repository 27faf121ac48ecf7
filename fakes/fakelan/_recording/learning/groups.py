"""Gathers the events that one rule answers."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from ..._engine.data import Path, get
from .effects import family, opened, shape
from .events import Event
from .model import Model
from .subjects import route_of
from .trees import absolute, id_key, is_json, is_under
from .writes import SAME, Copy, Write


@dataclass(eq=False)
class Group:
    """The events of one rule. `samples` has those that show each value of the request that may be any other.

    With a `mirror`, the request's mapping at its first path is merged into the state at its second, and the
    `optional` values may be left out. Such a group stands for its `parts`.
    """

    events: list[Event]
    writes: list[Write]
    finds_item: bool = True
    samples: dict[Path, list[Event]] = field(default_factory=dict)
    mirror: tuple[Path, Path] | None = None
    optional: set[Path] = field(default_factory=set)
    parts: list["Group"] = field(default_factory=list)

    @property
    def example(self) -> Event:
        return next((each for each in self.events if not each.is_refused), self.events[0])


def own_writes(model: Model, event: Event) -> list[Write]:
    """An event's writes, less those to twins, which are not stored."""
    writes = model.writes.get(event, ()) if model.finds_item(event) else ()
    return [each for each in writes if each.target not in model.twins]


def gather(model: Model, events: list[Event], literal: set[Hashable]) -> list[Group]:
    """The groups that write or show the state, in the order in which their rules are tried."""
    groups: dict[Hashable, Group] = {}
    for event in events:
        finds_item = model.finds_item(event)
        if event.key not in literal and not (event.is_refused and finds_item):
            writes = own_writes(model, event)
            key = shape(event, writes), finds_item
            groups.setdefault(key, Group([], writes, finds_item)).events.append(event)
    kept = [
        group
        for group in groups.values()
        if group.writes or any(model.mounts(shown) for event in group.events for shown in event.shown)
    ]
    routes = {route_of(group.example) for group in kept if group.example.id_path}
    kept += [
        g for g in groups.values() if not g.finds_item and route_of(g.example) in routes and g not in kept
    ]
    for group in kept:
        group.samples = {source: list(group.events) for source in opened(group.writes)}
    # A literal rule would take the requests of an equal one that is learned.
    by_key = {event.key: group for group in kept if group.finds_item for event in group.events}
    taken = {event for group in kept for event in group.events}
    for event in events:
        if event not in taken and event.key in by_key:
            by_key[event.key].events.append(event)
    for group in kept:
        group.events.sort(key=lambda each: each.time)
    return sorted(
        _merged(model, kept), key=lambda each: (bool(each.writes), len(each.samples) > 0, bool(each.optional))
    )


def _merged(model: Model, groups: list[Group]) -> list[Group]:
    """Commands that differ only in the fields that they send become one rule, which takes any of those fields."""
    families: dict[Hashable, list[Group]] = defaultdict(list)
    for group in groups:
        group.mirror = _mirror(group)
        families[(family(group.example, set(group.samples)), group.mirror) if group.mirror else group].append(
            group
        )
    return [each for members in families.values() for each in _by_effects(model, members)]


def _by_effects(model: Model, members: list[Group]) -> list[Group]:
    """A field that has effects of its own gets a rule of its own."""
    if not members[0].mirror or not any(_is_partial(model, each) for each in members):
        return members
    classes: dict[frozenset[Write], list[Group]] = defaultdict(list)
    samples: dict[Path, list[Event]] = defaultdict(list)
    owners: dict[Path, set[frozenset[Write]]] = defaultdict(set)
    for group in members:
        effects = frozenset[Write](each for each in group.writes if not isinstance(each, Copy))
        classes[effects].append(group)
        for source, events in group.samples.items():
            samples[source] += events
            owners[source].add(effects)
    free = {source for source, own in owners.items() if len(own) > 1 or frozenset() in own}
    copies = {each.source: each for group in members for each in group.writes if isinstance(each, Copy)}
    found = []
    for effects, parts in sorted(classes.items(), key=lambda each: -len(each[0])):
        sources = {source for part in parts for source in part.samples}
        common = {source for source in sources if all(source in part.samples for part in parts)}
        required = set() if len(classes) == 1 or not effects else (common - free) or common
        if effects and len(classes) > 1 and not required:
            found += parts
            continue
        own = [source for source in samples if source in sources or (effects and source in free)]
        writes = [copies[each] for each in own] + [each for each in parts[0].writes if each in effects]
        events = sorted((event for part in parts for event in part.events), key=lambda each: each.time)
        optional = set(own) - required if len(own) > 1 else set()
        found.append(
            Group(events, writes, True, {s: samples[s] for s in own}, parts[0].mirror, optional, parts)
        )
    return found


def _mirror(group: Group) -> tuple[Path, Path] | None:
    copies = [each for each in group.writes if isinstance(each, Copy)]
    if not copies or len(copies) != len(group.samples) or any(each.conversion != SAME for each in copies):
        return None
    source, target = copies[0].source, copies[0].target
    for size in range(min(len(source), len(target)) - 1, 0, -1):
        sent, held = source[:-size], target[:-size]
        rests = [each.source[len(sent) :] for each in copies]
        if is_json(sent) and all(
            each.source == (*sent, *rest) and each.target == (*held, *rest) and int not in map(type, rest)
            for each, rest in zip(copies, rests, strict=True)
        ):
            tops = {(*sent, rest[0]) for rest in rests}
            others = [path for path in group.example.request.values if path not in group.samples]
            if not any(is_under(path, top) for path in others for top in tops):
                return sent, held
    return None


def _is_partial(model: Model, group: Group) -> bool:
    """Whether a command is a call or a patch, or left out a field that stayed. Otherwise it may replace all."""
    assert group.mirror
    event = group.example
    if event.request.verb or event.request.values.get(("method",)) == "PATCH":
        return True
    held = get(model.after[event.time], absolute(group.mirror[1], event.item))
    sent = get(event.request.tree, group.mirror[0])
    return type(held) is dict and bool(held.keys() - sent.keys() - {id_key(held)})
