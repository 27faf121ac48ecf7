"""One connection's packets, in either role: directly on the stream, or inside a WebSocket."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fakelan.protocol import FRAME_BYTES, Codec, Effect, End, Event, Invalid, Message, Reply, Role, UsageError

from . import packets
from .fields import Code, Violation, read_variable

if TYPE_CHECKING:
    from .websocket import Tunnel

TOPIC_ALIASES = 10  # that a broker offers each client


class MqttCodec(Codec):
    """MQTT in either role. It takes its version from the CONNECT that it reads or writes, and resolves aliases."""

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self.version = 4
        self.alias_limit = 65_535
        self._aliases: dict[int, str] = {}
        self._buffer = bytearray()
        self._tunnel: Tunnel | None = None
        self._is_new = True

    def decode(self, data: bytes) -> Sequence[Event]:
        if self._is_new and self.role is Role.DEVICE and data.startswith(b"G"):  # GET; no packet starts so
            from .websocket import Tunnel

            self._tunnel = Tunnel()
        self._is_new = False
        if not self._tunnel:
            return self._packets(data)
        before, data, after = self._tunnel.unwrap(data)
        return [*before, *self._packets(data), *after]

    def _packets(self, data: bytes) -> list[Event]:
        buffer, events, at = self._buffer, list[Event](), 0
        buffer += data
        try:
            while at < len(buffer):
                first = buffer[at]
                packets.name_of(first)
                if not (found := read_variable(buffer, at + 1)):
                    break
                size, start = found
                if size > FRAME_BYTES:
                    raise Violation(f"a packet is over the limit of {FRAME_BYTES} bytes", Code.TOO_LARGE)
                if start + size > len(buffer):
                    break
                at = start + size
                message = packets.read(first, bytes(buffer[start:at]), self.version)
                if first == 0x10:
                    self.version = message.get("version")
                events.append(self._unaliased(message) if message.get("properties") else message)
        except UsageError as error:
            events += self.violation(str(error), getattr(error, "code", Code.PROTOCOL_ERROR)), End.CLOSE
            at = len(buffer)
        del buffer[:at]
        return events

    def _unaliased(self, message: Message) -> Message:
        given = dict(message.get("properties"))
        if (alias := given.pop("topic_alias", None)) is None:
            return message
        if not 0 < alias <= self.alias_limit:
            raise Violation(
                f"a topic alias is from 1 to {self.alias_limit}, not {alias}", Code.BAD_TOPIC_ALIAS
            )
        if not (topic := message.get("topic") or self._aliases.get(alias)):
            raise Violation(f"the topic alias {alias} has no topic yet", Code.PROTOCOL_ERROR)
        self._aliases[alias] = topic
        return message.replace(topic=topic, properties=given)

    def violation(self, why: str, code: int) -> Invalid:
        """The event for what the standard forbids, with the packet that tells a client, where there is one."""
        replies: list[Reply] = []
        if self.role is Role.DEVICE and code == Code.UNSUPPORTED_VERSION:
            replies = [packets.packet("connack", code=code)]
        elif self.role is Role.DEVICE and self.version == 5:
            replies = [packets.packet("disconnect", code=code)]
        return Invalid(why, replies)

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        fields = vars(message)
        if fields.get("packet") == "connect":
            self.version = fields.get("version", 4)
        if message.raw or not ("topic" in fields or "packet" in fields):
            data = message.body if message.raw else b""
        else:
            data = packets.write(message, self.version)
        if data and self._tunnel:
            data = self._tunnel.wrap(data)
        effects = (data,) if data else ()
        return (*effects, End.CLOSE) if message.close else effects

    def unfinished(self) -> str:
        """Names the packet and leaves out its bytes, which may hold a password."""
        return f"a {packets.name_of(self._buffer[0])} packet with no end" if self._buffer else ""
