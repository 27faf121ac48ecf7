import socket

import pytest

from support import needs


@pytest.fixture(autouse=True)
def _isolated():
    """If the guard were broken, these tests would send. So they run only where nothing can get out."""
    needs.isolation()


@pytest.fixture
def udp():
    """Makes datagram sockets, and closes them."""
    made = []

    def make(*options, bind=None, family=socket.AF_INET):
        made.append(sock := socket.socket(family, socket.SOCK_DGRAM))
        sock.settimeout(10)
        for option in options:
            sock.setsockopt(socket.SOL_SOCKET, option, 1)
        if bind:
            sock.bind(bind)
        return sock

    yield make
    for sock in made:
        sock.close()
