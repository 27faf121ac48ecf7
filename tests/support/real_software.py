"""Other people's servers, started on loopback, and a client's view of each."""

import os
import socket
import subprocess
import threading
from contextlib import contextmanager

import requests
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

import fakelan

from . import needs

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  types { application/json json; text/html html; }
  server {
    listen 127.0.0.1:%d;
    root site;
    gzip on; gzip_min_length 1; gzip_types application/json;
    location = /old { return 302 /status.json; }
    location = /echo { default_type text/plain; return 200 "$request_method $arg_word"; }
  }
}
"""
AVAHI = """
[server]
host-name=printer
use-ipv6=no
enable-dbus=no
allow-interfaces=lo
[wide-area]
enable-wide-area=no
[publish]
publish-workstation=no
publish-hinfo=no
"""
AVAHI_SERVICE = """<?xml version="1.0"?>
<service-group><name>Büro Printer</name>
  <service><type>_ipp._tcp</type><port>631</port>
    <txt-record>rp=queue/1</txt-record><txt-record>Color=T</txt-record><txt-record>note=</txt-record>
  </service>
  <service><type>_http._tcp</type><port>80</port><txt-record>path=/admin</txt-record></service>
</service-group>
"""


@contextmanager
def running(command, ready, **options):
    """A process, from the moment that it writes `ready` to standard error."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        watchdog = threading.Timer(100, process.kill)
        watchdog.start()
        try:
            said = ""
            while ready not in said:
                said += (line := process.stderr.readline())
                assert line, said
            yield process
        finally:
            process.terminate()
            process.communicate()
            watchdog.cancel()


@contextmanager
def nginx(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "site/docs").mkdir(parents=True)
    (folder / "site/status.json").write_text('{"power": 3412, "room": "Küche"}')
    (folder / "site/docs/index.html").write_text("<h1>Docs</h1>\n")
    (folder / "nginx.conf").write_text(NGINX % port)
    with running([needs.tool("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], "RLIMIT_NOFILE"):
        yield f"http://127.0.0.1:{port}"


def browse(url):
    with requests.Session() as session:
        answers = [
            session.get(url + path) for path in ("/status.json", "/old", "/docs", "/none", "/echo?word=a")
        ]
        answers += [session.head(f"{url}/status.json"), session.post(f"{url}/echo?word=b", json={"n": 1})]
    return [(a.status_code, a.url.removeprefix(url), a.headers["Content-Type"], a.content) for a in answers]


@contextmanager
def websocket_server():
    """The server of the websockets package, with its default permessage-deflate."""

    def talk(connection):
        connection.send('{"hello": "lamp"}')
        connection.send(connection.recv().upper())
        connection.send(iter(["in two ", "fragments"]))
        connection.send(connection.recv()[::-1])
        connection.close(4001, "done")

    with serve(talk, "127.0.0.1", 0) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"
    thread.join()


def chat(url):
    with connect(f"ws{url[4:]}/live", proxy=None) as connection:
        heard = [connection.recv(10)]
        connection.send("ping " * 20)
        heard += [connection.recv(10), connection.recv(10)]
        connection.send(b"abc")
        heard.append(connection.recv(10))
        try:
            heard.append(connection.recv(10))
        except ConnectionClosed as closed:
            heard.append((closed.rcvd.code, closed.rcvd.reason))
    return heard


@contextmanager
def avahi(folder):
    """In a mount namespace, because the places of its services and its PID file are compiled in."""
    needs.isolation()
    (folder / "services").mkdir(parents=True)
    (folder / "services/printer.service").write_text(AVAHI_SERVICE)
    (folder / "avahi.conf").write_text(AVAHI)
    # It insists on giving its run folder to the user avahi, who must therefore be us.
    (folder / "passwd").write_text("avahi:x:0:0::/:/bin/false\n")
    (folder / "group").write_text("avahi:x:0:\n")
    script = """
        mount -t tmpfs none /run && mount --bind services /etc/avahi/services &&
        mount --bind passwd /etc/passwd && mount --bind group /etc/group &&
        exec "$0" -f "$PWD/avahi.conf" --no-drop-root --no-chroot --no-rlimits
    """
    command = ["unshare", "--mount", "sh", "-c", script, needs.tool("avahi-daemon")]
    with running(command, "successfully established", cwd=folder):
        yield


def discover(address, port):
    found = [
        service
        for kind in ("_ipp._tcp", "_http._tcp")
        for service in fakelan.discover(kind, address=address, port=port, timeout=1)
    ]
    return [(service.type, service.name, service.txt) for service in found]


@contextmanager
def tshark(file, wanted):
    """Captures loopback into `file`. A last datagram shows when everything before it has been written."""
    needs.isolation()
    command = [needs.tool("tshark"), "-nlPi", "lo", "-f", f"({wanted}) or udp port 9", "-w", file]
    command += ["-T", "fields", "-e", "udp.dstport"]
    environment = {**os.environ, "HOME": str(file.parent)}
    with (
        running(command, "Capture started", stdout=subprocess.PIPE, env=environment) as process,
        socket.socket(type=socket.SOCK_DGRAM) as marker,
    ):
        yield
        marker.sendto(b"", ("127.0.0.1", 9))
        assert "9\n" in iter(process.stdout.readline, "")
