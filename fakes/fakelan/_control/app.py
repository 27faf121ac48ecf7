"""Puts the routes and the dashboard on aiohttp: checks each request, and turns results and errors into JSON."""

import asyncio
import inspect
import logging
import re
import socket
import traceback
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from .._engine.data import encode
from .._errors import FakelanError, UsageError, WaitTimeout
from .._format.document import Document, parse_json
from .._format.files import media_type, shown
from .._format.protocols import installed
from .._lan.lan import Lan
from .._limits import CONTROL_BYTES
from . import guard, shapes
from .catalog import Catalog, NotOffered
from .clock import ClockRoutes
from .devices import DeviceRoutes
from .edits import Conflict
from .feed import Feed
from .journals import JournalRoutes, find_device
from .openapi import describe
from .routing import BODY, NotFound, Route, routes_of
from .timeline import TimelineRoutes

_HERE = Path(__file__).parent
_PAGES = {f"/{file.name}".removesuffix("index.html"): file for file in (_HERE / "dashboard").glob("*.*")}
_WITHOUT_TOKEN = {*_PAGES, "/api/health", "/api/openapi.json"}
_STATUSES = {NotOffered: 403, NotFound: 404, WaitTimeout: 408, Conflict: 409}
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'"
    ),
}
# The Python API blames the line that called it, which here is one of ours.
_OWN_LINE = re.compile(rf"^{re.escape(shown(_HERE))}.\w+\.py:\d+")


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=encode(value), status=status, headers=headers, content_type="application/json")


def _error(status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
    return _json(shapes.Error(error=text.encode(errors="backslashreplace").decode()), status, headers)


async def _arguments(lan: Lan, route: Route, request: web.Request) -> dict[str, Any]:
    given: dict[str, Any] = {"id": request.match_info.get("id")}
    known = installed()
    if "device" in route.types:
        given["device"] = find_device(lan, request.match_info["name"])
        known = known.union([given["device"]._server.known])
    if "body" in route.types:
        # Whatever its Content-Type, so that `curl -d` works. It is the guard that keeps forms out.
        sent = await request.read()
        if not sent and route.method != "POST":
            raise UsageError(f"{BODY}: there is none; send JSON")
        given["raw"] = parse_json(sent or b"{}", BODY)
        given["body"] = Document(BODY, given["raw"]).convert(known.schema(route.body))
    if "query" in route.types:
        try:
            given["query"] = msgspec.convert(dict(request.query), route.types["query"], strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise UsageError(f"query: {error}") from None
    return {name: value for name, value in given.items() if name in route.types}


async def _answer(lan: Lan, route: Route, request: web.Request) -> web.StreamResponse:
    result = route.handler(**await _arguments(lan, route, request))
    if inspect.isawaitable(result):
        result = await result
    if not isinstance(result, Feed):
        return web.Response(status=204) if result is None else _json(result, route.status)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    with suppress(ConnectionError):
        await result.run(partial(response.prepare, request), response.write)
    return response


async def _page(request: web.Request) -> web.Response:
    file = _PAGES[request.path]
    return web.Response(body=file.read_bytes(), headers={"Content-Type": media_type(file.name)})


async def _explained(handler: Handler, request: web.Request) -> web.StreamResponse:
    try:
        return await handler(request)
    except FakelanError as error:
        return _error(_STATUSES.get(type(error), 400), _OWN_LINE.sub(BODY, str(error)))
    except web.RequestPayloadError:
        return _error(400, f"{BODY}: can't be unpacked")
    except web.HTTPRequestEntityTooLarge:
        return _error(413, f"{BODY}: over the limit of {CONTROL_BYTES} bytes")
    except web.HTTPException as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        text = f"no route {request.method} {request.path:.200}; /api/openapi.json lists them"
        return _error(error.status, text, allowed)
    except Exception:
        return _error(500, f"a bug in fakelan; please report it:\n{traceback.format_exc()}")


def _application(catalog: Catalog, token: str | None, is_local: bool) -> web.Application:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if why := guard.refusal(request.headers, is_local, request.path in _PAGES):
            return _error(403, why)
        if token and request.path not in _WITHOUT_TOKEN and not guard.has_token(request.headers, token):
            text = "this server needs its token, in the header Authorization: Bearer TOKEN"
            return _error(401, text, {"WWW-Authenticate": "Bearer"})
        return await _explained(handler, request)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def openapi(request: web.Request) -> web.Response:
        return _json(description())

    timeline = TimelineRoutes(catalog)
    routes = routes_of(
        DeviceRoutes(catalog, timeline.clear), JournalRoutes(catalog.lan), timeline, ClockRoutes(catalog.lan)
    )
    description = cache(partial(describe, routes, bool(token)))
    app = web.Application(middlewares=[admit], client_max_size=CONTROL_BYTES)
    app.on_response_prepare.append(add_headers)
    for route in routes:
        app.router.add_route(route.method, route.path, partial(_answer, catalog.lan, route))
    app.router.add_get("/api/openapi.json", openapi)
    for path in _PAGES:
        app.router.add_get(path, _page)
    return app


async def serve(
    sock: socket.socket, catalog: Catalog, token: str | None, is_local: bool, closed: asyncio.Event
) -> None:
    # A malformed request gets its 400. aiohttp would also print a traceback.
    silent = logging.Logger("fakelan.control", logging.CRITICAL)
    runner = web.AppRunner(
        _application(catalog, token, is_local),
        access_log=None,
        logger=silent,
        handler_cancellation=True,
        shutdown_timeout=0.01,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, sock).start()
        await closed.wait()
    finally:
        await runner.cleanup()
