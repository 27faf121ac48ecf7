"""Rules whose conditions someone wrote for another tool."""

import re
from typing import Any

import msgspec

from fakelan.protocol import parse_fields
from fakelan.protocol.recording import Exchange, FolderBuilder, Spec, varies

from ..rules import reply_of

ANY = {"$present": True}
_AROUND = "$around"
_VERBATIM = ("$present", "$size", "$type", "$not")


def around(before: str, text: str, after: str) -> Spec:
    """A regex with literal text in it. The text is escaped later, since escapes would hide a secret in it."""
    return {_AROUND: {"$before": before, "$text": text, "$after": after}}


def escaped(pattern: Any) -> Any:
    """The pattern with a $regex in place of each result of `around`."""
    if isinstance(pattern, list):
        return [escaped(each) for each in pattern]
    if not isinstance(pattern, dict):
        return pattern
    if parts := pattern.get(_AROUND):
        return {"$regex": parts["$before"] + re.escape(parts["$text"]) + parts["$after"]}
    return {key: escaped(each) for key, each in pattern.items()}


def stub_rule(stub: Exchange, builder: FolderBuilder) -> Spec:
    request, answer = stub.messages
    rule: Spec = msgspec.json.decode(request.get("rule"))
    when = rule["when"]
    line, _, query = when.get("request", "").partition("?")
    if builder.redacted and (fields := parse_fields(query)) != _opened("", fields, builder):
        when |= {"request": line, "query": fields, "if": f"request.query | length == {len(fields)}"}
        when.pop("path", None)
    for part in ("headers", "query", "form", "json", "text") if builder.redacted else ():
        if part in when:
            when[part] = _opened("", when[part], builder)
    reply = builder.stored(
        reply_of(request, answer, None), f"{request.get('method')} {stub.target.partition('?')[0]}"
    )
    return rule | {
        "when": escaped(when),
        "reply": reply | ({"delay": delay} if (delay := request.get("delay")) else {}),
    }


def _opened(name: str, value: Any, builder: FolderBuilder) -> Any:
    """A credential that was redacted can no longer be asked for, so any value stands in its place."""
    match value:
        case list():
            return [_opened(name, each, builder) for each in value]
        case {"$exact": exact}:
            return value if (inner := _opened(name, exact, builder)) == exact else inner
        case {"$regex": str(text)} | {"$around": {"$text": text}}:
            return ANY if _opened(name, text, builder) is ANY else value
        case {"$xml": str(text)} if any(each in text for each in builder.credentials):
            return {"$any": [value, text]}  # as text, its stand-ins are opened like those of any request
        case dict():
            return {
                key: each
                if key in _VERBATIM
                else _opened(name if key.startswith("$") else key, each, builder)
                for key, each in value.items()
            }
    return ANY if builder.fields.is_credential(name, value) and varies(name, value, builder) else value
