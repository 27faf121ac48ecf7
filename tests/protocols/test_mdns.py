import queue
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Thread

import dpkt
import pytest
import requests
from zeroconf import ServiceBrowser, ServiceStateChange, Zeroconf

import fakelan
from support.needs import isolation, tool
from support.wire import is_silent, udp

TYPE = "_plug._tcp.local."
PLUG = {
    "state": {"id": "a1"},
    "http": [{"when": "GET /", "reply": {"text": "{{ device.name }}"}}],
    "mdns": {"type": "_plug._tcp", "txt": {"id": "{{ state.id }}", "gen": 2}},
}


def discover(lan, kind="_plug._tcp", **options):
    return fakelan.discover(kind, address=lan.mdns[0], port=lan.mdns[1], **options)


def question(name, kind=12, ident=1234):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    edns = b"\0" + struct.pack("!HHIH", 41, 1232, 0, 0)
    return struct.pack("!6H", ident, 0x0120, 1, 0, 0, 1) + labels + struct.pack("!HH", kind, 1) + edns


@pytest.fixture
def browser(lan):
    """A stock zeroconf browser, pointed at the responder. Gives it and its events."""
    events = queue.Queue()
    with Zeroconf(interfaces=["127.0.0.1"], unicast=True) as zeroconf, ExitStack() as stack:

        def start():
            def changed(name, state_change, **_):
                if state_change is not ServiceStateChange.Updated:
                    events.put((name, state_change))

            browser = ServiceBrowser(zeroconf, TYPE, handlers=[changed], addr=lan.mdns[0], port=lan.mdns[1])
            stack.callback(browser.cancel)
            return zeroconf, events

        yield start


def test_zeroconf_finds_a_device_and_its_port_answers(lan, browser):
    lan.add(PLUG, name="plug")
    zeroconf, events = browser()
    assert events.get(timeout=10) == (f"plug.{TYPE}", ServiceStateChange.Added)
    info = zeroconf.get_service_info(TYPE, f"plug.{TYPE}")
    assert (info.server, info.properties) == ("plug.local.", {b"id": b"a1", b"gen": b"2"})
    assert requests.get(f"http://{info.parsed_addresses()[0]}:{info.port}/").text == "plug"


def test_goodbye_and_announcement_reach_a_browser(lan, browser):
    plug = lan.add(PLUG, name="plug")
    _, events = browser()
    changes = [events.get(timeout=10)[1]]
    for act in (plug.offline, plug.online, lambda: lan.add(PLUG, name="late"), lambda: lan.remove(plug)):
        act()
        changes.append(events.get(timeout=10)[1])
    assert [change.name for change in changes] == ["Added", "Removed", "Added", "Added", "Removed"]


def test_dig_finds_every_kind_of_record(lan):
    def dig(name, kind):
        command = [tool("dig"), "+short", f"@{lan.mdns[0]}", "-p", str(lan.mdns[1]), name, kind]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    lan.add(PLUG, name="plug")
    lan.add({**PLUG, "mdns": {"type": "_six._udp"}}, name="six", host="::1")
    assert dig("_services._dns-sd._udp.local", "PTR") == [TYPE, "_six._udp.local."]
    assert dig(TYPE, "PTR") == [f"plug.{TYPE}"]
    assert dig(f"PLUG.{TYPE}", "TXT") == ['"id=a1" "gen=2"']
    assert dig("six.local", "AAAA") == ["::1"]
    *_, port, host = dig(f"plug.{TYPE}", "SRV")[0].split()
    assert requests.get(f"http://{dig(host, 'A')[0]}:{port}/").text == "plug"


def test_a_unicast_answer_is_as_rfc_6762_asks(lan):
    with udp(lan.add(PLUG), "mdns") as sock:
        sock.send(question(TYPE))
        answer = dpkt.dns.DNS(sock.recv(9000))
    assert (answer.id, answer.qr, answer.aa) == (1234, 1, 1)
    assert [(q.name, q.type) for q in answer.qd] == [("_plug._tcp.local", 12)]
    assert ([r.type for r in answer.an], sorted(r.type for r in answer.ar)) == ([12], [1, 16, 33])
    assert {(r.cls, r.ttl) for r in answer.an + answer.ar} == {(1, 10)}


@pytest.mark.parametrize("packet", [question("_other._tcp.local."), b"", b"junk", question(TYPE)[:20]])
def test_other_queries_get_silence_and_do_not_count(lan, packet):
    plug = lan.add(PLUG)
    with udp(plug, "mdns") as sock:
        sock.send(packet)
        assert is_silent(sock, plug)
    assert plug.journal == []


def test_discover_gives_live_records_and_does_not_wait(lan):
    first, second = lan.add(PLUG), lan.add(PLUG, host="::1")
    second.state["id"] = "b2"
    assert [(s.name, s.host, s.addresses, s.port, s.txt["id"]) for s in discover(lan, timeout=600)] == [
        ("device", "device.local", ["127.0.0.1"], first.port, "a1"),
        ("device-2", "device-2.local", ["::1"], second.port, "b2"),
    ]
    first.offline()
    second.fault("drop", protocol="mdns")
    assert discover(lan, timeout=600) == []


async def test_discover_can_be_awaited_and_pools_many_packets(lan):
    devices = [lan.add(PLUG) for _ in range(100)]
    assert [service.port for service in await discover(lan)] == [device.port for device in devices]


def test_discover_listens_the_whole_time_to_another_responder(lan):
    def record(name, kind, **fields):
        return dpkt.dns.DNS.RR(name=name, type=kind, ttl=10, **fields)

    packets = [
        b"malformed",
        bytes(
            dpkt.dns.DNS(
                op=0x8400, an=[record("_X._tcp.local", 12, ptrname=f"{n}._x._tcp.local") for n in "AB"]
            )
        ),
        bytes(
            dpkt.dns.DNS(
                op=0x8400,
                ns=[record("a._x._tcp.local", 33, priority=0, weight=0, port=80, srvname="h.local")],
                ar=[
                    record("a._x._tcp.local", 16, rdata=b"\3K=1\3k=2\4flag"),
                    record("H.local", 1, ip=bytes([127, 0, 0, 9])),
                ],
            )
        ),
    ]
    asked = []
    with socket.socket(type=socket.SOCK_DGRAM) as responder:
        responder.bind(("127.0.0.1", 0))

        def answer():
            data, address = responder.recvfrom(512)
            asked.append(data)
            for packet in packets:
                responder.sendto(packet, address)

        thread = Thread(target=answer)
        thread.start()
        found = fakelan.discover("_x._tcp", address="127.0.0.1", port=responder.getsockname()[1], timeout=2)
        thread.join()
    assert asked == [struct.pack("!6H", 0, 0, 1, 0, 0, 0) + b"\2_x\4_tcp\5local\0\0\x0c\0\1"]
    assert found == [
        fakelan.Service("A", "h.local", 80, ["127.0.0.9"], {"k": "1", "flag": ""}, "_x._tcp.local")
    ]


def test_a_failed_send_raises():
    with pytest.raises(fakelan.UsageError, match=r"can't ask 127\.0\.0\.1 port 0"):
        fakelan.discover("_x._tcp", address="127.0.0.1", port=0)


@pytest.mark.linux_only("it reads /proc/net/igmp")
def test_two_lans_do_not_see_each_other_and_join_no_group():
    isolation()
    with fakelan.Lan() as one, fakelan.Lan() as two:
        mine, theirs = one.add(PLUG), two.add(PLUG)
        assert [service.port for service in discover(one)] == [mine.port]
        assert (len(mine.journal), len(theirs.journal)) == (1, 0)
        script = "import fakelan; fakelan.Lan().add('wled'); print(open('/proc/net/igmp').read())"
    alone = subprocess.run(
        [Path(__file__).parents[1] / "isolated.sh", sys.executable, "-c", script],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "010000E0" in alone.stdout  # all hosts, which every interface joins
    assert "FB0000E0" not in alone.stdout


@pytest.mark.parametrize(
    ("service", "cause"),
    [
        ({"type": "plug"}, "expected a service type"),
        ({"type": "_a._tcp", "port": "udp"}, "no udp section"),
        ({"type": "_a._tcp", "name": "x" * 64}, "1 to 63 bytes"),
        ({"type": "_a._tcp", "txt": {"k": "v" * 254}}, "at most 255 bytes"),
        ({"type": "_a._tcp", "txt": {"k": "{{ state.nope }}"}}, "state has no 'nope'"),
    ],
)
def test_bad_services_are_refused(lan, service, cause):
    with pytest.raises(fakelan.FixtureError, match=cause):
        lan.add({"mdns": service})


def test_an_instance_name_with_dots_is_one_label(lan):
    lan.add({"mdns": {"type": "_lamp._tcp", "name": "Lamp v2.1"}})
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(10)
        for name, kind in [(b"", b"\x0c"), (b"\x09Lamp v2.1", b"\x21")]:  # PTR, and then SRV
            sock.sendto(
                b"\0\1\0\0\0\1" + bytes(6) + name + b"\5_lamp\4_tcp\5local\0\0" + kind + b"\0\1", lan.mdns
            )
            answer = sock.recv(2000)
            assert b"\x09Lamp v2.1" in answer
            assert b"Lamp v2\0" not in answer
    [service] = fakelan.discover("_lamp._tcp", address=lan.mdns[0], port=lan.mdns[1])
    assert service.name == "Lamp v2.1"


@pytest.mark.parametrize(("all_as_answers", "packets"), [(False, [(2, 6)]), (True, [(4, 0), (4, 0)])])
def test_all_as_answers_gives_each_device_a_packet_with_no_additional_records(lan, all_as_answers, packets):
    for _ in range(2):
        lan.add(PLUG | {"mdns": PLUG["mdns"] | {"all_as_answers": all_as_answers}})
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(20)
        client.sendto(question(TYPE), lan.mdns)
        replies = [dpkt.dns.DNS(client.recv(9000)) for _ in packets]
    assert [(len(reply.an), len(reply.ar)) for reply in replies] == packets
