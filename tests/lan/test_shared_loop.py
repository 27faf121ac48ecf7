"""One thread serves the LANs of tests in a row, and a call that sets off no rule needs no trip to it."""

import socket
import threading
from urllib.request import urlopen

import pytest

from fakelan import Reply, _system

pytestmark = pytest.mark.skipif(not _system.shares_selector(), reason="each LAN has its own thread here")

SUITE = """
import threading, time
from urllib.request import urlopen
import pytest

seen, fired = [], []

def ours():
    return [each for each in threading.enumerate() if each.name == "fakelan"]

@pytest.fixture(autouse=True)
def leaves_no_thread():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before
"""


def test_tests_in_a_row_share_a_thread_that_no_other_test_sees(pytester):
    pytester.makepyfile(
        SUITE
        + """
@pytest.mark.parametrize("number", range(20))
def test_served(lan, number):
    lamp = lan.add()
    lamp.on("GET /").reply(text=str(number))
    assert urlopen(lamp.url).read() == str(number).encode()
    assert len(lamp.journal) == 1
    seen.extend(ours())

def test_without():
    assert len(seen) == 20 and len(set(seen)) < 10
    assert not ours()
"""
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=21)


def test_nothing_of_one_lan_runs_in_the_next(pytester):
    pytester.makepyfile(
        SUITE
        + """
import asyncio

async def forever():
    try:
        await asyncio.Event().wait()
    finally:
        fired.append("cancelled")

@pytest.mark.parametrize("leave", ["timer", "task"])
def test_leaves(lan, leave):
    def handler(request):
        if leave == "timer":
            seen.append(asyncio.get_running_loop().call_later(60, int))
        else:
            seen.append(asyncio.ensure_future(forever()))
        return []

    lamp = lan.add()
    lamp.on("GET /").call(handler)
    urlopen(lamp.url).close()
    assert len(lan._loop.aio._scheduled) == (leave == "timer")

def test_next(lan):
    assert fired == ["cancelled"]
    assert not lan._loop.aio._scheduled and not asyncio.all_tasks(lan._loop.aio)
"""
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


def test_with_home_assistant_the_thread_ends_with_each_test(pytester):
    pytester.makepyfile(homeassistant="")
    pytester.makepyfile(
        test_it=SUITE
        + """
import homeassistant

@pytest.fixture
def alone():
    yield
    assert not ours()

@pytest.mark.parametrize("number", range(3))
def test_served(alone, lan, number):
    assert len(ours()) == 1
"""
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


def test_a_run_that_stops_early_ends_the_thread(pytester):
    pytester.makeconftest(
        "import threading\ndef pytest_unconfigure(): print('left:', threading.active_count())"
    )
    pytester.makepyfile("def test_first(lan): assert False\ndef test_second(lan): pass")
    pytester.runpytest_subprocess("-x").stdout.fnmatch_lines(["left: 1"])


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
    lan._server.has_own_network = True
    lan._server.map.watchers.append(lambda old, new: threads.add(threading.current_thread().name))
    for _ in range(10):
        lan.add()
    assert lan.mqtt.port
    assert threads == {"fakelan"}
