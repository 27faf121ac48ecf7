"""Starts fakelan and its peers as processes on loopback, and measures them from outside."""

import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MODULES = Path(os.environ.get("FAKELAN_PEERS", Path(__file__).parents[1] / ".tools/peers"), "node_modules")
FAKELAN = str(Path(sys.executable).with_name("fakelan"))


@dataclass
class Server:
    pid: int
    port: int
    seconds_to_answer: float
    first_line: bytes = b""

    def cpu(self) -> float:
        """Seconds on a processor so far, over all its threads."""
        return time.clock_gettime((~self.pid << 3) | 2)  # the id that clock_getcpuclockid(3) gives

    def megabytes(self) -> float:
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


def get(port: int, path: str = "/status", method: str = "GET") -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


@contextmanager
def process(command: list[str], port: int, path: str | None = "/status", **options) -> Iterator[Server]:
    """Gives the server once `path` answers 200 or, with no path, once it has printed a line."""
    began = time.perf_counter()
    output = subprocess.DEVNULL if path else subprocess.PIPE
    with subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, **options) as child:
        try:
            line = child.stdout.readline() if child.stdout else b""
            while path and not _answers(port, path):
                if child.poll() is not None or time.perf_counter() - began > 120:
                    raise RuntimeError(f"{command} did not answer")
                time.sleep(0.002)
            yield Server(child.pid, port, time.perf_counter() - began, line)
        finally:
            child.kill()


def _answers(port: int, path: str) -> bool:
    try:
        return get(port, path)[0] == 200
    except (OSError, http.client.HTTPException):
        return False


@contextmanager
def _folder(name: str, data: object) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(json.dumps(data))
        yield folder


@contextmanager
def fakelan(device: dict, path: str | None = "/status") -> Iterator[Server]:
    """`fakelan serve` as users run it: journal and traffic log on."""
    port = free_port()
    with (
        _folder("device.json", {"format": 1, **device}) as folder,
        process([FAKELAN, "serve", folder, "--json", "--port", str(port)], port, path) as server,
    ):
        yield server


@contextmanager
def wiremock(mappings: list[dict]) -> Iterator[Server]:
    port, jar = free_port(), next(MODULES.glob("wiremock/build/*.jar"))
    quiet = ["--bind-address", "127.0.0.1", "--disable-request-logging", "--proxy-pass-through", "false"]
    with (
        _folder("mappings/all.json", {"mappings": mappings}) as folder,
        process(
            ["java", "-jar", str(jar), "--port", str(port), "--root-dir", folder, *quiet], port
        ) as server,
    ):
        yield server


@contextmanager
def mountebank(body: object) -> Iterator[Server]:
    port = free_port()
    imposter = {
        "port": port,
        "host": "127.0.0.1",
        "protocol": "http",
        "stubs": [{"responses": [{"is": {"body": body}}]}],
    }
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        str(free_port()),
        "--nologfile",
        "--noParse",
        "--configfile",
        "mb.json",
    ]
    with (
        _folder("mb.json", {"imposters": [imposter]}) as folder,
        process(["node", str(MODULES / ".bin/mb"), *options], port, cwd=folder) as server,
    ):
        yield server


def script(source: str, path: str | None = None):
    """A Python server that takes its port as an argument."""
    port = free_port()
    return process([sys.executable, "-uc", source, str(port)], port, path)


def wrk(server: Server, path: str, seconds: int, lua: str = "") -> tuple[float, float]:
    """Requests a second, and microseconds of the server's processor time for each."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(lua)
        file.flush()
        command = [
            "wrk",
            "-t1",
            "-c32",
            f"-d{seconds}s",
            "-s",
            file.name,
            f"http://127.0.0.1:{server.port}{path}",
        ]
        before = server.cpu()
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in output:
        raise RuntimeError(output)
    count = int(re.search(r"(\d+) requests in", output)[1])
    return float(re.search(r"Requests/sec:\s*([\d.]+)", output)[1]), (server.cpu() - before) / count * 1e6


def interleaved(rounds: int, **contenders: Callable[[], float | tuple[float, ...]]) -> dict:
    """Runs each in turn, `rounds` times over, and gives the medians."""
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())
    return {
        name: tuple(map(statistics.median, zip(*each, strict=True)))
        if type(each[0]) is tuple
        else statistics.median(each)
        for name, each in results.items()
    }


def timed(work: Callable[[], object]) -> float:
    """Milliseconds."""
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def row(work: str, ours: float, unit: str, peer_name: str = "", peer: float | None = None) -> dict:
    return {
        "work": work,
        "ours": ours,
        "unit": unit,
        **({"peer_name": peer_name, "peer": peer} if peer else {}),
    }


def rates(work: str, ours: tuple[float, float], peer_name: str, peer: tuple[float, float]) -> list[dict]:
    return [
        row(work, ours[0], "req/s", peer_name, peer[0]),
        row(f"{work}: server CPU", ours[1], "µs", peer_name, peer[1]),
    ]
