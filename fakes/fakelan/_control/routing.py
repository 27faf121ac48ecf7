"""How a route is declared: by a method's signature, from which requests are checked and described."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

from .._errors import UsageError
from .._format.protocols import installed

F = TypeVar("F", bound=Callable[..., Any])

BODY = "request body"  # as errors name it


class NotFound(UsageError):
    """The path names something that is not there."""


class Route(NamedTuple):
    """One method and path, with its handler. `types` has the handler's parameters, and its "return".

    A handler asks by name for what it needs: `device` and `id` from the path, `query` and `body` as the types
    that it declares, and `raw`, the body as it was sent.
    """

    method: str
    path: str
    status: int
    handler: Callable[..., Any]
    types: dict[str, Any]
    body: Any = None  # its type as declared, before any protocol has added keys


def route(line: str, status: int = 200) -> Callable[[F], F]:
    """Marks a handler, as in `@route("GET /api/health")`. One that returns None answers 204."""

    def mark(handler: F) -> F:
        types = get_type_hints(handler)
        method, path = line.split()
        is_empty = types["return"] is type(None)
        vars(handler)["route"] = Route(
            method, path, 204 if is_empty else status, handler, types, types.get("body")
        )
        return handler

    return mark


def routes_of(*groups: object) -> list[Route]:
    """The marked methods, in the order written."""
    return [
        member.route._replace(handler=getattr(group, name), types=_with_every_key(member.route.types))
        for group in groups
        for name, member in vars(type(group)).items()
        if hasattr(member, "route")
    ]


def _with_every_key(types: dict[str, Any]) -> dict[str, Any]:
    """The same types, with a body that may have the keys of every installed protocol."""
    return {name: installed().schema(kind) if name == "body" else kind for name, kind in types.items()}
