"""The paths that macOS and Windows take, forced on Linux, and what a forked child must not change."""

import asyncio
import os
import queue
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fakelan import Lan, TestClock, _system
from fakelan._clock import delivery, real
from support.slow_device import answers_of, expected, poll, slow_plug

pytestmark = pytest.mark.linux_only("it imitates other systems there")
PLUG = {"http": [{"when": "GET /", "reply": {"text": "ok"}}]}
REQUEST = b"GET / HTTP/1.1\r\nHost: plug\r\n\r\n"


@pytest.fixture
def macos(monkeypatch):
    monkeypatch.setattr(_system.which, "NAME", "darwin")
    monkeypatch.setattr(socket.socket, "accept", socket.socket.accept)
    monkeypatch.setattr("pytest_socket._true_connect", socket.SocketType.connect)
    delivery.start()
    yield
    socket.socket.__bases__ = (socket.SocketType,)


@pytest.fixture
def late_delivery(macos, monkeypatch):
    """Each send returns at once, and its bytes leave up to 5 ms later, in order. So does the end of a stream."""
    native, packets, chance = socket.SocketType, queue.SimpleQueue(), random.Random(0)

    def later(name):
        def call(sock, *args):
            copy = native(sock.family, sock.type, 0, os.dup(sock.fileno()))
            args = [bytes(each) if isinstance(each, memoryview | bytearray) else each for each in args]
            packets.put((copy, name, args))
            return len(args[0]) if name != "shutdown" else None

        return lambda sock, *args: (getattr(native, name) if sock.family == socket.AF_UNIX else call)(
            sock, *args
        )

    def deliver():
        while packet := packets.get():
            copy, name, args = packet
            real.sleep(chance.choice([0, 0.001, 0.003, 0.005]))
            try:
                getattr(copy, name)(*args)
            except OSError:
                pass
            finally:
                copy.close()

    late = {name: later(name) for name in ("send", "sendall", "sendto", "shutdown")}
    late["sendmsg"] = lambda sock, buffers: late["send"](sock, b"".join(buffers))
    monkeypatch.setattr(delivery, "_NATIVE", type("Late", (native,), {"__slots__": (), **late}))
    thread = threading.Thread(target=deliver, name="fakelan-delivery")
    thread.start()
    yield
    packets.put(None)
    thread.join()


def test_polling_is_exact_with_delivery_delayed_at_random(late_delivery):
    with TestClock() as clock, Lan(clock=clock) as lan:
        plug = slow_plug(lan)
        polls = asyncio.run(clock.run(poll(plug.url, 120)))
        answers = answers_of(plug)
    assert set(answers) == {"prompt", "late", "hang"}
    assert polls == expected(answers)


@pytest.mark.parametrize(
    ("protocol", "kind", "message"), [("tcp", socket.SOCK_STREAM, b"on\n"), ("udp", socket.SOCK_DGRAM, b"on")]
)
def test_an_assert_needs_no_sleep_with_delivery_delayed_at_random(late_delivery, protocol, kind, message):
    with Lan() as lan:
        device = lan.add({protocol: [{"when": "on"}]})
        for count in range(1, 21):
            with socket.socket(type=kind) as client:
                client.connect((device.host, device.port))
                client.send(message)
                assert [entry.request.text for entry in device.journal].count("on") == count


def test_a_peer_that_stops_reading_does_not_stop_time(macos):
    clock = TestClock()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        client.send(b"never accepted")
        assert delivery._ledger.waiting(None)[0] == []
        with server.accept()[0]:
            client.send(b"never read")
            assert delivery._ledger.waiting(None)[0] == []
            clock.advance(60)


def test_offline_on_macos_keeps_the_port_with_a_connected_socket(macos):
    with Lan() as lan:
        plug = lan.add(PLUG)
        for _ in range(2):
            plug.offline()
            with open("/proc/net/tcp") as table:  # which leaves out a socket that is only bound
                assert [
                    row.split()[3] for row in table if row.split()[1].endswith(f":{plug.port:04X}")
                ].count("01") == 1
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((plug.host, plug.port), 10)
            plug.online()
            with socket.create_connection((plug.host, plug.port), 10) as client:
                client.sendall(REQUEST)
                assert client.recv(999).endswith(b"ok")


def test_a_lan_on_macos_may_open_more_than_256_descriptors(macos):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with Lan() as lan:
            assert len({lan.add(PLUG).port for _ in range(300)}) == 300
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def fork():
    """Starts a child that holds a copy of every socket until the test ends."""
    children, (read, write) = [], os.pipe()

    def start():
        if not (pid := os.fork()):
            os.close(write)
            os.read(read, 1)
            os._exit(0)
        children.append(pid)

    yield start
    os.close(write)
    os.close(read)
    for pid in children:
        os.waitpid(pid, 0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("end", ["offline", "reset", "close"])
def test_a_forked_child_keeps_nothing_open(fork, end):
    with Lan() as lan:
        plug = lan.add(PLUG)
        with socket.create_connection(address := (plug.host, plug.port), 10) as client:
            client.sendall(REQUEST)
            assert client.recv(999).endswith(b"ok")
            fork()
            if end == "reset":
                plug.fault("reset")
                client.sendall(REQUEST)
                with pytest.raises(ConnectionResetError):
                    client.recv(1)
                return
            plug.offline() if end == "offline" else lan.close()
            assert client.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address, 10)
        if end == "offline":
            plug.online()
            socket.create_connection(address, 10).close()


def test_work_that_is_handed_to_a_pool_needs_no_time_to_wake(macos, monkeypatch):
    monkeypatch.setattr("fakelan._clock.workers.Workers._stay_blocked", lambda *_: True)
    ran = []
    with TestClock() as clock, ThreadPoolExecutor(1) as pool:
        for _ in range(100):
            pool.submit(lambda: ran.append(clock.elapsed))
            clock.advance(1)
    assert ran == list(range(100))
    assert queue.SimpleQueue.__module__ == "_queue"
