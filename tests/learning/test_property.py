"""Whatever is learned, the recorded session replays as it was recorded."""

import http.client
import json
import os
from random import Random

import pytest
from websockets.sync.client import connect

from support.captures import entry, har, run, websocket
from support.generated_devices import Device

SEEDS = range(int(os.environ.get("FAKELAN_LEARNING_SEEDS", "40")))
FORM = [("Content-Type", "application/x-www-form-urlencoded")]


def meaning(body):
    """JSON may be spaced and ordered in another way, and true is not 1."""
    try:
        return json.dumps(json.loads(body), sort_keys=True)
    except ValueError:
        return body


def replays(lan, folder, seed):
    """Gives what the import said."""
    random = Random(seed)
    device = Device(random)
    session = [(*device.exchange(), device.pushes) for _ in range(random.randint(4, 30))]
    headers = FORM if device.style == "form" else []
    entries = [
        entry(
            target,
            answer,
            method=method,
            sent=body or None,
            status=status,
            at=10 * n,
            request_headers=headers,
        )
        for n, (method, target, body, status, answer, _) in enumerate(session, 1)
    ]
    pushes = [(10 * n + 0.1, "receive", push) for n, (*_, own) in enumerate(session, 1) for push in own]
    listener = websocket("/ws", *pushes, (1000, "send", "bye"), (1000.1, "receive", "end"))
    result = run("import", har(folder, listener, *entries), "-o", folder / str(seed), "--no-redact")
    assert (result.exit_code, "internal" in result.output) == (0, False), result.output
    fake = lan.add(folder / str(seed))
    connection = http.client.HTTPConnection(fake.host, fake.port, timeout=10)
    with connect(f"ws://{fake.host}:{fake.port}/ws") as socket:
        for method, target, body, status, answer, own in session:
            connection.request(method, target, body.encode() or None, dict(headers))
            reply = connection.getresponse()
            assert (reply.status, meaning(reply.read().decode())) == (status, meaning(answer)), seed
            assert [meaning(socket.recv(10)) for _ in own] == list(map(meaning, own)), seed
        socket.send("bye")
        assert socket.recv(10) == "end", seed
    connection.close()
    lan.remove(fake)
    return result.output


@pytest.mark.timeout(3000)
def test_the_recorded_session_replays_as_recorded(lan, tmp_path):
    outputs = [replays(lan, tmp_path, seed) for seed in SEEDS]
    assert sum("learned that" in each for each in outputs) > len(SEEDS) / 3
