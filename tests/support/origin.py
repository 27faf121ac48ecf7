"""A small real server for other tools to record, and the calls that they make to it."""

import asyncio
import gzip
import hashlib
import json
import threading
from contextlib import contextmanager

import brotli
import requests
from aiohttp import web

JSON, FORM = {"Content-Type": "application/json"}, {"Content-Type": "application/x-www-form-urlencoded"}
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
UPLOAD = b'--edge\r\nContent-Disposition: form-data; name="a"\r\n\r\nb\r\n--edge--\r\n'
# The method, target, headers and body.
CALLS = [
    *[("GET", target, {}, b"") for target in ("/json", "/gzip", "/br", "/latin", "/undeclared", "/bom")],
    *[
        ("GET", target, {}, b"")
        for target in ("/picture", "/chunks", "/empty", "/missing", "/moved", "/cached")
    ],
    *[("GET", "/counter", {}, b"")] * 3,
    ("GET", "/echo/living%20room?id=1&id=2&name=K%C3%BCche", {}, b""),
    ("HEAD", "/json", {}, b""),
    ("PUT", "/echo/json", JSON, b'{"on": true, "rgb": [1, 2], "name": "1", "scale": 1e-05}'),
    ("PUT", "/echo/json", JSON, b'{"on": false}'),
    ("POST", "/echo/form", FORM, b"room=K%C3%BCche+1&level=5"),
    ("POST", "/echo/xml", {"Content-Type": "text/xml"}, b'<s:a xmlns:s="urn:b"><c>1</c></s:a>'),
    ("POST", "/echo/bytes", {"Content-Type": "application/octet-stream"}, b"\0\xff\xfe"),
    ("POST", "/echo/upload", {"Content-Type": "multipart/form-data; boundary=edge"}, UPLOAD),
    ("DELETE", "/echo/nothing", {}, b""),
]
_PAGE = """<link rel="icon" href="data:,"><script>window.finished = (async () => {
  for (const [method, target, headers, body] of CALLS) {
    const reply = await fetch(target, {method, headers, body: body.length ? new Uint8Array(body) : undefined});
    await reply.arrayBuffer();
  }
  const socket = new WebSocket(`ws://${location.host}/socket`);
  socket.onopen = () => socket.send("ping");
  await new Promise((resolve) => (socket.onmessage = resolve));
  await (await fetch("/last")).text();
})()</script>"""
_STATUS = '{"room": "Küche ☀"}'.encode()
_FIXED = {
    "/json": (200, JSON, _STATUS),
    "/gzip": (200, {**JSON, "Content-Encoding": "gzip"}, gzip.compress(_STATUS)),
    "/br": (200, {**JSON, "Content-Encoding": "br"}, brotli.compress(_STATUS)),
    "/latin": (200, {"Content-Type": "text/plain; charset=ISO-8859-15"}, "Küche €".encode("iso-8859-15")),
    "/undeclared": (200, {"Content-Type": "text/plain"}, "Küche ☀".encode()),
    "/bom": (200, {"Content-Type": "text/xml; charset=utf-16"}, "<a>Küche</a>".encode("utf-16")),
    "/picture": (200, {"Content-Type": "image/png"}, PICTURE),
    "/empty": (204, {}, b""),
    "/missing": (404, JSON, b'{"error": 1}'),
    "/moved": (302, {"Location": "/json"}, b""),
    "/blank": (200, {"Content-Type": "text/html"}, b"<p>"),
    "/last": (200, JSON, b"{}"),
}


def calls_as_json():
    return json.dumps([(*call[:3], list(call[3])) for call in CALLS])


def answers(url, calls=CALLS):
    """What a client gets for each call."""
    with requests.Session() as session:
        replies = (session.request(m, url + target, headers=h, data=body) for m, target, h, body in calls)
        return [(f"{r.request.method} {r.request.path_url}", r.status_code, r.content) for r in replies]


def _application():
    counted = []

    async def answer(request):
        if request.path in _FIXED:
            status, headers, body = _FIXED[request.path]
            return web.Response(status=status, headers=headers, body=body)
        if request.path == "/":
            return web.Response(text=_PAGE.replace("CALLS", calls_as_json()), content_type="text/html")
        if request.path == "/counter":
            counted.append(request)
            return web.json_response({"count": (len(counted) - 1) % 3})
        if request.path == "/cached":
            headers = {"ETag": '"1"', "Cache-Control": "no-cache"}
            if request.headers.get("If-None-Match"):
                return web.Response(status=304, headers=headers)
            return web.json_response({"watts": 7}, headers=headers)
        if request.path == "/chunks":
            await (stream := web.StreamResponse(headers=JSON)).prepare(request)
            for piece in (_STATUS[:12], _STATUS[12:]):
                await stream.write(piece)
            return stream
        if request.path == "/socket":
            await (socket := web.WebSocketResponse()).prepare(request)
            async for _ in socket:
                await socket.send_str("pong")
            return socket
        return web.json_response({"sum": sum(hashlib.sha256(await request.read()).digest())})

    application = web.Application()
    application.router.add_route("*", "/{path:.*}", answer)
    return application


@contextmanager
def origin():
    """Yields the server's URL."""
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(_application(), shutdown_timeout=0.1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(10)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
