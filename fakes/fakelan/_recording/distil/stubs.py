"""Rules whose conditions someone wrote for another tool."""

import re
from typing import Any

import msgspec

from ..._engine.parts import parse_fields
from ..exchange import Stub
from .draft import Draft, Spec
from .http import reply_of
from .matching import ANY, varies

_AROUND = "$around"
_VERBATIM = ("$present", "$size", "$type", "$not")


def around(before: str, text: str, after: str) -> Spec:
    """A regex with literal text in it. The text is escaped later, since escapes would hide a secret in it."""
    return {_AROUND: {"$before": before, "$text": text, "$after": after}}


def escaped(pattern: Any) -> Any:
    """With a $regex in place of each result of `around`."""
    if isinstance(pattern, list):
        return [escaped(each) for each in pattern]
    if not isinstance(pattern, dict):
        return pattern
    if parts := pattern.get(_AROUND):
        return {"$regex": parts["$before"] + re.escape(parts["$text"]) + parts["$after"]}
    return {key: escaped(each) for key, each in pattern.items()}


def stub_rule(stub: Stub, draft: Draft) -> Spec:
    rule: Spec = msgspec.json.decode(stub.rule)
    when = rule["when"]
    line, _, query = when.get("request", "").partition("?")
    if draft.redacted and (fields := parse_fields(query)) != _opened("", fields, draft):
        when |= {"request": line, "query": fields, "if": f"request.query | length == {len(fields)}"}
        when.pop("path", None)
    for part in ("headers", "query", "form", "json", "text") if draft.redacted else ():
        if part in when:
            when[part] = _opened("", when[part], draft)
    reply = draft.stored(reply_of(stub, None), f"{stub.method} {stub.target.partition('?')[0]}")
    return rule | {"when": escaped(when), "reply": reply | ({"delay": stub.delay} if stub.delay else {})}


def _opened(name: str, value: Any, draft: Draft) -> Any:
    """A credential that was redacted can no longer be asked for, so any value stands in its place."""
    match value:
        case list():
            return [_opened(name, each, draft) for each in value]
        case {"$exact": exact}:
            return value if (inner := _opened(name, exact, draft)) == exact else inner
        case {"$regex": str(text)} | {"$around": {"$text": text}}:
            return ANY if _opened(name, text, draft) is ANY else value
        case {"$xml": str(text)} if any(each in text for each in draft.credentials):
            return {"$any": [value, text]}  # as text, its stand-ins are opened like those of any request
        case dict():
            return {
                key: each if key in _VERBATIM else _opened(name if key.startswith("$") else key, each, draft)
                for key, each in value.items()
            }
    return ANY if draft.fields.is_credential(name, value) and varies(name, value, draft) else value
