"""Turns a `when` into conditions."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import UNSET, structs

from .._engine.data import as_bytes
from .._engine.dialect import check_type
from .._engine.match import Check, Condition, Equal, If, Matcher
from .._engine.template import Compiler, Fixed
from .._errors import UsageError
from .conditions import conditions, is_operator
from .document import Document, Place
from .protocol import Protocol
from .protocols import Protocols
from .schema import When
from .strict import strict_conditions

_BODY_KEYS = ("form", "xml", "json", "text", "bytes")


@cache
def _is_of(protocol: str) -> Condition:
    return Equal(("protocol",), protocol)


def _given(when: When, key: str) -> bool:
    value = getattr(when, key, UNSET)
    return value is not UNSET and (value is not None or key == "json")


def protocol_of(when: str | When | None, known: Protocols) -> Protocol | None:
    """The protocol that a `when` outside any section is for, if it is for one."""
    if not isinstance(when, When):
        return None if when is None else known.default
    if when.protocol:
        return known.named(when.protocol)
    return next((each for each in known.values() if any(_given(when, key) for key in each.implied_by)), None)


def when_conditions(
    when: str | When | None, protocol: Protocol | None, known: Protocols, at: Place
) -> list[Condition]:
    """With no protocol, they hold for the messages of any but discovery."""
    with at:
        if isinstance(when, str):
            found = (protocol or known.default).line(when)
        else:
            found = [] if when is None else _fields(when, protocol, known, at)
    if protocol:
        return [*found, _is_of(protocol.name)]
    discovery = {each.name for each in known.values() if each.is_discovery}
    return [*found, Check(("protocol",), "no discovery", lambda name: name not in discovery)]


def _fields(when: When, protocol: Protocol | None, known: Protocols, at: Place) -> list[Condition]:
    if protocol and when.protocol not in (None, protocol.name):
        raise (at / "protocol").error(f"this rule is in the {protocol.name} section")
    found: list[Condition] = []
    for key in when.__struct_fields__[len(When.__struct_fields__) :]:
        if _given(when, key):
            owners = [each for each in ([protocol] if protocol else known.values()) if key in each.when_keys]
            if not owners:
                raise (at / key).error(f"a {protocol and protocol.name} message has no {key}")
            with at / key:
                found += _own_conditions(owners, key, getattr(when, key))
    for key in _BODY_KEYS:
        if _given(when, key):
            with at / key:
                found += conditions((key,), getattr(when, key), bool(when.strict))
    if when.strict:
        with at / "strict":
            found += strict_conditions(when.strict, structs.asdict(when))
    for name, paths in (("state", when.state), ("connection", when.connection)):
        for source, value in (paths or {}).items():
            with at / name / source:
                path = Compiler().path(source)
                if not isinstance(path, Fixed):
                    raise UsageError("a path in `when` is not a template: use `if`")
                found += conditions((name, *path.value), value)
    if when.port:
        found.append(Equal(("peer", "dialled"), when.port))
    if when.if_:
        with at / "if":
            found.append(If(when.if_, Compiler().condition(when.if_)))
    return found


def _own_conditions(owners: list[Protocol], key: str, value: Any) -> list[Condition]:
    """For a protocol's own field. Of several protocols that have it, the first whose type fits decides."""
    owner, kind = owners[0], owners[0].when_keys[key]
    if is_operator(value) and "$exact" in value and kind is bytes:
        value = value["$exact"]
    if isinstance(value, re.Pattern) or is_operator(value):
        return owner.conditions(key, value)
    try:
        typed = as_bytes(value) if kind is bytes else value
        check_type(key, typed, kind)
    except UsageError:
        if len(owners) == 1:
            raise
        return _own_conditions(owners[1:], key, value)
    return owner.conditions(key, typed)


def matcher(when: str | When | None, known: Protocols, at: Place, named: str | None = None) -> Matcher:
    """For a `when` outside any section. `named` is its protocol, if that is given beside it."""
    return Matcher(when_conditions(when, known[named] if named else protocol_of(when, known), known, at))


def python_matcher(
    label: str, line: str | None, fields: Mapping[str, Any], known: Protocols
) -> tuple[Matcher, Protocol | None]:
    """A `when` from the arguments of a Python call, where `if` is spelled `if_`, and its protocol."""
    if line is not None and not fields:
        return matcher(line, known, Place(Document(label, {}))), known.default
    document = Document(label, {name.removesuffix("_"): value for name, value in fields.items()})
    when, at = document.convert(known.schema(When)), Place(document)
    protocol = protocol_of(when, known) or (None if line is None else known.default)
    found = when_conditions(when, protocol, known, at)
    if protocol and line is not None:
        with at:
            found = protocol.line(line) + found
    return Matcher(found), protocol
