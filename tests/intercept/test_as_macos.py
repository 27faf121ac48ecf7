"""The paths that interception takes on macOS, forced on Linux."""

import errno
import os
import socket
import urllib.request

import pytest

from fakelan import Lan, _system

pytestmark = pytest.mark.linux_only("it imitates macOS there")
GROUP = "224.0.0.50"


@pytest.fixture(autouse=True)
def _macos(monkeypatch):
    def sendto(sock, *args):
        try:
            socket.SocketType.getpeername(sock)
        except OSError:
            return socket.SocketType.sendto(sock, *args)
        raise OSError(errno.EISCONN, "Socket is already connected")

    monkeypatch.setattr(_system.which, "NAME", "darwin")
    monkeypatch.setattr(socket.socket, "sendto", sendto)


@pytest.mark.parametrize("address", [GROUP, "255.255.255.255"])
def test_a_socket_that_is_connected_to_everyone_sends(udp, address):
    with Lan(reach=True):
        member = udp(socket.SO_REUSEADDR, bind=("", 6666), group=GROUP)
        sock = udp(socket.SO_BROADCAST)
        sock.connect((address, 6666))
        sock.send(b"one")
        sock.sendmsg([b"t", b"wo"])
        assert [member.recv(9), member.recv(9)] == [b"one", b"two"]


def test_the_systems_proxy_is_turned_off_for_the_test_alone(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Lan(reach=True):
        # urllib, requests, httpx and aiohttp ask the system only if this is empty.
        assert urllib.request.getproxies_environment() == {"no": "*"}
    assert urllib.request.getproxies_environment() == {}
