"""fakelan diff sends only what a person marked or confirmed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import requests

from support.captures import entry, har, imported, run
from support.cli import COMMAND

PATHS = ("/status", "/dispense", "/valve/drain")


@pytest.fixture
def real(lan):
    return lan.add({"http": [{"reply": {"json": {"n": 1}}}]})


@pytest.fixture
def feeder(tmp_path):
    return imported(har(tmp_path, *(entry(path, '{"n": 2}') for path in PATHS)))


def sent(real):
    found = [str(each.request) for each in real.journal]
    real.journal.clear()
    return found


def test_nothing_is_sent_unasked(feeder, real):
    for options in ([], ["--list"], ["--confirm", "GET /status", "--confirm", "GET /stat"]):
        result = run("diff", feeder, real.url, *options)
        assert (result.exit_code, sent(real)) == (0 if "--list" in options else 2, [])
    assert "has no request 'GET /stat'" in result.output


def test_an_answer_outlasts_a_new_recording_and_is_not_served(feeder, real, lan, tmp_path):
    assert run("diff", feeder, real.url, "--confirm", "GET /stat*").exit_code == 0
    assert sent(real) == ["GET /status"]
    imported(har(tmp_path, entry("/status?reset=1", "{}"), entry("/status", '{"n": 3}')), "--force")
    assert "1 not confirmed, and so not sent" in run("diff", feeder, real.url).output
    assert sent(real) == ["GET /status"]
    assert run("diff", feeder, real.url, "--list").output == "?   GET /status?reset=1\nyes GET /status\n"
    definition = feeder / "device.yaml"
    definition.write_text(definition.read_text().replace("files: false", "files: true"))
    lan.expect_unmatched()
    url = lan.add(feeder).url
    assert {requests.get(f"{url}/{name}").status_code for name in (".confirmed.json", ".recorded.json")} == {
        404
    }


def test_an_answer_is_for_one_body(folder, real):
    device = folder("""
        http:
          - {when: {request: POST /rpc, json: {method: get}}, reply: {json: {n: 1}}}
          - {when: {request: POST /rpc, json: {method: wipe}}, reply: {json: {n: 1}}}
    """)
    assert run("diff", device, real.url, "--confirm", "POST /rpc").exit_code == 2
    assert run("diff", device, real.url, "--confirm", 'POST /rpc json {"method": "get"}').exit_code == 0
    assert sent(real) == ['POST /rpc {"method":"get"}']


@pytest.mark.posix_only("a pseudo-terminal")
def test_a_terminal_is_asked_once(feeder, real):
    def diff(typed, *options):
        ours, theirs = os.openpty()
        os.write(ours, typed)
        command = [*COMMAND, "diff", feeder, real.url, *options]
        done = subprocess.run(command, stdin=theirs, capture_output=True, text=True, timeout=60)
        os.close(ours)
        os.close(theirs)
        return done.stderr

    assert "   2  GET /dispense\n" in diff(b"yes\n1 4\n1\n")
    assert sent(real) == ["GET /status"]
    assert (diff(b"all\n"), sent(real)) == ("", ["GET /status"])
    diff(b"2-3\n", "--ask")
    assert sent(real) == ["GET /dispense", "GET /valve/drain"]


def test_the_marks_that_a_recorder_guessed_count_for_nothing(real, folder, tmp_path):
    old = shutil.copytree(Path(__file__).parents[2] / "test/fixtures/recorded/nginx", tmp_path / "old")
    assert (run("diff", old, real.url).exit_code, sent(real)) == (2, [])
    added_to = """
        http:
          - {when: GET /status, read: true, reply: {json: {n: 1}}}
          - {when: "GET /dispense?", read: true, reply: {file: bodies/get-dispense.json}}
    """
    run("diff", folder(added_to, {"bodies/get-dispense.json": "{}"}), real.url)
    assert sent(real) == ["GET /status"]


def test_neither_a_challenge_nor_a_redirect_leads_to_another_request(feeder, lan):
    moved = {"status": 307, "headers": {"Location": "/dispense"}}
    auth = {"scheme": "digest", "user": "me", "password": "s3cret"}
    real = lan.add({"http": {"auth": auth, "rules": [{"reply": moved}]}})
    assert "now 307" in run("diff", feeder, real.url, "--confirm", "GET /status", "-u", "me:s3cret").output
    assert set(sent(real)) == {"GET /status"}


@pytest.mark.parametrize("name", ["shelly", "wiz"])
def test_a_bundled_device_is_listed(name, real):
    result = run("diff", name, real.url, "--list")
    assert (result.exit_code, {line[0] for line in result.output.splitlines()}, sent(real)) == (0, {"?"}, [])
