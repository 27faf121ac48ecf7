import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing, suppress
from itertools import takewhile

import httpx
import pytest
import requests

from fakelan._control.catalog import Catalog
from fakelan._control.server import Control
from support import needs
from support.cli import COMMAND, IS_WINDOWS, fakelan, serving, stop
from support.control import FILES, PLUG, server


@pytest.fixture
def plug(folder):
    return folder(PLUG, FILES, "plug")


def test_the_json_line_has_each_address(plug, folder):
    secure = folder("http: {tls: true}", {"a.txt": "a"}, "secure")
    with serving(plug, secure) as ready:
        first, second = ready["devices"]
        assert ready.keys() == {"devices", "control"}
        assert first.keys() == {"name", "host", "url", "ports"}
        assert first["url"] == f"http://127.0.0.1:{first['ports']['http']}"
        trust = ssl.create_default_context(cafile=second["ca_file"])
        assert httpx.get(f"{second['url']}/a.txt", verify=trust).text == "a"
        assert requests.get(f"{ready['control']}/api/health").json() == {"status": "ok"}
    assert not os.path.exists(second["ca_file"])


def test_it_says_what_to_try_and_stops_on_an_interrupt(plug):
    with subprocess.Popen([*COMMAND, "serve", plug], stdout=subprocess.PIPE, text=True) as process:
        text = "".join(takewhile(lambda line: line != "Ctrl-C stops.\n", process.stdout))
        stop(process) if IS_WINDOWS else process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
    assert "Dashboard:  http://127.0.0.1:" in text
    assert f"Try:  curl {text.split()[1]}/status" in text


def test_the_line_to_try_runs_where_fakelan_is_not_on_the_path():
    options = {"text": True, "env": {**os.environ, "PATH": "/nowhere"}}
    with subprocess.Popen([*COMMAND, "serve", "wled"], stdout=subprocess.PIPE, **options) as process:
        try:
            line = next(line for line in process.stdout if " discover " in line)
        finally:
            process.terminate()
    usage = subprocess.check_output(f"{line.removeprefix('Try:').strip()} --help", shell=True, **options)
    assert "fakelan discover [OPTIONS]" in usage


def test_traffic_is_logged_with_its_near_miss(plug):
    with server(plug) as served:
        requests.get(f"{served.url}/status")
        requests.get(f"{served.url}/statu%1b")
        log = served.wait_for_line("path: expected /status")
    assert "GET /status -> 200" in log
    assert "\x1b" not in log


def test_a_log_that_nobody_reads_blocks_nothing(plug):
    command = [*COMMAND, "serve", plug, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            url = json.loads(process.stdout.readline())["devices"][0]["url"]
            for _ in range(40):
                assert requests.get(f"{url}/status?{'x' * 30_000}", timeout=10).ok
            stop(process)
            assert process.wait(10) == 0
        finally:
            process.kill()


def test_an_open_stream_does_not_hold_up_the_end(lan):
    with closing(Control(Catalog(lan, []), "127.0.0.1", 0, None)) as control:
        control.start()
        with requests.get(f"{control.url}/api/journal/stream", stream=True):
            control.close()
            assert "fakelan-control" not in [thread.name for thread in threading.enumerate()]


def test_heavy_libraries_wait_until_they_are_needed(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "fakelan", "serve", "wled", "--json"]
    log = tmp_path / "imports"  # a pipe would fill before the first line comes
    with log.open("w") as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
        process.stdout.readline()
        process.terminate()
    imported = {line.split()[-1] for line in log.read_text().splitlines()}
    assert "click" in imported
    assert not imported & {"aiohttp", "zeroconf", "cryptography"}


def test_fixed_ports_count_up(plug, folder):
    needs.isolation()
    both = folder("{http: [], tcp: [], mdns: {type: _x._tcp}}", name="both")
    with serving(
        both, plug, "--count", 2, "--port", 21100, "--mdns-port", 21053, "--control-port", 21000
    ) as ready:
        assert ready["control"] == "http://127.0.0.1:21000"
        assert [device["ports"] for device in ready["devices"]] == [
            {"http": 21100, "tcp": 21101, "mdns": 21053},
            {"http": 21102, "tcp": 21103, "mdns": 21053},
            {"http": 21104, "udp": 21104},
            {"http": 21105, "udp": 21105},
        ]


@pytest.mark.slow
def test_health_waits_for_every_device(plug):
    needs.isolation()
    command = [*COMMAND, "serve", plug, "--count", "2000", "--control-port", "21001"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get("http://127.0.0.1:21001/api/health").raise_for_status()
                    break
            assert requests.get("http://127.0.0.1:21001/api/devices/plug-2000").ok
        finally:
            process.terminate()


@pytest.mark.parametrize("option", ["--port", "--control-port"])
def test_a_port_in_use_is_named(plug, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = fakelan("serve", plug, option, port, "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"Error: can't open TCP port {port} on 127.0.0.1: Address already in use\n"


def test_each_device_of_a_fleet_has_its_own_name_mac_and_state():
    with serving("wled", "--count", 3) as ready:
        assert [device["name"] for device in ready["devices"]] == ["wled", "wled-2", "wled-3"]
        requests.post(f"{ready['devices'][1]['url']}/json/state", json={"bri": 1})
        found = [requests.get(f"{device['url']}/json").json() for device in ready["devices"]]
    assert len({each["info"]["mac"] for each in found}) == 3
    assert [each["state"]["bri"] == 1 for each in found] == [False, True, False]


def test_a_fleet_does_not_share_the_globals_of_its_code(folder):
    code = """
        from fakelan import Reply
        seen = []
        def count(request):
            seen.append(request)
            return Reply(json=len(seen))
    """
    with serving(folder("http: [{when: GET /, handler: count}]", {"device.py": code}), "--count", 2) as ready:
        assert [requests.get(device["url"]).json() for device in ready["devices"] * 2] == [1, 1, 2, 2]


@pytest.mark.posix_only("setrlimit")
def test_the_descriptor_limit_is_raised_or_else_named(plug):
    import resource

    def limit(soft, hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    with serving(plug, "--count", 100, preexec_fn=limit(64, 512)) as ready:
        assert requests.get(f"{ready['devices'][99]['url']}/status").ok
    result = fakelan("serve", plug, "--count", 100, preexec_fn=limit(64, 64))
    assert (result.returncode, result.stdout) == (1, "")
    assert "out of file descriptors" in result.stderr
    assert "Traceback" not in result.stderr


def test_what_a_device_prints_stays_out_of_the_json(folder):
    code = """
        from fakelan import Reply
        print("loading", flush=True)
        def hello(request):
            print("answering")
            return Reply(text="hello")
    """
    with server(folder("http: [{when: GET /, handler: hello}]", {"device.py": code})) as served:
        requests.get(served.url)
        assert "loading" in served.wait_for_line("answering")


@pytest.mark.posix_only("preexec_fn")
def test_without_standard_error_the_log_goes_to_no_other_descriptor(tmp_path):
    # The file stands for any socket that is given the free number.
    script = f"""
import os
from fakelan._cli import main
assert os.open({str(tmp_path / "other")!r}, os.O_WRONLY | os.O_CREAT) == 2
main(["serve", "wled", "--json"])
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=lambda: os.close(2)) as process:
        try:
            assert requests.get(json.loads(process.stdout.readline())["devices"][0]["url"] + "/json").ok
        finally:
            process.terminate()
    assert (process.returncode, (tmp_path / "other").read_text()) == (0, "")


@pytest.mark.posix_only("SIGTERM")
@pytest.mark.parametrize(("verb", "rest"), [("serve", []), ("run", ["--", "true"])])
def test_a_signal_ends_a_start_that_is_blocked(folder, verb, rest):
    code = "import sys, threading; print('stuck', file=sys.stderr); threading.Event().wait()"
    script = "from fakelan._cli import main, watchdog; watchdog.PATIENCE_SECONDS = 0.1; main()"
    command = [sys.executable, "-c", script, verb, folder("http: []", {"device.py": code}), *rest]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "stuck\n"
            process.terminate()
            assert process.wait(20) == 1
        finally:
            process.kill()
        assert process.stderr.read() == "Error: still busy 0.1 s after the signal; is a device.py blocked?\n"
