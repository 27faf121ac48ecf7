"""What a test can learn of refusals and of its own rules, and what its mistakes are told."""

import asyncio
import socket

import aiohttp
import pytest
import requests

import fakelan
from support import needs

PLUG = {"http": [{"when": "GET /s", "reply": {"json": 1}}], "tcp": [{"reply": {"text": "hi"}}]}


async def test_attempts_while_offline_are_journalled_so_that_backoff_can_be_asserted(lan, clock):
    plug, start = lan.add(PLUG), clock.now()
    plug.offline()
    async with aiohttp.ClientSession() as session:
        for pause in (1, 2, 4):
            with pytest.raises(aiohttp.ClientConnectorError):
                await session.get(f"{plug.url}/s")
            await clock.run(asyncio.sleep(pause))
    assert [entry.time - start for entry in plug.journal.find(kind="refused")] == [0, 1, 3]
    assert plug.journal.find() == []
    assert "http refused" in lan.report()


def test_the_refuse_fault_counts_connections(lan):
    plug = lan.add(PLUG)
    fault = plug.fault("refuse", protocol="http", after=1, times=2)
    outcomes = []
    for _ in range(4):
        socket.create_connection((plug.host, plug.ports["tcp"])).close()
        try:
            outcomes.append(requests.get(f"{plug.url}/s").json())
        except requests.ConnectionError as error:
            outcomes.append("refused" if "Connection refused" in str(error) else error)
    assert outcomes == [1, "refused", "refused", 1]
    assert fault.hits == 2
    assert [entry.faults for entry in plug.journal.find(kind="refused")] == [["refuse"]] * 2


def test_a_client_that_nothing_intercepts_is_reset_instead():
    with fakelan.Lan() as lan:
        plug = lan.add(PLUG)
        plug.fault("refuse", times=1)
        with pytest.raises(requests.ConnectionError):
            requests.get(f"{plug.url}/s")
        assert requests.get(f"{plug.url}/s").json() == 1


@pytest.mark.parametrize(
    ("device", "options", "cause"),
    [
        ({"udp": []}, {}, "udp can't express the fault refuse"),
        (PLUG, {"when": "GET /s"}, "so it has no when"),
    ],
)
def test_a_refuse_fault_that_could_never_apply_is_refused(lan, device, options, cause):
    with pytest.raises(fakelan.UsageError, match=cause):
        lan.add(device).fault("refuse", **options)


def test_a_rule_counts_its_hits_and_an_unused_one_is_named_in_the_report(lan):
    plug = lan.add(PLUG)
    used, unused = plug.on("GET /a").reply(text="a"), plug.on("GET /b").reply(text="b")
    for _ in range(3):
        requests.get(f"{plug.url}/a")
    assert (used.hits, unused.hits) == (3, 0)
    assert lan.report().count("has answered nothing") == 1


def test_a_rule_whose_handler_failed_is_not_called_unused(lan):
    plug = lan.add()
    plug.on("GET /a").call(lambda request: 1 / 0)
    requests.get(f"{plug.url}/a")
    assert "has answered nothing" not in lan.report()
    with pytest.raises(fakelan.TrafficError, match="ZeroDivisionError"):
        lan.check()


def test_a_file_is_the_devices_own_then_a_fixture_then_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for place, names in {"tests/fixtures/plug": "a", "tests/fixtures": "ab", ".": "abc"}.items():
        (tmp_path / place).mkdir(parents=True, exist_ok=True)
        for name in names:
            (tmp_path / place / f"{name}.txt").write_text(place)
    with fakelan.Lan() as lan:
        plug = lan.add("plug")
        rule = plug.on("GET /x")
        for name in ("a.txt", "b.txt", "c.txt", "./b.txt"):
            rule.reply(file=name)
        answers = [requests.get(f"{plug.url}/x").text for _ in range(4)]
    assert answers == ["tests/fixtures/plug", "tests/fixtures", ".", "."]


def test_a_device_from_a_dict_says_where_its_files_would_be(lan, tmp_path):
    device = {"http": [{"reply": {"file": "a.json"}}]}
    with pytest.raises(fakelan.FixtureError, match=r"this device has no folder\. Give it one with fixtures="):
        lan.add(device)
    (tmp_path / "b.json").write_text("1")
    with pytest.raises(fakelan.FixtureError, match=rf"no file 'a.json' in \S*{tmp_path.name}; did you mean"):
        lan.add(device, fixtures=tmp_path)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda lan: lan.add(hostnames=["192.0.2.1"]), "give the client device.host$"),
        (lambda lan: lan.add(hostnames=["2001:db8::1"]), "give the client device.host$"),
        (lambda lan: lan.add(hostnames=["192.0.2.1:8060"]), 'device.host. .* real_ports={"http": 8060}'),
        (lambda lan: lan.add(hostnames=["a.example:81"]), """81'. For the port, .*{"http": 81}"""),
        (lambda lan: lan.add(host="192.0.2.1"), "no such address. .* give the client device.host"),
        (lambda lan: lan.add().on("GET /", repeat=2), "write times="),
        (lambda lan: lan.add().on("GET http://a.example/"), "belongs in hostnames"),
    ],
)
def test_the_habits_of_other_tools_are_told_the_way_here(lan, mistake, advice):
    with pytest.raises(fakelan.FakelanError, match=advice):
        mistake(lan)


def test_a_reply_from_a_file(lan, folder, tmp_path):
    plug = lan.add(folder("http: {files: false}", {"dumps/a.json": '{"a": 1}'}))
    (tmp_path / "b.html").write_text("<p>")
    plug.on("GET /a").reply(file="dumps/a.json", status=201)
    plug.on("GET /b").reply(file=tmp_path / "b.html")
    a, b = (requests.get(plug.url + path) for path in ("/a", "/b"))
    assert (a.status_code, a.json(), a.headers["Content-Type"]) == (201, {"a": 1}, "application/json")
    assert (b.text, b.headers["Content-Type"]) == ("<p>", "text/html; charset=utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"payload": {}}, "a reply has no payload; did you mean 'json'"),
        ({"body": "x"}, "a reply takes no body=; give its body as json, text or bytes"),
        ({"content_type": "text/html"}, "did you mean 'headers'"),
        ({"status_code": 503}, "did you mean 'status'"),
        ({"status": "503"}, "status can't be '503': expected a whole number"),
        ({"file": "a.json"}, r"no file 'a.json' in \S*fixtures or .*the working directory$"),
        ({"file": "a.json", "text": ""}, "a reply has one body"),
    ],
)
def test_wrong_arguments_say_what_is_right(lan, arguments, cause):
    with pytest.raises(fakelan.UsageError, match=cause):
        lan.add().on("GET /").reply(**arguments)


def test_the_journals_limit_has_a_setting_and_a_marker(pytester):
    pytester.makeini("[pytest]\nfakelan_journal_limit = 2")
    pytester.makepyfile("""
        import pytest, urllib.request

        def dropped(lan):
            device = lan.add({"http": [{}]})
            for _ in range(5):
                urllib.request.urlopen(device.url).close()
            return device.journal.dropped

        def test_setting(lan):
            assert dropped(lan) == 3

        @pytest.mark.fakelan(journal_limit=4)
        def test_marker(lan):
            assert dropped(lan) == 1
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_a_blocked_address_is_told_to_use_the_devices(lan):
    needs.isolation()
    with pytest.raises(OSError, match="blocked"):
        socket.create_connection(("192.0.2.1", 8060))
    with pytest.raises(fakelan.TrafficError, match=r"give the client device\.host\. To let"):
        lan.check()
