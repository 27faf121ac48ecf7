"""A plugin's webhook routes. Opens no socket."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from multidict import CIMultiDict

import fakelan

from .._errors import PluginError
from .messages import Message
from .owner import Cancel, resolved


@dataclass
class Request:
    """What a route's handler is given. The method is in capitals, and header names ignore case."""

    method: str
    path: str
    headers: Mapping[str, str]
    query: Mapping[str, str]
    body: str

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Response:
    """What a route's handler returns. Header names ignore case."""

    status: int = 200
    body: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.status, int) or not 100 <= self.status <= 599:
            raise fakelan.UsageError(f"malformed answer: status is from 100 to 599, not {self.status!r}")
        if not isinstance(self.body, str):
            raise fakelan.UsageError(f"malformed answer: body is text, not {type(self.body).__name__}")
        if not isinstance(self.headers, Mapping) or not all(
            isinstance(part, str) for header in self.headers.items() for part in header
        ):
            raise fakelan.UsageError("malformed answer: headers map text to text")
        self.headers = CIMultiDict(self.headers)


class Routes:
    """One plugin's webhook handlers, by method and path."""

    def __init__(self) -> None:
        self._handlers: dict[tuple[str, str], Callable[[Request], object]] = {}

    def add(self, method: str, path: str, handler: Callable[[Request], object]) -> Cancel:
        key = (method.upper(), path)
        if not path.startswith("/"):
            raise fakelan.UsageError(f"a route's path starts with /, and {path!r} doesn't")
        if key in self._handlers:
            raise fakelan.UsageError(f"the route {key[0]} {path} is already registered")
        self._handlers[key] = handler

        def remove() -> None:
            if self._handlers.get(key) is handler:
                del self._handlers[key]

        return remove

    async def answer(
        self, method: str, path: str, headers: dict[str, str], query: dict[str, str], body: str
    ) -> Message:
        request = Request(method.upper(), path, CIMultiDict(headers), query, body)
        handler = self._handlers.get((request.method, path), lambda _: Response(404, "not found"))
        answer = await resolved(handler(request))
        if not isinstance(answer, Response):
            raise PluginError(
                f"malformed answer: {request.method} {path} gave {answer!r:.80}, not a Response"
            )
        return {"status": answer.status, "headers": dict(answer.headers), "body": answer.body}
