"""A 128-byte JSON request and its reply, one at a time, over WebSocket and UDP. The peers only echo."""

import json
import socket
import time
from functools import partial

import servers
from servers import interleaved, rates

COUNT = 20_000
PADDING = "x" * 87
RULES = [
    {
        "when": {"json": {"method": "get"}},
        "reply": {"json": {"id": "{{ request.json.id }}", "result": PADDING}},
    }
]
MESSAGES = [json.dumps({"id": 10_000 + n, "method": "get", "pad": PADDING}).encode() for n in range(COUNT)]
WEBSOCKETS = """
import asyncio, sys, websockets.asyncio.server
async def echo(connection):
    async for message in connection:
        await connection.send(message)
async def main():
    async with websockets.asyncio.server.serve(echo, "127.0.0.1", int(sys.argv[1])) as server:
        print("ready")
        await server.serve_forever()
asyncio.run(main())
"""
ASYNCIO_UDP = """
import asyncio, sys
class Echo(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.datagram_received = transport.sendto
async def main():
    await asyncio.get_running_loop().create_datagram_endpoint(Echo, ("127.0.0.1", int(sys.argv[1])))
    print("ready")
    await asyncio.Event().wait()
asyncio.run(main())
"""
HANDSHAKE = (
    b"GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def masked(message: bytes) -> bytes:
    return b"\x81\xfe" + len(message).to_bytes(2) + bytes(4) + message


def _ping_pong(server: servers.Server, kind: int) -> tuple[float, float]:
    with socket.socket(type=kind) as sock:
        sock.connect(("127.0.0.1", server.port))
        messages = MESSAGES
        if kind == socket.SOCK_STREAM:
            sock.send(HANDSHAKE)
            sock.recv(4096)
            messages = [masked(message) for message in MESSAGES]
        cpu, began = server.cpu(), time.perf_counter()
        for message in messages:
            sock.send(message)
            reply = sock.recv(4096)
        seconds = time.perf_counter() - began
    assert b"%d" % (10_000 + COUNT - 1) in reply
    return COUNT / seconds, (server.cpu() - cpu) / COUNT * 1e6


def run() -> list[dict]:
    rows = []
    for name, device, kind, peer_name, source in [
        ("WebSocket", {"websocket": {"rules": RULES}}, socket.SOCK_STREAM, "websockets echo", WEBSOCKETS),
        ("UDP", {"udp": RULES}, socket.SOCK_DGRAM, "asyncio echo", ASYNCIO_UDP),
    ]:
        with servers.fakelan(device, None) as ours, servers.script(source) as peer:
            result = interleaved(
                7, ours=partial(_ping_pong, ours, kind), peer=partial(_ping_pong, peer, kind)
            )
        rows += rates(f"{name} request and reply", result["ours"], peer_name, result["peer"])
    return rows
