"""How the real device's answer to a read differs from those that the fixture has."""

from typing import Any, NamedTuple

from .._engine.data import MISSING
from .._engine.message import Message
from .._engine.reply import Reply
from .._recording.http_stream import Head, HttpStream, Piece
from . import shapes
from .reads import Read

_REFUSALS = (401, 403)


class Answer(NamedTuple):
    """`document` is MISSING unless the body is JSON. UDP has no `status`."""

    status: int | None
    document: Any
    is_empty: bool

    @classmethod
    def of(cls, status: int | None, body: bytes) -> "Answer":
        return cls(status, Message(body).document, not body.strip())

    @property
    def kind(self) -> str:
        return "empty" if self.is_empty else "not JSON" if self.document is MISSING else "JSON"


def _recorded(reply: Reply, read: Read) -> Answer:
    if read.protocol != "http":
        return Answer.of(None, reply.body)
    if not reply.raw:
        return Answer.of(reply.status, b"" if read.method == "HEAD" else reply.body)
    stream = HttpStream(replies=True)
    stream.feed(reply.body)
    stream.feed(b"")
    events = list(iter(stream.next, None))
    status = next((event.status for event in events if isinstance(event, Head)), 0)
    return Answer.of(status, b"".join(event.data for event in events if isinstance(event, Piece)))


def is_refused(read: Read, live: Answer | Exception) -> bool:
    """Whether the device wants credentials for a request that the fixture has a real answer to."""
    if isinstance(live, Exception) or live.status not in _REFUSALS:
        return False
    return any(_recorded(reply, read).status not in _REFUSALS for reply in read.replies)


def changes(read: Read, live: Answer | Exception) -> list[str]:
    """A line for each difference. `live` is an error if no answer came."""
    recorded = [_recorded(reply, read) for reply in read.replies]
    if isinstance(live, Exception):
        # Not the error's text, which has the URL with the user's values in it.
        return [f"no answer: {type(live).__name__}"] if recorded else []
    if not recorded:
        return ["an answer, where there was none"]
    if not (alike := [answer for answer in recorded if answer.status == live.status]):
        was = " or ".join(sorted({str(answer.status) for answer in recorded}))
        return [f"status: was {was}, now {live.status}"]
    kinds = sorted({answer.kind for answer in alike})
    if live.kind not in kinds:
        return [f"body: was {' or '.join(kinds)}, now {live.kind}"]
    documents = [answer.document for answer in alike if answer.kind == "JSON"]
    return list(shapes.changes(documents, [live.document])) if live.kind == "JSON" else []
