"""Splits one direction of an HTTP connection into messages, keeping every byte and refusing nothing.

A client and a tap read with this. A fake reads its requests with `requests`, which is strict and faster.
"""

import re
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fakelan.protocol import HEAD_BYTES

_HEAD_END = re.compile(rb"[^\r\n]\r*\n\r?\n")
_REQUEST_LINE = re.compile(r"([\w-]+) +(\S.*?) +HTTP/1\.\d")
_STATUS_LINE = re.compile(r"HTTP/\d(?:\.\d)? +(\d{3})\b ?(.*)")
_TIDY = re.compile(
    rb"(?!HTTP/(?!1\.[01] \d{3}[ \r]))[^\r\n\0]+\r\n(?:[!#-'*+.^_`|~\w-]+:[^\r\n\0]*\r\n)*\r\n"
)
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})[ \t]*(;.*)?\r?\n")


@dataclass
class Head:
    """The start of a message. What is not HTTP has neither `method` nor `status`, and runs to the close.

    `is_sloppy` may also be set later, by what is found in the body.
    """

    raw: bytes
    method: str = ""
    target: str = ""
    status: int = 0
    reason: str = ""
    headers: list[tuple[str, str]] = field(default_factory=list)
    framing: Literal["length", "chunks", "close"] = "close"
    length: int = 0
    is_sloppy: bool = True

    def header(self, name: str) -> str:
        """The first value of the header with this lower-case name, or ""."""
        return next((value for key, value in self.headers if key.lower() == name), "")

    def is_event_stream(self, method: str) -> bool:
        """Whether this is the head of a reply that may never end, to a request with that method."""
        is_events = self.header("content-type").lower().startswith("text/event-stream")
        return is_events and method == "GET" and self.status == 200 and self.framing != "length"


class Piece(NamedTuple):
    """Wire bytes of a body, and the `data` in them. With `is_chunk`, they are exactly one chunk."""

    raw: bytes
    data: bytes = b""
    is_chunk: bool = False


class End(NamedTuple):
    is_cut: bool = False


Event = Head | Piece | End
_Steps = Generator[Event | None, None, None]


class WireReader:
    """A reader of requests or of replies.

    `feed` it bytes, and b"" at the close. `next` gives None until there are more.
    Before a reply is read, set `method` to its request's. `buffer` holds what no event has taken.
    With `in_chunks`, it reads only the chunks of one body.
    """

    def __init__(self, *, replies: bool, in_chunks: bool = False) -> None:
        self.buffer = bytearray()
        self.method = ""
        self.is_closed = False
        self._replies = replies
        self._steps = self._chunks(Head(b"")) if in_chunks else self._messages()

    def feed(self, data: bytes) -> None:
        self.buffer += data
        self.is_closed = not data

    def next(self) -> Event | None:
        return next(self._steps, None)

    def leftover(self) -> bytes:
        """Take what no event has."""
        return self._take(len(self.buffer))

    def _take(self, size: int) -> bytes:
        taken = bytes(self.buffer[:size])
        del self.buffer[:size]
        return taken

    def _messages(self) -> _Steps:
        while True:
            while not (end := _HEAD_END.search(self.buffer, 0, HEAD_BYTES)) and self._may_be_head():
                yield None
            if not self.buffer:
                return
            head = self._head(self._take(end.end())) if end else Head(self._take(len(self.buffer)))
            yield head
            if head.framing == "chunks":
                yield from self._chunks(head)
            elif head.framing == "length":
                yield End(is_cut=not (yield from self._sized(head.length)))
            else:
                yield from self._to_close()

    def _may_be_head(self) -> bool:
        return self._starts_as_head(self.buffer) and not self.is_closed and len(self.buffer) < HEAD_BYTES

    def _starts_as_head(self, data: bytes | bytearray) -> bool:
        """A whole head must pass this too, so that it reads the same however it was cut into pieces."""
        start = data[:64].lstrip()[:5]
        return b"HTTP/".startswith(start) if self._replies else not start or start[:1].isalpha()

    def _head(self, raw: bytes) -> Head:
        first, *lines = (line.strip() for line in raw.decode(errors="surrogateescape").strip().split("\n"))
        found = (_STATUS_LINE if self._replies else _REQUEST_LINE).fullmatch(first)
        if not (found and self._starts_as_head(raw)):
            return Head(raw)
        pairs = (line.partition(":") for line in lines)
        headers = [(name.strip(), value.strip()) for name, colon, value in pairs if colon]
        head = Head(raw, headers=headers, framing="length", is_sloppy=not _TIDY.fullmatch(raw))
        if self._replies:
            head.status, head.reason = int(found[1]), found[2]
            if self.method == "HEAD" or head.status < 200 or head.status in (204, 304):
                return head
        else:
            head.method, head.target = found.groups()
        length = head.header("content-length")
        if "chunked" in head.header("transfer-encoding").lower():
            head.framing = "chunks"
        elif re.fullmatch(r"[0-9]{1,18}", length):
            head.length = int(length)
        elif self._replies:
            head.framing, head.is_sloppy = "close", head.is_sloppy or bool(length)
        return head

    def _sized(self, left: int) -> Generator[Event | None, None, bool]:
        while left and (self.buffer or not self.is_closed):
            data = self._take(left)
            left -= len(data)
            yield Piece(data, data) if data else None
        return not left

    def _to_close(self) -> _Steps:
        yield from self._sized(2**63)
        yield End()

    def _line(self) -> Generator[None, None, bytes]:
        """The next line, which stays in the buffer. Empty if no line end will come."""
        while not (size := self.buffer.find(b"\n", 0, HEAD_BYTES) + 1):
            if self.is_closed or len(self.buffer) >= HEAD_BYTES:
                break
            yield None
        return bytes(self.buffer[:size])

    def _chunks(self, head: Head) -> _Steps:
        while found := _CHUNK_SIZE.fullmatch(line := (yield from self._line())):
            size, start = int(found[1], 16), len(line)
            head.is_sloppy |= not line.endswith(b"\r\n")
            if size and self.buffer[start + size : start + size + 2] == b"\r\n":
                raw = self._take(start + size + 2)
                yield Piece(raw, raw[start:-2], is_chunk=True)
                continue
            last = self._take(start)
            if size:
                yield Piece(last)
                yield from self._sized(size)
                if (line := (yield from self._line())) not in (b"\r\n", b"\n"):
                    break
                head.is_sloppy |= line == b"\n"
                yield Piece(self._take(len(line)))
                continue
            while (line := (yield from self._line())).strip() and len(last) < HEAD_BYTES:
                last += self._take(len(line))  # a trailer
            head.is_sloppy |= line != b"\r\n"
            yield Piece(last + self._take(len(line)))
            yield End()
            return
        head.is_sloppy, head.framing = True, "close"
        yield from self._to_close()
