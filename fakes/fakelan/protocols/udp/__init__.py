"""Raw UDP: each datagram is a message."""

from collections.abc import Callable, Sequence
from typing import Any

from fakelan.protocol import Codec, Datagram, DatagramSection, Effect, Event, Loader, Message, Protocol, Role

from ..tcp.framing import Cipher, cipher_of


class UdpSection(DatagramSection):
    """UDP. `codec` names a class or an object in device.py with decode(bytes) and encode(bytes)."""

    codec: str | None = None


class UdpCodec(Codec):
    """The same in both roles. Its setup makes the device's cipher, if it has one."""

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self._cipher: Cipher | None = setup and setup()

    def decode(self, data: bytes) -> Sequence[Event]:
        return (Message(bytes(self._cipher.decode(data)) if self._cipher else data, protocol="udp"),)

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        if not (message.has_body or message.raw):
            return ()
        return (
            bytes(self._cipher.encode(message.body)) if self._cipher and not message.raw else message.body,
        )


class Udp(Protocol):
    """Datagrams with a body and no fields."""

    name = "udp"
    carrier = Datagram()
    codec = UdpCodec
    settings = UdpSection
    recorder = "fakelan.protocols.udp.recorder:UdpRecorder"

    def load(self, loader: Loader) -> Callable[[], Cipher] | None:
        loader.add_rules()
        return cipher_of(loader)


PROTOCOL = Udp
