"""Sorts the reads and pushes of a session into the documents of a state.

A view is one read, asked many times, or one kind of push. The first view of some data becomes a document. A
later one that shows the same data, or a part of it, is mounted on that document instead.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from ..._engine.data import MISSING, Path, get
from ..redaction.names import words_of
from .events import Event, Shown
from .likeness import Catalogue, Document, Sample
from .trees import id_key, union
from .words import VERB_KEYS, identifier, is_id

_PAYLOADS = ("result", "arguments", "params", "data")
_VERBS = ("get", "tell", "read", "fetch", "query", "on", "notify")


class Sighting(NamedTuple):
    """The state had this value at `path`. What `expected` has and the value lacks was absent."""

    time: int
    path: Path
    value: Any
    expected: Any
    shown: Shown | None


class Documents:
    """The documents of a session, and each sighting of them.

    Fills in each output's `mounts`. Requests with a key in `literal` are left out.
    """

    def __init__(self, events: list[Event], literal: set[Hashable]) -> None:
        self.catalogue = Catalogue()
        self.sightings: list[Sighting] = []
        self._counts: dict[str, int] = defaultdict(int)
        reads: dict[Hashable, list[Sample]] = defaultdict(list)
        others: list[Sample] = []
        for event in events:
            first = True
            for shown in event.shown if not event.is_refused and event.key not in literal else ():
                if shown.body.tree is not MISSING:
                    is_read = event.is_read and shown.is_answer and first
                    (reads[event.key] if is_read else others).append(Sample(event, shown))
                    first &= not is_read
        for view in sorted(reads.values(), key=_generality):
            self._add_read(view)
        pushes: dict[Hashable, list[Sample]] = defaultdict(list)
        for view in _by_shape(others):
            if not self._mount(view, False) and not view[0].shown.is_answer:
                pushes[_kind(view[0]), _shape(view[0].shown.body.tree, False)] += view
        for view in sorted(pushes.values(), key=_generality):
            view.sort(key=lambda each: each.event.time)
            if not self._mount(view, False):
                self._add_document(view, _union(view), _verb(view[0].shown.body.tree) or "event")
        self.sightings.sort(key=lambda each: each.time)

    def _add_read(self, view: list[Sample]) -> None:
        known = _union(view)
        at = _payload(view)
        if path := self.catalogue.whole(view, at, get(known, at)):
            self._see(view, at, path, get(known, at))
            return
        shapes = _by_shape(view) if self.catalogue.may_hold(known) else []
        if not [each for each in shapes if self._mount(each, True)]:
            request = view[0].event.request
            numbers = (
                request.segments[request.segments.index(request.title()) + 1 :] if _is_path(view) else ()
            )
            arguments = [str(v) for _, v in request.arguments() if type(v) in (str, int) and request.verb]
            title = (
                request.title().removesuffix(".json") if _is_path(view) else request.verb.rpartition(".")[2]
            )
            self._add_document(view, known, " ".join([title, *numbers, *_telling(arguments)]))

    def _add_document(self, view: list[Sample], known: Any, title: str) -> None:
        name = "_".join(word for word in identifier(title).split("_") if word not in _VERBS)
        name = name if name[:1].isalpha() and name != "connection" else f"status_{name}".strip("_")
        stem = name
        while name in self.catalogue.documents:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        at = _payload(view)
        self.catalogue.add(Document(name, view, at, get(known, at)))
        self._see(view, at, (name,), get(known, at))

    def _see(self, view: list[Sample], at: Path, path: Path, expected: Any, omit: Any = ()) -> None:
        for event, shown in view:
            if (value := get(shown.body.tree, at)) is not MISSING:
                shown.mounts[at] = path
                value = {key: each for key, each in value.items() if key not in omit} if omit else value
                self.sightings.append(Sighting(event.time, path, value, expected, shown))

    def _mount(self, view: list[Sample], is_read: bool) -> bool:
        """Mount the parts of a view of one shape. A read is mounted only if that covers most of it."""
        tree = view[0].shown.body.tree
        found = list(self._parts(view, tree, ()))
        if is_read and 2 * sum(len(repr(get(tree, at))) for at, _ in found) < len(
            repr(get(tree, _payload(view)))
        ):
            return False
        for at, path in found:
            node, known = get(tree, at), self.catalogue.known(path)
            expected = _expected(view, node, known) if self.catalogue.is_at(view, path) else None
            if is_read or known is MISSING:
                self._see(view, at, path, expected or node)
            else:  # what no read has is the message's own, such as its time
                self._see(view, at, path, expected, node.keys() - known.keys())
        return bool(found)

    def _parts(self, view: list[Sample], node: Any, at: Path) -> Iterator[tuple[Path, Path]]:
        if type(node) is dict and (path := self.catalogue.match(view, at, node)):
            yield at, path
            return
        steps: Any = node if type(node) is dict else range(len(node)) if type(node) is list else ()
        for step in steps:
            if type(node[step]) in (dict, list):
                yield from self._parts(view, node[step], (*at, step))


def _expected(view: list[Sample], node: Any, known: Any) -> Any:
    """What is expected of an answer at the document's own address. One that only echoes may leave things out."""
    event, shown = view[0]
    is_echo = len(repr(node)) <= len(repr(event.request.tree.get("json")))
    return known if shown.is_answer and not is_echo and known is not MISSING else None


def _is_path(view: list[Sample]) -> bool:
    request = view[0].event.request
    return not request.verb and bool(request.title())


def _telling(arguments: list[str]) -> list[str]:
    return [each for each in arguments if words_of(each) and each != "Master"][:2]


def _generality(view: list[Sample]) -> tuple[bool, bool, int]:
    """A read that selects nothing goes first, and a large one before a small one."""
    request = view[0].event.request
    selects = any(type(value) in (str, int) for _, value in request.arguments())
    is_item = bool(id_key(tree := view[0].shown.body.tree)) and str(tree[id_key(tree)]) in request.segments
    return selects or is_item, request.is_greeting, -max(len(each.shown.output.body) for each in view)


def _union(view: list[Sample]) -> Any:
    return union(list({id(each.shown.body): each.shown.body.tree for each in view}.values()))


def _payload(view: list[Sample]) -> Path:
    """Where the data is, if a call's envelope is around it."""
    event, shown = view[0]
    tree = shown.body.tree
    if type(tree) is dict and len(tree) <= 6 and not shown.body.layout:
        is_call = event.request.verb if shown.is_answer else _verb(tree)
        keys = [key for key in _PAYLOADS if key in tree]
        nested = [key for key in keys if type(tree[key]) in (dict, list)]
        if is_call and keys:
            return ((nested or keys)[0],)
        if nested and len(tree) <= 3 and not id_key(tree):
            return (nested[0],)
    return ()


def _verb(tree: Any) -> str:
    names = (tree.get(key) for key in VERB_KEYS) if type(tree) is dict else ()
    return next((name for name in names if type(name) is str), "")


def _kind(sample: Sample) -> Hashable:
    event, shown = sample
    if not shown.is_answer:
        return shown.output.to or event.call.channel, _verb(shown.body.tree), shown.body.layout
    ids = tuple(
        value for path, value in event.request.arguments() if is_id(path[-1]) and type(value) in (str, int)
    )
    return event.key if event.is_read else (event.request.route(), ids), shown.body.layout


def _shape(node: Any, with_ids: bool, depth: int = 0) -> Hashable:
    if type(node) is list:
        has_parts = node and type(node[0]) in (dict, list)
        return tuple(_shape(each, with_ids, depth + 1) for each in node) if has_parts else None
    if type(node) is not dict:
        return None
    inner = [_shape(each, with_ids, depth + 1) for each in node.values() if type(each) in (dict, list)]
    is_envelope = not depth and any(key in node for key in _PAYLOADS)
    return tuple(node), node[key] if with_ids and not is_envelope and (key := id_key(node)) else None, *inner


def _by_shape(samples: list[Sample]) -> list[list[Sample]]:
    views: dict[Hashable, list[Sample]] = defaultdict(list)
    for sample in samples:
        views[_kind(sample), _shape(sample.shown.body.tree, True)].append(sample)
    return list(views.values())
