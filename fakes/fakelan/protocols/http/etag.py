"""Conditional requests: ETag and 304."""

import hashlib

from fakelan.protocol import Message, Reply

# RFC 9110 section 15.4.5.
_KEPT_IN_304 = {"cache-control", "content-location", "date", "etag", "expires", "vary"}


def conditional(reply: Reply, request: Message) -> Reply:
    """The reply with its ETag, or a 304 if the client has it already."""
    if "etag" not in reply.headers:
        tag = f'"{hashlib.sha256(reply.body).hexdigest()[:16]}"'
        reply = reply.replace(headers=[*reply.headers.pairs, ("ETag", tag)])
    known = {each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")}
    is_read = request.method in ("GET", "HEAD") and reply.status == 200
    if not (is_read and known & {reply.headers["etag"].removeprefix("W/"), "*"}):
        return reply
    kept = [pair for pair in reply.headers.pairs if pair[0].lower() in _KEPT_IN_304]
    return Reply(status=304, headers=kept, delay=reply.delay, close=reply.close)
