"""Lays the device file that has `extends` over the one that it names. No I/O."""

from typing import Any

from .._engine.data import MISSING, Merge, Path
from .document import Document

_REPLACED = ("origin", "hostnames", "model_files")


class Extended(Document):
    """Two device files as one. Each part still names its own file and line.

    Mappings merge. The child's rules and other entries go first, and an entry with the same `path` or `type`
    as one of the base merges into it.
    """

    def __init__(self, base: Document, child: Document) -> None:
        self._origins: dict[Path, tuple[Document, Path]] = {}
        self._base, self._child = base, child
        data = {}
        for key in {**base.data, **child.data}.keys() - {"extends"}:
            old, new = base.data.get(key, MISSING), child.data.get(key, MISSING)
            if key == "state" and type(old) is dict and type(new) is dict:
                new = {name: _over_document(old.get(name), value) for name, value in new.items()}
                data[key] = self._merged({k: v for k, v in old.items() if k not in new}, new, *[(key,)] * 3)
            else:
                old = MISSING if key in _REPLACED and new is not MISSING else old
                data[key] = self._section(old, new, (key,))
        super().__init__(child.label, {key: data[key] for key in {**base.data, **child.data} if key in data})

    def locate(self, path: Path) -> tuple[Document, Path]:
        for size in range(len(path), 0, -1):
            if origin := self._origins.get(path[:size]):
                return origin[0].locate(origin[1] + path[size:])
        return self._child.locate(path)

    def _section(self, old: Any, new: Any, at: Path) -> Any:
        """A section may be written as a bare list of rules, or as one entry in place of a list."""
        if MISSING in (old, new) or not {type(old), type(new)} <= {dict, list} or at[0] in ("ports", "fleet"):
            return self._merged(old, new, at, at, at)
        if _is_rules(old) and type(new) is dict:
            return new | {
                "rules": self._entries(old, new.get("rules", []), (*at, "rules"), at, (*at, "rules"))
            }
        if _is_rules(new) and type(old) is dict:
            self._origins |= {(*at, key): (self._base, (*at, key)) for key in old}
            return old | {
                "rules": self._entries(old.get("rules", []), new, (*at, "rules"), (*at, "rules"), at)
            }
        is_one = type(old) is dict and type(new) is dict and at[0] not in ("on_change", "timers")
        if is_one and _identity(new) in (None, _identity(old)):
            return self._merged(old, new, at, at, at)
        return self._entries(old, new, at, at, at)

    def _merged(self, old: Any, new: Any, at: Path, old_at: Path, new_at: Path) -> Any:
        self._origins[at] = (self._base, old_at) if new is MISSING else (self._child, new_at)
        if at[-1] == "rules" and type(old) is list and type(new) is list:
            return self._entries(old, new, at, old_at, new_at)
        if type(old) is not dict or type(new) is not dict or at[-1] in ("fallback", "on_connect", "auth"):
            return old if new is MISSING else new
        return {
            key: self._merged(
                old.get(key, MISSING), new.get(key, MISSING), (*at, key), (*old_at, key), (*new_at, key)
            )
            for key in {**old, **new}
        }

    def _entries(self, old: Any, new: Any, at: Path, old_at: Path, new_at: Path) -> list[Any]:
        olds, found = _placed(old, old_at), list[Any]()
        for place, entry in _placed(new, new_at).items():
            twin = next(
                (p for p, each in olds.items() if _identity(entry) and _identity(each) == _identity(entry)),
                (),
            )
            found.append(self._merged(olds.pop(twin, MISSING), entry, (*at, len(found)), twin, place))
        for place, entry in olds.items():
            found.append(self._merged(entry, MISSING, (*at, len(found)), place, ()))
        return found


def _placed(value: Any, at: Path) -> dict[Path, Any]:
    return {(*at, number): each for number, each in enumerate(value)} if type(value) is list else {at: value}


def _is_rules(value: Any) -> bool:
    return type(value) is list and any(type(each) is dict and "when" in each for each in value)


def _identity(entry: Any) -> Any:
    return entry.get("path") or entry.get("type") if type(entry) is dict else None


def _over_document(old: Any, new: Any) -> Any:
    """A mapping changes only its own keys of the base's document, also of one from a file."""
    if type(old) is not dict or type(new) is not dict or "file" in new:
        return new
    return Merge().into(old, (), {"merge": new} if "file" in old and new.keys() != {"merge"} else new)
