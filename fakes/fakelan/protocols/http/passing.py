"""One HTTP message on its way through a tap. Its bytes change only where they hold an address."""

import re
from collections.abc import Callable

from fakelan.protocol import BODY_BYTES, FakelanError, Message, Reply
from fakelan.protocol.recording import Links, readable

from .bodies import decoded
from .reader import End, Head, Piece, WireReader
from .replies import chunk
from .requests import RequestReader

# A link may span two reads, and swapping one changes the length. So a message waits until it is whole, unless
# it is large, or may be a stream that never ends.
HELD_BYTES = 4 * 2**20
_HELD_SECONDS = 0.25
_HELD_SECONDS_WITH_LENGTH = 1
_COOKIE_DOMAIN = re.compile(rb"(?i)(;\s*domain\s*=\s*)\.?([^;\s]+)")


class HttpMessage:
    """A request or a reply. `raw` and `body` are what has come of it so far, and `end` is set once that is all."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.raw, self.body = bytearray(head.raw), bytearray()
        self.end: End | None = None
        self.plain = b""  # the body, unpacked, if it was held whole
        self.is_too_large = self.has_begun = self.has_waited = False
        self.on_data: Callable[[bytes], object] | None = None  # takes the place of `body`
        self._unsent: list[Piece] = []

    def collect(self, reader: WireReader) -> None:
        while not self.end and (event := reader.next()):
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

    @property
    def seconds_to_hold(self) -> float:
        """How long it may wait for its rest before it starts to go on. 0 if that would keep someone waiting."""
        is_large = max(self.head.length, len(self.raw)) >= HELD_BYTES
        if (
            self.end
            or self.has_begun
            or self.has_waited
            or self.on_data
            or is_large
            or self.head.header("expect")
        ):
            return 0
        return _HELD_SECONDS_WITH_LENGTH if self.head.length else _HELD_SECONDS

    def take(self, links: Links | None) -> bytes:
        """The bytes that have not been taken yet: with `links` swapped, or as they came."""
        pieces, self._unsent = self._unsent, []
        is_first, self.has_begun = not self.has_begun, True
        if not (links and links.device):
            return (self.head.raw if is_first else b"") + b"".join(piece.raw for piece in pieces)
        head = self._swapped_head(links) if is_first else b""
        if is_first and self.end == End() and not self.on_data:
            return self._swapped_whole(head, links) or head + b"".join(piece.raw for piece in pieces)
        return head + b"".join(self._swapped_piece(piece, links) for piece in pieces)

    def _swapped_head(self, links: Links) -> bytes:
        """The head with its links, its Host and the Domain of its cookies swapped."""
        head, link = self.head.raw, links.device
        assert link

        def domain(found: re.Match[bytes]) -> bytes:
            is_own = found[2].lower().decode("latin-1") in link.hosts
            return found[1] + link.host.encode() if is_own else found[0]

        if self.head.method:
            head = re.sub(
                rb"(?im)^(host:[ \t]*)[^\r\n]*", lambda line: line[1] + link.authority.encode(), head
            )
        return links.swap(
            re.sub(rb"(?im)^set-cookie:.*", lambda line: _COOKIE_DOMAIN.sub(domain, line[0]), head)
        )

    def _swapped_piece(self, piece: Piece, links: Links) -> bytes:
        can_grow = piece.is_chunk or self.head.framing == "close"
        if not can_grow or (data := links.swap(piece.data)) == piece.data or not readable(data):
            return piece.raw
        return chunk(data) if piece.is_chunk else data

    def _swapped_whole(self, head: bytes, links: Links) -> bytes | None:
        try:
            plain = self.plain = decoded(bytes(self.body), self.head.headers)
        except FakelanError:
            return None
        if (body := links.swap(plain)) == plain or not readable(plain):
            return None
        head = re.sub(rb"(?im)^content-encoding[ \t]*:.*\n", b"", head)
        head = re.sub(rb"(?im)^(content-length[ \t]*:[ \t]*)\d+", rb"\g<1>%d" % len(body), head)
        return head + (chunk(body) + chunk(b"") if self.head.framing == "chunks" else body)

    def as_request(self) -> Message:
        """The request so far, as a device's rules and journal would have it."""
        for event in RequestReader().feed(bytes(self.raw)):
            if isinstance(event, Message):
                return event
        head = self.head
        return Message(
            bytes(self.body), target=head.target, headers=head.headers, protocol="http", method=head.method
        )

    def as_reply(self) -> Reply:
        if self.head.is_sloppy:
            return Reply(bytes=bytes(self.raw), binary=False, raw=True)
        shown = Reply(bytes=self.plain or bytes(self.body), binary=False, status=max(100, self.head.status))
        return shown.replace(headers=self.head.headers)
