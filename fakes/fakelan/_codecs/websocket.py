"""WebSocket messages to and from frames, on the sans-I/O protocol of `websockets`."""

import logging
from struct import pack

from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.protocol import OPEN, SERVER, Protocol

from .._engine.message import Message
from .._engine.reply import Reply
from .._limits import FRAME_BYTES

_QUIET = logging.Logger("fakelan.websocket", logging.CRITICAL)
_TEXT, _BINARY, _CONT, _PING, _CLOSE = Opcode.TEXT, Opcode.BINARY, Opcode.CONT, Opcode.PING, Opcode.CLOSE
_PONG_START = b"\x8a"


class FrameReader:
    """Gives whole messages, pings and the close. After a fault of the client's, `failure` says what it was."""

    def __init__(self, opening: Message) -> None:
        self.failure: str | None = None
        self._opening = opening
        self._protocol = Protocol(SERVER, state=OPEN, max_size=FRAME_BYTES, logger=_QUIET)
        self._parts = bytearray()
        self._binary = False

    def feed(self, data: bytes) -> list[Message]:
        protocol = self._protocol
        messages: list[Message] = []
        protocol.receive_data(data)
        for frame in protocol.events_received():
            assert isinstance(frame, Frame)
            opcode = frame.opcode
            if opcode is _TEXT or opcode is _BINARY or opcode is _CONT:
                self._binary = self._binary if opcode is _CONT else opcode is _BINARY
                if frame.fin and not self._parts:
                    message = self._message(bytes(frame.data))
                else:
                    self._parts += frame.data
                    if not frame.fin:
                        continue
                    message = self._message(bytes(self._parts))
                    self._parts.clear()
                if self._binary:
                    message.binary = True
                elif not message.body.isascii() and not self._is_utf8(message.body):
                    return messages
                messages.append(message)
            elif opcode is _PING:
                messages.append(self._message(bytes(frame.data))._but(kind="ping"))
        if close := protocol.close_rcvd:
            messages.append(self._message(close.reason.encode())._but(kind="close", status=int(close.code)))
            if protocol.parser_exc:  # it came between fragments, which RFC 6455 section 5.4 allows
                self._close_with(CloseCode.NORMAL_CLOSURE)
        elif protocol.parser_exc:
            self.failure = str(protocol.parser_exc)
        return messages

    def _message(self, body: bytes) -> Message:
        opening = self._opening
        message = Message("websocket", body)
        message.target, message.path = opening.target, opening.path
        message._endpoint, message._raw_headers = opening._endpoint, opening._raw_headers
        return message

    def _is_utf8(self, body: bytes) -> bool:
        try:
            body.decode()
        except UnicodeDecodeError as error:
            self.failure = f"a text message is not UTF-8: {error}"
            self._close_with(CloseCode.INVALID_DATA)
        return self.failure is None

    def _close_with(self, code: CloseCode) -> None:
        """In place of whatever the protocol was going to send."""
        self._protocol.writes = [*frames(Reply(close=code.value)), b""]

    def farewell(self) -> bytes | None:
        """Once the connection is over: the close frame that is due, if any. Pongs are the engine's to send."""
        if not self._protocol.writes:
            return None
        writes = self._protocol.data_to_send()
        return b"".join(w for w in writes if not w.startswith(_PONG_START)) if b"" in writes else None

    def close_sent(self) -> None:
        """The device has sent a close frame, so the client's is an answer."""
        if self._protocol.state is OPEN:
            self._protocol.send_close()
            self._protocol.data_to_send()


def frames(reply: Reply) -> tuple[bytes, ...]:
    """The reply's message, if it has a body, and its close frame, if it closes."""
    kept = reply._wire or reply._kept()
    wire: tuple[bytes, ...] | None = kept.get("websocket") if kept else None
    if wire is None:
        wire = ()
        if reply.has_body:
            wire = (reply.body if reply.raw else _frame(_BINARY if reply.binary else _TEXT, reply.body),)
        if reply.close:
            close = Close(1000 if reply.close is True else reply.close, reply.reason or "")
            wire += (_frame(_CLOSE, close.serialize()),)
        if kept is not None:
            kept["websocket"] = wire
    return wire


def pong(data: bytes) -> bytes:
    return _frame(Opcode.PONG, data)


def _frame(opcode: int, data: bytes) -> bytes:
    """A server's frame is a length before the data (RFC 6455 section 5.2); `Frame` takes four times as long."""
    size = len(data)
    if size < 126:
        return pack("!BB", 0x80 | opcode, size) + data
    return (
        pack("!BBH", 0x80 | opcode, 126, size) if size < 65536 else pack("!BBQ", 0x80 | opcode, 127, size)
    ) + data
