"""The first and the last of 10,000 rules, beside a device with one. No request repeats, so each is matched."""

from functools import partial

import servers
from replies import BODY, cycling
from servers import interleaved, row, wrk

COUNT = 10_000
KINDS = {
    "path": (lambda n: f"GET /item/{n}", lambda n: cycling("GET", f'"/item/{n}"')),
    "query": (lambda n: f"GET /item?id={n}", lambda n: cycling("GET", f'"/item?id={n}"')),
    "JSON field": (
        lambda n: {"request": "POST /rpc", "json": {"params": {"id": n}}},
        lambda n: cycling("POST", '"/rpc"', f'\'{{"params": {{"id": {n}}}}}\''),
    ),
}


def run() -> list[dict]:
    rows = []
    for kind, (when, lua) in KINDS.items():
        rules = [{"when": when(n), "reply": {"json": BODY}} for n in range(COUNT)]
        with (
            servers.fakelan({"http": rules[:1]}, None) as one,
            servers.fakelan({"http": rules}, None) as many,
        ):
            cases = {"one": (one, 0), "first": (many, 0), "last": (many, COUNT - 1)}
            result = interleaved(
                5, **{name: partial(wrk, s, "/", 2, lua(n)) for name, (s, n) in cases.items()}
            )
        for place in ("first", "last"):
            work = f"The {place} of 10,000 rules by {kind}: server CPU"
            rows.append(row(work, result[place][1], "µs", "one rule", result["one"][1]))
    return rows
