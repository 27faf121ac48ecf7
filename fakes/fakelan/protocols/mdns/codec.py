"""mDNS datagrams as messages."""

from collections.abc import Sequence

from fakelan.protocol import Codec, Effect, Event, Invalid, Message

from . import packets


class MdnsCodec(Codec):
    """The codec of mDNS, the same in both roles. A message that it decodes has the whole `_packet`.

    One to encode is a question if it has `_asks`. Otherwise it has `_answers`, `_extras` and their `_ttl`,
    and with `_is_unicast` it repeats the id and the questions of its request.
    """

    def decode(self, data: bytes) -> Sequence[Event]:
        if (packet := packets.parse(data)) is None:
            return [Invalid(f"not mDNS: {data[:60]!r}")]
        parts = packet.questions if packet.is_query else packet.records
        text = ", ".join(f"{each.type} {each.name}" for each in parts)
        return [Message(text.encode(), protocol="mdns", _packet=packet, _overhead=20 * len(data))]

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        if name := message.get("_asks"):
            return (packets.query(name),)
        asked = request.get("_packet") if request and message.get("_is_unicast") else None
        return packets.response(asked, message.get("_answers"), message.get("_extras"), message.get("_ttl"))
