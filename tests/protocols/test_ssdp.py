import pytest

from support.wire import is_silent, udp

RENDERER = "urn:schemas-upnp-org:device:MediaRenderer"


def search(target):
    return f'M-SEARCH * HTTP/1.1\r\nHOST: x\r\nMAN: "ssdp:discover"\r\nMX: 1\r\nST: {target}\r\n\r\n'.encode()


@pytest.fixture
def tv(lan):
    return lan.add({"ssdp": {"udn": "uuid:1", "location": "/device.xml", "types": [f"{RENDERER}:2"]}})


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("ssdp:all", ["uuid:1::upnp:rootdevice", "uuid:1", f"uuid:1::{RENDERER}:2"]),
        ("uuid:1", ["uuid:1"]),
        (f"{RENDERER}:1", [f"uuid:1::{RENDERER}:1"]),
        (f"{RENDERER}:3", []),
        ("urn:other:device:Fridge:1", []),
    ],
)
def test_a_search_gets_one_answer_for_each_target(tv, target, names):
    tv.on().reply(text="a rule that names no protocol leaves discovery alone")
    tv.fault("hang")
    with udp(tv, "ssdp") as sock:
        sock.send(search(target))
        for name in names:
            answer = sock.recv(2000).decode()
            assert answer.startswith("HTTP/1.1 200 OK\r\n")
            assert f"\r\nLOCATION: http://{tv.hostname}:{tv.port}/device.xml\r\n" in answer
            assert answer.endswith(f"\r\nUSN: {name}\r\n\r\n")
        assert is_silent(sock, tv)
    assert len(tv.journal.find(protocol="ssdp")) == 1


def test_a_fault_that_names_ssdp(tv):
    tv.fault("duplicate", protocol="ssdp")
    with udp(tv, "ssdp") as sock:
        sock.send(search("uuid:1"))
        assert sock.recv(2000) == sock.recv(2000)
