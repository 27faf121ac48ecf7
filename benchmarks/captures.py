"""Importing, redacting, loading and replaying a large recording, against vcrpy where it does the same."""

import http.client
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from servers import row

SIZE = 10_000
Call = tuple[str, str, object, object]  # method, target, what was sent, and the answer

# Each runs in a process of its own, and prints the CPU seconds and the memory of `work()`.
MEASURE = """
import gc, sys, time
{setup}
# Not getrusage, whose peak is inherited from the parent.
peak = lambda: int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1024
path, out = sys.argv[1:]
gc.collect()
before, start = peak(), time.process_time()
{work}
print(time.process_time() - start, peak() - before)
"""
IMPORT = "from fakelan._cli.import_ import command"
JOBS = {
    "import": (IMPORT, "command([path, '-o', out, '--no-redact'], standalone_mode=False)"),
    "redact": (IMPORT, "command([path, '-o', out], standalone_mode=False)"),
    "literal": (IMPORT, "command([path, '-o', out, '--literal'], standalone_mode=False)"),
    "load": ("import fakelan; lan = fakelan.Lan().__enter__(); lan.add({'http': []})", "lan.add(out)"),
    "vcrpy": (
        "from vcr.cassette import Cassette; from vcr.serializers import jsonserializer",
        "Cassette.load(path=path, serializer=jsonserializer)",
    ),
}


def cassette(path: Path, calls: Iterable[Call], sent: dict[str, list[str]]) -> None:
    """Write the calls as vcrpy does, each with the headers `sent`."""
    headers = {"Content-Type": ["application/json"], "Server": ["hub/1.0"]}
    entries = [
        {
            "request": {
                "method": method,
                "uri": f"http://hub{target}",
                "body": body and json.dumps(body),
                "headers": sent,
            },
            "response": {
                "status": {"code": 200, "message": "OK"},
                "headers": headers,
                "body": {"string": json.dumps(answer)},
            },
        }
        for method, target, body, answer in calls
    ]
    path.write_text(json.dumps({"version": 1, "interactions": entries}))


def sensors(size: int) -> Iterator[Call]:
    """Every entry has its own URL and body, and every tenth a token and a MAC address of its own."""
    for n in range(size):
        body = {"id": n, "name": f"sensor {n}", "power": n * 0.37, "history": list(range(n, n + 40))}
        if n % 10 == 0:
            body |= {"token": f"{n * 2654435761**3:032x}"[-32:], "mac": f"a4cf12{n * 977:06x}"}
        yield "GET", f"/sensors/{n}", None, body


def measure(job: str, source: Path, out: Path) -> tuple[float, float]:
    """Processor seconds and added MiB. An import starts with no folder."""
    setup, work = JOBS[job]
    if setup == IMPORT and out.exists():
        shutil.rmtree(out)
    command = [sys.executable, "-c", MEASURE.format(setup=setup, work=work), source, out]
    output = subprocess.run(command, check=True, capture_output=True).stdout
    seconds, megabytes = map(float, output.splitlines()[-1].split())
    return seconds, megabytes


def least(jobs: list[str], source: Path, out: Path, rounds: int) -> dict[str, tuple[float, float]]:
    """Each job's fastest run. They take turns."""
    runs = [[measure(job, source, out) for job in jobs] for _ in range(rounds)]
    return dict(zip(jobs, map(min, zip(*runs, strict=True)), strict=True))


def replay(folder: Path) -> tuple[float, float]:
    """The median microseconds for the first entry and for the last, asked in turn."""
    import fakelan

    times: dict[int, list[float]] = {0: [], SIZE - 1: []}
    with fakelan.Lan() as lan:
        device = lan.add(folder)
        connection = http.client.HTTPConnection(device.host, device.port)
        for number in [*times] * 500:
            start = time.perf_counter()
            connection.request("GET", f"/sensors/{number}")
            body = connection.getresponse().read()
            times[number].append(1e6 * (time.perf_counter() - start))
            assert json.loads(body)["id"] == number
        connection.close()
    first, last = (sorted(each)[len(each) // 2] for each in times.values())
    return first, last


def run() -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        found = {}
        for size in (SIZE // 10, SIZE):
            source, out = Path(scratch, f"{size}.json"), Path(scratch, str(size))
            cassette(source, sensors(size), {"Accept": ["*/*"], "Authorization": ["Bearer 9f86d081884c7d65"]})
            times = least(["import", "redact"], source, out, 2) | least(["load", "vcrpy"], source, out, 5)
            found |= {(job, size): each for job, each in times.items()}
        first, last = replay(out)
    rows = [
        row(
            f"Load a recording of {SIZE:,} entries",
            found["load", SIZE][0],
            "s",
            "vcrpy",
            found["vcrpy", SIZE][0],
        ),
        row("Replay its last entry", last, "µs", "its first entry", first),
    ]
    return rows + [
        row(f"{work} {size:,} entries{what}", found[job, size][column], unit)
        for job, work in (("import", "Import"), ("redact", "Import and redact"), ("load", "Load"))
        for column, (what, unit) in enumerate((("", "s"), (": added memory", "MiB")))
        for size in (SIZE // 10, SIZE)
    ]
