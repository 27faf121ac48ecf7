import socket
import subprocess
import sys

import pytest

from support import needs
from support.outside import OUTSIDE, OUTSIDE6


@pytest.fixture(autouse=True)
def _isolated():
    """If the guard were broken, these tests would send. So they run only where nothing can get out."""
    needs.isolation()


@pytest.fixture
def udp():
    """Makes datagram sockets, and closes them."""
    made = []

    def make(*options, bind=None, family=socket.AF_INET, group=None):
        made.append(sock := socket.socket(family, socket.SOCK_DGRAM))
        sock.settimeout(10)
        if family == socket.AF_INET6:  # as Linux and macOS have it by default
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        for option in options:
            sock.setsockopt(socket.SOL_SOCKET, option, 1)
        if bind:
            sock.bind(bind)
        if group:
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group) + bytes(4))
        return sock

    yield make
    for sock in made:
        sock.close()


@pytest.fixture
def outside(_isolated):
    """Gives this namespace addresses outside loopback, so that what the guard blocks would really have arrived."""

    def ip(verb):
        commands = (
            f"address {verb} {OUTSIDE} dev lo\naddress {verb} {OUTSIDE6} dev lo{' nodad' * (verb == 'add')}\n"
        )
        subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)

    if sys.platform == "win32":  # .ci/windows has added them
        yield
        return
    ip("add")
    yield
    ip("delete")


@pytest.fixture
def server():
    with socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True) as sock:
        sock.setblocking(False)
        yield sock
