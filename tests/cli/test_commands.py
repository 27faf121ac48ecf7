import json

import pytest
import requests

from support.cli import fakelan, serving


def test_discover_finds_a_served_device_and_its_port_answers():
    with serving("wled", "elgato") as served:
        where = ["--address", "127.0.0.1", "--port", served["devices"][0]["ports"]["mdns"], "--timeout", 3]
        [service] = json.loads(fakelan("discover", "_wled._tcp", *where, "--json").stdout)
        info = requests.get(f"http://{service['addresses'][0]}:{service['port']}/json").json()["info"]
        assert info["mac"] == service["txt"]["mac"]
        lines = fakelan("discover", *where).stdout.splitlines()
        assert [line.split("  ")[1] for line in lines] == ["_elg._tcp.local", "_wled._tcp.local"]


def test_list_and_check_the_bundled_devices():
    names = [line.split()[0] for line in fakelan("list").stdout.splitlines()]
    assert {"wled", "shelly", "elgato", "wiz", "fronius", "hue", "upnp", "kasa", "cloud"} <= set(names)
    result = fakelan("check", *names)
    assert (result.returncode, result.stdout.count(": ok"), result.stderr) == (0, len(names), "")


def test_check_reports_unreachable_rules_and_broken_files(folder):
    spec = """
        http:
          - when: {path: /s, query: {first: a}}
          - when: {path: /s, query: {first: a, last: b}}
          - when: GET /s?first=a&x=1
          - when: GET /s?first=b
          - when: GET /r/{id}
          - when: GET /r/1
          - {when: GET /once, times: 1}
          - when: GET /once
            reply: {json: "{{ state.typo.a }}"}
        """
    result = fakelan("check", "lamp", cwd=folder(spec, {"a.json": "{"}).parent)
    assert result.returncode == 1
    assert [line.partition(" takes")[0] for line in result.stderr.splitlines()] == [
        "lamp/device.yaml:3: unreachable: the rule at lamp/device.yaml:2",
        "lamp/device.yaml:4: unreachable: the rule at lamp/device.yaml:2",
        "lamp/device.yaml:7: unreachable: the rule at lamp/device.yaml:6",
        "lamp/device.yaml:10: http[7].reply.json: the state has no 'typo'; it has nothing",
        "lamp/a.json:1: Input data was truncated",
    ]


@pytest.mark.parametrize(("options", "path"), [([], "/status"), (["--from", "elgato"], "/elgato/lights")])
def test_new_makes_a_device_that_serves_and_never_overwrites(tmp_path, options, path):
    assert "fakelan serve plug" in fakelan("new", "plug", *options, cwd=tmp_path).stdout
    with serving("plug", cwd=tmp_path) as served:
        assert requests.get(served["devices"][0]["url"] + path).json()
    again = fakelan("new", "plug", cwd=tmp_path)
    assert (again.returncode, again.stderr) == (1, "Error: plug exists already; choose another name\n")


@pytest.mark.parametrize("command", ["serve", "check"])
def test_errors_name_the_place_and_show_no_traceback(folder, command):
    result = fakelan(command, "lamp", cwd=folder("http:\n  - wen: GET /").parent)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.endswith("lamp/device.yaml:2: http[0].wen: unknown key; did you mean 'when'?\n")
    assert "Traceback" not in result.stderr
