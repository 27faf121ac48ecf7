"""The broker's end of MQTT over WebSocket (chapter 6 of both standards)."""

import logging

from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from fakelan.protocol import FRAME_BYTES, End, Event, Invalid

_QUIET = logging.Logger("fakelan.mqtt", logging.CRITICAL)
_SUBPROTOCOLS = [Subprotocol("mqtt"), Subprotocol("mqttv3.1")]


class Tunnel:
    """A WebSocket at any path. Its binary frames carry a stream of packets, cut anywhere."""

    def __init__(self) -> None:
        self._protocol = ServerProtocol(subprotocols=_SUBPROTOCOLS, max_size=FRAME_BYTES + 8, logger=_QUIET)

    def unwrap(self, data: bytes) -> tuple[list[Event], bytes, list[Event]]:
        """The stream's next bytes, between the events that come before and after their packets."""
        protocol, stream = self._protocol, b""
        protocol.receive_data(data)
        for event in protocol.events_received():
            if isinstance(event, Request):
                protocol.send_response(protocol.accept(event))
            elif isinstance(event, Frame) and event.opcode is Opcode.TEXT:
                protocol.fail(1003, "MQTT travels in binary frames")
                return [], stream, [Invalid("a WebSocket frame is text"), *protocol.data_to_send(), End.CLOSE]
            elif isinstance(event, Frame) and event.opcode in (Opcode.BINARY, Opcode.CONT):
                stream += event.data
        writes: list[Event] = list(protocol.data_to_send())
        if b"" not in writes:
            return writes, stream, []
        error = protocol.handshake_exc or protocol.parser_exc
        problems = [Invalid(f"not a WebSocket for MQTT: {error}")] if error else []
        return [], stream, [*problems, *writes, End.CLOSE]

    def wrap(self, data: bytes) -> bytes:
        return Frame(Opcode.BINARY, data).serialize(mask=False)
