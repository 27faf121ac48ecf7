import asyncio
import gc
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
import requests

import fakelan
from support.wire import HANDSHAKE, read_all, read_until, tcp

BUSY = {
    "http": [
        {"when": "GET /slow", "reply": {"delay": 60}},
        {"when": "GET /", "reply": {"text": "{{ device.name }}"}},
    ],
    "websocket": {"path": "/ws"},
    "sse": {"path": "/events"},
    "udp": [],
    "mdns": {"type": "_a._tcp"},
    "timers": {"every": 60},
}
OPENINGS = [
    b"GET / HTTP/1.1\r\n\r\n",
    b"GET /events HTTP/1.1\r\n\r\n",
    HANDSHAKE,
    b"GET /slow HTTP/1.1\r\n\r\n",
    b"",
]


def census():
    gc.collect()
    tasks = sum(isinstance(each, asyncio.Task) for each in gc.get_objects())
    if sys.platform == "win32":  # which has no list of descriptors
        descriptors = [
            each for each in gc.get_objects() if type(each) is socket.socket and each.fileno() >= 0
        ]
    else:
        descriptors = os.listdir("/dev/fd")
    return len(descriptors), threading.active_count(), tasks


def cycle(clock=None):
    """Stops with an idle keep-alive, an event stream, a WebSocket, a 60 s delay and a silent client."""
    with ExitStack() as clients:
        with fakelan.Lan(clock=clock) as lan:
            device = lan.add(BUSY)
            socks = [clients.enter_context(tcp(device)) for _ in OPENINGS]
            for sock, opening in zip(socks, OPENINGS, strict=True):
                sock.sendall(opening)
        return [read_all(sock)[9:12] for sock in socks]


def test_stopping_waits_for_nothing():
    assert cycle(fakelan.TestClock()) == [b"200", b"200", b"101", b"", b""]


def test_a_thousand_cycles_leak_nothing():
    cycle()
    before = census()
    for _ in range(1000):
        cycle()
    assert all(now <= was for now, was in zip(census(), before, strict=True))


def test_a_webhook_under_way_does_not_hold_the_stop(lan):
    receiver = lan.add({"http": [{}], "faults": ["hang"]})
    before = census()
    with fakelan.Lan() as other:
        other.add().push(receiver.url, text="hello")
        receiver.wait_for("POST /")
    receiver.journal.recent()
    assert all(now <= was for now, was in zip(census(), before, strict=True))


def test_a_taken_port_is_named_and_nothing_is_left_running(lan):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        port, before = taken.getsockname()[1], census()
        with pytest.raises(fakelan.UsageError, match=rf"can't open UDP port {port} on 127.0.0.1: .*in use"):
            lan.add(BUSY, ports={"udp": port})
        assert census()[0] <= before[0]
        assert lan.devices == {}
    assert lan.add(BUSY, ports={"udp": port}).ports["udp"] == port


@pytest.mark.posix_only("setrlimit")
def test_running_out_of_descriptors_is_a_clear_error():
    import resource

    script = "import fakelan\nwith fakelan.Lan() as lan: [lan.add() for _ in range(100)]"

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))

    result = subprocess.run([sys.executable, "-c", script], preexec_fn=limit, capture_output=True, text=True)
    assert "out of file descriptors" in result.stderr.splitlines()[-1]


def test_names_are_unique(lan):
    devices = [lan.add(BUSY, name="device-2"), lan.add(BUSY), lan.add(BUSY), lan.add(BUSY, name="Küche 1")]
    assert [device.hostname for device in devices] == [
        "device-2.local",
        "device.local",
        "device-3.local",
        "k-che-1.local",
    ]
    assert [requests.get(device.url).text for device in devices] == list(lan.devices)
    with pytest.raises(fakelan.UsageError, match="already has a device named device-2"):
        lan.add(name="DEVICE 2")
    with pytest.raises(fakelan.UsageError, match="expected an IP address"):
        lan.add(host="localhost")


def test_a_removed_device_frees_its_port_and_its_problems_still_count(lan):
    device = lan.add()
    requests.get(device.url)
    lan.remove(device)
    assert lan.add(ports={"http": device.port}).url == device.url
    with pytest.raises(fakelan.TrafficError, match="the device has no http rules"):
        lan.check()


def test_overlay_and_reset(lan):
    device = lan.add(BUSY, name="plug")
    device.overlay(
        state={"n": 1}, tcp=[{"reply": {"json": "{{ state.n }}"}}], http=[{"reply": {"text": "over"}}]
    )
    with tcp(device, "tcp") as sock:
        sock.sendall(b"?\n")
        assert read_until(sock, b"\n") == b"1\n"
    assert requests.get(device.url).text == "over"
    with pytest.raises(fakelan.FixtureError, match="can't be laid over"):
        device.overlay(tcp={"framing": {"length": 2}})
    device.fault("reset")
    device.reset()
    assert (device.journal, device.state) == ([], {})
    assert requests.get(device.url).text == "plug"


def test_leaving_the_block_checks_and_the_journal_outlives_it():
    def run(error=None):
        with fakelan.Lan() as lan:
            devices.append(lan.add())
            requests.get(devices[-1].url)
            if error:
                raise error

    devices = []
    with pytest.raises(fakelan.TrafficError, match="no rule for GET /"):
        run()
    with pytest.raises(KeyError, match="no rule for GET /"):  # as a note on the block's own error
        run(KeyError("mine"))
    assert len(devices[0].journal) == 1
    with pytest.raises(fakelan.UsageError, match="closed"):
        devices[0].offline()
