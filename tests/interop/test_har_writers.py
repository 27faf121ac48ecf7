"""HAR files that Chromium's DevTools, Playwright and Polly write in the test."""

import os
import subprocess
from pathlib import Path

import pytest
import requests
from websockets.sync.client import connect

from support import needs
from support.captures import imported, run
from support.origin import answers, calls_as_json, origin

SCRIPTS = Path(__file__).with_name("capture_tools")
MODULES = Path(__file__).parents[2] / ".tools/capture-tools/node_modules"


def node(script, *arguments, **options):
    if not MODULES.is_dir():
        needs.missing(".ci/install.d/capture-tools")
    command = [needs.tool("node"), SCRIPTS / script, *arguments]
    subprocess.run(command, env={**os.environ, "NODE_PATH": str(MODULES)}, check=True, timeout=240, **options)


@pytest.mark.timeout(300)
def test_a_browsers_har_answers_as_the_server_did(lan, tmp_path):
    needs.isolation()  # a browser may call home
    with origin() as url:
        expected = answers(url)
        node("browser.cjs", needs.tool("chromium"), url, tmp_path)
    for name in ("devtools.har", "full.har", "minimal.har", "attached/attached.har", "archive.zip"):
        for source in (tmp_path / name, imported(tmp_path / name, "--keep-unreadable")):
            device = lan.add(source)
            assert answers(device.url) == expected, source
            with connect(f"ws://{device.address}/socket", proxy=None) as socket:
                socket.send("ping")
                assert socket.recv(5) == "pong"

    report = run("import", tmp_path / "omitted.har", "-o", tmp_path / "omitted").output
    assert "the reply's body was not saved" in report
    assert "the WebSocket's messages were not saved" in report
    lan.expect_unmatched()
    assert requests.get(f"{lan.add(tmp_path / 'omitted').url}/chunks").status_code == 404


@pytest.mark.parametrize("adapter", ["node-http", "fetch"])
def test_pollys_har_answers_as_the_server_did(lan, tmp_path, adapter):
    with origin() as url:
        expected = [answer[1:] for answer in answers(url)]
        node("polly.cjs", adapter, url, tmp_path, input=calls_as_json().encode())
    [har] = tmp_path.rglob("*.har")
    for source in (har, imported(har, "--keep-unreadable")):
        assert [answer[1:] for answer in answers(lan.add(source).url)] == expected
