"""Raw TCP: messages that end at a delimiter, follow their length, or are framed by a device's own code."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from fakelan.protocol import Loader, Protocol, Settings, StreamSection, UsageError

from .codec import Setup, TcpCodec
from .framing import Delimited, Framing, Prefixed, cipher_of, maker


class FramingSettings(Settings):
    """Where a TCP message ends. Give one of `delimiter`, `length` (the size of a prefix) and `custom`.

    `custom` names a class or an object in device.py with split(buffer) and frame(body).
    """

    delimiter: Annotated[str, Meta(min_length=1)] | None = None
    length: Literal[1, 2, 4, 8] | None = None
    byteorder: Literal["big", "little"] = "big"
    custom: str | None = None


class TcpSection(StreamSection):
    """Raw TCP. `codec` names a class or an object in device.py with decode(bytes) and encode(bytes)."""

    framing: Literal["line"] | FramingSettings = "line"
    codec: str | None = None


class Tcp(Protocol):
    """The protocol of raw TCP, whose messages have a body and no fields."""

    name = "tcp"
    codec = TcpCodec
    settings = TcpSection
    recorder = "fakelan.protocols.tcp.recorder:TcpRecorder"

    def load(self, loader: Loader) -> Setup:
        super().load(loader)
        framing = loader.settings.framing
        if not isinstance(framing, FramingSettings):
            return Setup(cipher=cipher_of(loader))
        if loader.is_layer:
            raise UsageError("framing is settled when a device is added, and can't be laid over")
        return Setup(_framing(framing, loader), cipher_of(loader))


def _framing(framing: FramingSettings, loader: Loader) -> Callable[[], Framing]:
    at = loader.at / "framing"
    if sum(each is not None for each in (framing.delimiter, framing.length, framing.custom)) != 1:
        raise at.error("give one of delimiter, length and custom")
    if framing.length:
        return partial(Prefixed, framing.length, framing.byteorder)
    if framing.delimiter:
        if re.search(r"\\[rnx0]", framing.delimiter):
            raise (at / "delimiter").error('YAML reads an escape only in double quotes: "\\r"')
        return partial(Delimited, framing.delimiter.encode())
    return maker(loader.find(str(framing.custom), at / "custom", "split", "frame"))


PROTOCOL = Tcp
