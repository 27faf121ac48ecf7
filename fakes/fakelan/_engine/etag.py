"""Conditional requests: ETag and 304."""

import hashlib

from .message import Message
from .reply import Reply

# RFC 9110 section 15.4.5.
_KEPT_IN_304 = {"cache-control", "content-location", "date", "etag", "expires", "vary"}


def conditional(reply: Reply, request: Message) -> Reply:
    """The reply with its ETag, or a 304 if the client has it already."""
    if reply._tagged is None:
        tag = reply.headers.get("etag") or f'"{hashlib.sha256(reply.body).hexdigest()[:16]}"'
        tagged = reply._carrying(reply.body)
        tagged._heads, tagged._wire = {}, None
        vars(tagged).pop("headers", None)
        tagged._pairs += () if "etag" in reply.headers else (("ETag", tag),)
        kept = [pair for pair in tagged._pairs if pair[0].lower() in _KEPT_IN_304]
        unchanged = Reply(status=304, headers=kept, delay=reply.delay, close=reply.close)
        reply._tagged = tag.removeprefix("W/"), tagged, unchanged
    tag, tagged, unchanged = reply._tagged
    known = [each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")]
    is_read = request.method in ("GET", "HEAD") and reply.status == 200
    chosen: Reply = unchanged if is_read and (tag in known or "*" in known) else tagged
    return chosen
