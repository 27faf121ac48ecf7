"""lan.add(name, record=URL) in each mode."""

import json
import re

import aiohttp
import pytest
import requests
from websockets.sync.client import connect
from wled import WLED

import fakelan
from support import needs, wire
from support.recorder import written

COUNTING = {"http": [{"reply": {"text": "{{ request.path }} {{ count }}"}}]}


@pytest.fixture
def real(lan):
    return lan.add(COUNTING, name="real", host="127.0.0.2")


@pytest.fixture
def run(real, tmp_path):
    """One test's worth of requests, in a mode."""

    def run(mode, *paths):
        with fakelan.Lan(record_mode=mode, folders=[tmp_path]) as lan:
            plug = lan.add("plug", record=real.url)
            with requests.Session() as session:
                answers = [session.get(plug.url + path).text for path in paths]
        assert [entry.request.path for entry in plug.journal] == list(paths)
        return answers

    return run


def test_none_never_touches_the_device(run, real, tmp_path):
    with pytest.raises(fakelan.FixtureError, match=r"plug has not been recorded yet.*--fakelan-record=once"):
        run("none", "/a")
    assert (len(real.journal), list(tmp_path.iterdir())) == (0, [])


@pytest.mark.parametrize("mode", ["none", "once"])
def test_a_recording_is_replayed_and_never_added_to(run, real, mode):
    assert run("once", "/a", "/a") == run(mode, "/a", "/a") == ["/a 1", "/a 2"]
    with pytest.raises(fakelan.TrafficError, match="no rule for GET /b"):
        run(mode, "/b")
    assert len(real.journal) == 2


def test_all_replaces_the_recording(run):
    run("once", "/a", "/b")
    assert run("all", "/a") == run("none", "/a") == ["/a 3"]
    with pytest.raises(fakelan.TrafficError, match="no rule for GET /b"):
        run("none", "/b")


def test_new_episodes_sends_only_what_is_new_and_keeps_edits(run, real, tmp_path):
    run("new_episodes", "/a")
    definition = tmp_path / "plug/device.yaml"
    edited = definition.read_text().replace("    reply:", "    # it counts\n    read: false\n    reply:")
    definition.write_text(f"# My note\n{edited}# The end\n", newline="\r\n")
    assert run("new_episodes", "/a", "/b", "/a", "/b") == ["/a 1", "/b 2", "/a 1", "/b 3"]
    assert [entry.request.path for entry in real.journal] == ["/a", "/b", "/b"]
    assert run("none", "/b", "/a", "/b") == ["/b 2", "/a 1", "/b 3"]
    assert re.fullmatch(
        r"(?s)# My note\n.* # it counts\n +read: false\n.*# The end\n", definition.read_text()
    )
    before = written(tmp_path)
    run("new_episodes", "/a")
    assert written(tmp_path) == before


def test_new_episodes_adds_other_protocols_and_clashing_files(lan, tmp_path):
    real = lan.add(
        {
            "http": [{"reply": {"json": {"body": "{{ request.text }}", "padding": "words " * 50}}}],
            "websocket": {"path": "/ws", "on_connect": {"reply": {"text": "hello"}}},
            "udp": [{"reply": {"text": "re {{ request.text }}"}}],
        }
    )
    record = fakelan.Record(real.url, udp=real.ports["udp"])

    def use(mode, word, with_the_rest=True):
        with fakelan.Lan(record_mode=mode) as other:
            plug = other.add(tmp_path / "plug", record=record)
            assert requests.post(f"{plug.url}/rpc", word).json()["body"] == word
            if with_the_rest:
                with connect(f"ws{plug.url[4:]}/ws") as socket, wire.udp(plug) as sock:
                    sock.send(word.encode())
                    assert (socket.recv(10), sock.recv(99)) == ("hello", f"re {word}".encode())

    use("once", "one", with_the_rest=False)
    use("new_episodes", "two")
    use("new_episodes", "one")
    assert len(real.journal.find("POST /rpc")) == 2
    lan.remove(real)
    use("none", "one")
    use("none", "two")


def test_new_episodes_gives_another_secret_another_stand_in(lan, tmp_path):
    secrets = {"/a": ["A4:CF:12:9B:3E:71", "Casa Rossi"], "/b": ["a4cf12775c08", "Next Door"]}
    rules = [{"when": f"GET {p}", "reply": {"json": {"mac": m, "ssid": s}}} for p, (m, s) in secrets.items()]
    real = lan.add({"http": rules})
    for path in secrets:
        with fakelan.Lan(record_mode="new_episodes") as other:
            requests.get(other.add(tmp_path / "plug", record=real.url).url + path)
    url = lan.add(tmp_path / "plug").url
    assert requests.get(f"{url}/a").json() == {"mac": "02:FA:CE:00:00:01", "ssid": "network-1"}
    assert requests.get(f"{url}/b").json() == {"mac": "02face000002", "ssid": "network-2"}


def test_a_tests_own_rule_is_not_recorded(real, tmp_path):
    with fakelan.Lan(record_mode="all") as lan:
        plug = lan.add(tmp_path / "plug", record=real.url)
        plug.on("GET /a", times=1).reply(status=503)
        assert [requests.get(f"{plug.url}/a").status_code for _ in range(2)] == [503, 200]
        with pytest.raises(fakelan.UsageError, match="plug is being recorded"):
            plug.fault("reset")
    assert not re.search(rb"\b503\b", written(tmp_path))  # a port or a digest may have these digits in it


def test_an_unreachable_device_fails_the_test(run, real, tmp_path):
    real.offline()
    with pytest.raises(fakelan.TrafficError, match=f"can't reach {real.url}"):
        run("once", "/a")
    assert list(tmp_path.iterdir()) == []


async def test_the_clock_waits_for_the_real_device(clock, tmp_path):
    with fakelan.Lan() as outside, fakelan.Lan(clock=clock, record_mode="once") as lan:
        real = outside.add({"http": [{"reply": {"text": "late", "delay": 0.1}}]}, tls=True)
        plug = lan.add(tmp_path / "plug", record=fakelan.Record(real.url, insecure=True))
        async with (
            aiohttp.ClientSession() as session,
            await clock.run(session.get(plug.url, ssl=False)) as got,
        ):
            assert await got.text() == "late"


def test_a_bad_mode_is_refused():
    with pytest.raises(fakelan.UsageError, match="none, once, new_episodes or all, not 'always'"):
        fakelan.Lan(record_mode="always")


def test_the_guard_lets_only_the_target_through(pytester):
    needs.isolation()
    pytester.makepyfile("""
        import socket, pytest, requests

        def test_it(lan):
            plug = lan.add("plug", record="http://192.0.2.1")
            assert "blocked" not in requests.get(plug.url).text
            with pytest.raises(OSError, match="blocked"):
                socket.create_connection(("192.0.2.2", 80))
    """)
    result = pytester.runpytest_subprocess("--fakelan-record=once", "-p", "no:looptime_plugin")
    assert "can't reach http://192.0.2.1: Network is unreachable" in result.stdout.str()
    assert "blocked a connection to 192.0.2.2" in result.stdout.str()
    assert "blocked a connection to 192.0.2.1" not in result.stdout.str()


def test_from_pytest_the_tests_of_a_run_share_a_recording(pytester, real):
    pytester.makepyfile(f"""
        import pytest, requests

        @pytest.mark.parametrize("path", ["/a", "/b"])
        def test_it(lan, path):
            plug = lan.add("plug", record={json.dumps(real.url)})
            assert requests.get(plug.url + path, headers={{"X-Api-Key": "k3y-8812-xq"}}).text.startswith(path)
    """)

    def run(*options):
        return pytester.runpytest_subprocess(*options, "-p", "no:looptime_plugin")

    result = run("--fakelan-record=once")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["*fakelan recordings*", "*fixtures/plug*"])
    run().assert_outcomes(passed=2)
    assert len(real.journal) == 2
    assert b"k3y-8812-xq" not in written(pytester.path / "fixtures/plug")


def test_parallel_workers_may_not_record(run, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", "2")
    with pytest.raises(fakelan.UsageError, match="record with -n0"):
        run("once")


async def test_a_client_of_the_real_port_and_of_mdns_finds_the_recording_too(tmp_path):
    async def use(mode):
        with fakelan.Lan(record_mode=mode, reach=True) as lan:
            copy = lan.add(tmp_path / "copy", record=record)
            [service] = await fakelan.discover("_wled._tcp", address=copy.host, port=lan.mdns[1])
            assert (service.port, service.txt.keys()) == (copy.port, {"mac"})
            async with WLED(copy.host) as client:
                assert (await client.update()).state.brightness == 100

    needs.isolation()
    with fakelan.Lan(host="127.0.0.3") as outside:
        real = outside.add("wled", ports={"http": 80})
        record = fakelan.Record(real.host, mdns=True, mdns_port=outside.mdns[1])
        await use("once")
    await use("none")
