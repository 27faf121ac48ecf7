"""Decides whether a part of a message is a part of a known document.

Having the same keys is never enough, since two lights have the same keys. Something must say that they are one:
an id, an address, a name, or a change that both showed.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._engine.data import MISSING, Path, Select, get
from .events import Event, Shown
from .requests import Request
from .trees import children, id_key, items_by_id, leaves
from .words import are_related, is_clock, is_id, is_telling, meaningful

_RIVALS = 12  # a key that more mappings have finds none of them
_SAMPLES = 12


class Sample(NamedTuple):
    event: Event
    shown: Shown


@dataclass(eq=False)
class Document:
    """A candidate for the state.

    `at` is where it lies in the bodies of its `view`. `union` has every key and item that it ever had.
    """

    name: str
    view: list[Sample]
    at: Path
    union: Any

    @property
    def request(self) -> Request:
        return self.view[0].event.request

    @property
    def is_read(self) -> bool:
        return self.view[0].shown.is_answer


class Catalogue:
    """The documents so far. `lists` has, for each list of items in them, the path step of each id."""

    def __init__(self) -> None:
        self.documents: dict[str, Document] = {}
        self.lists: dict[Path, dict[str, Select]] = {}
        self._nodes: dict[Path, Any] = {}
        self._by_key: dict[str, list[Path]] = defaultdict(list)
        self._by_id: dict[Any, list[Path]] = defaultdict(list)
        self._by_address: dict[Hashable, list[Path]] = defaultdict(list)

    def add(self, document: Document) -> None:
        self.documents[document.name] = document
        if document.is_read:
            self._by_address[_address(document.request)].append((document.name,))
        self._index(document.union, (document.name,))

    def _index(self, node: Any, path: Path) -> None:
        self._nodes[path] = node
        if type(node) is dict:
            for name in node:
                self._by_key[name].append(path)
            if key := id_key(node):
                self._by_id[node[key]].append(path)
        elif (
            type(node) is list and Select not in map(type, path) and (items := items_by_id(node)) is not None
        ):
            self.lists[path] = {str(step.value): step for step in items}
        for step, child in (children(node, path) or {}).items():
            if type(child) in (dict, list):
                self._index(child, (*path, step))

    def known(self, path: Path) -> Any:
        return self._nodes.get(path, MISSING)

    def may_hold(self, node: Any) -> bool:
        """A quick test that some part of this may be known."""
        if type(node) is list:
            return any(self.may_hold(each) for each in node[:3])
        return type(node) is dict and any(self.may_hold(each) or self._rivals(each) for each in node.values())

    def is_at(self, view: list[Sample], path: Path) -> bool:
        """Whether this view's request goes to the address of what is at `path`."""
        request = view[0].event.request
        if type(path[-1]) is Select and len(path) == 2 and not request.verb:
            segments = self.documents[path[0]].request.segments
            return bool(segments) and request.segments in (segments, (*segments, str(path[-1].value)))
        return path in self._by_address.get(_address(request), ())

    def whole(self, view: list[Sample], at: Path, node: Any) -> Path | None:
        """The part of a document that all of a read shows."""
        if type(node) is dict:
            return self.match(view, at, node)
        selects = any(type(value) in (str, int) for _, value in view[0].event.request.arguments())
        if type(node) is list and node and not selects and (items := items_by_id(node)):
            path = self.match(view, (*at, next(iter(items))), node[0])
            if path and set(items) == set(self.lists.get(path[:-1], {}).values()):
                return path[:-1]
        return None

    def match(self, view: list[Sample], at: Path, node: dict[str, Any]) -> Path | None:
        """The one mapping of a document that `node`, at `at` in this view, shows."""
        if item := self._addressed_item(view, at, node):
            return item
        rivals = {*self._rivals(node), *self._by_address.get(_address(view[0].event.request), ())[:_RIVALS]}
        scores = sorted(
            ((self._score(view, at, node, path), path) for path in rivals), key=lambda each: each[0]
        )
        if scores and scores[-1][0][0] and (len(scores) == 1 or scores[-2][0] < scores[-1][0]):
            return scores[-1][1]
        return None

    def _rivals(self, node: Any) -> list[Path]:
        if type(node) is not dict:
            return []
        lists = [self._by_key.get(name, []) for name in node]
        lists += [self._by_id.get(node[key], [])] if (key := id_key(node)) else []
        return [path for paths in lists if len(paths) <= _RIVALS for path in paths]

    def _addressed_item(self, view: list[Sample], at: Path, node: dict[str, Any]) -> Path | None:
        """An item that is asked for, or made, at the address of its list, which may never have shown it."""
        event, shown = view[0]
        request, key = event.request, id_key(node)
        if not key or request.verb or len(at) > 1 or int in map(type, at) or not shown.is_answer:
            return None
        is_named = request.segments[-1:] == (str(node[key]),)
        if not is_named and event.is_read:
            return None
        for path in self._by_address.get(
            (request.segments[:-1] if is_named else request.segments, "", ()), ()
        ):
            if path in self.lists and len(node) > 1:
                return (*path, self.lists[path].setdefault(str(node[key]), Select(key, node[key])))
        return None

    def _score(self, view: list[Sample], at: Path, node: dict[str, Any], path: Path) -> tuple[int, float]:
        """How many things say that they are one, and how alike their keys are."""
        known, document, (event, shown) = self._nodes[path], self.documents[path[0]], view[0]
        if type(known) is not dict:
            return 0, 0
        shared = [
            key for key in node if key in known and (type(node[key]) is dict) == (type(known[key]) is dict)
        ]
        key = id_key(node)
        has_id = key is not None and key in known
        is_wrapper = len(shared) == 1 and type(node[shared[0]]) in (dict, list) and len(known) > 1
        is_read = event.is_read and shown.is_answer and not event.request.is_greeting
        is_at = self.is_at(view, path) and (
            len(at) <= len(document.at) if shown.is_answer else event.is_command
        )
        if not shared or is_wrapper or (key and has_id and known[key] != node[key]) or shared == [key]:
            return 0, 0
        if 2 * len(shared) < min(len(node), len(known) if is_read else len(node)) and not (is_at and is_read):
            return 0, 0
        name = next((step for step in reversed(path) if type(step) is str), "")
        title = f"{event.request.title()} {at[-1] if at else ''}"
        is_same = has_id and (
            (
                type(path[-1]) is Select
                and (not is_read or event.request.holding(node[key or ""]) or len(at) > 0)
            )
            or len(str(node[key or ""])) > 7
            or are_related(title, name)
        )
        if is_read and not is_same and _are_siblings(event.request, document.request):
            return 0, 0
        agrees, changes = _compare(view, at, document, path[1:], is_read)
        if not agrees and not (is_same and len(str(node[key or ""])) > 7):
            return 0, 0
        is_twin = is_read and len(path) == 1 and node.keys() == known.keys()
        last = event.request.segments[-1:]
        signs = [
            is_same,
            is_at,
            changes > is_twin,
            len(path) > 1 and last == (str(path[-1]),) and are_related(event.request.title(), name),
            not is_read and at[-1:] == path[-1:] and bool(meaningful(name)),
            not is_twin and sum(type(node[each]) is dict for each in shared) > 1,
            not is_read and any(_is_unique(node[each]) and node[each] == known[each] for each in shared),
        ]
        return sum(map(bool, signs)), len(shared) / len(node.keys() | known.keys())


def _is_unique(value: Any) -> bool:
    return type(value) is str and len(value) > 7 and any(map(str.isdigit, value))


def _address(request: Request) -> Hashable:
    ids = tuple(v for p, v in request.arguments() if p[0] != "path" and _selects(request, p, v))
    return request.segments, request.verb, ids


def _selects(request: Request, path: Path, value: Any) -> bool:
    return type(value) in (str, int) and bool(request.verb or is_id(path[-1]))


def _are_siblings(one: Request, other: Request) -> bool:
    """Whether two reads ask the same of different things, as /lights/1 and /lights/2 do."""
    if one.verb != other.verb or len(one.segments) != len(other.segments):
        return False
    if one.segments != other.segments:
        return one.title() == other.title()
    return {(p, v) for p, v in one.arguments() if type(v) in (str, int)} != {
        (p, v) for p, v in other.arguments() if type(v) in (str, int)
    }


def _compare(
    view: list[Sample], at: Path, document: Document, inner: Path, is_read: bool
) -> tuple[bool, int]:
    """Whether the two agree when no command came between them, and the weight of the changes that both showed.

    For two reads, a change counts only if one command made it: two commands may have set two things alike.
    """
    theirs, changes = document.view, 0
    for event, shown in view[:: max(1, len(view) // _SAMPLES)]:
        first = bisect_left(theirs, event.epoch, key=lambda each: each.event.epoch)
        if first == len(theirs):
            continue
        now = get(theirs[first].shown.body.tree, (*document.at, *inner))
        pairs = list(_pairs(get(shown.body.tree, at), now))
        unequal = [ours for _, ours, other in pairs if ours != other]
        is_far_off = 2 * len(unequal) > len(pairs) or any(
            type(each) is bool or _is_word(each) for each in unequal
        )
        if is_far_off and theirs[first].event.epoch == event.epoch:
            return False, 0
        if first and not (is_read and theirs[first].event.epoch - theirs[first - 1].event.epoch > 1):
            before = get(theirs[first - 1].shown.body.tree, (*document.at, *inner))
            moved = [ours for path, ours, other in pairs if ours == other and get(before, path) != ours]
            changes += max((1 + is_telling(each) for each in moved), default=0)
    return True, changes


def _is_word(value: Any) -> bool:
    return type(value) is str and not any(map(str.isdigit, value))


def _pairs(ours: Any, theirs: Any) -> Iterator[tuple[Path, Any, Any]]:
    for path, value in leaves(ours, ()) if ours is not MISSING else ():
        if path and (other := get(theirs, path)) is not MISSING and not is_clock(path[-1]):
            yield path, value, other
