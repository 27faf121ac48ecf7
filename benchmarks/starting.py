"""How soon a device answers: from the command line, inside a test, by mDNS, and a thousand at once."""

import asyncio
import json
import logging
import queue
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import servers
from pytest_httpserver import HTTPServer
from replies import BODY, MAPPINGS
from servers import get, interleaved, row, timed
from zeroconf import ServiceBrowser, ServiceInfo, Zeroconf

import fakelan

TYPE = "_wled._tcp.local."


def _to_answer(server) -> float:
    with server as started:
        return started.seconds_to_answer * 1000


def _serve(*arguments: str, path: str | None):
    port = servers.free_port()
    return servers.process(
        [servers.FAKELAN, "serve", *arguments, "--json", *["--port", str(port)] * bool(path)], port, path
    )


def _ours_in_a_test() -> None:
    with fakelan.Lan(reach=True) as lan:
        assert get(lan.add("wled").port, "/json/state")[0] == 200


def _httpserver_in_a_test() -> None:
    with HTTPServer("127.0.0.1", 0) as server:
        server.expect_request("/json/state").respond_with_json(BODY)
        assert get(server.port, "/json/state")[0] == 200


def _floor_in_a_test() -> None:
    """The least that a server on a background loop can do."""
    loop = asyncio.SelectorEventLoop()

    def answer() -> None:
        with listener.accept()[0] as sock:
            sock.recv(4096)
            sock.send(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener, closing(loop):
        loop.add_reader(listener.fileno(), answer)
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        assert get(listener.getsockname()[1])[0] == 200
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


def _resolve(zeroconf: Zeroconf, **where) -> None:
    names = queue.Queue()
    browser = ServiceBrowser(zeroconf, TYPE, handlers=[lambda name, **_: names.put(name)], **where)
    zeroconf.browsers[names] = browser  # so that closing ends its thread
    assert zeroconf.get_service_info(TYPE, names.get(timeout=30)).port


def _ours_resolved() -> float:
    with fakelan.Lan() as lan, Zeroconf(interfaces=["127.0.0.1"], unicast=True) as client:
        return timed(lambda: _resolve(client, addr=lan.add("wled").host, port=lan.mdns[1]))


def _zeroconf_resolved() -> float:
    info = ServiceInfo(TYPE, f"a.{TYPE}", 80, addresses=[socket.inet_aton("127.0.0.1")], server="a.local.")
    with Zeroconf(interfaces=["127.0.0.1"]) as device, Zeroconf(interfaces=["127.0.0.1"]) as client:
        return timed(lambda: (device.register_service(info), _resolve(client)))


def _fleet(count: int) -> list[dict]:
    def once() -> tuple[float, float]:
        with _serve("wled", "--count", str(count), path=None) as server:
            return server.seconds_to_answer * 1000, server.megabytes()

    milliseconds, megabytes = interleaved(3, ours=once)["ours"]
    work = f"`serve wled --count {count}`"
    return [row(f"{work}: ready", milliseconds, "ms"), row(f"{work}: memory", megabytes, "MB")]


def _plugin_cost() -> float:
    """What pytest spends on loading both plugins, in a process that has loaded pytest."""
    source = """
import json, time, pytest, _pytest.config
config = _pytest.config.get_config()
began = time.perf_counter()
for name in ("fakelan", "fakelan_harness"):
    assert config.pluginmanager.load_setuptools_entrypoints("pytest11", name)
middle = time.perf_counter()
for name in ("none", "neither"):  # the search for entry points, which pytest makes anyway
    config.pluginmanager.load_setuptools_entrypoints("pytest11", name)
print(json.dumps((2 * middle - began - time.perf_counter()) * 1000))
"""
    with tempfile.TemporaryDirectory() as folder:
        return json.loads(subprocess.check_output([sys.executable, "-c", source], cwd=Path(folder)))


def run() -> list[dict]:
    logging.getLogger("werkzeug").disabled = True
    start = interleaved(
        7,
        ours=lambda: _to_answer(_serve("wled", path="/json/state")),
        WireMock=lambda: _to_answer(servers.wiremock(MAPPINGS[:1])),
        mountebank=lambda: _to_answer(servers.mountebank(BODY)),
    )
    test = interleaved(500, ours=lambda: timed(_ours_in_a_test), peer=lambda: timed(_httpserver_in_a_test))
    floor = interleaved(500, floor=lambda: timed(_floor_in_a_test), other=lambda: timed(_ours_in_a_test))
    found = interleaved(21, ours=_ours_resolved, peer=_zeroconf_resolved)
    return [
        *(
            row("`serve wled` to first answer", start["ours"], "ms", name, start[name])
            for name in ("WireMock", "mountebank")
        ),
        row("Start, add `wled`, one GET, stop", test["ours"], "ms", "pytest-httpserver", test["peer"]),
        row(
            "Device added to resolved by zeroconf", found["ours"], "ms", "zeroconf's register", found["peer"]
        ),
        row("For scale: start, one GET and stop of a bare loop on a thread", floor["floor"], "ms"),
        *_fleet(1000),
        *_fleet(10_000),
        row(
            "The pytest plugins, in a suite that doesn't use them",
            interleaved(9, ours=_plugin_cost)["ours"],
            "ms",
        ),
    ]
