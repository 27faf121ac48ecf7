"""A mixed load on one `fakelan serve` for ten minutes: every reply is checked, and its memory is watched.

tests/isolated.sh python benchmarks/soak.py [SECONDS]
"""

import asyncio
import itertools
import json
import os
import socket
import sys
import time
from collections import Counter

import aiohttp
import servers

ECHO = {"json": {"id": "{{ request.json.id }}"}}
DEVICE = {
    "ports": {"http": 80, "udp": 80},
    "state": {"doc": {"id": 0}},
    "http": [
        {"when": "POST /write", "merge": {"doc": "{{ request.json }}"}, "reply": ECHO},
        {"when": "POST /late", "reply": {**ECHO, "delay": 0.01}},
        {"when": "POST /drip", "reply": ECHO, "fault": {"kind": "drip", "seconds": 0.001, "bytes": 4}},
        {"when": "GET /reset", "fault": "reset"},
    ],
    "websocket": {"path": "/ws", "rules": [{"reply": ECHO}]},
    "sse": {"path": "/events"},
    "udp": [{"reply": ECHO}],
    "on_change": {"push": {"to": "sse", "json": "{{ state.doc }}"}},
}


async def soak(server: servers.Server, seconds: float) -> None:
    url, counts, end = f"http://127.0.0.1:{server.port}", Counter(), time.monotonic() + seconds
    loop = asyncio.get_running_loop()

    async def repeat(name: str, ask) -> None:
        for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(1)):
            async with asyncio.timeout(30):
                assert await ask({"id": number}) == {"id": number}, name
            counts[name] += 1

    async def post(path: str, data: dict) -> dict:
        async with session.post(url + path, json=data) as response:
            return await response.json()

    async def write(data: dict) -> dict:
        assert await post("/write", data) == data
        return json.loads((await events.content.readuntil(b"\n\n")).removeprefix(b"data:"))

    async def websocket(data: dict) -> dict:
        async with session.ws_connect(f"{url}/ws") as connection:
            await connection.send_json(data)
            return await connection.receive_json()

    async def datagram(data: dict) -> dict:
        await loop.sock_sendall(sock, json.dumps(data).encode())
        await asyncio.sleep(0)  # a reply that is already there would not yield
        return json.loads(await loop.sock_recv(sock, 100))

    async def trouble(data: dict) -> dict:
        async with session.get(f"{url}/unmatched/{data['id']}") as response:
            assert response.status == 404
        try:
            await session.get(f"{url}/reset")
        except aiohttp.ClientConnectionError:
            return data
        return {}

    async def watch() -> None:
        for tenth in range(1, 11):
            await asyncio.sleep(seconds / 10)
            descriptors = len(os.listdir(f"/proc/{server.pid}/fd"))
            print(
                f"{tenth * seconds / 10:.0f} s: {server.megabytes():.1f} MB, {descriptors} descriptors",
                flush=True,
            )

    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.setblocking(False)
        sock.connect(("127.0.0.1", server.port))
        timeout = aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(timeout=timeout) as session, session.get(f"{url}/events") as events:
            await asyncio.gather(
                watch(),
                *(repeat(ask.__name__, ask) for ask in (write, websocket, datagram, trouble)),
                *(repeat(path, lambda data, path=path: post(path, data)) for path in ["/late", "/drip"] * 4),
            )
    print(f"{counts.total():,} exchanges, none lost or wrong: {dict(counts)}")


if __name__ == "__main__":
    with servers.fakelan(DEVICE, None) as started:
        asyncio.run(soak(started, float(sys.argv[1]) if len(sys.argv) > 1 else 600))
