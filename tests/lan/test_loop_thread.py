"""A LAN's thread ends with it, and a call that sets off no rule needs no trip to that thread."""

import asyncio
import itertools
import socket
import sys
import threading
from urllib.request import urlopen

import pytest

from fakelan import Reply
from fakelan._net import loop_thread


def test_no_thread_is_there_before_a_test_or_after_it(pytester):
    pytester.makepyfile(
        """
        import threading
        import pytest

        at_first = threading.enumerate()

        @pytest.fixture(autouse=True)
        def alone():
            assert threading.enumerate() == at_first
            yield
            assert threading.enumerate() == at_first

        @pytest.mark.parametrize("number", range(3))
        def test_served(lan, number):
            lan.add()
            assert threading.active_count() == len(at_first) + 1
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


def test_handlers_and_watchers_run_on_the_lans_thread(lan):
    threads = set()
    lamp = lan.add({"state": {"on": False}})
    lamp.on("GET /").call(lambda request: threads.add(threading.current_thread().name) or Reply())
    urlopen(lamp.url).close()
    lan.watch(lambda entry: threads.add(threading.current_thread().name))
    lan.add("upnp").offline()
    assert threads == {"fakelan"}


def test_a_timer_that_is_added_while_the_loop_sleeps_fires(lan):
    lamp = lan.add({"udp": {}, "state": {}})
    assert not lamp.journal  # the loop sleeps, with no timer to wait for
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.bind(("127.0.0.1", 0))
        client.settimeout(5)
        to = f"udp://127.0.0.1:{client.getsockname()[1]}"
        lan.add({"udp": {}, "timers": [{"after": 0.01, "push": {"to": to, "text": "awake"}}]})
        assert client.recv(100) == b"awake"


def test_a_read_sees_each_datagram_that_was_sent_before_it(lan):
    lamp = lan.add({"udp": [{"when": {"text": "ping"}}]})
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        for number in range(1, 301):
            client.sendto(b"ping", (lamp.host, lamp.port))
            assert len(lamp.journal) == number


def test_a_lan_with_a_network_of_its_own_opens_ports_only_on_its_thread(lan):
    threads = set()
    lan._server.needs_its_thread = True
    lan._server.map.watchers.append(lambda old, new: threads.add(threading.current_thread().name))
    for _ in range(10):
        lan.add()
    assert lan.mqtt.port
    assert threads == {"fakelan"}


def test_a_read_may_be_interrupted_at_any_call(lan):
    """Ctrl-C and pytest-timeout raise from a signal's handler, which Python runs around calls."""
    lamp = lan.add()
    lamp.on("GET /").reply(text="served")

    def is_interrupted(calls):
        def interrupt(frame, event, _):
            nonlocal calls
            if event in ("call", "c_return") and frame.f_code.co_filename == loop_thread.__file__:
                calls -= 1
                if calls < 0:
                    raise KeyboardInterrupt

        before = sys.getprofile()
        try:
            sys.setprofile(interrupt)
            for _ in range(3):  # the first may find the loop awake
                len(lamp.journal)
        except KeyboardInterrupt:
            return True
        finally:
            sys.setprofile(before)
        return False

    for calls in itertools.takewhile(is_interrupted, itertools.count()):
        assert asyncio._get_running_loop() is None, calls
        with urlopen(lamp.url, timeout=5) as reply:
            assert reply.read() == b"served"
    assert calls > 2


AT_BOOT = {
    "a broker's handler": ("ports: {mqtt: 1883}\nmqtt: {on_connect: {handler: note}}", ""),
    "a protocol's agent": (
        "amp: []",
        """
class AmpAgent(Agent):
    arrive = update = note

class Amp(Protocol):
    name, carrier, codec, agent = "amp", Stream(), FrameCodec, AmpAgent
""",
    ),
}


@pytest.mark.parametrize(("device", "code"), AT_BOOT.values(), ids=AT_BOOT)
def test_code_that_runs_at_boot_runs_on_the_lans_thread(lan, tmp_path, capsys, device, code):
    (tmp_path / "device.yaml").write_text(device)
    (tmp_path / "device.py").write_text(
        "import threading\nfrom fakelan.protocol import Agent, FrameCodec, Protocol, Stream\n"
        f"def note(_): print(threading.current_thread().name)\n{code}"
    )
    for _ in range(5):
        lan.add(tmp_path).on("GET /").reply()
    assert set(capsys.readouterr().out.split()) == {"fakelan"}
