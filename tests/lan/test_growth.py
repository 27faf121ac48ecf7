"""Ten times the work takes about ten times the steps. Steps are lines of fakelan that run, on any thread."""

import sys
import threading
from pathlib import Path

import pytest

import fakelan
from support.wire import udp

PACKAGE = str(Path(fakelan.__file__).parent)


def ask(sock, text=b"x"):
    sock.send(text)
    return sock.recv(100)


def write_while_iterating(lan, size):
    device = lan.add({"state": {"items": [{"on": False} for _ in range(size)]}})
    for item in list(device.state["items"]):
        item["on"] = True
    assert device.state["items"] == [{"on": True}] * size


def replace_while_iterating(lan, size):
    lights = lan.add({"state": {"lights": {str(n): {} for n in range(size)}}}).state["lights"]
    for key, _ in list(lights.items()):
        lights[key] = {"on": True}
    assert list(lights.values()) == [{"on": True}] * size


def one_rule_for_each_message(lan, size):
    device = lan.add({"udp": [{"reply": {"text": "base"}}]})
    with udp(device, "udp") as sock:
        for _ in range(size):
            device.on(protocol="udp", times=1).reply(text="once")
            assert (ask(sock), ask(sock)) == (b"once", b"base")


def rules_laid_beforehand(lan, size):
    device = lan.add({"udp": [{"times": 1, "reply": {"text": f"f{n}"}} for n in range(size)]})
    for number in range(size):
        device.on(protocol="udp", times=1).reply(text=f"t{number}")
    expected = [f"t{n}" for n in reversed(range(size))] + [f"f{n}" for n in range(size)]
    with udp(device, "udp") as sock:
        assert [ask(sock).decode() for _ in expected] == expected
        device.reboot()
        assert ask(sock).decode() == expected[0]


def wait_for_each_message(lan, size):
    device = lan.add({"udp": [{"reply": {"text": "ok"}}]})
    with udp(device, "udp") as sock:
        for number in range(1, size + 1):
            ask(sock, b'{"n": %d}' % number)
            assert device.wait_for(json={}, count=number).request.json == {"n": number}


def steps(work, size):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace if frame.f_code.co_filename.startswith(PACKAGE) else None

    before = sys.gettrace(), threading.gettrace()
    threading.settrace(trace)
    try:
        with fakelan.Lan() as lan:
            sys.settrace(trace)
            work(lan, size)
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])
    return count


@pytest.mark.parametrize(
    "work",
    [
        write_while_iterating,
        replace_while_iterating,
        one_rule_for_each_message,
        rules_laid_beforehand,
        wait_for_each_message,
    ],
)
def test_growth_is_linear(work):
    steps(work, 1)  # imports
    assert steps(work, 200) < 11 * steps(work, 20)
