"""What learning adds to an import, and how that grows."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from captures import SIZE, Call, cassette, least
from servers import row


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


def run() -> list[dict]:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "cassette.json"), Path(scratch, "device")
        for session, what in ((polled, "a polled device"), (listed, "a list"), (scattered, "many URLs")):
            for size in (SIZE // 10, SIZE):
                cassette(source, session(size), {"Content-Type": ["application/json"]})
                times = least(["literal", "redact"], source, out, 2)
                assert "state" in json.loads((out / "device.json").read_text()), "nothing was learned"
                name = f"Import and learn {size:,} exchanges: {what}"
                rows.append(row(name, times["redact"][0], "s", "--literal", times["literal"][0]))
    return rows
