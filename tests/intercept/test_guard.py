"""The addresses here are this namespace's own, so what the guard blocks would really have arrived."""

import asyncio
import errno
import os
import socket
import subprocess
import sys
from socket import getaddrinfo

import aiohttp
import httpx
import pytest
import requests

from fakelan import FakelanError, Lan, UsageError
from support.outside import OUTSIDE, OUTSIDE6, fails

pytestmark = pytest.mark.usefixtures("outside")


@pytest.mark.parametrize("host", [OUTSIDE, OUTSIDE6, f"::ffff:{OUTSIDE}", "3221226044", OUTSIDE.encode()])
def test_a_connection_is_blocked_and_fails_the_test(lan, server, host):
    port = server.getsockname()[1]
    with pytest.raises(OSError, match="outside loopback") as caught:
        socket.create_connection((host, port))
    assert isinstance(caught.value, FakelanError)
    with pytest.raises(BlockingIOError):
        server.accept()
    fails(
        lan,
        rf"(?s)blocked a connection to (192.0.2.60|\[2001:db8::60\]):{port}.*test_guard.py:.*fakelan_allow",
    )


async def test_clients_get_their_usual_errors(lan, server):
    url = f"http://{OUTSIDE}:{server.getsockname()[1]}"
    with pytest.raises(requests.ConnectionError):
        requests.get(url)
    async with aiohttp.ClientSession() as session:
        with pytest.raises(aiohttp.ClientConnectorError, match="fakelan blocked"):
            await session.get(url)
    with socket.socket() as sock:
        assert sock.connect_ex((OUTSIDE, server.getsockname()[1])) == errno.ENETUNREACH
    fails(lan, OUTSIDE)


async def send_with_the_loop(sock, to):
    sock.setblocking(False)
    await asyncio.get_running_loop().sock_sendto(sock, b"on", to)


async def connect_and_send_with_the_loop(sock, to):
    sock.setblocking(False)
    await asyncio.get_running_loop().sock_connect(sock, to)
    await asyncio.get_running_loop().sock_sendall(sock, b"on")


@pytest.mark.parametrize(
    "send",
    [
        lambda sock, to: sock.sendto(b"on", to),
        lambda sock, to: sock.sendto(b"on", 0, to),
        pytest.param(
            lambda sock, to: sock.sendmsg([b"on"], [], 0, to), marks=pytest.mark.posix_only("sendmsg")
        ),
        lambda sock, to: sock.connect(to) or sock.send(b"on"),
        lambda sock, to: sock.connect(to) or sock.sendall(b"on"),
        pytest.param(
            lambda sock, to: sock.connect(to) or sock.sendmsg([b"on"]),
            marks=pytest.mark.posix_only("sendmsg"),
        ),
        lambda sock, to: asyncio.run(send_with_the_loop(sock, to)),
        lambda sock, to: asyncio.run(connect_and_send_with_the_loop(sock, to)),
    ],
)
def test_a_datagram_is_blocked_and_fails_the_test(lan, udp, send):
    light = udp(bind=(OUTSIDE, 0))
    with pytest.raises(OSError, match="outside loopback"):
        send(udp(), light.getsockname())
    light.setblocking(False)
    with pytest.raises(BlockingIOError):
        light.recv(9)
    fails(lan, f"blocked a datagram to {OUTSIDE}:{light.getsockname()[1]}")


def test_learning_ones_own_address_gives_loopback_and_is_no_failure(lan, udp):
    sock = udp()
    sock.connect((OUTSIDE, 1))
    assert (sock.getsockname()[0], sock.getpeername()) == ("127.0.0.1", (OUTSIDE, 1))
    lan.check()


def test_a_handler_is_guarded_too(lan, udp):
    light, sock = udp(bind=(OUTSIDE, 0)), udp()
    device = lan.add()
    device.on("GET /").call(lambda request: sock.sendto(b"on", light.getsockname()))
    requests.get(device.url)
    fails(lan, "blocked a datagram")


def test_a_client_at_this_machines_own_address_gets_its_reply(lan, udp):
    lan.add("wiz")
    sock = udp(socket.SO_BROADCAST, bind=(OUTSIDE, 0))
    sock.sendto(b'{"method": "getPilot"}', ("192.0.2.255", 38899))
    assert b"dimming" in sock.recv(999)


@pytest.mark.parametrize(
    "look_up",
    [
        lambda name: socket.getaddrinfo(name, 80),
        lambda name: getaddrinfo(name, 80),
        lambda name: socket.gethostbyname(name),
        lambda name: socket.gethostbyname_ex(name),
        lambda name: socket.gethostbyaddr(name),
        lambda name: asyncio.run(asyncio.open_connection(name, 80)),
    ],
)
def test_a_look_up_is_blocked_and_fails_the_test(lan, look_up):
    with pytest.raises(socket.gaierror, match="real name server"):
        look_up("cloud.example")
    fails(lan, "blocked a look-up of cloud.example")


def test_a_reverse_look_up_is_blocked(lan):
    with pytest.raises(socket.gaierror, match="real name server"):
        socket.getnameinfo((OUTSIDE, 80), 0)
    fails(lan, f"blocked a look-up of {OUTSIDE}")


def test_binding_to_a_name_asks_no_name_server(lan, udp):
    assert udp(bind=(lan.add("wled").hostname, 0)).getsockname()[0] == "127.0.0.1"
    assert udp(bind=("localhost", 0), family=socket.AF_INET6).getsockname()[0] == "::1"
    with pytest.raises(socket.gaierror, match="real name server"):
        udp(bind=("nas.example", 0))
    fails(lan, "blocked a look-up of nas.example")


@pytest.mark.linux_only("it mounts a resolv.conf")
def test_a_name_server_on_loopback_is_blocked_unless_it_is_allowed(tmp_path):
    (conf := tmp_path / "resolv.conf").write_text("# a stub\nnameserver 127.0.0.53\n")
    script = """
import socket, fakelan, pytest
stub, client, place = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.53", 53)
stub.bind(place)
with pytest.raises(fakelan.TrafficError, match="53:53, which is this machine's name server"):
    with fakelan.Lan(reach=True) as lan, pytest.raises(OSError, match="blocked"):
        lan.expect_blocked("cloud.example")
        client.sendto(b"first", place)
with fakelan.Lan(reach=True, allow=["127.0.0.53"]):
    client.sendto(b"second", place)
assert stub.recv(9) == b"second"
"""
    mount = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", mount, conf, sys.executable, "-c", script]
    subprocess.run(command, check=True, timeout=60)


def test_a_proxy_on_loopback_is_bypassed_for_the_test_alone(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{server.getsockname()[1]}")
    monkeypatch.setenv("NO_PROXY", "nas.lan")
    monkeypatch.delenv("no_proxy", raising=False)
    before = dict(os.environ)
    with Lan(reach=True) as lan:
        url = f"http://{lan.add('wled').hostname}/json"
        assert requests.get(url, timeout=5).ok
        assert httpx.get(url).is_success
        with pytest.raises(requests.ConnectionError, match="blocked"):
            requests.get(f"http://{OUTSIDE}", timeout=5)
        fails(lan, OUTSIDE)
    assert dict(os.environ) == before


def test_a_misspelt_name_lists_the_devices(lan):
    lan.add("wled")
    with socket.socket() as sock, pytest.raises(socket.gaierror):
        sock.connect(("weld.local", 80))
    fails(lan, r"weld.local.*the devices are wled.local")


def test_look_ups_that_need_no_name_server_work(lan):
    assert socket.gethostbyname("localhost") == socket.gethostbyname("app.localhost") == "127.0.0.1"
    assert socket.getaddrinfo(OUTSIDE, 80)[0][4] == (OUTSIDE, 80)
    assert socket.getaddrinfo(None, 80, socket.AF_INET)[0][4] == ("127.0.0.1", 80)
    assert socket.gethostbyname(socket.gethostname())
    assert socket.getfqdn()
    assert socket.getfqdn("127.0.0.1")
    with pytest.raises(socket.gaierror):
        socket.getaddrinfo("nowhere.invalid", 80)
    lan.check()


def test_bad_arguments_get_pythons_own_errors(lan, udp):
    sock = udp()
    for address in ["127.0.0.1", ("127.0.0.1",), ("127.0.0.1", "80"), (None, 80)]:
        for call in (sock.connect, sock.bind, lambda address: sock.sendto(b"", address)):
            with pytest.raises(TypeError):
                call(address)


@pytest.mark.parametrize("allowed", [OUTSIDE, "192.0.2.0/24"])
def test_an_allowed_host_is_reached(server, allowed):
    with Lan(reach=True, allow=[allowed]), socket.create_connection((OUTSIDE, server.getsockname()[1])):
        server.accept()[0].close()


def test_an_allowed_name_allows_its_addresses(server, monkeypatch):
    real = socket._socket.getaddrinfo
    monkeypatch.setattr(
        "_socket.getaddrinfo", lambda host, *rest: real(host.replace("nas.lan", OUTSIDE), *rest)
    )
    with Lan(reach=True, allow=["NAS.lan"]), socket.create_connection(("nas.lan", server.getsockname()[1])):
        server.accept()[0].close()


def test_what_another_lan_allows_is_allowed_while_it_is_open(lan, server):
    address = OUTSIDE, server.getsockname()[1]
    with Lan(allow=[OUTSIDE]):
        socket.create_connection(address).close()
    with pytest.raises(OSError, match="blocked"):
        socket.create_connection(address)
    fails(lan, OUTSIDE)


def test_an_expected_host_is_blocked_and_passes(lan, server):
    lan.expect_blocked("cloud.example")
    for host in ("cloud.example", OUTSIDE):
        with pytest.raises(OSError, match="blocked"):
            socket.create_connection((host, server.getsockname()[1]))
    fails(lan, f"^blocked a connection to {OUTSIDE}")
    with Lan() as plain, pytest.raises(UsageError, match="reach is off"):
        plain.expect_blocked()


def test_every_patch_is_undone_in_any_order(udp):
    def snapshot():
        return [dict(vars(each)) for each in (socket, socket.socket, sys.modules["_socket"])]

    before = snapshot()
    first, second = Lan(reach=True), Lan(reach=True)
    udp().connect((OUTSIDE, 1))
    kept = socket.socket.sendto
    strip = second.add("wled")
    first.close()
    assert requests.get(f"http://{strip.hostname}/json").ok
    second.close()
    assert snapshot() == before
    light = udp(bind=(OUTSIDE, 0))
    kept(udp(), b"on", light.getsockname())
    assert light.recv(9) == b"on"
