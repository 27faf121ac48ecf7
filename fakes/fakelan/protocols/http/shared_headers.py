"""The section's `headers`, which every reply in it has."""

from typing import Any

from msgspec import UNSET
from msgspec.structs import replace


def merged(shared: dict[str, Any], own: dict[str, Any], has_body: bool) -> dict[str, Any]:
    """A reply's own header takes the place of the shared one of its name. The others follow.

    Only a reply with a body takes a shared Content-Type.
    """
    if has_body and not own:
        return shared
    kept = [pair for pair in shared.items() if has_body or pair[0].lower() != "content-type"]
    names = {name.lower(): name for name in own}
    return {names.get(name.lower(), name): value for name, value in kept} | own


def with_headers(part: Any, shared: dict[str, Any], empty: Any) -> Any:
    """A rule or a step, or a list of them. One that has no reply gets `empty`, unless its handler answers."""
    if isinstance(part, list):
        return [with_headers(each, shared, empty) for each in part]
    if getattr(part, "sequence", None):
        return replace(part, sequence=with_headers(part.sequence, shared, empty))
    return replace(part, reply=in_replies(part.reply or (None if part.handler else empty), shared))


def in_replies(reply: Any, shared: dict[str, Any]) -> Any:
    """Headers that are given as a list stand alone."""
    if isinstance(reply, list):
        return [in_replies(each, shared) for each in reply]
    if reply is None or reply.raw or isinstance(reply.headers, list):
        return reply
    has_body = reply.json is not UNSET or any((reply.text, reply.bytes, reply.file, reply.template))
    return replace(reply, headers=merged(shared, reply.headers or {}, has_body))
