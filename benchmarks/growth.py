"""Work that no peer is compared on, at its usual size and at ten times that."""

import asyncio
import http.client
import resource
import socket
from contextlib import ExitStack, suppress

from messages import HANDSHAKE
from servers import get, interleaved, row, timed

import fakelan
from fakelan_harness import Plugin, PluginTestHost, Sensor, Value


def tls_requests(lan: fakelan.Lan, count: int) -> float:
    device = lan.add({"http": {"tls": True, "rules": [{"reply": {"text": "ok"}}]}})
    context = device.tls.context

    def work() -> None:
        for _ in range(count):
            connection = http.client.HTTPSConnection(device.address, context=context)
            connection.request("GET", "/")
            assert connection.getresponse().read() == b"ok"
            connection.close()

    return timed(work)


def body_both_ways(lan: fakelan.Lan, megabytes: int) -> float:
    device, body = lan.add(), bytes(megabytes * 10**6)
    device.on().call(lambda request: fakelan.Reply(bytes=request.body))
    connection = http.client.HTTPConnection(device.address)

    def work() -> None:
        connection.request("POST", "/", body)
        assert len(connection.getresponse().read()) == len(body)
        connection.close()

    return timed(work)


def push(lan: fakelan.Lan, count: int) -> float:
    device = lan.add("wled")
    with ExitStack() as stack:
        socks = [
            stack.enter_context(socket.create_connection((device.host, device.port))) for _ in range(count)
        ]
        for sock in socks:
            sock.send(HANDSHAKE.replace(b"GET /", b"GET /ws"))
        device.wait_for_subscriber(count=count, timeout=60)
        for sock in socks:
            sock.recv(65536)

        def work() -> None:
            device.state["json"]["state"]["bri"] = 77
            assert all(b'"bri":77' in sock.recv(65536) for sock in socks)

        return timed(work)


def near_miss(lan: fakelan.Lan, count: int) -> float:
    get(lan.add({"http": [{"when": f"GET /item/{n}/state"} for n in range(count)]}).port, "/item/777/stat")

    def work() -> None:
        with suppress(fakelan.TrafficError):
            lan.check()
            raise RuntimeError("the request was matched")

    return timed(work)


def host_values(lan: fakelan.Lan, count: int) -> float:
    class Counter(Sensor):
        id = "counter"

        async def start(self) -> None:
            self.every(1, lambda: self.emit(Value.number(1)))

    class Counting(Plugin):
        sensors = [Counter]

    async def work() -> None:
        async with PluginTestHost.start(Counting, clock=clock) as host:
            sensor = await host.add_sensor("counter")
            await clock.advance(count)
            assert len(host.values(sensor)) == count

    lan.close()  # it keeps real time, and the clock would look at its thread before every step
    clock = fakelan.TestClock()
    with fakelan.Lan(clock=clock):
        return timed(lambda: asyncio.run(work()))


def write_while_iterating(lan: fakelan.Lan, count: int) -> float:
    device = lan.add({"state": {"items": [{"on": False} for _ in range(count)]}})

    def work() -> None:
        for item in device.state["items"]:
            item["on"] = True

    return timed(work)


def used_up_rules(lan: fakelan.Lan, count: int) -> float:
    device = lan.add()

    def work() -> None:
        for _ in range(count):
            device.on("GET /", times=1).reply()
        for _ in range(count):
            get(device.port, "/")

    return timed(work)


def poll_by_name(lan: fakelan.Lan, count: int) -> float:
    def work() -> None:
        for name in names:
            connection = http.client.HTTPConnection(name)
            connection.request("GET", "/")
            assert connection.getresponse().status == 200
            connection.close()

    with fakelan.Lan(reach=True) as reached:
        names = [reached.add({"ports": {"http": 80}, "http": [{}]}).hostname for _ in range(count)]
        return timed(work)


def wait_for_each(lan: fakelan.Lan, count: int) -> float:
    device = lan.add({"http": [{}]})

    def work() -> None:
        for number in range(1, count + 1):
            get(device.port, "/")
            device.wait_for("GET /", count=number)

    return timed(work)


WORK = [
    ("{:,} TLS connections, one GET each", tls_requests, 100),
    ("A {:,} MB body, up and down", body_both_ways, 5),
    ("A change pushed to {:,} WebSockets", push, 100),
    ("The near-miss report among {:,} rules", near_miss, 10_000),
    ("A host that records {:,} values on the clock", host_values, 1000),
    ("Writing to {:,} items of a list in the state", write_while_iterating, 200),
    ("Using up {:,} rules", used_up_rules, 200),
    ("Polling {:,} devices by name", poll_by_name, 100),
    ("Waiting for each of {:,} messages", wait_for_each, 200),
]


def run() -> list[dict]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    def once(measure, size: int) -> float:
        with fakelan.Lan() as lan:
            return measure(lan, size)

    return [
        row(title.format(size), interleaved(3, ours=lambda m=measure, s=size: once(m, s))["ours"], "ms")
        for title, measure, usual in WORK
        for size in (usual, usual * 10)
    ]
