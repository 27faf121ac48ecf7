"""Turns a `when` into conditions."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET

from .._engine.match import Check, Condition, Equal, If, Matcher
from .._engine.template import Compiler, Fixed
from .._errors import UsageError
from .conditions import conditions, line_conditions, path_conditions
from .document import Document, Place
from .schema import When

_NEVER = {
    "websocket": ("request", "method"),
    "udp": ("request", "method", "path", "query", "headers"),
    "tcp": ("request", "method", "path", "query", "headers"),
}
_PROTOCOLS = {name: Equal(("protocol",), name) for name in ("http", "websocket", "udp", "tcp", "ssdp")}
# Discovery is matched only by a `when` that names it.
_NOT_DISCOVERY = Check(("protocol",), "no discovery", lambda protocol: protocol not in ("mdns", "ssdp"))


def protocol_of(when: str | When | None) -> str | None:
    """The protocol that a `when` outside any section is for, if it is for one."""
    if isinstance(when, When):
        return when.protocol or ("http" if when.request or when.method is not UNSET else None)
    return None if when is None else "http"


def when_conditions(when: str | When | None, protocol: str | None, at: Place) -> list[Condition]:
    """A bare string is a request line for HTTP, and the whole text for other protocols."""
    found: list[Condition]
    with at:
        if when is None:
            found = []
        elif isinstance(when, str):
            found = line_conditions(when) if protocol == "http" else [Equal(("text",), when)]
        else:
            found = _fields(when, protocol, at)
    found.append(
        _NOT_DISCOVERY if protocol is None else _PROTOCOLS.get(protocol) or Equal(("protocol",), protocol)
    )
    return found


def _fields(when: When, protocol: str | None, at: Place) -> list[Condition]:
    found = line_conditions(when.request) if when.request else []
    if when.protocol not in (None, protocol):
        raise (at / "protocol").error(f"this rule is in the {protocol} section")
    for name in _NEVER.get(protocol or "", ()):
        if getattr(when, name) not in (None, UNSET):
            raise (at / name).error(f"a {protocol} message has no {name}")
    for name in ("method", "path", "query", "headers", "form", "xml", "json", "text", "bytes"):
        value = getattr(when, name)
        if value is UNSET or (value is None and name != "json"):
            continue
        with at / name:
            if name == "path" and isinstance(value, str):
                if "?" in value:
                    raise UsageError("a path has no query: use `request` or `query`")
                found += path_conditions(value)
            else:
                found += conditions(
                    (name,), value.upper() if name == "method" and type(value) is str else value
                )
    for name, paths in (("state", when.state), ("connection", when.connection)):
        for source, value in (paths or {}).items():
            with at / name / source:
                path = Compiler().path(source)
                if not isinstance(path, Fixed):
                    raise UsageError("a path in `when` is not a template: use `if`")
                found += conditions((name, *path.value), value)
    if when.if_:
        with at / "if":
            found.append(If(when.if_, Compiler().condition(when.if_)))
    return found


def python_when(label: str, request: str | None, fields: Mapping[str, Any]) -> tuple[When, Place]:
    """A `when` from the arguments of a Python call, where `if` is spelled `if_`."""
    data = {name.removesuffix("_"): value for name, value in fields.items()}
    key = "text" if data.get("protocol") in _NEVER else "request"
    document = Document(label, data if request is None else {key: request, **data})
    return document.convert(When), Place(document)


def matcher(when: str | When | None, at: Place) -> Matcher:
    """For a `when` outside any section."""
    return Matcher(when_conditions(when, protocol_of(when), at))
