"""A learned rule's `when`: the recorded request, with any value of the right type where it writes or selects."""

import re
from typing import Any

from ..._engine.data import MISSING, Path, get
from ..rules.interaction import Spec
from .effects import opened
from .groups import Group
from .model import Model
from .trees import constant, expression, id_of, is_json, is_under, verbatim
from .words import NUMBER, SWITCH_WORDS, identifier

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "list"}
_MAPPINGS = ("query", "form", "xml", "json")
_PATTERNS = {"integer": r"-?\d+", "number": r"-?\d+(?:\.\d+)?"}


class Conditions:
    """The conditions of one group's rule.

    `reads` has the expression for each value of the request that is not fixed.
    """

    def __init__(self, group: Group, model: Model) -> None:
        self._group, self._model = group, model
        self._event = event = group.example
        self._request = request = event.request
        self._copies = opened(group.writes)
        self._captures: dict[Path, str] = {}
        self.reads: dict[Path, str] = {}
        for path in [
            *group.samples,
            *(p for p in request.loose if p not in request.ignored),
            *filter(None, [event.id_path]),
        ]:
            if path[:-1] in request.phrases:
                self._captures[path] = self._capture(path)
                self.reads[path] = f"request.params.{self._captures[path]}"
            else:
                self.reads[path] = expression("request", path)
        self.subject = self.reads[event.id_path] if event.id_path else "id"

    def _capture(self, path: Path) -> str:
        names = (
            [step for step in self._copies[path].target if type(step) is str]
            if path in self._copies
            else ["id"]
        )
        name = identifier(names[-1])
        name = name if name[:1].isalpha() else "value"
        return f"{name}_{path[-1]}" if name in self._captures.values() else name

    def when(self) -> Spec:
        request, group, when = self._request, self._group, dict[str, Any]()
        # A call's envelope gains fields, such as "auth", as a connection goes on.
        is_call = request.verb_path == ("json", "method") and any(path[0] == "json" for path in request.loose)
        for path in dict.fromkeys([*request.values, *group.samples]):
            if path[:-1] in request.phrases:
                _insert(when, path[:-1], self._phrase(path[:-1]))
            else:
                _insert(when, path, self._pattern(path))
        for path in request.loose:
            if path not in request.ignored:
                _insert(when, path, {"$present": True})
            elif not is_call:
                _insert(when, path, {"$optional": True})
        when = {name: _listed(value) for name, value in when.items()}
        when |= {name: value for name, value in (self._event.call.when or {}).items() if name == "headers"}
        strict = [
            name for name in _MAPPINGS if type(when.get(name)) in (dict, list) and "$exact" not in when[name]
        ]
        if is_call:
            sent = {key: value for key, value in request.tree["json"].items() if key in when["json"]}
            strict = [name for name in strict if name != "json"] + [
                f"json.{k}" for k, v in sent.items() if _has_keys(v)
            ]
            if not any(type(value) in (dict, list) for value in sent.values()):
                when["json"].setdefault("params", {"$present": False})
        if strict:
            when["strict"] = strict[0] if len(strict) == 1 else strict
        if self._event.id_path:
            when["if"] = ("" if group.finds_item else "not ") + self._finder()
        return when

    def _finder(self) -> str:
        """The expression that finds the item: by its id, and by each field in its address, as in /light/{id}."""
        event, request = self._event, self._request
        assert event.item
        where, key = event.item[:-1], id_of(event.item).key
        if not key:
            return f"{self.subject} in {expression('state', where)}"
        fields = {key: self.subject}
        items = [get(self._model.before[each.time], each.item or ()) for each in self._group.events]
        for name, value in items[0].items() if type(items[0]) is dict else ():
            is_repeated = (
                name != key and name.isidentifier() and type(value) is str and value in request.segments
            )
            if (
                is_repeated
                and value != request.values[event.id_path or ()]
                and all(get(each, (name,)) == value for each in items)
            ):
                fields[name] = constant(value)
        arguments = ", ".join(f"{name}={value}" for name, value in fields.items())
        return f"{expression('state', where)} | find({arguments})"

    def _pattern(self, path: Path) -> Any:
        if path == self._event.id_path:
            return {"$present": True}
        if path not in self._copies:
            value = self._request.values[path]
            if path == ("text",):
                return value
            return {"$exact": value} if value == {} else verbatim(value) if type(value) is list else value
        kind = self._kind(path)
        if is_json(path) and kind in _PATTERNS and type(self._values(path)[0]) is str:
            kind = _PATTERNS[kind]
        pattern: Any = kind or True
        if kind and kind not in (*_TYPES.values(), *_PATTERNS):
            pattern = {"$regex": f"^({kind})$" if "|" in kind else f"^{kind}$"}
        if path in self._group.optional:
            return {"$optional": pattern}
        return pattern if type(pattern) is dict else {"$present": pattern}

    def _values(self, path: Path) -> list[Any]:
        found = (event.request.values.get(path, MISSING) for event in self._group.samples[path])
        return [each for each in found if each is not MISSING]

    def _kind(self, path: Path) -> str:
        """A type's name, a regex for the few values that it may be, or "" for anything."""
        values, conversion = self._values(path), self._copies[path].conversion
        kinds = {_TYPES.get(type(each), "") for each in values}
        if conversion.takes and kinds != {"boolean"}:
            return "|".join(map(str, conversion.takes))
        if kinds != {"string"}:
            return kinds.pop() if len(kinds) == 1 else ""
        if all(NUMBER.fullmatch(each) for each in values):
            return (
                "number" if conversion.name == "float" or any("." in each for each in values) else "integer"
            )
        return next(("|".join(pair) for pair in SWITCH_WORDS if set(values) <= set(pair)), "string")

    def _phrase(self, field: Path) -> Any:
        parts, values = self._request.phrases[field], self._request.values
        paths = [(*field, number) for number in range(len(parts) - 1)]
        pairs = list(zip(parts, paths, strict=False))
        if not any(path in self._copies for path in paths) and (
            field == ("path",) or self._event.id_path not in paths
        ):
            tokens = (
                f"{part}{{id}}" if path in self._captures else part + values[path] for part, path in pairs
            )
            return "".join(tokens) + parts[-1]
        pattern = ""
        for part, path in pairs:
            if path not in self._captures:
                pattern += _escaped(part + values[path])
                continue
            kind = self._kind(path) if path in self._copies else "string"
            text = "[^/]+" if field == ("path",) else '[^"]*' if part.endswith('"') else r"\w+"
            text = '[^"<&]*' if parts[0].startswith("<") else text
            inner = _PATTERNS.get(kind, text if kind == "string" else kind)
            pattern += f"{_escaped(part)}(?P<{self._captures[path]}>{inner})"
        return {"$regex": f"^{pattern}{_escaped(parts[-1])}$"}

    def omitted(self) -> list[str]:
        """The keys of the mirrored mapping that are not written."""
        assert self._group.mirror
        sent = self._group.mirror[0]
        paths = [*self._request.values, *self._request.loose]
        return list(dict.fromkeys(p[len(sent)] for p in paths if is_under(p, sent) and p not in self._copies))


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def _has_keys(value: Any) -> bool:
    return bool(value) and (type(value) is dict or (type(value) is list and any(map(_has_keys, value))))


def _insert(tree: dict[Any, Any], path: Path, value: Any) -> None:
    for step in path[:-1]:
        tree = tree.setdefault(step, {})
    tree[path[-1]] = value


def _listed(node: Any) -> Any:
    """The tree with a list for each mapping whose keys are positions."""
    if type(node) is not dict or not node or "$exact" in node:
        return node
    if type(next(iter(node))) is int:
        return [_listed(node[number]) for number in sorted(node)]
    return {key: _listed(value) for key, value in node.items()}
