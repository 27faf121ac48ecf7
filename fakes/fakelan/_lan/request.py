"""A message as a handler sees it."""

from typing import TYPE_CHECKING, Any

from .._engine.message import Message, Reading

if TYPE_CHECKING:
    from .device import Device


class Request(Reading):
    """A handler's own copy of a message, with its `device`, and the `connection`'s state to change."""

    device: "Device"
    connection: dict[str, Any]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A protocol's own field."""


def request_for(device: "Device", message: Message, connection: dict[str, Any]) -> Request:
    request = Request(message)
    request.device, request.connection = device, connection
    return request
