"""Other people's programs that keep a state, each started afresh, alone on loopback. Each gives its URL."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

from . import needs


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, port, **options):
    needs.isolation()
    command = [needs.tool(command[0]), *map(str, command[1:])]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        try:
            deadline = time.monotonic() + 90
            while not _is_listening(port):  # these don't say when they are ready
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def transmission(folder):
    port = free_port()
    offline = ["--no-dht", "--no-lpd", "--no-portmap", "--no-utp", "--peerport", free_port()]
    places = ["--config-dir", folder, "--download-dir", folder.parent, "--rpc-bind-address", "127.0.0.1"]
    return running(
        ["transmission-daemon", "--foreground", "--no-auth", "--port", port, *offline, *places], port
    )


def aria2(folder):
    port = free_port()
    offline = ["--enable-dht=false", "--enable-dht6=false", "--bt-enable-lpd=false", "--no-conf"]
    return running(
        ["aria2c", "--enable-rpc", f"--rpc-listen-port={port}", f"--dir={folder.parent}", *offline], port
    )


@contextmanager
def gmediarender(folder):
    """libupnp refuses loopback, so it gets a link that leads nowhere."""
    needs.isolation()
    host, port = "198.51.100.7", 49500 + len(list(folder.parent.iterdir()))
    ip = [needs.tool("ip")]
    subprocess.run([*ip, "link", "add", "upnp0", "type", "veth", "peer", "name", "upnp1"], check=True)
    try:
        for arguments in (f"addr add {host}/24 dev upnp0", "link set upnp0 up", "link set upnp1 up"):
            subprocess.run(ip + arguments.split(), check=True)
        command = [needs.tool("gmediarender"), "-I", "upnp0", "-p", str(port), "--gstout-audiosink=fakesink"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            try:
                assert any(b"Ready for rendering" in line for line in process.stderr)  # it listens sooner
                yield f"http://{host}:{port}"
            finally:
                process.kill()
    finally:
        subprocess.run([*ip, "link", "delete", "upnp0"], check=True)


def json_server(folder):
    port = free_port()
    posts = [{"id": 1, "title": "First", "views": 10}, {"id": 2, "title": "Second", "views": 20}]
    (folder / "db.json").write_text(json.dumps({"posts": posts, "profile": {"name": "Ada", "age": 36}}))
    return running(["json-server", "--host", "127.0.0.1", "--port", port, "db.json"], port, cwd=folder)


def syncthing(folder):
    port = free_port()
    options = [
        "globalAnnounceEnabled",
        "localAnnounceEnabled",
        "relaysEnabled",
        "natEnabled",
        "crashReportingEnabled",
    ]
    off = "".join(f"<{name}>false</{name}>" for name in options)
    (folder / "config.xml").write_text(
        f'<configuration version="36"><gui enabled="true"><address>127.0.0.1:{port}</address><apikey>k3y-of-the-test'
        f"</apikey></gui><options>{off}<listenAddress></listenAddress><urAccepted>-1</urAccepted></options></configuration>"
    )
    command = ["syncthing", "serve", f"--home={folder}", "--no-browser", "--no-restart", "--no-upgrade"]
    return running(command, port, env={**os.environ, "HOME": str(folder), "STMONITORED": "1"})


def qbittorrent(folder):
    port = free_port()
    (config := folder / "qBittorrent/config").mkdir(parents=True)
    (config / "qBittorrent.conf").write_text(
        "[LegalNotice]\nAccepted=true\n"
        "[BitTorrent]\nSession\\DHTEnabled=false\nSession\\LSDEnabled=false\nSession\\PeXEnabled=false\n"
        "[Network]\nPortForwardingEnabled=false\n"
        "[Preferences]\nConnection\\ResolvePeerCountries=false\nWebUI\\Address=127.0.0.1\nWebUI\\UseUPnP=false\n"
        "WebUI\\LocalHostAuth=false\n"
    )
    return running(["qbittorrent-nox", f"--profile={folder}", f"--webui-port={port}"], port)
