"""The control API and reloading, at a usual size and at ten times it.

python benchmarks/control.py                                the times
tests/isolated.sh python benchmarks/control.py --dashboard  memory and a key's delay, with the page open under wrk
"""

import argparse
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import servers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.control import Server, server

ROUNDS = 7


def _row(work: str, action: Callable[[], object]) -> dict:
    """The median of several rounds, after one that warms up."""
    times = []
    for _ in range(ROUNDS + 1):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return {"work": work, "ours": statistics.median(times[1:]) * 1000, "unit": "ms"}


def _poll(url: str, count: int) -> None:
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port)) as sock:
        line = b"GET /json/state HTTP/1.1\r\n"
        requests = (line + b"\r\n") * (count - 1) + line + b"Connection: close\r\n\r\n"
        threading.Thread(target=sock.sendall, args=[requests]).start()
        while sock.recv(1 << 20):
            pass


@contextmanager
def _watched(model: str, count: int) -> Iterator[tuple[Server, Callable[[], None]]]:
    """Serves copies of a bundled device. Gives the server, and a call that edits them and awaits the reload."""
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, model)
        subprocess.run([servers.FAKELAN, "new", folder, "--from", model], check=True, capture_output=True)
        with server(folder, "--count", count, "--watch", "--quiet") as served:

            def edit() -> None:
                with open(folder / "device.yaml", "a") as file:
                    file.write("\n")
                served.wait_for_line("Reloaded")

            yield served, edit


def _fleet(count: int) -> list[dict]:
    with _watched("elgato", count) as (served, edit):

        def list_devices() -> None:
            assert len(served.api.get("/devices").json()) == count

        def change() -> None:
            patch = {"info": {"displayName": str(time.monotonic_ns())}}
            served.api.patch("/devices/elgato/state", json=patch).raise_for_status()

        return [
            _row(f"Control API: list {count:,} devices", list_devices),
            _row(f"Control API: change the state of one of {count:,} devices", change),
            _row(f"`--watch`: from an edit until {count:,} devices are reloaded", edit),
        ]


def _fleet_with_code(count: int) -> dict:
    """Devices don't share a device.py, so each one is loaded by itself."""
    with _watched("wled", count) as (_, edit):
        return _row(f"`--watch`: from an edit until {count:,} devices with a `device.py` are reloaded", edit)


def _journal(count: int) -> list[dict]:
    with server("wled", "--quiet") as served:

        def read() -> None:
            assert served.api.get("/journal").content.count(b'"summary"') == count

        def follow() -> None:
            with served.api.stream("GET", "/journal/stream") as stream:
                _poll(served.url, count)
                events = (line for line in stream.iter_lines() if line.startswith("event:"))
                assert {next(events) for _ in range(count)} == {"event: entry"}

        _poll(served.url, count)
        return [
            _row(f"Control API: read a journal of {count:,} entries", read),
            _row(f"Control API: answer and stream {count:,} requests", follow),
        ]


def run() -> list[dict]:
    return [*_fleet(100), *_fleet(1000), _fleet_with_code(100), *_journal(1000), *_journal(10_000)]


_KEY_TO_PAINT = """
const [done] = arguments, began = performance.now();
document.getElementById("entries").dispatchEvent(new KeyboardEvent("keydown", {key: "End"}));
requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
"""


def dashboard(stretches: int = 6, seconds: int = 10) -> None:
    from support.browser import chromium

    with server("wled", "--quiet") as served, chromium() as page:
        process = servers.Server(served.process.pid, 0, 0)
        page.get(served.ready["control"])
        print("seconds  entries so far  server MB  page heap MB  page nodes  key to paint ms (median, worst)")
        for number in range(1, stretches + 1):
            command = ["wrk", "-t1", "-c32", f"-d{seconds}s", f"{served.url}/json"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
                delays = []
                while load.poll() is None:
                    time.sleep(0.5)
                    delays.append(page.execute_async_script(_KEY_TO_PAINT))
            page.execute_cdp_cmd("HeapProfiler.collectGarbage", {})
            heap = page.execute_cdp_cmd("Runtime.getHeapUsage", {})["usedSize"] / 2**20
            nodes = page.execute_cdp_cmd("Memory.getDOMCounters", {})["nodes"]
            entries = served.api.get("/devices/wled").json()["entries"]
            print(
                f"{number * seconds:7}  {entries:14,}  {process.megabytes():9.1f}  {heap:12.1f}  {nodes:10,}"
                f"  {statistics.median(delays):.0f}, {max(delays):.0f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dashboard", action="store_true")
    if parser.parse_args().dashboard:
        dashboard()
    else:
        for row in run():
            print("{work}: {ours:.1f} {unit}".format(**row))
