"""The conditions of `strict`: a part of a message has no keys but those that its `when` names."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._engine.data import MISSING, get
from .._engine.match import Check, Condition
from .._engine.message import Message
from .._engine.template import Compiler, Fixed
from .._errors import UsageError


def strict_conditions(parts: str | list[str], when: Mapping[str, Any]) -> Iterator[Condition]:
    """`parts` are paths into `when`, such as json.params."""
    for part in [parts] if isinstance(parts, str) else parts:
        path = Compiler().path(part)
        pattern = get(when, path.value) if isinstance(path, Fixed) else MISSING
        if not isinstance(path, Fixed) or not isinstance(pattern, dict | list):
            raise UsageError(
                f"{part!r} is not a mapping or a list in this `when`, such as json or json.params"
            )
        wanted = f"no keys but {', '.join(_names(pattern, ''))}"
        yield Check(path.value, wanted, _Keys(pattern, path.value == ("xml",)))


class _Keys:
    """The test for one part. In XML, an element with no text is no key."""

    def __init__(self, pattern: Any, is_xml: bool) -> None:
        self._pattern, self._is_xml = pattern, is_xml

    def __call__(self, value: Any) -> bool:
        if self._is_xml:
            return all(name in self._pattern for name, text in value.items() if text)
        return _fits(value, self._pattern)


def _is_mapping(pattern: Any) -> bool:
    return isinstance(pattern, dict) and not any(str(key).startswith("$") for key in pattern)


def _fits(value: Any, pattern: Any) -> bool:
    if isinstance(pattern, dict) and pattern.keys() == {"$json"}:
        return _fits(Message(str(value).encode()).document, pattern["$json"])
    if isinstance(pattern, list):
        return isinstance(value, list) and all(map(_fits, value, pattern))
    if not _is_mapping(pattern):
        return True
    if not isinstance(value, dict) or (pattern and not value):
        return False
    return all(key in pattern and _fits(each, pattern[key]) for key, each in value.items())


def _names(pattern: Any, prefix: str) -> Iterator[str]:
    for key, inner in enumerate(pattern) if isinstance(pattern, list) else pattern.items():
        inner = inner.get("$json", inner) if isinstance(inner, dict) else inner
        if inner and (_is_mapping(inner) or (isinstance(inner, list) and any(map(_is_mapping, inner)))):
            yield from _names(inner, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}"
