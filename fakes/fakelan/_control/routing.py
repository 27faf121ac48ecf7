"""How a route is declared: by a method's signature, from which requests are checked and described."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

from .._errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])

BODY = "request body"  # as errors name it


class NotFound(UsageError):
    """The path names something that is not there."""


class Route(NamedTuple):
    """`types` has the handler's parameters, out of device, id, query and body, and its "return"."""

    method: str
    path: str
    status: int
    handler: Callable[..., Any]
    types: dict[str, Any]


def route(line: str, status: int = 200) -> Callable[[F], F]:
    """Marks a handler, as in `@route("GET /api/health")`. One that returns None answers 204."""

    def mark(handler: F) -> F:
        types = get_type_hints(handler)
        method, path = line.split()
        vars(handler)["route"] = (method, path, 204 if types["return"] is type(None) else status, types)
        return handler

    return mark


def routes_of(*groups: object) -> list[Route]:
    """The marked methods, in the order written."""
    found = []
    for group in groups:
        for name, member in vars(type(group)).items():
            if inspect.isfunction(member) and "route" in vars(member):
                method, path, status, types = vars(member)["route"]
                found.append(Route(method, path, status, getattr(group, name), types))
    return found
