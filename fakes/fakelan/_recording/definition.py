"""The data of a device file, seen as entries and settings, whatever the protocol. No I/O.

An entry is a rule, an endpoint or a service: an item of a section that is a list, or of a section's `rules`.
A setting is any other value, at most two keys deep.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._engine.data import Path
from .._format.document import Document, Place
from .manifest import Manifest, digest, test_of

Data = dict[str, Any]
_SUBJECT_KEYS = ("when", "path", "type")


@dataclass(eq=False)
class Entry:
    """A rule, an endpoint or a service.

    `subject` stands for what the entry answers, and `id` for all of it but a person's `read` mark.
    """

    section: str
    value: Any

    @cached_property
    def subject(self) -> str:
        return digest(self.section, [self._fields.get(key) for key in _SUBJECT_KEYS])

    @cached_property
    def id(self) -> str:
        return f"{self.subject}.{digest({key: each for key, each in self._fields.items() if key != 'read'})}"

    @property
    def is_marked(self) -> bool:
        return "read" in self._fields

    @property
    def _fields(self) -> Data:
        return self.value if isinstance(self.value, dict) else {"": self.value}


def subject_of(entry_id: str) -> str:
    return entry_id.partition(".")[0]


def lists(data: Data) -> Iterator[tuple[Path, list[Any]]]:
    """Each list of entries, with its place in the data."""
    for section, value in data.items():
        if isinstance(value, list):
            yield (section,), value
        elif isinstance(value, dict) and isinstance(value.get("rules"), list):
            yield (section, "rules"), value["rules"]


def entries(data: Data) -> list[Entry]:
    return [Entry(str(place[0]), value) for place, values in lists(data) for value in values]


def settings(data: Data) -> dict[str, Any]:
    """The settings by their paths, such as "origin.recorded"."""
    found: dict[str, Any] = {}
    for section, value in data.items():
        if isinstance(value, dict):
            found |= {f"{section}.{key}": each for key, each in value.items() if key != "rules"}
        elif not isinstance(value, list):
            found[section] = value
    return found


def strings(value: Any) -> Iterator[str]:
    """All the text in a value. The names of the files that it uses are among it."""
    if isinstance(value, str):
        yield value.removeprefix("./")
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


def rename_files(value: Any, names: Mapping[str, str]) -> None:
    for kind in ("file", "template"):
        if isinstance(value, dict) and isinstance(name := value.get(kind), str):
            value[kind] = names.get(name, name)
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "when":
                rename_files(each, names)


def with_sections(data: Data, names: list[str]) -> Data:
    """The data with an empty section for each name that it lacks, placed as in `names`."""
    order = list(data)
    for number, name in reversed(list(enumerate(names))):
        if name not in data:
            order.insert(order.index(names[number + 1]) if names[number + 1 :] else len(order), name)
    return {name: data.get(name) for name in order}


def shape_like(data: Data, model: Data) -> None:
    """Give each section the form that it has in `model`, since a person may write a shorter one."""
    for section, value in model.items():
        own = data.get(section)
        if isinstance(value, list) and not isinstance(own, list):
            data[section] = [own] if own else []
        elif isinstance(value, dict):
            own = data[section] = {"rules": own} if isinstance(own, list) else own or {}
            if "rules" in value:
                own["rules"] = own.get("rules") or []


def interleaved(old: list[Entry], new: list[Entry], end: int, by_hand: Collection[Entry]) -> list[Entry]:
    """`old` with `new` put in before the index `end`, each list keeping its order.

    An entry that both have stands once. A new entry goes behind one written by hand for the same subject.
    """
    places: dict[str, list[int]] = defaultdict(list)
    for index, entry in enumerate(old):
        places[entry.id].append(index)
    floors = {entry.subject: index + 1 for index, entry in enumerate(old) if entry in by_hand}
    before: dict[int, list[Entry]] = defaultdict(list)
    for entry in reversed(new):
        floor = floors.get(entry.subject, 0)
        if shared := [index for index in places.get(entry.id, ()) if floor <= index < max(end, floor + 1)]:
            end = min(end, shared[-1])
        else:
            before[max(end, floor)].append(entry)
    merged = []
    for index in range(len(old) + 1):
        merged += [*reversed(before.get(index, [])), *old[index : index + 1]]
    return merged


def recorded_places(document: Document, manifest: Manifest) -> Iterator[Place]:
    """Where the entries stand that are as a recorder wrote them."""
    ids = {each for listed in manifest.recordings.values() for each in listed}
    for place, values in lists(document.data):
        for index, value in enumerate(values):
            if Entry(str(place[0]), value).id in ids:
                yield Place(document, (*place, index))


def for_test(document: Document, manifest: Manifest, test: str) -> Document:
    """The device file as one test replays it: what only other tests recorded comes last.

    An entry that was edited by hand still belongs to the tests that recorded it.
    """
    if test not in manifest.tests or not isinstance(document.data, dict):
        return document
    present = {entry.id for entry in entries(document.data)}
    tests: dict[str, set[str]] = defaultdict(set)  # by an entry's id or, once that has changed, its subject
    for name, ids in manifest.recordings.items():
        for each in ids:
            tests[each if each in present else subject_of(each)].add(test_of(name))
    data = {key: dict(value) if isinstance(value, dict) else value for key, value in document.data.items()}
    orders = {}
    for place, values in list(lists(data)):
        found = [Entry(str(place[0]), value) for value in values]
        is_own = [test in (tests.get(each.id) or tests.get(each.subject) or [test]) for each in found]
        own = [index for index in range(len(found)) if is_own[index]]
        answered = {found[index].subject for index in own}
        order = orders[place] = own + [n for n, each in enumerate(found) if each.subject not in answered]
        (data[str(place[0])] if place[1:] else data)[str(place[-1])] = [values[index] for index in order]
    return _Reordered(document, data, orders)


class _Reordered(Document):
    """A document whose entries have moved, and still name their own lines of the file."""

    def __init__(self, original: Document, data: Data, orders: dict[Path, list[int]]) -> None:
        super().__init__(original.label, data)
        self._original, self._orders = original, orders

    @cached_property
    def lines(self) -> dict[Path, int]:
        moves = {
            (*place, old): (*place, new)
            for place, order in self._orders.items()
            for new, old in enumerate(order)
        }
        lines = {}
        for path, line in self._original.lines.items():
            depth = next((n + 1 for n in (1, 2) if path[:n] in self._orders and path[n:]), 0)
            if not depth or path[:depth] in moves:
                lines[moves.get(path[:depth], ()) + path[depth:]] = line
        return lines
