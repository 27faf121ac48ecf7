"""Devices with the ports of real ones."""

import socket

import pytest
import requests
from websockets.sync.client import connect

import fakelan
from support.wire import read_until

BOTH = {
    "ports": {"https": 443, "http": 80},
    "state": {"n": 0},
    "http": [
        {"when": {"request": "PUT /n", "port": 443}, "set": {"n": "{{ request.json }}"}},
        {"when": "GET /n", "reply": {"json": ["{{ state.n }}", "{{ peer.secure }}", "{{ peer.dialled }}"]}},
    ],
    "websocket": {"on_connect": {"reply": {"json": "{{ peer.secure }}"}}},
}


def test_http_stands_beside_https_on_one_state(lan):
    device = lan.add(BOTH)
    assert device.url == f"https://{device.host}:{device.ports['https']}"
    requests.put(f"https://{device.hostname}/n", json=7, verify=device.tls.ca_file)
    assert requests.get(f"{device.url}/n", verify=device.tls.ca_file).json() == [7, True, 443]
    assert requests.get(f"http://{device.hostname}/n").json() == [7, False, 80]
    with connect(f"ws://{device.host}:{device.ports['http']}/") as plain:
        assert plain.recv(10) == "false"
    requests.put(f"http://{device.hostname}/n", json=8)
    with pytest.raises(fakelan.TrafficError, match=r"peer.dialled: expected 443, got 80"):
        lan.check()


def test_without_tls_only_the_plain_port_is_left(lan):
    device = lan.add(BOTH, tls=False)
    assert list(device.ports) == ["http"]
    assert requests.get(f"{device.url}/n").json() == [0, False, 80]


def test_hue_says_who_it_is_on_port_80(lan):
    assert requests.get(f"http://{lan.add('hue').host}/api/config").json()["bridgeid"]


def test_several_ports_for_one_protocol(lan):
    rules = [{"reply": {"text": "{{ peer.dialled }}"}}]
    device = lan.add({"ports": {"udp": [4001, 4003], "tcp": [23, 4003]}, "udp": rules, "tcp": rules})
    assert device.ports.keys() == {"tcp", "tcp_4003", "udp", "udp_4003"}
    assert device.ports["tcp_4003"] == device.ports["udp_4003"]
    for port in (4001, 4003):
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.settimeout(10)
            sock.sendto(b"?", (device.host, port))
            assert sock.recvfrom(99) == (b"%d" % port, (device.host, port))
    device.offline()
    device.online()
    for port in (23, 4003):
        with socket.create_connection((device.host, port), 10) as sock:
            sock.sendall(b"?\n")
            assert read_until(sock, b"\n") == b"%d\n" % port


def test_real_ports_from_python(lan):
    device = lan.add(real_ports={"http": [8123, 8124]})
    device.on("GET /").reply(text="here")
    assert [requests.get(f"http://{device.host}:{port}").text for port in (8123, 8124)] == ["here"] * 2
    moved = lan.add("elgato", real_ports={"http": 9124})
    assert requests.get(f"http://{moved.host}:9124/elgato/lights").ok


@pytest.mark.parametrize(
    ("ports", "cause"),
    [
        ({"htp": 80}, "real_ports has the keys https, http"),
        ({"http": 0}, "a real port is a number from 1 to 65535"),
        ({"http": "80"}, "a real port is a number"),
        (80, "real_ports maps protocols to numbers"),
    ],
)
def test_wrong_real_ports_are_refused(lan, ports, cause):
    with pytest.raises(fakelan.UsageError, match=cause):
        lan.add(real_ports=ports)
    assert not lan.devices


def test_a_group_must_be_a_multicast_address(lan):
    with pytest.raises(fakelan.FixtureError, match=r"udp.groups\[0\]: expected a multicast address"):
        lan.add({"udp": {"groups": ["192.0.2.1"]}})


def test_an_embedded_upnp_device_answers_for_itself_but_not_as_a_root(lan):
    places = {"uuid:router": "/root.xml", "uuid:wan": "/root.xml", "uuid:media": "/media.xml"}
    device = lan.add({"ssdp": [{"udn": udn, "location": place} for udn, place in places.items()]})
    for target, names in [("upnp:rootdevice", ["uuid:router", "uuid:media"]), ("uuid:wan", ["uuid:wan"])]:
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            search = f'M-SEARCH * HTTP/1.1\r\nMAN: "ssdp:discover"\r\nST: {target}\r\n\r\n'
            sock.sendto(search.encode(), (device.host, device.ports["ssdp"]))
        found = [reply.headers["usn"].partition("::")[0] for reply in device.journal[-1].replies]
        assert found == names
