"""fakelan record: its refusals, and what it leaves on disk when things go wrong."""

import os
import select
import signal
import socket
import subprocess
import threading
import time
from itertools import takewhile
from pathlib import Path

import pytest
import requests
from websockets.sync.client import connect
from websockets.sync.server import serve

from fakelan._recording.live.autosave import Autosaver
from support import wire
from support.captures import entry, har, imported
from support.cli import COMMAND, IS_WINDOWS, KILLED, fakelan, stop
from support.processes import end_of
from support.recorder import firmware, ok, recording, written

PLUG = {"http": [{"when": "GET /status", "reply": {"json": {"power": 5}}}]}


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("ftp://127.0.0.1", "expected a device's URL"),
        ("udp://127.0.0.1", "expected a device's URL"),
        ("http://127.0.0.1:99999", "expected a device's URL"),
        ("http://admin:hunter2@127.0.0.1", "takes no user or password"),
    ],
)
def test_a_bad_url_is_refused(tmp_path, url, error):
    done = fakelan("record", url, "-o", tmp_path / "plug")
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert error in done.stderr
    assert "hunter2" not in done.stderr


def test_a_folder_is_replaced_only_when_asked(lan, tmp_path):
    real, old = lan.add(PLUG), imported(har(tmp_path, entry("/old", "{}")))
    before = written(old)
    done = fakelan("record", real.url, "-o", old)
    assert (done.returncode, "--force" in done.stderr) == (1, True)
    with recording(real.url, old, "--force", code=1) as proxy:
        pass
    assert "nothing was recorded" in proxy.log
    assert written(old) == before
    with recording(real.url, old, "--force") as proxy:
        requests.get(f"{proxy.url}/status")
    assert not (old / "bodies/get-old.json").exists()
    assert requests.get(f"{lan.add(old).url}/status").json() == {"power": 5}


def test_it_says_where_to_point_the_client_and_saves_on_an_interrupt(lan, tmp_path):
    real = lan.add(PLUG, tls=True)
    command = [*COMMAND, "record", real.url, "--insecure", "-o", tmp_path / "plug"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            first, _, url, _, authority = takewhile(lambda line: line != "Ctrl-C ends.\n", process.stdout)
            assert first == f"Recording {real.url}. Point the client at:\n"
            assert requests.get(f"{url.strip()}/status", verify=authority.split()[-1]).ok
            stop(process) if IS_WINDOWS else process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert b"power" in written(tmp_path / "plug")


def test_finished_exchanges_survive_a_kill(lan, tmp_path):
    with recording(lan.add(PLUG).url, tmp_path / "plug", code=KILLED) as proxy:
        requests.get(f"{proxy.url}/status")
        proxy.process.kill()
    assert requests.get(f"{lan.add(tmp_path / 'plug').url}/status").json() == {"power": 5}


@pytest.mark.linux_only("it finds the standby process in /proc")
def test_a_kill_loses_nothing_while_saving_lags_behind(lan, tmp_path):
    real = lan.add(
        {
            "http": [{"reply": {"json": {"n": "{{ count }}"}}}],
            "websocket": {"rules": [{"reply": {"text": "re {{ request.text }}"}}]},
        }
    )
    piped = {"code": KILLED, "start_new_session": True}
    with recording(real.url, tmp_path / "plug", **piped) as proxy, connect(f"ws{proxy.url[4:]}/ws") as ws:
        live = requests.get(f"{proxy.url}/status").json()
        for number in range(400):  # no message waits for a save
            ws.send(str(number))
            ws.recv(20)
        [standby] = Path(f"/proc/{proxy.process.pid}/task/{proxy.process.pid}/children").read_text().split()
        ended = end_of(standby)
        os.killpg(proxy.process.pid, signal.SIGKILL)
    assert select.select([ended], [], [], 30)[0]
    os.close(ended)
    fake = lan.add(tmp_path / "plug")
    assert requests.get(f"{fake.url}/status").json() == live
    with connect(f"ws{fake.url[4:]}/ws") as ws:
        for text in ("399", "0"):
            ws.send(text)
            assert ws.recv(20) == f"re {text}"


@pytest.mark.linux_only("prlimit")
def test_a_failed_write_leaves_the_last_good_folder(lan, tmp_path):
    import resource

    replies = {"/small": ok(b"hi"), "/large": ok(b"many words " * 50_000)}
    with firmware(replies) as real, recording(real.url, tmp_path / "plug", code=1) as proxy:
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        assert [len(requests.get(proxy.url + path).content) for path in replies] == [2, 550_000]
    assert "File too large" in proxy.log
    assert [path.name for path in tmp_path.iterdir()] == ["plug"]
    assert requests.get(f"{lan.add(tmp_path / 'plug').url}/small").text == "hi"


def test_a_secret_found_late_leaves_the_early_files(tmp_path):
    replies = {"/early": ok(b"hello Zq81xK4mPw77"), "/late": ok(b'{"token": "Zq81xK4mPw77"}')}
    with firmware(replies) as real, recording(real.url, tmp_path / "plug") as proxy:
        for path in replies:
            requests.get(proxy.url + path)
    assert b"hello" in written(tmp_path)
    assert b"Zq81xK4mPw77" not in written(tmp_path)
    assert "token" in proxy.log


def test_an_unreadable_payload_needs_consent(lan, tmp_path):
    blob = bytes(range(256))
    with firmware({"/blob": ok(blob), "/a": ok(b"hi")}) as real:
        for name, options in {"without": [], "with": ["--keep-unreadable"]}.items():
            with recording(real.url, tmp_path / name, *options) as proxy:
                assert [requests.get(proxy.url + path).content for path in ("/blob", "/a")] == [blob, b"hi"]
            assert "#1 GET /blob: binary data" in proxy.log
    assert blob not in written(tmp_path / "without")
    assert requests.get(f"{lan.add(tmp_path / 'with').url}/blob").content == blob


@pytest.mark.posix_only("a pseudo-terminal")
def test_a_terminal_is_asked_for_consent(tmp_path):
    blob, (ours, theirs) = bytes(range(256)), os.openpty()
    os.write(ours, b"y\n")
    with firmware({"/blob": ok(blob)}) as real, recording(real.url, tmp_path / "plug", stdin=theirs) as proxy:
        requests.get(f"{proxy.url}/blob")
        assert list(tmp_path.iterdir()) == []
    os.close(ours)
    os.close(theirs)
    assert blob in written(tmp_path)


def test_an_unreachable_device_is_named(lan, tmp_path):
    real = lan.add(PLUG)
    real.offline()
    with recording(real.url, tmp_path / "plug", code=1) as proxy:
        assert requests.get(f"{proxy.url}/status").status_code == 502
    assert f"can't reach {real.url}" in proxy.log
    assert list(tmp_path.iterdir()) == []


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_self_signed_device_needs_the_option(lan, tmp_path):
    real = lan.add(PLUG, tls=True)
    with recording(real.url, tmp_path / "plug", code=1) as proxy:
        assert "--insecure accepts it" in requests.get(f"{proxy.url}/status", verify=False).text
    assert real.journal.find("GET /status") == []
    with recording(real.url, tmp_path / "plug", "--insecure") as proxy:
        assert requests.get(f"{proxy.url}/status", verify=proxy.ca_file).json() == {"power": 5}
    fake = lan.add(tmp_path / "plug")
    assert fake.url.startswith("https")
    assert requests.get(f"{fake.url}/status", verify=fake.tls.ca_file).json() == {"power": 5}


def test_udp_beside_http_on_ipv6(lan, tmp_path):
    def use(device):
        with wire.udp(device) as sock:
            sock.send(b"ping")
            return sock.recv(99), requests.get(f"{device.url}/status").json()

    real = lan.add({**PLUG, "udp": [{"when": "ping", "reply": {"text": "pong"}}]}, host="::1")
    with recording(real.url, tmp_path / "plug", "--udp", real.ports["udp"]) as proxy:
        assert use(proxy) == (b"pong", {"power": 5})
    assert use(lan.add(tmp_path / "plug")) == (b"pong", {"power": 5})


def test_a_link_in_a_deflated_message_names_the_proxy(tmp_path):
    def talk(connection):
        for text in ("first words", "see http://{}:{}/a".format(*connection.local_address)) * 2:
            connection.send(text)

    with serve(talk, sock=socket.create_server(("127.0.0.2", 0))) as server:
        threading.Thread(target=server.serve_forever).start()
        with (
            recording("ws://{}:{}".format(*server.socket.getsockname()), tmp_path / "plug") as proxy,
            connect(f"ws{proxy.url[4:]}") as client,
        ):
            assert client.protocol.extensions
            assert list(client) == ["first words", f"see {proxy.url}/a"] * 2


def test_slow_saves_become_rare_and_hold_nobody_up(monkeypatch):
    now, saves = [time.monotonic()], []

    def save(exchanges):
        saves.append(len(exchanges))
        now[0] += 60

    monkeypatch.setattr("fakelan._recording.live.autosave.monotonic", lambda: now[0])
    autosaver = Autosaver([], save, pytest.fail)
    autosaver.changed().result(10)
    assert all(autosaver.changed().done() for _ in range(1000))
    autosaver.close()
    assert saves == [0]
