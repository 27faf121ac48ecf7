"""A loopback port on which a device's real webhook requests reach a plugin's routes."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from ..plugin.routes import Response


class Listener:
    """An HTTP server that hands each request to `answer`."""

    url: str

    def __init__(self, answer: Callable[..., Awaitable[Response]]) -> None:
        self._answer = answer
        self._web = web.Server(self._handle, access_log=None, handler_cancellation=True)

    async def open(self) -> None:
        self._server = await asyncio.get_running_loop().create_server(self._web, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        # Stop accepting before closing, so that a connection that is half accepted can land.
        await _without_accepting(self._server)
        self._server.close()
        for connection in self._web.connections:
            if connection.transport:
                connection.transport.abort()
        await self._web.shutdown()
        await self._server.wait_closed()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0  # or aiohttp takes the answer to have begun
        try:
            body = (await request.content.read()).decode(request.charset or "utf-8")
        except (UnicodeDecodeError, LookupError):
            return web.Response(status=400, text="a webhook's body must be text")
        headers = {str(name): ", ".join(request.headers.getall(name)) for name in request.headers}
        answer = await self._answer(
            request.path, method=request.method, headers=headers, query=dict(request.query), body=body
        )
        return web.Response(status=answer.status, headers=answer.headers, body=answer.body.encode())


async def _without_accepting(server: asyncio.Server) -> None:
    loop = server.get_loop()
    if isinstance(loop, asyncio.SelectorEventLoop):
        loop.remove_reader(server.sockets[0].fileno())
    for _ in range(4):  # accept, make the transport, connection_made, start the handler
        await asyncio.sleep(0)
