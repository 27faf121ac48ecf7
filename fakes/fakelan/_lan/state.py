"""A test's view of a device's state: dicts and lists that read and write through to the device.

They subclass dict and list, filled when they are made, so that `json.dumps` and `isinstance` accept them.
"""

from collections.abc import Callable, Iterator
from typing import Any

from .._engine.data import MISSING, Path, get, plain, put, spell
from .._errors import UsageError
from .station import Station


def view(station: Station, path: Path, value: Any) -> Any:
    if type(value) not in (dict, list):
        return value
    live = _LiveDict(value) if type(value) is dict else _LiveList(value)
    live._station, live._path = station, path
    return live


class _Live:
    _station: Station
    _path: Path

    def _within(self, state: dict[str, Any]) -> Any:
        value = get(state, self._path)
        if not isinstance(self, type(value)) or value is MISSING:
            raise UsageError(f"{self._station.name}'s state no longer has {spell(self._path)}")
        return value

    def _now(self) -> Any:
        return self._within(self._station.network.loop.call(lambda: self._station.engine.state))

    def _change(self, edit: Callable[[Any], Any]) -> Any:
        """Edit a copy and put it in place, as one change. Gives what `edit` returned."""
        results = []

        def change(state: dict[str, Any]) -> dict[str, Any]:
            copy = self._within(state).copy()
            results.append(edit(copy))
            return put(state, self._path, copy)  # type: ignore[no-any-return]

        self._station.network.loop.call(lambda: self._station.write(change))
        return plain(results[0])

    def copy(self) -> Any:
        """Plain data, which no longer follows the device."""
        return plain(self._now())

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy()

    def __len__(self) -> int:
        return len(self._now())

    def __contains__(self, item: object) -> bool:
        return item in self._now()

    def __eq__(self, other: object) -> bool:
        return bool(self._now() == (other._now() if isinstance(other, _Live) else other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr(self._now())

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(self, dict) and not isinstance(key, str):
            raise UsageError(f"the keys of the state are strings, not {key!r}")
        value = plain(value)
        self._change(lambda copy: copy.__setitem__(key, value))

    def __delitem__(self, key: Any) -> None:
        self._change(lambda copy: copy.__delitem__(key))

    def pop(self, *arguments: Any) -> Any:
        return self._change(lambda copy: copy.pop(*arguments))

    def clear(self) -> None:
        self._change(lambda copy: copy.clear())


class _LiveDict(_Live, dict[str, Any]):
    def __getitem__(self, key: str) -> Any:
        return view(self._station, (*self._path, key), self._now()[key])

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._now()))

    def _children(self) -> dict[str, Any]:
        return {key: view(self._station, (*self._path, key), value) for key, value in self._now().items()}

    def get(self, key: str, default: Any = None) -> Any:
        return view(self._station, (*self._path, key), self._now().get(key, default))

    def keys(self) -> Any:
        return self._now().keys()

    def popitem(self) -> Any:
        return tuple(self._change(dict.popitem))

    def items(self) -> Any:
        return self._children().items()

    def values(self) -> Any:
        return self._children().values()

    def update(self, *arguments: Any, **named: Any) -> None:
        values = plain(dict(*arguments, **named))
        self._change(lambda copy: copy.update(values))

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def __or__(self, other: Any) -> Any:
        return self.copy() | other

    def __ior__(self, other: Any) -> "_LiveDict":  # type: ignore[override]
        self.update(other)
        return self


class _LiveList(_Live, list[Any]):
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        items = self._now()
        item = items[index]
        return view(self._station, (*self._path, index % len(items)), item)

    def __iter__(self) -> Iterator[Any]:
        return iter(
            [view(self._station, (*self._path, number), item) for number, item in enumerate(self._now())]
        )

    def insert(self, index: Any, value: Any) -> None:
        self[index:index] = [value]

    def extend(self, values: Any) -> None:
        added = plain(list(values))
        self._change(lambda copy: copy.extend(added))

    def append(self, value: Any) -> None:
        self.extend([value])

    def __add__(self, other: Any) -> Any:
        return self.copy() + other

    def __iadd__(self, values: Any) -> "_LiveList":
        self.extend(values)
        return self

    def __reversed__(self) -> Iterator[Any]:
        return iter([*self][::-1])

    def index(self, *arguments: Any) -> Any:
        return self._now().index(*arguments)

    def count(self, value: Any) -> Any:
        return self._now().count(value)

    def remove(self, value: Any) -> None:
        self._change(lambda copy: copy.remove(value))

    def reverse(self) -> None:
        self._change(list.reverse)

    def sort(self, **options: Any) -> None:
        self._change(lambda copy: copy.sort(**options))
