"""A test's view of a device's state: dicts and lists that read and write through to the device.

They behave as the plain data would: a view follows its value when the test moves that within a list, and keeps
it when the test replaces or removes it. They subclass dict and list so that `json.dumps` accepts them.
"""

from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakValueDictionary

from .._engine.data import MISSING, Path, get, plain, put, spell
from .._errors import UsageError
from .station import Station


class Home:
    """Data that views show. This one stands alone: it was taken out of a device's state."""

    def __init__(self, root: Any = None) -> None:
        self.views: WeakValueDictionary[int, _Live] = WeakValueDictionary()
        self._root = root

    def read(self) -> Any:
        return self._root

    def write(self, change: Callable[[Any], Any]) -> None:
        self._root = change(self._root)

    def view(self, path: Path, value: Any) -> Any:
        if type(value) not in (dict, list):
            return value
        live = _LiveDict(value) if type(value) is dict else _LiveList(value)
        self.adopt(live, path)
        return live

    def adopt(self, live: "_Live", path: Path) -> None:
        live._home, live._path = self, path
        self.views[id(live)] = live

    def follow(self, path: Path, old: Any, new: Any) -> None:
        """The container at `path` was edited: each view below it goes where its value went."""
        depth, homes = len(path), dict[Any, Home]()
        below = [v for v in self.views.values() if len(v._path) > depth and v._path[:depth] == path]
        for live in below:
            step, rest = live._path[depth], live._path[depth + 1 :]
            if (child := get(old, (step,))) is get(new, (step,)):
                continue
            moved = [number for number, item in enumerate(new) if item is child] if type(new) is list else []
            if moved:
                live._path = (*path, moved[0], *rest)
            else:
                del self.views[id(live)]
                homes.setdefault(step, Home(child)).adopt(live, rest)


class DeviceHome(Home):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station = station

    def read(self) -> Any:
        return self._station.network.loop.call(lambda: self._station.engine.state)

    def write(self, change: Callable[[Any], Any]) -> None:
        self._station.network.loop.call(lambda: self._station.write(change))


class _Live:
    _home: Home
    _path: Path

    def _within(self, root: Any) -> Any:
        value = get(root, self._path)
        if value is MISSING or not isinstance(self, type(value)):
            raise UsageError(f"the device's state no longer has {spell(self._path)}")
        return value

    def _now(self) -> Any:
        return self._within(self._home.read())

    def _child(self, step: Any, value: Any) -> Any:
        return self._home.view((*self._path, step), value)

    def _change(self, edit: Callable[[Any], Any]) -> Any:
        """Edit a copy and put it in place, as one change. Gives what `edit` returned."""
        results = []

        def change(root: Any) -> Any:
            old = self._within(root)
            new = old.copy()
            results.append(edit(new))
            changed = put(root, self._path, new)
            if changed is not root:
                self._home.follow(self._path, old, new)
            return changed

        self._home.write(change)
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
        return _settled(item) in self._now()

    def __eq__(self, other: object) -> bool:
        return bool(self._now() == _settled(other))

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


def _settled(value: object) -> object:
    return value._now() if isinstance(value, _Live) else value


class _LiveDict(_Live, dict[str, Any]):
    def __getitem__(self, key: str) -> Any:
        return self._child(key, self._now()[key])

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._now()))

    def _children(self) -> dict[str, Any]:
        return {key: self._child(key, value) for key, value in self._now().items()}

    def get(self, key: str, default: Any = None) -> Any:
        return self._child(key, now[key]) if key in (now := self._now()) else default

    def keys(self) -> Any:
        return self._now().keys()

    def items(self) -> Any:
        return self._children().items()

    def values(self) -> Any:
        return self._children().values()

    def popitem(self) -> Any:
        return tuple(self._change(dict.popitem))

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
            return [*self][index]
        items = self._now()
        item = items[index]
        return self._child(index % len(items), item)

    def __iter__(self) -> Iterator[Any]:
        return iter([self._child(number, item) for number, item in enumerate(self._now())])

    def __reversed__(self) -> Iterator[Any]:
        return iter([*self][::-1])

    def index(self, value: Any, *bounds: Any) -> Any:
        return self._now().index(_settled(value), *bounds)

    def count(self, value: Any) -> Any:
        return self._now().count(_settled(value))

    def insert(self, index: Any, value: Any) -> None:
        self[index:index] = [value]

    def extend(self, values: Any) -> None:
        added = plain(list(values))
        self._change(lambda copy: copy.extend(added))

    def append(self, value: Any) -> None:
        self.extend([value])

    def remove(self, value: Any) -> None:
        self._change(lambda copy: copy.remove(_settled(value)))

    def reverse(self) -> None:
        self._change(list.reverse)

    def sort(self, **options: Any) -> None:
        self._change(lambda copy: copy.sort(**options))

    def __add__(self, other: Any) -> Any:
        return self.copy() + other

    def __iadd__(self, values: Any) -> "_LiveList":
        self.extend(values)
        return self
