"""128-byte messages from one client to another beside amqtt, and a test's broker beside a Mosquitto process.

amqtt pins other packages, so `make bench` installs it in an environment of its own.
"""

import getpass
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import servers
from servers import interleaved, rates, row

import fakelan

TOOLS = Path(__file__).parents[1] / ".tools"
COUNT, BATCH, STARTS = 5000, 50, 100
AMQTT = """
import asyncio, sys
from amqtt.broker import Broker
async def main():
    listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{sys.argv[1]}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
    print("ready")
    await asyncio.Event().wait()
asyncio.run(main())
"""
MESSAGE = b"\x30\x8d\x01\0\x0bhome/sensor" + b"x" * 128


@contextmanager
def client(port: int, name: bytes):
    """A bare socket of MQTT 3.1.1, and what reads it, once the broker has accepted it."""
    with socket.create_connection(("127.0.0.1", port)) as sock, sock.makefile("rb") as reader:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.sendall(b"\x10\x0d\0\4MQTT\4\2\0\0\0\1" + name)
        assert reader.read(4) == b"\x20\2\0\0"
        yield sock, reader
        sock.sendall(b"\xe0\0")


def _messages(batch: int, server: servers.Server) -> tuple[float, float]:
    with client(server.port, b"s") as (listener, reader), client(server.port, b"p") as (sender, _):
        listener.sendall(b"\x82\x0b\0\1\0\6home/+\0")
        assert reader.read(5) == b"\x90\3\0\1\0"
        data, cpu, began = MESSAGE * batch, server.cpu(), time.perf_counter()
        for _ in range(COUNT // batch):
            sender.sendall(data)
            assert reader.read(len(data)) == data
        return COUNT / (time.perf_counter() - began), (server.cpu() - cpu) / COUNT * 1e6


def _our_start() -> float:
    """In a LAN that runs already, as a test's does."""
    with fakelan.Lan() as lan:
        began = time.perf_counter()
        with client(lan.mqtt.port, b"c"):
            return time.perf_counter() - began


def _mosquittos_start() -> float:
    """Its file is written before the time starts, and its port is tried with no pause."""
    port = servers.free_port()
    with tempfile.NamedTemporaryFile("w") as config:
        config.write(f"listener {port} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n")
        config.flush()
        began = time.perf_counter()
        with subprocess.Popen(
            [TOOLS / "bin/mosquitto", "-c", config.name], stderr=subprocess.DEVNULL
        ) as child:
            try:
                while child.poll() is None:
                    with suppress(ConnectionRefusedError), client(port, b"c"):
                        return time.perf_counter() - began
                raise RuntimeError("Mosquitto did not start")
            finally:
                child.kill()


def run() -> list[dict]:
    rows, port = [], servers.free_port()
    amqtt = [str(TOOLS / "amqtt/bin/python"), "-uc", AMQTT, str(port)]
    with (
        servers.fakelan({"ports": {"mqtt": 1883}, "mqtt": {}}, None) as ours,
        servers.process(amqtt, port, None) as peer,
    ):
        for work, batch in [
            ("MQTT messages, one at a time", 1),
            (f"MQTT messages, {BATCH} at a time", BATCH),
        ]:
            result = interleaved(
                5, ours=partial(_messages, batch, ours), peer=partial(_messages, batch, peer)
            )
            rows += rates(work, result["ours"], "amqtt", result["peer"])
    pairs = [(_our_start(), _mosquittos_start()) for _ in range(STARTS)]
    ours_ms, peer_ms = (1000 * statistics.median(each) for each in zip(*pairs, strict=True))
    return [
        *rows,
        row("From `lan.mqtt` until the broker accepts a client", ours_ms, "ms", "Mosquitto", peer_ms),
    ]
