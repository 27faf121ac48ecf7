"""Writes the replies and pushes of a learned step, and the files that they need."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

import msgspec

from ..._engine.data import MISSING, Path, encode
from ..._engine.template import is_template
from ..folder import BODIES
from ..rules.interaction import Spec
from ..spacing import indent_of
from .events import Shown
from .formats import Layout
from .model import Model
from .templates import Case, Scope, Template
from .trees import braces, constant, relative, spelled, verbatim

_INLINE_BYTES = 200
_ONE_VALUE = re.compile(r"\{\{ \S+ \}\}")
_KEPT = ("replace", "set")


class Files:
    """The files of a lesson."""

    def __init__(self) -> None:
        self.added: dict[str, bytes] = {}
        self._names: dict[tuple[bytes, str], str] = {}
        self._counts: dict[str, int] = {}

    def add(self, title: str, suffix: str, data: bytes) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", title).lower()).strip("-")[:80]
        if (data, suffix) not in self._names:
            count = self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{BODIES}/{stem or 'message'}{f'-{count}' if count > 1 else ''}.{suffix}"
            self._names[data, suffix], self.added[name] = name, data
        return self._names[data, suffix]

    def json(self, title: str, value: Any) -> str:
        return self.add(title, "json", msgspec.json.format(encode(value)) + b"\n")


def signature(model: Model, shown: Shown, item: Path | None) -> tuple[Hashable, ...]:
    """A key that is equal for the outputs that one template may give."""
    output, body = shown.output, shown.body
    keys = tuple(
        (k, tuple(v) if type(v) is dict and k not in _KEPT else None)
        for k, v in output.envelope.items()
        if k != "replace"
    )
    fixed = repr([v for k, v in output.envelope.items() if type(v) not in (str, dict) or k == "set"])
    mounts = frozenset((at, relative(path, item)) for at, path in model.mounts(shown).items())
    layout = (body.layout and mounts and body.layout.lines) or body.layout
    return output.to, keys, fixed, layout, output.body if body.tree is MISSING else None, mounts


def message(scope: Scope, cases: list[Case], shown: list[Shown], files: Files, title: str) -> Spec:
    """The reply or push that gives each of `shown`, which have one signature."""
    first = shown[0]
    mounts = {at: relative(path, cases[0].item) for at, path in scope.model.mounts(first).items()}
    spec: Spec = {"to": first.output.to} if first.output.to else {}
    envelopes = [each.output.envelope for each in shown]
    for key, value in first.output.envelope.items():
        if key in _KEPT:
            continue
        if type(value) is dict and "$exact" not in value:
            spec[key] = {
                name: _field(scope, cases, [e[key][name] for e in envelopes], name) for name in value
            }
        else:
            spec[key] = _field(scope, cases, [each[key] for each in envelopes], key)
    template, trees = Template(scope, cases, mounts), [each.body.tree for each in shown]
    if (layout := first.body.layout) and layout.lines and any(each.body.layout != layout for each in shown):
        found, template.is_constant = _lines(scope, layout.lines, trees, mounts[()]), False
    elif layout:
        found = _text(template, layout, shown, mounts.get(()))
    else:
        found = None if trees[0] is MISSING else template.of(trees)
    if template.is_constant:
        body = _recorded(first, files, title)
    else:
        body = (
            _stored_text(found, layout, files, title)
            if layout
            else _stored_json(found, files, title, trees[0])
        )
    if not (layout or template.is_constant) and (indent := _indent(shown)) is not None:
        body["indent"] = indent
    sets = body.pop("set", {}) | template.sets | first.output.envelope.get("set", {})
    swaps = {old: new for each in envelopes for old, new in each.get("replace", {}).items()}
    return spec | body | ({"set": sets} if sets else {}) | ({"replace": swaps} if swaps else {})


def _indent(shown: list[Shown]) -> int | None:
    return indent_of(max((each.output.body for each in shown[:20]), key=len))


def _field(scope: Scope, cases: list[Case], values: list[Any], name: str) -> Any:
    """A part of the envelope, which is a template already."""
    if type(values[0]) is not str:
        return values[0]
    own = Template(scope, cases, {})
    return own.with_id(values) or (
        values[0] if len(set(values)) == 1 else braces(scope.reading(name, cases, values))
    )


def _recorded(shown: Shown, files: Files, title: str) -> Spec:
    """A body that never changes, byte for byte."""
    data, (tree, layout, _) = shown.output.body, shown.body
    is_json = tree is not MISSING and not layout
    if not data:
        return {}
    if is_json and len(data) <= _INLINE_BYTES:
        indent = _indent([shown])
        if msgspec.json.format(encode(tree), indent=-1 if indent is None else indent) == data:
            return {"json": verbatim(tree)} | ({} if indent is None else {"indent": indent})
    text = data.decode(errors="replace")
    if not is_json and len(data) <= _INLINE_BYTES and text.encode() == data and "\0" not in text:
        return {"text": verbatim(text) if is_template(text) else text}
    suffix = "xml" if text.lstrip()[:1] == "<" else "txt" if text.encode() == data else "bin"
    return {"file": files.add(title, "json" if is_json else suffix, data)}


def _stored_json(template: Any, files: Files, title: str, example: Any) -> Spec:
    """A long body goes in a file, with the few values that change set in it."""
    holes = dict(_holes(template, ()))
    if () in holes or len(encode(template)) - len(encode(list(holes.values()))) <= _INLINE_BYTES:
        return {"json": template}
    for path in holes:
        example = _without(example, path)
    return {"file": files.json(title, example), "set": {spelled(path): each for path, each in holes.items()}}


def _holes(node: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if type(node) is str and is_template(node):
        yield path, node
    elif type(node) is list or (type(node) is dict and "$exact" not in node):
        pairs: Any = node.items() if type(node) is dict else enumerate(node)
        for step, child in pairs:
            yield from _holes(child, (*path, step))


def _without(node: Any, path: Path) -> Any:
    if not path:
        return None
    copy = node.copy()
    copy[path[0]] = _without(node[path[0]], path[1:])
    return copy


def _text(template: Template, layout: Layout, shown: list[Shown], place: Path | None) -> Any:
    pieces = []
    for number, (part, name) in enumerate(zip(layout.parts, layout.names, strict=False)):
        hole = template.of([each.body.tree[name] for each in shown], (name,), place and (*place, name))
        is_hole = type(hole) is str and is_template(hole)
        if is_hole and layout.is_markup and part.endswith(">") and _is_lightly_escaped(shown, number):
            hole = hole.removesuffix(" }}") + " | xml_text }}" if _ONE_VALUE.fullmatch(hole) else hole
        pieces += [_inert(part), hole if is_hole else _inert(shown[0].body.texts[number])]
    return "".join([*pieces, _inert(layout.parts[-1])])


def _lines(scope: Scope, lines: tuple[str, str, str], trees: list[Spec], place: Path) -> Any:
    """The template for named lines of which some come and go."""
    (sign, newline, rest), names, text = lines, list[str](), ""
    for own in dict.fromkeys(map(tuple, trees)):
        for number, name in enumerate(own):
            if name not in names:
                names.insert(names.index(own[number - 1]) + 1 if number else 0, name)
    for name in names:
        line = f"{name}{sign}{braces(scope.place((*place, name)))}{newline}"
        is_steady = all(name in tree for tree in trees)
        text += (
            line if is_steady else f"{{% if {constant(name)} in {scope.place(place)} %}}{line}{{% endif %}}"
        )
    return text + _inert(rest)


def _is_lightly_escaped(shown: list[Shown], number: int) -> bool:
    return any(re.search("['\"/]", each.body.texts[number]) for each in shown)


def _inert(text: str) -> str:
    return re.sub(r"\{(?=[{%#]|\Z)", '{{ "{" }}', text)


def _stored_text(text: str, layout: Layout, files: Files, title: str) -> Spec:
    if layout.is_markup or len(text) > _INLINE_BYTES:
        return {"template": files.add(title, "xml" if layout.is_markup else "txt", text.encode())}
    return {"text": text}
