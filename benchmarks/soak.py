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
from functools import partial

import aiohttp
import aiomqtt
import servers
from pymodbus.client import AsyncModbusTcpClient

ECHO = {"json": {"id": "{{ request.json.id }}"}}
DEVICE = {
    "ports": {"http": 80, "udp": 80, "modbus": 502},
    "state": {"doc": {"id": 0}, "counter": 0},
    "http": [
        {"when": "POST /write", "merge": {"doc": "{{ request.json }}"}, "reply": ECHO},
        {"when": "POST /late", "reply": {**ECHO, "delay": 0.01}},
        {"when": "POST /drip", "reply": ECHO, "fault": {"kind": "drip", "seconds": 0.001, "bytes": 4}},
        {"when": "GET /reset", "fault": "reset"},
    ],
    "websocket": {"path": "/ws", "rules": [{"reply": ECHO}]},
    "sse": {"path": "/events"},
    "udp": [{"reply": ECHO}],
    "modbus": {"holding_registers": [{"name": "counter", "type": "uint32"}]},
    "mqtt": [
        {"when": "ask/{client}", "reply": {**ECHO, "topic": "answer/{{ request.params.client }}", "qos": 1}}
    ],
    "on_change": {"of": "doc", "push": {"to": "sse", "json": "{{ state.doc }}"}},
}


async def soak(server: servers.Server, seconds: float) -> None:
    url, counts, end = f"http://127.0.0.1:{server.port}", Counter(), time.monotonic() + seconds
    loop, ports = asyncio.get_running_loop(), json.loads(server.first_line)["devices"][0]["ports"]
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    mqtt_client = partial(aiomqtt.Client, "127.0.0.1", ports["mqtt"], socket_options=no_delay, timeout=30)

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

    async def ask_over_mqtt(client: aiomqtt.Client, name: str, data: dict) -> dict:
        await client.publish(f"ask/{name}", json.dumps(data), qos=data["id"] % 3, retain=name == "stays")
        return json.loads((await anext(client.messages)).payload)

    async def mqtt(data: dict) -> dict:
        return await ask_over_mqtt(subscriber, "stays", data)

    async def mqtt_session(data: dict) -> dict:
        """Each has an identifier and a topic of its own, which the broker must forget."""
        name = str(data["id"])
        async with mqtt_client(identifier=name, protocol=aiomqtt.ProtocolVersion.V5) as client:
            await client.subscribe(f"answer/{name}", 1)
            return await ask_over_mqtt(client, name, data)

    async def modbus(data: dict) -> dict:
        await master.write_registers(0, list(divmod(data["id"], 65_536)))
        high, low = (await master.read_holding_registers(0, count=2)).registers
        return {"id": high * 65_536 + low}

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
        async with (
            aiohttp.ClientSession(timeout=timeout) as session,
            session.get(f"{url}/events") as events,
            mqtt_client() as subscriber,
            AsyncModbusTcpClient("127.0.0.1", port=ports["modbus"], retries=0, timeout=30) as master,
        ):
            await subscriber.subscribe("answer/stays", 1)
            asks = write, websocket, datagram, mqtt, mqtt_session, modbus, trouble
            await asyncio.gather(
                watch(),
                *(repeat(ask.__name__, ask) for ask in asks),
                *(repeat(path, lambda data, path=path: post(path, data)) for path in ["/late", "/drip"] * 4),
            )
    print(f"{counts.total():,} exchanges, none lost or wrong: {dict(counts)}")


if __name__ == "__main__":
    with servers.fakelan(DEVICE, None) as started:
        asyncio.run(soak(started, float(sys.argv[1]) if len(sys.argv) > 1 else 600))
