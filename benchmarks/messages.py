"""A 128-byte JSON request and its reply, one at a time, over WebSocket and UDP. The peers only echo."""

import json
import socket
import time
from functools import partial

import servers
from servers import interleaved, rates, row
from websockets.sync.client import connect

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
BARE_READER = """
import asyncio, socket, sys
sock, loop = socket.socket(type=socket.SOCK_DGRAM), asyncio.new_event_loop()
sock.bind(("127.0.0.1", int(sys.argv[1])))
loop.add_reader(sock.fileno(), lambda: sock.sendto(*sock.recvfrom(65536)))
print("ready")
loop.run_forever()
"""
HANDSHAKE = (
    b"GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def masked(message: bytes) -> bytes:
    return b"\x81\xfe" + len(message).to_bytes(2) + bytes(4) + message


def _exchange(server: servers.Server, send, receive, messages: list) -> tuple[float, float]:
    cpu, began = server.cpu(), time.perf_counter()
    for message in messages:
        send(message)
        reply = receive()
    seconds = time.perf_counter() - began
    assert str(10_000 + len(messages) - 1) in str(reply)
    return len(messages) / seconds, (server.cpu() - cpu) / len(messages) * 1e6


def _bare(kind: int, server: servers.Server) -> tuple[float, float]:
    with socket.socket(type=kind) as sock:
        sock.connect(("127.0.0.1", server.port))
        messages = MESSAGES
        if kind == socket.SOCK_STREAM:
            sock.send(HANDSHAKE)
            sock.recv(4096)
            messages = [masked(message) for message in MESSAGES]
        return _exchange(server, sock.send, partial(sock.recv, 4096), messages)


def _stock_client(server: servers.Server) -> tuple[float, float]:
    """It offers compression, which the peer takes and fakelan does not."""
    with connect(f"ws://127.0.0.1:{server.port}/") as client:
        return _exchange(server, client.send, client.recv, [message.decode() for message in MESSAGES])


def run() -> list[dict]:
    rows, websocket = [], ({"websocket": {"rules": RULES}}, "websockets echo", WEBSOCKETS)
    for work, client, (device, peer_name, source) in [
        ("WebSocket, from a bare socket", partial(_bare, socket.SOCK_STREAM), websocket),
        ("WebSocket, from the websockets client", _stock_client, websocket),
        ("UDP", partial(_bare, socket.SOCK_DGRAM), ({"udp": RULES}, "asyncio echo", ASYNCIO_UDP)),
    ]:
        with servers.fakelan(device, None) as ours, servers.script(source) as peer:
            result = interleaved(7, ours=partial(client, ours), peer=partial(client, peer))
        rows += rates(work, result["ours"], peer_name, result["peer"])
    with servers.script(BARE_READER) as floor:
        _, cpu = interleaved(7, floor=partial(_bare, socket.SOCK_DGRAM, floor))["floor"]
    return [*rows, row("For scale: a UDP echo of one line on asyncio's loop: server CPU", cpu, "µs")]
