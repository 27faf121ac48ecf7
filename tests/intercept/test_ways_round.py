"""The guard on what does not go through the socket module's patched calls."""

import _socket
import asyncio
import os
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from socket import gethostbyaddr, gethostbyname, getnameinfo

import aiohttp
import httpx
import pytest
from pywizlight.discovery import find_wizlights

from fakelan import Lan
from support.outside import OUTSIDE, fails
from support.uv import needs_uvloop, on_uvloop

pytestmark = pytest.mark.usefixtures("outside")


@pytest.fixture
def connection(server):
    """A connection to outside loopback that is open before any LAN, and its far end."""
    with socket.create_connection((OUTSIDE, server.getsockname()[1])) as near, server.accept()[0] as far:
        yield near, far


async def with_the_loop(sock):
    sock.setblocking(False)
    await asyncio.get_running_loop().sock_sendall(sock, b"on")


async def with_httpx(url):
    async with httpx.AsyncClient() as client:
        return (await client.get(url)).status_code


async def with_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.get(url) as reply:
        return reply.status


@needs_uvloop
@pytest.mark.parametrize("get", [with_httpx, with_aiohttp])
def test_clients_on_uvloop_reach_devices_and_nothing_else(lan, server, get):
    lan.add("wled")
    assert on_uvloop(get(f"http://{lan.add('wled').hostname}/json")) == 200
    for host in (OUTSIDE, "cloud.example"):
        with pytest.raises((httpx.ConnectError, aiohttp.ClientConnectorError)):
            on_uvloop(get(f"http://{host}:{server.getsockname()[1]}"))
        fails(lan, f"blocked .* {host}")
    with pytest.raises(BlockingIOError):
        server.accept()


@needs_uvloop
def test_uvloops_own_calls_are_guarded(lan, udp):
    light = udp(bind=(OUTSIDE, 0))

    async def main():
        loop = asyncio.get_running_loop()
        for call in (
            asyncio.open_connection("cloud.example", 80),
            asyncio.start_server(print, "cloud.example", 0),
            loop.getnameinfo((OUTSIDE, 80)),
        ):
            with pytest.raises(socket.gaierror, match="blocked"):
                await call
            fails(lan, "blocked a look-up")
        transport, _ = await loop.create_datagram_endpoint(asyncio.DatagramProtocol, family=socket.AF_INET)
        transport.sendto(b"on", light.getsockname())
        transport.close()

    on_uvloop(main())
    fails(lan, f"blocked a datagram to {OUTSIDE}")
    light.setblocking(False)
    with pytest.raises(BlockingIOError):
        light.recv(9)


@needs_uvloop
def test_discovery_on_uvloop(lan):
    bulb = lan.add("wiz")
    assert [each.ip_address for each in on_uvloop(find_wizlights(0.3))] == [bulb.host]


@pytest.mark.parametrize(
    "write",
    [
        lambda s: s.send(b"on"),
        lambda s: s.sendall(b"on"),
        lambda s: asyncio.run(with_the_loop(s)),
        pytest.param(lambda s: s.sendmsg([b"on"]), marks=pytest.mark.posix_only("sendmsg")),
    ],
)
def test_a_write_to_a_connection_from_before_the_test_is_blocked(connection, write):
    near, far = connection
    with Lan(reach=True) as lan:
        with pytest.raises(OSError, match="blocked"):
            write(near)
        fails(lan, f"^blocked a write to an open connection to {OUTSIDE}")
    near.send(b"later")
    assert far.recv(99) == b"later"


def test_a_write_to_a_tls_connection_from_before_the_test_is_blocked(connection):
    with Lan() as issuer, ThreadPoolExecutor() as pool:
        tls = issuer.add(tls=True).tls
        accepting = pool.submit(tls._server_context(None).wrap_socket, connection[1], server_side=True)
        near = tls.context.wrap_socket(connection[0], server_hostname="localhost")
    with near, accepting.result(), Lan(reach=True) as lan:
        assert isinstance(near, ssl.SSLSocket)
        for write in (near.sendall, near.write):
            with pytest.raises(OSError, match="blocked"):
                write(b"on")
            fails(lan, "blocked a write")


@pytest.mark.linux_only("no other system counts the bytes that were written")
def test_a_write_from_c_to_a_connection_from_before_the_test_fails_it(connection):
    with Lan(reach=True) as lan:
        connection[1].shutdown(socket.SHUT_WR)
        lan.check()
        os.write(connection[0].fileno(), b"on")
        fails(lan, f"could not block a write from C to an open connection to {OUTSIDE}")


@pytest.mark.parametrize("allowed", [OUTSIDE, "database.example"])
def test_a_connection_from_before_the_test_may_be_allowed(connection, allowed, monkeypatch):
    real = _socket.getaddrinfo
    monkeypatch.setattr("_socket.getaddrinfo", lambda host, *rest: real(OUTSIDE, *rest))
    with Lan(reach=True, allow=[allowed]):
        connection[0].send(b"on")
    assert connection[1].recv(9) == b"on"


def test_a_connection_that_one_test_allowed_is_blocked_in_the_next(server):
    with Lan(reach=True):
        with Lan(reach=True, allow=[OUTSIDE]):
            sock = socket.create_connection((OUTSIDE, server.getsockname()[1]))
        with sock, Lan(reach=True) as lan:
            with pytest.raises(OSError, match="blocked"):
                sock.send(b"on")
            fails(lan, "blocked a write")


@pytest.mark.posix_only("on Windows, connections are not looked for")
def test_looking_for_connections_leaves_them_blocking(connection):
    socket.setdefaulttimeout(5)
    try:
        Lan(reach=True).close()
    finally:
        socket.setdefaulttimeout(None)
    assert os.get_blocking(connection[0].fileno())


@pytest.mark.parametrize("proxy", ["http://127.0.0.1", "localhost"])
def test_a_client_that_was_made_under_a_proxy_is_blocked(server, monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", f"{proxy}:{server.getsockname()[1]}")
    with httpx.Client() as client, Lan(reach=True) as lan:
        with pytest.raises(httpx.ConnectError, match="blocked"):
            client.get("http://cloud.example")
        fails(lan, "which is the proxy that the environment names")
    with pytest.raises(BlockingIOError):
        server.accept()


def test_the_socket_type_beneath_the_patches_is_guarded(lan, server):
    strip = lan.add("wled")
    with socket.socket(socket.AF_INET, fileno=(sock := _socket.socket()).fileno()) as owner:
        with pytest.raises(OSError, match="blocked"):
            sock.connect((OUTSIDE, server.getsockname()[1]))
        sock.connect((strip.host, strip.port))
        sock.detach()
        assert owner.getpeername()[1] == strip.port
    fails(lan, f"blocked a call of _socket.socket to {OUTSIDE}")


def test_look_ups_that_were_imported_by_name_are_guarded(lan):
    def name_of(host):
        return getnameinfo((host, 80), 0)

    for look_up, host in [(gethostbyname, "cloud.example"), (gethostbyaddr, OUTSIDE), (name_of, OUTSIDE)]:
        with pytest.raises(socket.gaierror, match="blocked"):
            look_up(host)
        fails(lan, f"blocked a look-up of {host}")
    strip = lan.add("wled")
    assert gethostbyname(strip.hostname) == strip.host
    assert gethostbyname("localhost") == "127.0.0.1"


def test_nothing_is_left_that_would_slow_later_tests():
    def natives():
        return dict(vars(_socket.socket)), gethostbyname.__self__

    before = natives()
    with Lan(reach=True):
        assert natives() != before
    assert natives() == before
    program = "import sys; sys.addaudithook = None; import fakelan; fakelan.Lan(reach=True).close()"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.fixture
def cable():
    """An interface whose other end is in this namespace too."""
    subprocess.run(["ip", "link", "add", "name", "near", "type", "veth", "peer", "name", "far"], check=True)
    yield "near"
    subprocess.run(["ip", "link", "delete", "near"], check=True)


@pytest.mark.linux_only("AF_PACKET")
def test_frames_below_ip_are_blocked_off_loopback(lan, cable):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
        sock.bind(("lo", 0))
        for call in (sock.bind, lambda address: sock.sendto(bytes(60), address)):
            with pytest.raises(OSError, match="blocked"):
                call((cable, 0))
            fails(lan, "blocked raw frames on the interface near")
