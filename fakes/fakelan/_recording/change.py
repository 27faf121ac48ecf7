"""Rewrites the parts of a captured message that can hold a secret or an address."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from .exchange import CapturedMessage, Headers
from .redaction import LABEL
from .redaction.layers import binary, text


@dataclass
class Change:
    """A rewriting, such as redaction. `data` takes bytes and the name of the field that holds them, or ""."""

    data: Callable[[bytes, str], bytes]
    fields: Callable[[Mapping[str, Any]], Mapping[str, Any]]
    _headers: dict[tuple[str, str], tuple[str, str]] = field(
        default_factory=dict
    )  # most come again and again

    def text(self, value: str, name: str = "") -> str:
        return text(self.data(binary(value), name))

    def label(self, value: str) -> str:
        """Change text that is itself a name, such as a header's."""
        return self.text(value, LABEL)

    def header(self, name: str, value: str) -> tuple[str, str]:
        if not (changed := self._headers.get((name, value))):
            lines = value.split("\n")  # as browsers join a repeated header
            changed = self._headers[name, value] = (
                self.label(name),
                "\n".join(self.text(e, name) for e in lines),
            )
        return changed

    def headers(self, headers: Headers) -> Headers:
        return [self.header(name, value) for name, value in headers]

    def message(self, message: CapturedMessage, fixed: tuple[str, ...] = ()) -> CapturedMessage:
        """A copy with every part changed, but for the `fixed` fields."""
        fields, others = dict(message.fields), {}
        for name, value in message.fields.items():
            if name == "headers":
                fields[name] = self.headers(value)
            elif name in ("target", "reason") and isinstance(value, str):
                fields[name] = self.text(value) if name == "target" else self.label(value)
            elif name not in fixed:
                others[name] = value
        if others:
            fields.update(zip(others, self.fields(others).values(), strict=True))
        to = message.to and (self.text(message.to[0]), message.to[1])
        return replace(message, fields=fields, body=self.data(message.body, ""), to=to)


def with_texts_changed(value: Any, change: Callable[[bytes], bytes]) -> Any:
    """A copy of plain data, with `change` applied to each string in it."""
    if isinstance(value, Mapping):
        return {key: with_texts_changed(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts_changed(each, change) for each in value]
    return text(change(binary(value))) if isinstance(value, str) else value
