"""Each fault, as real clients see it."""

import asyncio
import json
import socket

import aiohttp
import httpx
import pytest
import requests
import websockets

import fakelan
from support.wire import is_silent, read_all, read_until, tcp, udp

BODY = "0123456789"


@pytest.fixture
def plug(lan):
    rules = [{"reply": {"text": "{{ request.text }}"}}]
    return lan.add(
        {
            "http": [{"reply": {"text": BODY}}],
            "websocket": {"path": "/ws", "rules": rules},
            "udp": rules,
            "tcp": rules,
        }
    )


async def with_requests(url, timeout):
    return requests.post(url, timeout=timeout).text


async def with_httpx(url, timeout):
    async with httpx.AsyncClient(timeout=timeout, verify=False) as client:
        return (await client.post(url)).text


async def with_aiohttp(url, timeout):
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout)) as session,
        session.post(url) as response,
    ):
        return await response.text()


CLIENTS = [with_requests, with_httpx, with_aiohttp]
RESET = r"reset|10054|WinError 64"
ERRORS = {
    "reset": [(requests.ConnectionError, RESET), (httpx.ReadError, None), (aiohttp.ClientOSError, RESET)],
    "empty": [
        (requests.ConnectionError, "without response"),
        (httpx.RemoteProtocolError, "without sending a response"),
        (aiohttp.ServerDisconnectedError, None),
    ],
    "truncate": [
        (requests.exceptions.ChunkedEncodingError, "5 bytes read, 5 more expected"),
        (httpx.RemoteProtocolError, "received 5 bytes, expected 10"),
        (aiohttp.ClientPayloadError, None),
    ],
    "garbage": [
        (requests.ConnectionError, "BadStatusLine"),
        (httpx.RemoteProtocolError, None),
        (aiohttp.ClientResponseError, None),
    ],
    "hang": [(requests.ReadTimeout, None), (httpx.ReadTimeout, None), (TimeoutError, None)],
}


UNSEEN_RESET = pytest.mark.wine_defect("its select takes the error, so the read after it sees a clean end")


@pytest.mark.parametrize(
    ("kind", "client"),
    [
        pytest.param(kind, client, marks=[UNSEEN_RESET] * ((kind, client) == ("reset", with_requests)))
        for kind in ERRORS
        for client in CLIENTS
    ],
)
async def test_http_clients_see_the_right_error_once(plug, client, kind):
    error, text = ERRORS[kind][CLIENTS.index(client)]
    plug.fault(kind, times=1)
    with pytest.raises(error, match=text):
        await client(plug.url, 0.2 if kind == "hang" else 10)
    assert await client(plug.url, 10) == BODY


@pytest.mark.parametrize("client", [with_httpx, with_aiohttp])
@pytest.mark.parametrize(
    ("kind", "options", "seconds"), [("delay", {"seconds": 7}, 7), ("drip", {"seconds": 2, "bytes": 4}, 6)]
)
async def test_slow_replies_take_their_time_on_the_clock(plug, clock, client, kind, options, seconds):
    plug.fault(kind, **options)
    assert await clock.run(client(plug.url, 60)) == BODY
    assert clock.elapsed == seconds


@pytest.mark.parametrize(
    ("kind", "error"), [("delay", requests.ReadTimeout), ("drip", requests.ConnectionError)]
)
def test_requests_times_out_on_a_slow_reply_and_waits_for_a_less_slow_one(plug, kind, error):
    with plug.fault(kind, seconds=600), pytest.raises(error, match="timed out"):
        requests.get(plug.url, timeout=0.2)
    plug.fault(kind, seconds=0.001)
    assert requests.get(plug.url, timeout=10).text == BODY


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_held_reply_comes_when_released(plug, client):
    with plug.fault("hold"):
        call = asyncio.create_task(asyncio.to_thread(asyncio.run, client(plug.url, 10)))
        await plug.wait_for("POST /")
        assert not call.done()
    assert await call == BODY


async def test_jitter_stays_in_its_range(plug, clock):
    plug.fault("delay", seconds=10, jitter=3)
    durations = []
    for _ in range(20):
        start = clock.now()
        await clock.run(with_aiohttp(plug.url, 60))
        durations.append(clock.now() - start)
    assert 7 <= min(durations) < 9 < 11 < max(durations) <= 13


def test_chance_repeats_with_its_seed():
    def struck(seed):
        with (
            fakelan.Lan(seed=seed) as lan,
            udp(device := lan.add({"udp": [{"reply": {"text": "."}}]})) as sock,
        ):
            device.fault("drop", chance=0.3)
            for _ in range(100):
                sock.send(b"?")
            return [bool(entry.faults) for entry in device.journal]

    assert struck(1) == struck(1) != struck(2)
    assert 15 < sum(struck(1)) < 45


def test_faults_for_the_next_messages_take_turns(plug):
    plug.fault("reset", times=2, after=1)
    plug.fault("empty", times=1, when="GET /other")
    for path in ["/", "/other", "/other", "/other", "/other"]:
        with tcp(plug) as sock:
            sock.sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
            plug.journal.recent()
    assert [list(entry.faults) for entry in plug.journal] == [[], ["reset"], ["reset"], ["empty"], []]


def test_the_same_words_work_in_a_device_file(lan, folder):
    device = lan.add(
        folder("""
        http:
          - {when: GET /bad, reply: {text: hello}, fault: {kind: truncate, bytes: 1, times: 1}}
          - {when: GET /held, reply: {text: late}}
        faults:
          - {kind: hold, when: GET /held}
        """)
    )
    with pytest.raises(httpx.RemoteProtocolError, match="received 1 bytes"):
        httpx.get(f"{device.url}/bad")
    assert httpx.get(f"{device.url}/bad").text == "hello"
    with tcp(device) as sock:
        sock.sendall(b"GET /held HTTP/1.1\r\n\r\n")
        assert is_silent(sock, device)
        device.faults[-1].release()
        read_until(sock, b"late")


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("drop", {}, [b"bb", b"cc"]),
        ("duplicate", {}, [b"aa", b"aa", b"bb", b"cc"]),
        ("reorder", {"seconds": 600}, [b"bb", b"aa", b"cc"]),
        ("truncate", {}, [b"a", b"bb", b"cc"]),
        ("empty", {}, [b"", b"bb", b"cc"]),
    ],
)
def test_datagram_faults(plug, kind, options, expected):
    plug.fault(kind, times=1, **options)
    with udp(plug) as sock:
        for message in (b"aa", b"bb", b"cc"):
            sock.send(message)
        assert [sock.recv(100) for _ in expected] == expected
        assert is_silent(sock, plug)


def test_a_garbage_datagram(plug):
    plug.fault("garbage", bytes=20)
    with udp(plug) as sock:
        sock.send(b"{}")
        junk = sock.recv(100)
    assert len(junk) == 20
    with pytest.raises(UnicodeDecodeError):
        json.loads(junk.decode())


@pytest.mark.parametrize("kind", ["abort", "reset", "truncate", "garbage"])
async def test_a_websocket_ends_without_a_close_frame(plug, kind):
    async with websockets.connect(f"ws://{plug.address}/ws") as ws:
        plug.fault(kind)
        await ws.send("hello")
        with pytest.raises(websockets.ConnectionClosedError) as closed:
            await ws.recv()
    assert closed.value.rcvd is None
    assert ws.close_code == 1006


async def test_withheld_pongs_trip_the_keepalive(plug, clock):
    async with websockets.connect(f"ws://{plug.address}/ws", ping_interval=20, ping_timeout=20) as ws:
        await clock.advance(50)
        plug.fault("no_pong")
        await ws.send("still answers")
        assert await ws.recv() == "still answers"
        with pytest.raises(websockets.ConnectionClosedError, match="keepalive ping timeout"):
            await clock.run(ws.recv())
    assert 80 <= clock.elapsed <= 90


async def test_a_delayed_websocket_reply_does_not_delay_pongs_or_add_up(plug, clock):
    async with websockets.connect(f"ws://{plug.address}/ws", ping_interval=1, ping_timeout=1) as ws:
        plug.fault("delay", seconds=30)
        await ws.send("a")
        await ws.send("b")
        assert [await clock.run(ws.recv()), await clock.run(ws.recv())] == ["a", "b"]
        assert clock.elapsed == 30


async def test_a_held_websocket_reply_is_overtaken(plug):
    async with websockets.connect(f"ws://{plug.address}/ws") as ws:
        with plug.fault("hold", times=1):
            await ws.send("first")
            await ws.send("second")
            assert await ws.recv() == "second"
        assert await ws.recv() == "first"


def test_a_fault_strikes_pushes_only_if_it_names_their_protocol(plug):
    with tcp(plug, "tcp") as sock:
        plug.fault("empty")
        plug.push(text="fine")
        plug.fault("truncate", protocol="tcp", bytes=2)
        plug.push(text="cut short")
        assert read_all(sock) == b"fine\ncu"


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("drop", {}, "http can't express the fault drop; it is for"),
        ("no_pong", {}, "can't express the fault no_pong"),
        ("wrong_name", {}, "it is for tls"),
        ("reset", {"protocol": "udp"}, "udp, which is not spoken here"),
        ("explode", {}, "unknown fault 'explode'; the faults are delay"),
        ("reset", {"seconds": 1}, "takes no seconds"),
        ("delay", {}, "needs seconds"),
        ("delay", {"seconds": -1}, "seconds: expected a number >= 0"),
        ("reset", {"chance": 2}, "chance"),
        ("reset", {"time": 2}, "did you mean 'times'"),
    ],
)
def test_refusals(lan, kind, options, cause):
    with pytest.raises(fakelan.UsageError, match=cause):
        lan.add().fault(kind, **options)


def test_a_fault_that_the_transport_cannot_express_is_refused_on_load(lan, folder):
    with pytest.raises(
        fakelan.FixtureError, match=r"device.yaml:3: udp\[0\].fault: udp can't express the fault reset"
    ):
        lan.add(folder("udp:\n  - reply: {text: a}\n    fault: reset\n"))


def test_offline_refuses_and_keeps_its_ports_from_others(plug):
    ports = plug.ports
    with tcp(plug) as idle, udp(plug) as datagrams:
        for _ in range(2):
            assert requests.get(plug.url).text == BODY
            plug.offline()
            assert read_all(idle) == b""
            with pytest.raises(requests.ConnectionError, match="refused"):
                requests.get(plug.url)
            datagrams.send(b"anyone?")
            assert is_silent(datagrams, plug)
            for protocol, kind in [
                ("http", socket.SOCK_STREAM),
                ("tcp", socket.SOCK_STREAM),
                ("udp", socket.SOCK_DGRAM),
            ]:
                with socket.socket(type=kind) as thief:
                    thief.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    with pytest.raises(OSError, match=r"in use|WinError 10013"):
                        thief.bind((plug.host, ports[protocol]))
            plug.online()
        datagrams.send(b"back")
        assert datagrams.recv(100) == b"back"
    assert plug.ports == ports


def test_reboot_returns_to_the_first_state(lan):
    steps = [{"set": {"n": 1}, "reply": {"json": "first"}}, {"reply": {"json": "later"}}]
    device = lan.add({"state": {"n": 0}, "http": [{"sequence": steps}]}, state={"n": 5})
    assert [requests.get(device.url).json() for _ in range(2)] == ["first", "later"]
    with tcp(device) as sock:
        device.reboot()
        assert read_all(sock) == b""
    assert device.state == {"n": 5}
    assert requests.get(device.url).json() == "first"


def test_a_greeting_is_a_push(lan):
    device = lan.add({"tcp": {"on_connect": {"reply": {"text": "hello"}}}})
    fault = device.fault("hang", protocol="tcp")
    with tcp(device, "tcp") as sock:
        assert is_silent(sock, device)
    assert fault.hits == 1
