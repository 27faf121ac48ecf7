"""What learning adds to an import, and how that grows. `python benchmarks/learning.py` runs it alone."""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from captures import IMPORT, MEASURE, SIZE
from servers import row

Call = tuple[str, str, object, object]


def polled(size: int) -> Iterator[Call]:
    """A dimmer that is polled, with readings that move, and one write in five."""
    chance, state = random.Random(1), {"on": True, "bri": 100, "name": "Desk", "effects": list(range(20))}
    for n in range(size):
        if n % 5 == 4:
            state |= (patch := chance.choice([{"bri": chance.randrange(2, 255)}, {"on": not state["on"]}]))
            yield "PUT", "/state", patch, {"success": True}
        else:
            yield "GET", "/state", None, state | {"uptime": n, "power": chance.randrange(900) / 10}


def listed(size: int) -> Iterator[Call]:
    """A list of about ten items, which are made, changed, read and removed."""
    chance, items = random.Random(1), {}
    for n in range(size):
        if n % 5 == 0:
            yield "GET", "/items", None, list(items.values())
        elif n % 5 == 1:
            number, sent = max(items, default=0) + 1, {"title": f"item {n}", "rank": n}
            items[number] = {"id": number, **sent}
            yield "POST", "/items", sent, items[number]
        elif n % 5 == 4 and len(items) > 10:
            yield "DELETE", f"/items/{items.pop(min(items))['id']}", None, {}
        else:
            number, sent = chance.choice(list(items)), {"rank": n} if n % 5 == 2 else None
            items[number] = items[number] | (sent or {})
            yield "PATCH" if sent else "GET", f"/items/{number}", sent, items[number]


def scattered(size: int) -> Iterator[Call]:
    """Each read has its own URL, and a few settings are written among them."""
    settings = {"interval": 5, "name": "hub"}
    for n in range(size):
        if n % 100 == 1:
            yield "PUT", "/settings", {"interval": n + 10}, (settings := settings | {"interval": n + 10})
        elif n % 100 == 0:
            yield "GET", "/settings", None, settings
        else:
            yield (
                "GET",
                f"/sensors/{n}",
                None,
                {"id": n, "power": n * 0.37, "history": list(range(n, n + 40))},
            )


def cassette(path: Path, calls: Iterator[Call]) -> None:
    headers = {"Content-Type": ["application/json"]}
    entries = [
        {
            "request": {
                "method": method,
                "uri": f"http://hub{target}",
                "body": sent and json.dumps(sent),
                "headers": headers,
            },
            "response": {
                "status": {"code": 200, "message": "OK"},
                "headers": headers,
                "body": {"string": json.dumps(answer)},
            },
        }
        for method, target, sent, answer in calls
    ]
    path.write_text(json.dumps({"version": 1, "interactions": entries}))


def seconds(source: Path, *options: str) -> float:
    """Processor time, the least of three runs."""
    work = f"command([path, '-o', out, *{options!r}], standalone_mode=False)"
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-c", MEASURE.format(setup=IMPORT, work=work), source, out]
            done = subprocess.run(command, check=True, capture_output=True)
        assert (b"learned that" in done.stderr) == (not options)
        times.append(float(done.stdout.splitlines()[-1].split()[0]))
    return min(times)


def run() -> list[dict]:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for session, what in ((polled, "a polled device"), (listed, "a list"), (scattered, "many URLs")):
            for size in (SIZE // 10, SIZE):
                cassette(source := Path(scratch, "cassette.json"), session(size))
                name = f"Import and learn {size:,} exchanges: {what}"
                rows.append(row(name, seconds(source), "s", "--literal", seconds(source, "--literal")))
    return rows


if __name__ == "__main__":
    print(*run(), sep="\n")
