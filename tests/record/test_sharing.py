"""Tests that share a recording's name each replay what they recorded."""

import json

import pytest
import requests
from websockets.sync.client import connect

import fakelan
from support.captures import run
from support.recorder import written

SWITCH = {
    "state": {"relay": "off"},
    "http": [
        {"when": "POST /relay", "set": {"relay": "{{ request.text }}"}, "reply": {"text": "done"}},
        {"when": "GET /relay", "reply": {"text": "is {{ state.relay }}"}},
        {"when": "GET /info", "reply": {"json": {"mac": "A4:CF:12:9B:3E:71"}}},
        {"when": "GET /login", "reply": {"json": {"token": "Zq81xK4mPw77"}}},
        {"when": "GET /lock", "reply": {"json": {"pin": 482913}}},
        {"when": "GET /place", "reply": {"json": {"latitude": 52.37312}}},
        {"when": "GET /account", "reply": {"json": {"username": "bWFyZ3JpZXQ="}}},
        {"when": "GET /wan", "reply": {"json": {"ip": "2a02:8109:9c40:1d2e::7"}}},
        {"when": "GET /page", "reply": {"text": "hello Zq81xK4mPw77"}},
    ],
    "websocket": {"path": "/ws", "on_connect": {"reply": {"text": "now {{ state.relay }}"}}},
}


@pytest.fixture
def real(lan):
    return lan.add(SWITCH, name="real", host="127.0.0.2")


@pytest.fixture
def as_test(real, tmp_path, monkeypatch):
    """Runs `use` as the test of that name, in a run of its own."""

    def as_test(name, mode, use):
        monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_plug.py::{name} (call)")
        with fakelan.Lan(record_mode=mode) as lan:
            return use(lan.add(tmp_path / "plug", record=real.url).url)

    return as_test


def switching(value):
    def use(url):
        requests.post(f"{url}/relay", value)
        with connect(f"ws{url[4:]}/ws") as socket:
            return requests.get(f"{url}/relay").text, socket.recv(10)

    return use


def getting(path, **options):
    return lambda url: requests.get(url + path, **options).text


def test_each_replays_its_own_also_after_another_is_recorded_again(as_test, tmp_path):
    for mode in ("once", "none"):
        assert as_test("on", mode, switching("on")) == ("is on", "now on")
        assert as_test("off", mode, switching("off")) == ("is off", "now off")
    for mode in ("all", "none"):
        assert as_test("on", mode, switching("dim")) == ("is dim", "now dim")
    assert as_test("off", "none", switching("off")) == ("is off", "now off")
    assert as_test("renamed", "none", getting("/relay")) in ("is dim", "is off")
    assert b"is on" not in written(tmp_path)
    assert run("check", tmp_path / "plug").exit_code == 0


def test_an_edited_rule_stays_its_own_tests(as_test, tmp_path):
    for value in ("on", "off"):
        as_test(value, "once", switching(value))
    definition = tmp_path / "plug/device.yaml"
    definition.write_text(definition.read_text().replace("file: bodies/get-relay.txt", "text: edited"))
    for _ in range(2):
        assert [as_test(value, "none", getting("/relay")) for value in ("on", "off")] == ["edited", "is off"]
        as_test("on", "all", switching("on"))


def test_a_report_names_the_rules_line_in_the_file(as_test, tmp_path):
    as_test("first", "once", getting("/info"))
    as_test("second", "once", getting("/relay"))
    line = (tmp_path / "plug/device.yaml").read_text().splitlines().index("  - when: GET /relay?") + 1
    with pytest.raises(fakelan.TrafficError, match=rf"device\.yaml:{line}\b"):
        as_test("second", "none", getting("/relays"))


def test_what_new_episodes_replayed_outlasts_the_test_that_recorded_it(as_test, real):
    as_test("first", "once", getting("/relay"))
    assert (as_test("second", "new_episodes", getting("/relay")), len(real.journal)) == ("is off", 1)
    as_test("first", "all", getting("/info"))
    assert as_test("second", "none", getting("/relay")) == "is off"


def test_new_episodes_asks_the_device_if_only_a_condition_fails(as_test, real):
    for query in ("token=abcDEF123456", "token=abcDEF123456&page=2"):
        assert as_test("it", "new_episodes", getting(f"/relay?{query}")) == "is off"
    assert len(real.journal) == 2


@pytest.mark.parametrize("path", ["/login", "/info", "/lock", "/place", "/account", "/wan"])
def test_new_episodes_sends_no_stand_in_to_the_real_device(as_test, real, path):
    def use(url):
        [stand_in] = requests.get(url + path).json().values()
        requests.post(f"{url}/relay", json.dumps({"value": stand_in}, separators=",:"))

    as_test("it", "once", getting(path))
    with pytest.raises(fakelan.TrafficError, match=r"holds the stand-in .*--fakelan-record=all"):
        as_test("it", "new_episodes", use)
    assert real.journal.find("POST /relay") == []


def test_a_test_fails_if_what_it_needs_is_left_out(as_test, real):
    real.on("GET /icon").reply(bytes=bytes(range(256)))
    with pytest.raises(
        fakelan.TrafficError, match=r"(?s)would fail on replay.*GET /icon: binary.*keep_unreadable"
    ):
        as_test("it", "once", getting("/icon"))


def test_an_error_leaves_the_earlier_recording(as_test, tmp_path):
    as_test("it", "once", switching("on"))
    before = written(tmp_path)
    with pytest.raises(ZeroDivisionError):
        as_test("it", "all", lambda url: (requests.get(f"{url}/info"), 1 / 0))
    assert written(tmp_path) == before


@pytest.mark.slow
def test_a_run_shares_secrets_and_equal_rules_and_saves_only_what_passed(pytester, real, monkeypatch):
    pytester.makepyfile(f"""
        import os, pytest, requests

        @pytest.mark.parametrize("value, path", [("on", "/login"), ("off", "/page")])
        def test_it(lan, value, path):
            url = lan.add("plug", record="{real.url}").url
            assert requests.get(url + "/info").ok and requests.get(url + path).ok
            assert value != os.getenv("BREAK")
            requests.post(url + "/relay", value)
            assert requests.get(url + "/relay").text == "is " + value
    """)

    def run(mode):
        return pytester.runpytest_subprocess(f"--fakelan-record={mode}", "-p", "no:looptime_plugin")

    with monkeypatch.context() as patch:
        patch.setenv("BREAK", "off")
        result = run("once")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*nothing was saved of *test_it*, which did not pass"])
    assert b"/page" not in written(pytester.path / "fixtures")
    run("all").assert_outcomes(passed=2)
    run("none").assert_outcomes(passed=2)
    saved = written(pytester.path / "fixtures")
    assert (b"Zq81xK4mPw77" in saved, saved.count(b"GET /info")) == (False, 1)
