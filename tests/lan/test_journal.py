import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
import trio

import fakelan
from support.wire import udp

ANYTHING = {"http": [{}], "udp": [{}], "websocket": {}}


def test_find_takes_the_words_of_a_rule(lan):
    device = lan.add(ANYTHING)
    for level in (1, 2, 2):
        requests.put(f"{device.url}/light?x=1", json={"level": level}, headers={"X-Who": "me"})
    assert len(device.journal.find("PUT /light", json={"level": 2})) == 2
    assert device.journal.find("GET /light") == []
    request = device.journal[-1].request
    assert (request.method, request.path, request.query, request.headers["x-who"]) == (
        "PUT",
        "/light",
        {"x": "1"},
        "me",
    )
    with pytest.raises(fakelan.FakelanError, match="did you mean 'json'"):
        device.journal.find(jsn=1)


def test_a_wait_blocks_in_sync_code_and_counts_what_came_before(lan):
    device = lan.add(ANYTHING)
    requests.get(f"{device.url}/poll?n=1")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(device.wait_for, "GET /poll", count=2, timeout=30)
        requests.get(f"{device.url}/other")
        requests.get(f"{device.url}/poll?n=2")
        assert waiting.result().request.query == {"n": "2"}


async def test_a_wait_lets_other_tasks_run(lan):
    device = lan.add(ANYTHING)
    entry, _ = await asyncio.gather(device.wait_for("GET /"), asyncio.to_thread(requests.get, device.url))
    assert entry.reply.status == 200


def test_a_wait_under_trio(lan):
    device = lan.add(ANYTHING)

    async def main():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.to_thread.run_sync, requests.get, device.url)
            return await device.wait_for("GET /")

    assert trio.run(main).reply.status == 200


async def test_a_wait_times_out_in_real_time_and_says_what_it_saw(lan, clock):
    device = lan.add(ANYTHING)
    requests.get(f"{device.url}/poll")
    with pytest.raises(
        fakelan.WaitTimeout, match=r"for 2 of GET /poll, and saw 1\nrecent traffic:\n.*GET /poll -> 200"
    ):
        await device.wait_for("GET /poll", count=2, timeout=0.01)
    with pytest.raises(fakelan.WaitTimeout, match=r"1 websocket subscriber\(s\), and has 0"):
        await device.wait_for_subscriber("websocket", timeout=0.01)


def test_a_full_journal_says_so_and_loses_no_unmatched_message():
    with fakelan.Lan(journal_limit=5) as lan, udp(device := lan.add({"udp": [{"when": "ok"}]})) as sock:
        for message in [b"early"] + [b"ok"] * 10:
            sock.send(message)
        assert (device.journal.dropped, device.journal[-1].request.text) == (6, "ok")
        with pytest.raises(fakelan.UsageError, match="dropped its 6 oldest entries"):
            device.journal.find(text="ok")
        with pytest.warns(UserWarning, match="dropped"):
            assert len(device.journal) == 5
        device.journal.clear()
        assert device.journal.find() == []
        with pytest.raises(fakelan.TrafficError, match="no rule for udp early"):
            lan.check()


def test_large_bodies_count_towards_the_bound(lan):
    device = lan.add(ANYTHING)
    for _ in range(3):
        requests.post(device.url, bytes(30 * 2**20))
    assert device.journal.dropped == 1


def test_a_flood_of_problems_is_counted(lan):
    with udp(device := lan.add({"udp": []})) as sock:
        for number in range(1200):
            sock.send(b"%d" % (number % 20))
            device.journal.recent(1)
    with pytest.raises(fakelan.TrafficError, match=r"(?s)udp 0 \(50 times\).*and 700 more"):
        lan.check()


def test_control_characters_from_a_client_are_not_printed(lan):
    with udp(lan.add({"udp": []})) as sock:
        sock.send(b"\x1b[2Jboo")
    with pytest.raises(fakelan.TrafficError) as error:
        lan.check()
    assert "\x1b" not in str(error.value) + lan.report()


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
async def test_a_wait_that_is_not_awaited_fails_the_test(lan):
    assert lan.add().wait_for("POST /never", timeout=timedelta(seconds=1))
    assert fakelan.discover("_no._tcp", address=lan.mdns[0], port=lan.mdns[1])
    with pytest.raises(
        fakelan.TrafficError, match=r"(the wait at \S*test_journal.py:\d+ was never awaited\n?){2}"
    ):
        lan.check()


def test_a_repeated_wait_counts_from_a_cleared_journal(lan):
    device = lan.add({"http": [{}]})
    for path in ("/a", "/b"):
        device.journal.clear()
        requests.get(device.url + path)
        assert device.wait_for(method="GET").request.path == path
    with pytest.raises(fakelan.WaitTimeout, match="and saw 1"):
        device.wait_for(method="GET", count=2, timeout=0)
