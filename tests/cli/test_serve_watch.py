import json
import os
import queue
import shutil
from contextlib import ExitStack, closing

import pytest
import requests

from fakelan._cli.watching import Watcher
from fakelan._control.catalog import Catalog
from support.control import server

pytestmark = pytest.mark.slow

DEVICE = "http: [{when: GET /version, reply: {text: one}}]"


def save(file, text):
    """As editors do: a new file takes the old one's name."""
    (new := file.with_name(f".{file.name}.tmp")).write_text(text)
    new.replace(file)


def test_an_edit_reloads_the_whole_fleet_on_its_ports_and_no_other_device(folder):
    lamp, other = folder(DEVICE), folder("state: {n: 1}", name="other")
    with server(lamp, other, "--watch", "--count", 2) as served:
        added = served.api.post("/devices", json={"source": "lamp"}).json()
        served.api.patch("/devices/other/state", json={"n": 2})
        save(lamp / "device.yaml", DEVICE.replace("one", "two"))
        served.wait_for_line("Reloaded")
        lamps = [*served.ready["devices"][:2], added]
        assert [requests.get(f"{device['url']}/version").text for device in lamps] == ["two"] * 3
        assert served.api.get("/devices/other/state").json() == {"n": 2}


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("device.yaml", "http: [{wen: GET /}]", "device.yaml:1: http[0].wen: unknown key"),
        ("device.yaml", "state: {a: '{{ state.b.c }}'}", "can't make its first state"),
        ("device.yaml", "fleet: {a: '{{ state.b.c }}'}\nstate: {a: 1}", "can't make its first state"),
        ("device.yaml", f"mdns: {{type: _a._tcp, name: {'x' * 64}}}", "an instance name has 1 to 63 bytes"),
        ("api/data.json", '{"n": ', "api/data.json:1: "),
        ("device.py", "def broken(:", "device.py:1: SyntaxError"),
        ("device.py", "raise SystemExit(3)", "device.py:1: SystemExit: 3"),
    ],
)
def test_a_broken_edit_keeps_the_last_good_version(folder, name, text, error):
    lamp = folder(DEVICE, {"api/data.json": '{"n": 1}', "device.py": ""})
    with server(lamp, "--watch", "--count", 2) as served:
        good = (lamp / name).read_text()
        save(lamp / name, text)
        assert error in served.wait_for_line("Kept the last good version")
        for device in [*served.ready["devices"], served.api.post("/devices", json={"source": "lamp"}).json()]:
            assert requests.get(f"{device['url']}/version").text == "one"
            assert requests.get(f"{device['url']}/api/data").json() == {"n": 1}
        save(lamp / name, good)
        served.wait_for_line("Reloaded")


def test_naming_a_definition_watches_its_folder(folder):
    lamp = folder(files={"device.json": '{"format": 1}', "a.txt": "one"})
    with server(lamp / "device.json", "--watch") as served:
        save(lamp / "a.txt", "two")
        served.wait_for_line("Reloaded")
        assert requests.get(f"{served.ready['devices'][0]['url']}/a").text == "two"


def test_the_folder_that_a_device_extends_is_watched(folder):
    base = folder(DEVICE, name="base")
    with server(folder("extends: base"), "--watch") as served:
        save(base / "device.yaml", DEVICE.replace("one", "two"))
        served.wait_for_line("Reloaded")
        assert requests.get(f"{served.url}/version").text == "two"


def test_a_file_that_the_rules_name_is_checked_too(folder):
    lamp = folder("http: [{when: GET /, reply: {file: body.json}}]", {"body.json": "[1]", "bad.json": "{"})
    with server(lamp, "--watch") as served:
        save(lamp / "body.json", "[2]")
        served.wait_for_line("Reloaded")
        save(lamp / "body.json", "[3")
        assert "body.json:1: " in served.wait_for_line("Kept the last good version")
        assert requests.get(served.url).json() == [2]


def test_new_files_and_the_fixtures_folder_are_watched(folder):
    lamp, dump = folder(files={"a.json": "1"}), folder(files={"a.json": "2"}, name="dump")
    with server(lamp, "--fixtures", dump, "--watch") as served:
        save(dump / "a.json", "3")
        served.wait_for_line("Reloaded")
        save(lamp / "b.json", "4")
        served.wait_for_line("Reloaded")
        assert [requests.get(f"{served.url}/{name}").json() for name in "ab"] == [3, 4]


def test_an_editors_swap_file_resets_nothing(folder):
    lamp, other = folder("state: {n: 1}"), folder(DEVICE, name="other")
    with server(lamp, other, "--watch") as served:
        served.api.patch("/devices/lamp/state", json={"n": 2})
        for name in (".device.yaml.swp", "device.yaml~"):
            (lamp / name).write_text("")
        save(other / "device.yaml", f"{DEVICE}\n")
        served.wait_for_line(f"Reloaded {other}")
        assert served.api.get("/devices/lamp/state").json() == {"n": 2}


def test_a_rule_that_hides_another_is_loaded_with_a_warning(folder):
    lamp = folder(DEVICE)
    with server(lamp, "--watch") as served:
        save(lamp / "device.yaml", DEVICE.replace("[", "[{when: GET /version, reply: {status: 503}}, "))
        assert "unreachable" in served.wait_for_line("Reloaded")
        assert requests.get(f"{served.url}/version").status_code == 503


@pytest.mark.parametrize("is_alone", [True, False])
@pytest.mark.parametrize(
    "take_away",
    [
        lambda lamp: (lamp / "device.yaml").rename(lamp / "device.yaml~"),
        lambda lamp: lamp.rename(lamp.with_name("old")),
        shutil.rmtree,
    ],
)
def test_what_an_editor_or_git_takes_away_is_served_until_it_is_back(folder, take_away, is_alone):
    lamp = folder(DEVICE)
    with server(lamp, *["wled"] * (not is_alone), "--watch") as served:
        take_away(lamp)
        assert "has lost its device file" in served.wait_for_line("Kept the last good version")
        assert requests.get(f"{served.url}/version").text == "one"
        lamp.mkdir(exist_ok=True)
        for version in ("two", "three"):
            save(lamp / "device.yaml", DEVICE.replace("one", version))
            while requests.get(f"{served.url}/version").text != version:
                served.wait_for_line("Reloaded")


def test_an_edit_is_seen_in_the_moment_when_another_folder_goes(lan, folder):
    lamp, other = folder(DEVICE), folder(DEVICE, name="other")
    catalog, lines = Catalog(lan, [str(lamp), str(other)]), queue.Queue()
    device = catalog.add("other")

    def say(line):
        if "has lost its device file" in line:
            save(other / "device.yaml", DEVICE.replace("one", "two"))
        lines.put(line)

    with closing(Watcher(catalog, say)):
        lamp.rename(lamp.with_name("old"))
        assert "Kept the last good version" in lines.get(timeout=20)
        assert f"Reloaded {other}" in lines.get(timeout=20)
    assert requests.get(f"{device.url}/version").text == "two"


def test_a_device_file_that_is_a_link_is_watched_where_it_leads(folder):
    lamp, shared = folder(), folder(DEVICE, name="shared")
    (lamp / "device.yaml").symlink_to(shared / "device.yaml")
    with server(lamp, "--watch") as served:
        save(shared / "device.yaml", DEVICE.replace("one", "two"))
        served.wait_for_line("Reloaded")
        assert requests.get(f"{served.url}/version").text == "two"


def test_a_capture_file_is_watched(folder):
    def stub(text):
        return json.dumps({"request": {"method": "GET", "url": "/version"}, "response": {"body": text}})

    capture = folder(files={"lamp.json": stub("one")}) / "lamp.json"
    with server(capture, "--watch") as served:
        save(capture, stub("two"))
        served.wait_for_line("Reloaded")
        assert requests.get(f"{served.url}/version").text == "two"


def test_its_own_log_in_the_folder_resets_nothing(lan, folder):
    lamp, other = folder(DEVICE), folder(DEVICE, name="other")
    catalog, lines = Catalog(lan, [str(lamp), str(other)]), queue.Queue()
    with ExitStack() as stack:
        stack.callback(os.close, stderr := os.dup(2))
        stack.callback(os.dup2, stderr, 2)
        os.dup2(stack.enter_context(open(lamp / "serve.log", "w")).fileno(), 2)
        stack.enter_context(closing(Watcher(catalog, lines.put)))
        for version in ("two", "three"):
            os.write(2, b"traffic\n")
            save(other / "device.yaml", DEVICE.replace("one", version))
            assert f"Reloaded {other}" in lines.get(timeout=20)
