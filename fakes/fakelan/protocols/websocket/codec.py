"""WebSocket messages to and from frames, on the sans-I/O protocol of `websockets`."""

import logging
from collections.abc import Sequence
from struct import pack
from typing import Any

from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.protocol import CLIENT, OPEN, SERVER, Protocol

from fakelan.protocol import (
    FRAME_BYTES,
    Answered,
    Codec,
    Effect,
    End,
    Event,
    Invalid,
    Message,
    Reply,
    Role,
    Urgent,
)

_QUIET = logging.Logger("fakelan.websocket", logging.CRITICAL)
_TEXT, _BINARY, _CONT, _PING, _CLOSE = Opcode.TEXT, Opcode.BINARY, Opcode.CONT, Opcode.PING, Opcode.CLOSE
_PONG_START = b"\x8a"


class WebSocketCodec(Codec):
    """Either end of a WebSocket. It gives whole messages, pings and the close, and leaves pongs to its caller.

    It inflates messages if its `opening` has the `_reply_headers` of a handshake that agreed on that.
    """

    parser = Protocol

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self._text = (opening or Message(protocol="websocket")).replace(b"", kind="message", _overhead=0)
        self._binary = self._text.replace(binary=True)
        side, self._frame = (SERVER, _frame) if role is Role.DEVICE else (CLIENT, _masked_frame)
        self._protocol = self.parser(side, state=OPEN, max_size=FRAME_BYTES, logger=_QUIET)
        for name, value in self._text.get("_reply_headers", ()):
            if name.lower() == "sec-websocket-extensions" and "permessage-deflate" in value:
                forgets = f"{'client' if side is SERVER else 'server'}_no_context_takeover" in value
                self._protocol.extensions = [PerMessageDeflate(forgets, True, 15, 15)]
        self._parts = bytearray()
        self._kind = self._text  # of the message that is arriving

    def decode(self, data: bytes) -> Sequence[Event]:
        protocol = self._protocol
        events: list[Event] = []
        protocol.receive_data(data)
        for frame in protocol.events_received():
            assert isinstance(frame, Frame)
            opcode = frame.opcode
            if opcode is _TEXT or opcode is _BINARY or opcode is _CONT:
                if opcode is not _CONT:
                    self._kind = self._text if opcode is _TEXT else self._binary
                if frame.fin and not self._parts:
                    body = bytes(frame.data)
                else:
                    self._parts += frame.data
                    if not frame.fin:
                        continue
                    body = bytes(self._parts)
                    self._parts.clear()
                if self._kind is self._text and not body.isascii() and (why := _not_utf8(body)):
                    return [*events, Invalid(why), self._close(CloseCode.INVALID_DATA), End.CLOSE]
                events.append(self._kind.replace(body))
            elif opcode is _PING:
                ping = self._text.replace(bytes(frame.data), kind="ping")
                events.append(Answered(ping, [Reply(bytes=ping.body)]))
        return events + self._ending() if protocol.writes else events

    def _ending(self) -> list[Event]:
        """Once the connection is over: why, the close frame that is due, and the end."""
        protocol = self._protocol
        writes = protocol.data_to_send()
        if not (protocol.close_rcvd or protocol.parser_exc):
            return []
        last = b"".join(each for each in writes if not each.startswith(_PONG_START))
        if not (close := protocol.close_rcvd):
            return [Invalid(str(protocol.parser_exc)), last, End.CLOSE]
        if protocol.parser_exc:  # it came between fragments, which RFC 6455 section 5.4 allows
            last = self._close(CloseCode.NORMAL_CLOSURE)
        return [
            self._text.replace(close.reason.encode(), kind="close", status=int(close.code)),
            last,
            End.CLOSE,
        ]

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        if request and request.kind == "ping":
            return Urgent([self._frame(Opcode.PONG, message.body)])
        frames: tuple[bytes, ...] = ()
        if message.has_body:
            body = message.body
            frames = (body if message.raw else self._frame(_BINARY if message.binary else _TEXT, body),)
        if not message.close:
            return frames
        code = CloseCode.NORMAL_CLOSURE if message.close is True else message.close
        return *frames, self._close(code, message.get("reason", "")), self._close_sent, End.LINGER

    def _close(self, code: int, reason: str = "") -> bytes:
        return self._frame(_CLOSE, Close(code, reason).serialize())

    def _close_sent(self) -> None:
        """The other end's close frame is then an answer."""
        if self._protocol.state is OPEN:
            self._protocol.send_close()
            self._protocol.data_to_send()


def _not_utf8(body: bytes) -> str:
    try:
        body.decode()
    except UnicodeDecodeError as error:
        return f"a text message is not UTF-8: {error}"
    return ""


def _masked_frame(opcode: int, data: bytes) -> bytes:
    return Frame(Opcode(opcode), data).serialize(mask=True)


def _frame(opcode: int, data: bytes) -> bytes:
    """A server's frame is a length before the data (RFC 6455 section 5.2); `Frame` takes four times as long."""
    size = len(data)
    if size < 126:
        return pack("!BB", 0x80 | opcode, size) + data
    return (
        pack("!BBH", 0x80 | opcode, 126, size) if size < 65536 else pack("!BBQ", 0x80 | opcode, 127, size)
    ) + data
