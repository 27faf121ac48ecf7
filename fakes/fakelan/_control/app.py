"""Runs the control API on aiohttp."""

import asyncio
import socket

from aiohttp import web

from .catalog import Catalog


async def serve(
    sock: socket.socket, catalog: Catalog, token: str | None, is_local: bool, closed: asyncio.Event
) -> None:
    async def health(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    app = web.Application()
    app.router.add_get("/api/health", health)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, sock).start()
    await closed.wait()
    await runner.cleanup()
