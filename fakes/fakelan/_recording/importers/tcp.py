"""Puts a TCP connection's segments in order, and reads HTTP, WebSocket and event streams from them."""

import heapq
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from ..exchange import EventStream, Exchange, Frame, Http, WebSocket, header
from ..http_stream import End, Head, HttpStream, Piece
from ..report import Report
from ..websocket_stream import WebSocketStream
from .packets import CUT_SHORT, Address, Packet

_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16


class _Side:
    """One direction. Retransmissions are dropped, and what comes early waits for its turn."""

    def __init__(self) -> None:
        self.origin: int | None = None
        self.done = 0
        self.early: list[tuple[int, bytes, bool]] = []
        self.is_closed = False

    def take(self, packet: Packet) -> Iterator[bytes]:
        """b"" is the close."""
        flags = packet.tcp.flags
        sequence = packet.tcp.seq + bool(flags & _SYN)
        if self.origin is None and (packet.data or flags & _SYN):
            self.origin = sequence
        if self.origin is None or not (packet.data or flags & (_FIN | _RST)):
            return
        offset = (sequence - self.origin + 2**31) % 2**32 - 2**31
        heapq.heappush(self.early, (offset, packet.data, bool(flags & (_FIN | _RST)) and not packet.is_cut))
        while self.early and self.early[0][0] <= self.done and not self.is_closed:
            offset, data, self.is_closed = heapq.heappop(self.early)
            if data := data[self.done - offset :]:
                self.done += len(data)
                yield data
            if self.is_closed:
                yield b""


class Connection:
    """`feed` it packets of both directions; finished exchanges are appended to `found`."""

    def __init__(self, first: Packet, found: list[Exchange], report: Report) -> None:
        self._found, self._report, self._first = found, report, first
        self._sides = {first.source: _Side(), first.destination: _Side()}
        self._server: Address | None = None
        self._http = {True: HttpStream(replies=False), False: HttpStream(replies=True)}
        self._heads: dict[bool, Head] = {}
        self._pieces: dict[bool, list[Piece]] = {True: [], False: []}
        self._asked: deque[Http] = deque()
        self._sending: Http | None = None  # a server may answer before the request's body has come
        self._stream: WebSocket | EventStream | None = None
        self._frames = {True: WebSocketStream(), False: WebSocketStream()}
        self._is_foreign = self._is_closing = self._has_data = self._is_cut = False

    def is_reopened_by(self, packet: Packet) -> bool:
        origin = self._sides[packet.source].origin
        return packet.tcp.flags & (_SYN | _ACK) == _SYN and origin not in (None, packet.tcp.seq + 1)

    def feed(self, packet: Packet) -> None:
        if self._is_foreign:
            return
        self._is_cut |= packet.is_cut
        for data in self._sides[packet.source].take(packet):
            if data:
                self._has_data, self._server = True, self._server or packet.destination
            from_client = packet.destination == self._server
            if isinstance(self._stream, WebSocket):
                self._messages(self._stream, from_client, data, packet.time)
            elif self._server:
                self._http[from_client].feed(data)
                self._events(from_client, packet)

    def _events(self, from_client: bool, packet: Packet) -> None:
        parser = self._http[from_client]
        while not isinstance(self._stream, WebSocket) and not self._is_foreign:
            parser.method = self._asked[0].method if self._asked else ""
            if (event := parser.next()) is None:
                return
            if isinstance(event, Head):
                self._heads[from_client], self._pieces[from_client] = event, []
                self._head(event, from_client, packet)
            elif isinstance(event, End):
                self._end(event, from_client)
            elif self._stream and not from_client:
                self._stream.frames.append(Frame(packet.time, False, event.data))
            else:
                self._pieces[from_client].append(event)

    def _head(self, head: Head, from_client: bool, packet: Packet) -> None:
        if not (head.method if from_client else self._asked):
            self._is_foreign = True
        elif from_client:
            host, port = packet.destination
            target = re.sub(r"(?i)^http://[^/?]*/?", "/", head.target)
            self._asked.append(
                Http(
                    host=host,
                    port=port,
                    time=packet.time,
                    entry=f"packet {packet.number}",
                    method=head.method,
                    target=target,
                    request_headers=head.headers,
                )
            )
            self._sending = self._asked[-1]
        else:
            is_socket = head.status == 101 and header(head.headers, "upgrade").lower() == "websocket"
            is_events = head.status == 200 and header(head.headers, "content-type").startswith(
                "text/event-stream"
            )
            if is_socket or (is_events and self._asked[0].method == "GET"):
                asked = self._asked.popleft()
                names = ("host", "port", "time", "entry", "target", "request_headers")
                fields: dict[str, Any] = {name: getattr(asked, name) for name in names}
                self._stream = (WebSocket if is_socket else EventStream)(**fields, headers=head.headers)
                self._found.append(self._stream)
            if isinstance(self._stream, WebSocket):
                for side, parser in self._http.items():
                    if parser.buffer:
                        self._messages(self._stream, side, bytes(parser.buffer), packet.time)

    def _end(self, end: End, from_client: bool) -> None:
        head, pieces = self._heads[from_client], self._pieces[from_client]
        if from_client:
            if self._sending:
                self._sending.request_body = b"".join(piece.data for piece in pieces)
        elif self._stream:
            self._stream = None
        elif not 100 <= head.status < 200:
            call = self._asked.popleft()
            call.framing = "close" if end.is_cut else head.framing
            if head.is_sloppy or end.is_cut:
                call.raw = head.raw + b"".join(piece.raw for piece in pieces)
            else:
                call.status, call.reason, call.headers = head.status, head.reason, head.headers
                call.body = b"".join(piece.data for piece in pieces)
            self._found.append(call)

    def _messages(self, socket: WebSocket, from_client: bool, data: bytes, time: float) -> None:
        for unit in self._frames[from_client].feed(data):
            if unit.opcode in (1, 2):
                socket.frames.append(Frame(time, from_client, unit.data, unit.opcode == 2))
            elif unit.opcode == 8:
                if not (from_client or self._is_closing):
                    socket.close_code = int.from_bytes(unit.data[:2]) or 1005
                    socket.close_reason = unit.data[2:].decode(errors="replace")
                self._is_closing = True

    def finish(self) -> None:
        """List what never became an exchange."""
        name = f"the connection of packet {self._first.number}"
        has_gap = any(side.early and not side.is_closed for side in self._sides.values())
        failure = self._frames[True].failure or self._frames[False].failure
        if self._is_cut and not self._is_foreign:
            self._report.skip(f"the rest of {name}", CUT_SHORT)
        elif self._is_foreign or (self._has_data and not self._heads):
            self._report.skip(name, "it is not HTTP from its start (TLS can't be read: use fakelan record)")
        elif failure or (has_gap and not self._asked):
            self._report.skip(f"the rest of {name}", failure or "packets are missing")
        for call in self._asked:
            self._report.skip(
                call.entry, "packets are missing" if has_gap else "the capture has no whole reply to it"
            )
