"""One HTTP connection's bytes."""

from collections.abc import Sequence
from typing import Any

from fakelan.protocol import Codec, Effect, Message, Role

from . import replies
from .requests import CLOSE, RequestReader


def codec_for(role: Role, setup: Any = None, opening: Message | None = None) -> Codec:
    if role is Role.DEVICE:
        return HttpCodec(role, setup, opening)
    from .client import HttpClientCodec

    return HttpClientCodec(role, setup, opening)


class HttpCodec(Codec):
    """HTTP in the role of a device. It reads requests, and writes their replies."""

    def __init__(self, role: Role, setup: Any = None, opening: Message | None = None) -> None:
        super().__init__(role, setup, opening)
        self._requests = RequestReader()
        self.decode = self._requests.feed  # type: ignore[method-assign]

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        return replies.encode(message, getattr(request, "_variant", 0) if request else CLOSE)

    def unfinished(self) -> str:
        return "a request that has not all arrived" if self._requests.is_inside_request else ""

    def leftover(self) -> bytes:
        return self._requests.held or b""
