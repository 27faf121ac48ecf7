"""Bare sockets, for tests in which the exact bytes matter."""

import socket

TIMEOUT = 10
# Opens a WebSocket at /ws. The key is the example of RFC 6455, section 1.3.
HANDSHAKE = (
    b"GET /ws HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def tcp(device, protocol="http"):
    return socket.create_connection((device.host, device.ports[protocol]), timeout=TIMEOUT)


def udp(device, protocol="udp"):
    sock = socket.socket(socket.AF_INET6 if ":" in device.host else socket.AF_INET, socket.SOCK_DGRAM)
    sock.settimeout(TIMEOUT)
    sock.connect((device.host, device.ports[protocol]))
    return sock


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(65536), b""))


def read_until(sock, end):
    data = b""
    while not data.endswith(end):
        byte = sock.recv(1)
        assert byte, f"closed after {data!r}"
        data += byte
    return data


def exchange(device, request):
    """Send bytes to the HTTP port, say that there are no more, and give all that comes back."""
    with tcp(device) as sock:
        sock.sendall(request)
        sock.shutdown(socket.SHUT_WR)
        return read_all(sock)


def is_silent(sock, device):
    """Nothing has come, although the device has dealt with all that it was sent."""
    device.journal.recent()
    sock.setblocking(False)
    try:
        sock.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return True
    finally:
        sock.settimeout(TIMEOUT)
    return False
