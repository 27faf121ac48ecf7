"""The operators that combine patterns, or read a text field in another way, such as {$any: [a, b]}.

They start only at a text field. In `json` and `state`, a key such as "$any" is the message's own.
"""

from collections.abc import Callable, Hashable
from typing import Any

from .._engine.data import MISSING, decode, get
from .._errors import UsageError

Test = Callable[[Any], bool]
# Makes the test for a plain value, $regex, $exact or $present. It is told whether the value is JSON.
Leaf = Callable[[Any, bool], Test]

_LEAVES = ("$regex", "$exact", "$present", "$optional")
OPERATORS = ("$all", "$any", "$not", "$includes", "$size", "$json", "$xml", "$keys", "$type")
_TYPES = {"string": (str,), "number": (int, float), "boolean": (bool,), "list": (list,), "mapping": (dict,)}


def compile_pattern(pattern: Any, leaf: Leaf, is_json: bool = False) -> Test:
    """Several operators in one mapping must all hold."""
    if is_json and isinstance(pattern, list):
        pattern = {"$type": "list", "$size": len(pattern), "$keys": dict(enumerate(pattern))}
    elif not isinstance(pattern, dict):
        return leaf(pattern, is_json)
    elif is_json and not any(str(key).startswith("$") for key in pattern):
        pattern = {"$type": "mapping", "$keys": pattern}
    tests = [_operator(name, argument, leaf, is_json) for name, argument in pattern.items()]
    return lambda value: all(test(value) for test in tests)


def _operator(name: str, argument: Any, leaf: Leaf, is_json: bool) -> Test:
    def items(value: Any) -> list[Any] | None:
        """A field that was sent once is a list of one."""
        return value if type(value) is list else [value] if type(value) is str and not is_json else None

    match name, argument:
        case _ if name in _LEAVES:
            return leaf({name: argument}, is_json)
        case "$all" | "$any", list():
            tests = [compile_pattern(each, leaf, is_json) for each in argument]
            combine = all if name == "$all" else any
            return lambda value: combine(test(value) for test in tests)
        case "$includes", list():
            tests = [compile_pattern(each, leaf, is_json) for each in argument]
            return lambda value: (found := items(value)) is not None and _each_has_an_item(tests, found)
        case "$not", _:
            inner = compile_pattern(argument, leaf, is_json)
            return lambda value: not inner(value)
        case "$size", int():
            return lambda value: (
                (found := value if type(value) is dict else items(value)) is not None
                and len(found) == argument
            )
        case "$json", _:
            inner = compile_pattern(argument, leaf, True)
            return lambda value: (document := _json(value)) is not MISSING and inner(document)
        case "$xml", str() if (wanted := _xml(argument)) is not None:
            return lambda value: _xml(value) == wanted
        case "$keys", dict() if is_json:
            parts = [((key,), compile_pattern(each, leaf, True)) for key, each in argument.items()]
            return lambda value: all(test(get(value, step)) for step, test in parts)
        case "$type", str() if is_json and argument in _TYPES:
            return lambda value: type(value) in _TYPES[argument]
    if name in OPERATORS:
        raise UsageError(f"{name} can't take {argument!r:.80} here")
    raise UsageError(f"expected one of {', '.join(_LEAVES + OPERATORS)}; got {name}")


def _each_has_an_item(tests: list[Test], items: list[Any]) -> bool:
    """Whether every test can be given an item of its own that passes it: a bipartite matching."""
    owners: dict[int, int] = {}

    def place(test: int, tried: set[int]) -> bool:
        for item in sorted(range(len(items)), key=owners.__contains__):  # free items first
            if item not in tried and tests[test](items[item]):
                tried.add(item)
                if item not in owners or place(owners[item], tried):
                    owners[item] = test
                    return True
        return False

    return len(tests) <= len(items) and all(place(test, set()) for test in range(len(tests)))


def _json(text: Any) -> Any:
    try:
        return decode(text.encode()) if type(text) is str else MISSING
    except ValueError:
        return MISSING


def _xml(text: Any) -> Hashable:
    """A document without its prefixes, comments, white space, and the order of unlike elements."""
    from xml.etree import ElementTree

    def shape(node: ElementTree.Element) -> Hashable:
        texts = (part.strip() for part in (node.text, *(child.tail for child in node)) if part)
        children = map(shape, sorted(node, key=lambda child: child.tag))
        return node.tag, frozenset(node.attrib.items()), tuple(filter(None, texts)), tuple(children)

    try:
        return shape(ElementTree.fromstring(text)) if type(text) is str else None
    except (ElementTree.ParseError, ValueError, RecursionError):
        return None
