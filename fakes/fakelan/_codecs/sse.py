"""Writes a reply as a server-sent event (HTML standard, section 9.2)."""

import re

from .._engine.reply import Reply

_LINE_END = re.compile(rb"\r\n|\r|\n")


def event(reply: Reply) -> bytes:
    if reply.raw:
        return reply.body
    fields = [(b"id", reply.id), (b"event", reply.event)]
    lines = [b"%b: %b\n" % (name, value.encode()) for name, value in fields if value is not None]
    if reply.has_body:
        lines += [b"data: %b\n" % line for line in _LINE_END.split(reply.body)]
    return b"".join(lines) + b"\n" if lines else b""
