"""A test's view of a device's state: dicts and lists that read and write through to the device.

They behave as the plain data would: a view follows its value when that moves within a list, and keeps it when
the test replaces or removes it. They subclass dict and list so that serializers accept them. Some of those read
the built-in storage, so it is kept up to date too.

Views form a tree like the data's. Each holds its parent, and knows those of its children that are still in use.
"""

import operator
import threading
import weakref
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from typing import Any

from .._engine.data import MISSING, Path, get, key_in, plain, put, spell
from .._errors import UsageError

tree_lock = threading.RLock()  # never held while waiting for the LAN's thread


class Home:
    """Data that views show. This one stands alone: it was taken out of a device's state."""

    def __init__(self, root: Any = None) -> None:
        self._data = root

    def settle(self) -> None:
        """Let traffic that is under way arrive."""

    def write(self, change: Callable[[Any], Any]) -> None:
        self._data = change(self._data)


class View:
    _kind: type

    def __init__(self, parent: "View | Home", step: Any, value: Any) -> None:
        self._parent, self._step = parent, step
        self._children: weakref.WeakValueDictionary[tuple[Any, type], View] = weakref.WeakValueDictionary()
        self._store(value)

    def _store(self, value: Any) -> None:
        self._value = value
        if isinstance(self, dict):
            dict.clear(self)
            dict.update(self, {"": MISSING} if value is MISSING else value)
        elif isinstance(self, list):
            list.__setitem__(self, slice(None), [MISSING] if value is MISSING else value)

    def _show(self, value: Any) -> None:
        """The device has changed its state, and has `value` here."""
        if (value := value if type(value) is self._kind else MISSING) is self._value:
            return
        old = self._value
        self._store(value)
        if type(old) is list and type(value) is list and self._children:
            moved = _moves(old, value)
            taken = set(moved.values())
            for child in self._follow(list(self._children.values()), old, value, moved):
                if child._step in taken:  # its item is gone, and another has its place
                    child._show(MISSING)
                else:
                    self._children[child._step, child._kind] = child
        for child in list(self._children.values()):
            child._show(get(value, (child._step,)))

    def _follow(self, children: list["View"], old: Any, new: Any, moved: dict[int, int]) -> list["View"]:
        """Move each child to where its value went. Gives those whose value is gone, no longer as children."""
        shifted = [each for each in children if get(old, (each._step,)) is not get(new, (each._step,))]
        lost = []
        for child in shifted:
            del self._children[child._step, child._kind]
        for child in shifted:
            if (step := moved.pop(id(child._value), None)) is None:
                lost.append(child)
            else:
                child._step = step
                self._children[step, child._kind] = child
        return lost

    def _place(self) -> tuple[Home, Path]:
        if isinstance(self._parent, Home):
            return self._parent, ()
        home, path = self._parent._place()
        return home, (*path, self._step)

    def _shown(self) -> Any:
        if (value := self._value) is MISSING:
            raise UsageError(f"the device's state no longer has {spell(self._place()[1])}")
        return value

    def _now(self) -> Any:
        self._place()[0].settle()
        return self._shown()

    def _child(self, step: Any) -> Any:
        with tree_lock:
            value = self._shown()[step]
            if type(value) not in (dict, list):
                return value
            if (child := self._children.get((step, type(value)))) is None:
                child = (DictView if type(value) is dict else ListView)(self, step, value)
                self._children[step, type(value)] = child
            return child

    def _change(self, edit: Callable[[Any], Any], steps: Iterable[Any] | None = None) -> Any:
        """Edit a copy, at `steps` or anywhere, and put it in place as one change. Gives what `edit` returned."""
        results = []

        def change(root: Any) -> Any:
            old = self._shown()
            new = old.copy()
            results.append(edit(new))
            changed = put(root, self._place()[1], new)
            if changed is not root:
                with tree_lock:
                    self._edited(old, new, steps)
                    self._store_upwards(changed)
            return changed

        self._place()[0].write(change)
        return plain(results[0])

    def _edited(self, old: Any, new: Any, steps: Iterable[Any] | None) -> None:
        if steps is None:
            children = list(self._children.values())
        else:
            found = (self._children.get((step, kind)) for step in steps for kind in (dict, list))
            children = [child for child in found if child is not None]
        moved = _moves(old, new) if children and steps is None and type(new) is list else {}
        for child in self._follow(children, old, new, moved):
            if child._value is MISSING:
                self._children[child._step, child._kind] = child
                child._show(get(new, (child._step,)))
            else:
                child._parent = Home(child._value)

    def _store_upwards(self, root: Any) -> Any:
        is_root = isinstance(self._parent, Home)
        self._store(root if is_root else self._parent._store_upwards(root)[self._step])  # type: ignore[union-attr]
        return self._value

    def copy(self) -> Any:
        """Plain data, which no longer follows the device."""
        return plain(self._now())

    def __reduce_ex__(self, protocol: object) -> Any:
        """A copy or a pickle is plain data too."""
        return self._kind, (self.copy(),)

    def __len__(self) -> int:
        return len(self._now())

    def __eq__(self, other: object) -> bool:
        return bool(self._now() == _settled(other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr(self._now())

    def clear(self) -> None:
        self._change(lambda copy: copy.clear())


def _moves(old: list[Any], new: list[Any]) -> dict[int, int]:
    """Where the items of `old` that have moved now are, by their `id`."""
    known = set(map(id, old))
    return {
        id(item): at
        for at, item in enumerate(new)
        if id(item) in known and (at >= len(old) or old[at] is not item)
    }


def _settled(value: object) -> object:
    return value._now() if isinstance(value, View) else value


def _on_a_copy(operation: Callable[[Any, Any], Any]) -> Any:
    """An operator that would otherwise hand out the device's own objects."""
    return lambda self, other: operation(self.copy(), other)


def _key(key: Any) -> str:
    if not isinstance(key := key_in({}, key), str):
        raise UsageError(f"the keys of the state are strings, not {key!r}")
    return key


class _Keys(KeysView[str]):
    _mapping: "DictView"

    def __reversed__(self) -> Iterator[Any]:
        return iter([*self][::-1])


class _Items(ItemsView[str, Any]):
    _mapping: "DictView"
    __reversed__ = _Keys.__reversed__

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        mapping = self._mapping
        return ((key, mapping._child(key)) for key in mapping if key in mapping._shown())


class _Values(ValuesView[Any]):
    _mapping: "DictView"
    __reversed__ = _Keys.__reversed__

    def __iter__(self) -> Iterator[Any]:
        return (value for _, value in self._mapping.items())


class DictView(View, dict[str, Any]):
    _kind = dict
    __or__ = _on_a_copy(operator.or_)
    __ror__ = _on_a_copy(lambda copy, other: other | copy)

    def __getitem__(self, key: Any) -> Any:
        return self._child(key_in(self._now(), key))

    def __contains__(self, key: object) -> bool:
        return key_in({}, key) in self._now()

    def __setitem__(self, key: Any, value: Any) -> None:
        self.update({_key(key): value})

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._now()])

    def __reversed__(self) -> Iterator[str]:
        return iter([*self][::-1])

    def get(self, key: Any, default: Any = None) -> Any:
        return self._child(key_in({}, key)) if key in self else default

    def keys(self) -> Any:
        return _Keys(self)

    def items(self) -> Any:
        return _Items(self)

    def values(self) -> Any:
        return _Values(self)

    def pop(self, key: Any, *default: Any) -> Any:
        key = key_in({}, key)
        if default and key not in self:
            return default[0]
        return self._change(lambda copy: copy.pop(key), [key])

    def popitem(self) -> Any:
        return tuple(self._change(dict.popitem))

    def update(self, *arguments: Any, **named: Any) -> None:
        values = plain(dict(*arguments, **named))
        self._change(lambda copy: copy.update(values), values)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def __ior__(self, other: Any) -> "DictView":  # type: ignore[override,misc]
        self.update(other)
        return self


class ListView(View, list[Any]):
    _kind = list
    __add__ = _on_a_copy(operator.add)
    __radd__ = _on_a_copy(lambda copy, other: other + copy)
    __mul__ = __rmul__ = _on_a_copy(operator.mul)
    __lt__, __le__, __gt__, __ge__ = map(_on_a_copy, (operator.lt, operator.le, operator.gt, operator.ge))

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        return [*map(self._child, at)] if isinstance(index, slice) else self._child(at)

    def __contains__(self, item: object) -> bool:
        return _settled(item) in self._now()

    def __setitem__(self, index: Any, value: Any) -> None:
        is_slice = isinstance(index, slice)
        steps = None if is_slice else [range(len(self._shown()))[index]]
        value = plain(list(value) if is_slice else value)
        self._change(lambda copy: copy.__setitem__(index, value), steps)

    def __delitem__(self, index: Any) -> None:
        self._change(lambda copy: copy.__delitem__(index))

    def __iter__(self) -> Iterator[Any]:
        self._now()
        at = 0
        while at < len(self._shown()):
            yield self._child(at)
            at += 1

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
        self._change(lambda copy: copy.extend(added), ())

    def append(self, value: Any) -> None:
        self.extend([value])

    def pop(self, index: Any = -1) -> Any:
        return self._change(lambda copy: copy.pop(index))

    def remove(self, value: Any) -> None:
        self._change(lambda copy: copy.remove(_settled(value)))

    def reverse(self) -> None:
        self._change(list.reverse)

    def sort(self, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
        order = key and (lambda item: key(plain(item)))
        self._change(lambda copy: copy.sort(key=order, reverse=reverse))

    def __iadd__(self, values: Any) -> "ListView":  # type: ignore[misc]
        self.extend(values)
        return self

    def __imul__(self, times: Any) -> "ListView":  # type: ignore[misc]
        self[:] = self * times
        return self
