"""The command, what it refuses, and the folder that it leaves."""

import gzip
import json
import os
import subprocess
import sys

import pytest
import requests

from fakelan import FixtureError, UsageError
from fakelan._recording import folder, importers
from fakelan._recording.distiller import Distiller, Options
from fakelan._recording.live.writer import Part, Writer
from fakelan._recording.report import Report
from fakelan.protocols.http import bodies
from support.captures import Wire, contents, entry, har, imported, run
from support.exchanges import http, mdns, websocket_exchange

CASSETTE = """interactions:
- request: {method: GET, uri: "http://lamp/küche", body: null, headers: {}}
  response:
    status: {code: 200, message: OK}
    headers: {}
    body:
      string: |
        Küche ☀
"""


@pytest.mark.parametrize("kind", ["har", "yaml"])
def test_a_bom_crlf_and_a_plain_locale_change_nothing(tmp_path, kind):
    document = {"log": {"entries": [entry("/küche", "Küche ☀\n")]}}
    source = CASSETTE if kind == "yaml" else json.dumps(document, indent=1, ensure_ascii=False)
    (clean := tmp_path / f"clean.{kind}").write_bytes(source.encode())
    (saved := tmp_path / f"saved.{kind}").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "fakelan", "import", saved, "-o", tmp_path / "out"]
    subprocess.run(command, env=ascii_only, check=True, timeout=30)
    assert contents(tmp_path / "out") == contents(imported(clean))
    assert "Küche ☀\n".encode() in contents(tmp_path / "out").values()


def test_pseudo_headers_are_neither_matched_nor_sent(lan, tmp_path):
    item = entry(
        "/a", "x", request_headers=[(":authority", "lamp")], headers=[(":status", "200"), ("x-a", "1")]
    )
    device = imported(har(tmp_path, item))
    assert b"authority" not in contents(device)["device.yaml"]
    reply = requests.get(lan.add(device).url + "/a")
    assert (reply.text, reply.headers["x-a"]) == ("x", "1")
    assert not [name for name in reply.headers if "status" in name]


def test_bad_entries_are_listed_and_the_rest_served(lan, tmp_path, capsys):
    capture = har(
        tmp_path, entry("/a", status=0), entry("/b", "b"), entry("/c", status=-1), {"request": 1}, 7
    )
    assert requests.get(lan.add(capture).url + "/b").text == "b"
    assert [line.partition("left out ")[2] for line in capsys.readouterr().err.splitlines()] == [
        "entry 0: the request got no reply (status 0)",
        "entry 2: the request got no reply (status -1)",
        "entry 3: it has no 'response'",
        "entry 4: it is malformed",
    ]


def test_several_hosts_give_several_devices_or_the_picked_one(lan, tmp_path):
    capture = har(tmp_path, entry("http://lamp/", "lamp"), entry("http://93.184.216.34/", "cloud"))
    assert sorted(path.name for path in imported(capture).iterdir()) == ["203.0.113.1", "lamp"]
    assert requests.get(lan.add(capture, pick="lamp").url).text == "lamp"
    assert run("import", capture, "-o", tmp_path / "one", "--pick", "lamp").exit_code == 0
    assert contents(tmp_path / "one")["bodies/get.txt"] == b"lamp"
    assert (
        "has no host x; it has lamp, 93."
        in run("import", capture, "-o", tmp_path / "x", "--pick", "x").output
    )
    with pytest.raises(UsageError, match="pick one"):
        lan.add(capture)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a HAR file"),
        (b'{"log": {"entries": [', "truncated"),
        (b'{"log": {"entries": []}}', "it holds no traffic"),
        (b"[" * 100_000, "nested more than 100 levels"),
        (b"a:\n" + b"- " * 100_000, "nested more than 100 levels"),
        (b"a: b: c", "not valid YAML or JSON at line 1"),
        (b"\xd4\xc3\xb2\xa1\0", "cut short"),
        (
            b"k0: &a0 x\n" + b"".join(b"k%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
            "aliases",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    result = run("import", tmp_path / "bad", "-o", tmp_path / "out")
    assert (result.exit_code, (tmp_path / "out").exists()) == (1, False)
    assert cause in result.output


def test_a_body_that_unpacks_past_the_limit_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_BYTES", 1000)
    bomb = entry("/", gzip.compress(b"a" * 10**6), headers=[("Content-Encoding", "gzip")])
    assert (
        "entry 0: its body is over the limit of 1000"
        in run("import", har(tmp_path, bomb), "-o", tmp_path / "o").output
    )


def test_a_gap_in_a_connection_is_listed(tmp_path):
    capture = Wire()
    capture.tcp(True, b"GET / HTTP/1.1\r\n\r\n")
    for piece in (b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n", b"ab", b"cd"):
        capture.tcp(False, piece)
    del capture.packets[2]
    result = run("import", capture.save(tmp_path / "c.pcap"), "-o", tmp_path / "out")
    assert "left out packet 1: packets are missing" in result.output


def test_wiremock_keeps_priorities_and_lists_what_has_no_equivalent(lan, tmp_path):
    mappings = [
        {"priority": 1, "request": {"urlPath": "/a", "headers": {"X-Api-Key": {"equalTo": "k3y-12345"}}}},
        {"request": {"urlPattern": "/a.*"}, "response": {"status": 401}},
        {"request": {"url": "/b", "bodyPatterns": [{"matchesXPath": "//a"}]}},
        {"request": {"url": "/c"}, "response": {"bodyFileName": "../mappings/all.json"}},
        {"request": {"url": "/d?token=k3y-67890"}, "response": {"status": 202}},
    ]
    (tmp_path / "stubs/mappings").mkdir(parents=True)
    (tmp_path / "stubs/mappings/all.json").write_text(json.dumps({"mappings": mappings}))
    result = run("import", tmp_path / "stubs", "-o", tmp_path / "out")
    assert "all.json[2]: fakelan has no equivalent of the matcher matchesXPath" in result.output
    assert "all.json[3]: its bodyFileName is not a file in __files" in result.output
    assert "k3y" not in str(contents(tmp_path / "out"))
    url = lan.add(tmp_path / "out").url + "/a"
    assert [requests.get(url, headers=h).status_code for h in ({"X-Api-Key": "mine"}, {})] == [200, 401]
    assert requests.get(url.replace("/a", "/d?token=mine")).status_code == 202


def test_a_folder_is_replaced_only_when_asked_and_keeps_the_users_files(tmp_path):
    out = imported(har(tmp_path, entry("/old", "1")))
    (out / "notes.md").write_text("mine")
    capture = har(tmp_path, entry("/new", "2"))
    assert "already exists" in run("import", capture, "-o", out).output
    assert "is not a recording" in run("import", capture, "-o", tmp_path, "--force").output
    assert list(contents(imported(capture, "--force"))) == ["bodies/get-new.txt", "device.yaml", "notes.md"]


def test_a_full_disk_leaves_the_old_folder_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    out = imported(har(tmp_path, entry("/old", "1")))
    before = contents(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FixtureError, match="No space left on device"):
        folder.save({"device.yaml": b"format: 1"}, out, overwrite=True)
    assert contents(tmp_path) == before


def test_new_episodes_join_a_folder_and_their_secrets_leave_it(lan, tmp_path):
    out = imported(har(tmp_path, entry("/a", "see x9k2-m4q7")))
    new = http(host="lamp", port=80, method="GET", target="/b", body=b'{"psk": "x9k2-m4q7"}')
    Writer(out, [Part(" +1", Options(), "nothing", [new])]).save()
    url = lan.add(out).url
    assert [requests.get(url + path).text for path in ("/a", "/b")] == [
        "see redacted-1",
        '{"psk": "redacted-1"}',
    ]


def test_a_long_import_reports_progress(tmp_path):
    heard = []
    report = Report(progress=lambda *told: heard.append(told))
    exchanges, _ = importers.read(har(tmp_path, *[entry("/", "x")] * 150), report)
    Distiller(exchanges, Options(), report).folder(exchanges)
    assert [stage for stage, done, _ in heard if done] == [
        "reading",
        "looking for secrets",
        "redacting",
        "distilling",
    ]


@pytest.mark.parametrize("headers", [{"bad name": "x"}, {"X-A": "a\nb"}, {"Content-Encoding": "br"}])
def test_a_reply_that_is_compiled_late_is_still_checked_on_load(lan, headers):
    with pytest.raises(FixtureError, match=r"header|pack"):
        lan.add({"http": [{"when": "GET /", "reply": {"text": "x", "headers": headers}}]})


@pytest.mark.parametrize(
    "bad",
    [
        {"request": {"urlPathPattern": "/[a-z&&[^b]]"}},
        {"request": {"url": "no-slash"}},
        {"request": {"url": "/b", "method": "ПУТ"}},
        {"request": {"url": "/b", "headers": {"Accept": {"equalTo": {"a": 1}}}}},
        {"request": {"url": "/b"}, "response": {"status": 7}},
        {"request": {"url": "/b"}, "response": {"fixedDelayMilliseconds": -1}},
    ],
)
def test_a_malformed_mapping_does_not_cost_the_others(lan, tmp_path, capsys, bad):
    good = {"request": {"url": "/a"}, "response": {"body": "a"}}
    (tmp_path / "m.json").write_text(json.dumps({"mappings": [good, bad]}))
    assert requests.get(lan.add(tmp_path / "m.json").url + "/a").text == "a"
    assert "left out m.json[1]: it" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["put ", "", None])
def test_a_mapping_typed_by_hand_is_read(lan, tmp_path, method):
    response = {"status": "201", "body": "a", "fixedDelayMilliseconds": "1"}
    (tmp_path / "m.json").write_text(json.dumps({"request": {"method": method}, "response": response}))
    reply = requests.put(lan.add(imported(tmp_path / "m.json")).url)
    assert (reply.status_code, reply.text) == (201, "a")


def test_a_stream_with_no_path_is_listed():
    Distiller(
        [websocket_exchange(host="a", port=80, entry="packet 1", target="ws")], Options(), report := Report()
    )
    assert report.lines() == ["left out packet 1: it is not a request for a path"]


def test_a_malformed_service_does_not_cost_the_others():
    services = [mdns(host="a", port=80, entry=kind, type=kind, name="b") for kind in ("_a._tcp", "_a._sctp")]
    written = Distiller(services, Options(), report := Report()).folder(services)["device.yaml"]
    assert (b"_a._tcp" in written, b"sctp" in written) == (True, False)
    assert report.lines() == ["left out _a._sctp: its mDNS service type is malformed"]
