"""Round trips against other people's servers: through the proxy, and from tshark's capture of the same.

test/fixtures/recorded has the same sessions as 0.1.0 recorded them. They are never recorded again.
"""

import socket
from pathlib import Path

import pytest
import requests

from support import real_software as real
from support import wire
from support.cli import fakelan
from support.recorder import recording

pytestmark = pytest.mark.slow

KEPT = Path(__file__).parents[2] / "test/fixtures/recorded"
USES = {
    "nginx": lambda lan, device: real.browse(device.url),
    "websockets": lambda lan, device: real.chat(device.url),
    "avahi": lambda lan, device: real.discover(*lan.mdns),
}


@pytest.fixture
def replays(lan, tmp_path):
    """Checks that the new recording, the imported capture and the kept copies all give what was seen live."""

    def replays(name, live):
        done = fakelan("import", tmp_path / "capture.pcapng", "-o", tmp_path / f"{name}-tshark")
        assert done.returncode == 0, done.stderr
        for copy in (name, f"{name}-tshark"):
            for folder in (tmp_path / copy, KEPT / copy):
                device = lan.add(folder)
                assert USES[name](lan, device) == live, folder
                lan.remove(device)

    return replays


def test_nginx(tmp_path, replays):
    with real.nginx(tmp_path / "server") as url:
        with real.tshark(tmp_path / "capture.pcapng", f"tcp port {url.rpartition(':')[2]}"):
            live = real.browse(url)
        with recording(url, tmp_path / "nginx") as proxy:
            assert real.browse(proxy.url) == live
        assert fakelan("diff", tmp_path / "nginx", url, "--confirm", "GET *").returncode == 0
    assert [each[:2] for each in live[1:4]] == [(200, "/status.json"), (200, "/docs/"), (404, "/none")]
    replays("nginx", live)


def test_nginx_answers_before_the_body_has_come(lan, tmp_path):
    def post(url):
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 10) as sock:
            sock.sendall(b"POST /echo?word=c HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\n")
            wire.read_until(sock, b"POST c")
            sock.sendall(b"lateGET /echo?word=d HTTP/1.1\r\nHost: x\r\n\r\n")
            wire.read_until(sock, b"GET d")

    with real.nginx(tmp_path / "server") as url:
        with real.tshark(tmp_path / "capture.pcapng", f"tcp port {url.rpartition(':')[2]}"):
            post(url)
        with recording(url, tmp_path / "nginx") as proxy:
            post(proxy.url)
    for source in ("capture.pcapng", "nginx"):
        assert requests.post(f"{lan.add(tmp_path / source).url}/echo?word=c", "late").text == "POST c"


def test_the_websockets_server(tmp_path, replays):
    with real.websocket_server() as url:
        with real.tshark(tmp_path / "capture.pcapng", f"tcp port {url.rpartition(':')[2]}"):
            live = real.chat(url)
        with recording(url, tmp_path / "websockets") as proxy:
            assert real.chat(proxy.url) == live
    assert live[2:] == ["in two fragments", b"cba", (4001, "done")]
    replays("websockets", live)


def test_avahi(tmp_path, replays):
    with real.avahi(tmp_path / "server"):
        with real.tshark(tmp_path / "capture.pcapng", "udp port 5353"):
            live = real.discover("127.0.0.1", 5353)
        with recording("http://127.0.0.1:631", tmp_path / "avahi", "--mdns"):
            pass
    assert live[1] == ("_http._tcp.local", "Büro Printer", {"path": "/admin"})
    replays("avahi", live)
