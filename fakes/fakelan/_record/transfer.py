"""One HTTP message on its way through the proxy. Its bytes change only where they hold an address."""

import re
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable
from contextlib import suppress

from .._clock.timeout import real_timeout
from .._errors import FakelanError
from .._limits import BODY_BYTES, MIB
from .._recording.bodies import decoded
from .._recording.exchange import header
from .._recording.http_stream import End, Head, HttpStream, Piece
from .._recording.redaction import readable
from ..protocols.http.replies import chunk
from .links import Links

# A link may span two reads, and swapping one changes the length. So a message waits until it is whole, unless
# it is large, or may be a stream that never ends.
_HELD_BYTES = 4 * MIB
_HELD_SECONDS = 0.25
_HELD_SECONDS_WITH_LENGTH = 1


class Side:
    """One of a relay's two connections. `links` swaps the addresses in what comes from it."""

    def __init__(self, reader: StreamReader, writer: StreamWriter, links: Links, *, replies: bool) -> None:
        self.writer, self.links = writer, links
        self.stream = HttpStream(replies=replies)
        self._reader = reader

    async def read(self) -> bytes:
        try:
            return await self._reader.read(65536)
        except OSError:
            return b""

    async def fill(self) -> bool:
        """False at the close."""
        self.stream.feed(await self.read())
        return not self.stream.is_closed

    async def head(self) -> Head | None:
        while not (event := self.stream.next()) and not self.stream.is_closed:
            await self.fill()
        return event if isinstance(event, Head) else None

    def leftover(self) -> bytes:
        data = bytes(self.stream.buffer)
        self.stream.buffer.clear()
        return data

    async def write(self, data: bytes) -> None:
        if data and not self.writer.is_closing():
            self.writer.write(data)
        await self.writer.drain()


class Transfer:
    """`raw` and `body` are the message as it came, so far. `end` is set once it is all there."""

    def __init__(self, side: Side, head: Head) -> None:
        self.head = head
        self.raw, self.body = bytearray(head.raw), bytearray()
        self.end: End | None = None
        self.plain = b""  # the body, unpacked, if it was held whole
        self.is_too_large = False
        self.on_data: Callable[[bytes], None] | None = None  # takes the place of `body`
        self._side = side
        self._unsent: list[Piece] = []
        self._has_begun = False

    def _collect(self) -> None:
        while not self.end and (event := self._side.stream.next()):
            if isinstance(event, End):
                self.end = event
            elif isinstance(event, Piece):
                self._unsent.append(event)
                self.is_too_large |= len(self.body) + len(event.data) > BODY_BYTES
                if self.on_data:
                    self.on_data(event.data)
                elif not self.is_too_large:
                    self.raw += event.raw
                    self.body += event.data

    async def hold(self) -> None:
        """Read the rest of the message, if that will not keep anyone waiting."""
        self._collect()
        if self.end or self.on_data or header(self.head.headers, "expect") or self.head.length > _HELD_BYTES:
            return
        with suppress(TimeoutError):
            async with real_timeout(_HELD_SECONDS_WITH_LENGTH if self.head.length else _HELD_SECONDS):
                while not self.end and len(self.raw) < _HELD_BYTES:
                    await self._side.fill()
                    self._collect()

    async def carry(self, to: Side, *, is_verbatim: bool) -> bytes:
        """Pass the message on as it comes, all but its last bytes. Those are returned."""
        while not self.end:
            await to.write(self._wire(is_verbatim))
            await self._side.fill()
            self._collect()
        return self._wire(is_verbatim)

    def _wire(self, is_verbatim: bool) -> bytes:
        pieces, self._unsent = self._unsent, []
        is_first, self._has_begun = not self._has_begun, True
        if is_verbatim:
            return (self.head.raw if is_first else b"") + b"".join(piece.raw for piece in pieces)
        head = self._side.links.swap_head(self.head.raw, bool(self.head.method)) if is_first else b""
        if is_first and self.end == End() and not self.on_data:
            return self._swapped_whole(head) or head + b"".join(piece.raw for piece in pieces)
        return head + b"".join(map(self._swapped_piece, pieces))

    def _swapped_piece(self, piece: Piece) -> bytes:
        can_grow = piece.is_chunk or self.head.framing == "close"
        if not can_grow or (data := self._side.links.swap(piece.data)) == piece.data or not readable(data):
            return piece.raw
        return chunk(data) if piece.is_chunk else data

    def _swapped_whole(self, head: bytes) -> bytes | None:
        try:
            plain = self.plain = decoded(bytes(self.body), self.head.headers)
        except FakelanError:
            return None
        if (body := self._side.links.swap(plain)) == plain or not readable(plain):
            return None
        head = re.sub(rb"(?im)^content-encoding[ \t]*:.*\n", b"", head)
        head = re.sub(rb"(?im)^(content-length[ \t]*:[ \t]*)\d+", rb"\g<1>%d" % len(body), head)
        return head + (chunk(body) + chunk(b"") if self.head.framing == "chunks" else body)
