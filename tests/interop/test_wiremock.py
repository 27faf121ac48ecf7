"""WireMock 3 and fakelan get the same folder and the same requests."""

import http.client
import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import requests

from support import needs
from support.captures import imported
from support.origin import CALLS, answers, origin
from support.wiremock_table import FILES, TABLE

BUILD = Path(__file__).parents[2] / ".tools/capture-tools/node_modules/wiremock/build"


@pytest.fixture
def wiremock(tmp_path):
    """The address of a WireMock that serves the table from tmp_path/stubs."""
    jar = next(BUILD.glob("*.jar"), None) or needs.missing(".ci/install.d/capture-tools")
    files = {f"__files/{name}": text for name, text in FILES.items()}
    for number, (mappings, _) in enumerate(TABLE):
        text = json.dumps({"mappings": mappings}).replace('"@', f'"/{number}')
        text = text.replace("|@", f"|/{number}").replace(")@", f")/{number}")
        files[f"mappings/{number}.json"] = f"// row {number}\n{text}"
    for name, text in files.items():
        (path := tmp_path / "stubs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    command = [needs.tool("java"), "-XX:TieredStopAtLevel=1", "-jar", jar, "--root-dir", tmp_path / "stubs"]
    command += ["--port", "0", "--bind-address", "127.0.0.1", "--proxy-pass-through", "false"]
    command += ["--disable-request-logging"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "127.0.0.1:" + next(line.split()[1] for line in process.stdout if line.startswith("port:"))
        finally:
            process.kill()


def ask(address, line, body="", headers=()):
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.putrequest(*line.split(" "))
        for pair in [*headers, ("Content-Length", len(body.encode()))]:
            connection.putheader(*pair)
        connection.endheaders(body.encode())
        try:
            reply = connection.getresponse()
            content = reply.read()
        except (http.client.HTTPException, ConnectionError):
            return "broken"
    own = [pair for pair in reply.getheaders() if pair[0].startswith("X-")]
    return "miss" if reply.status == 404 else (reply.status, own, content)


def table_answers(address):
    found = []
    for number, (mappings, calls) in enumerate(TABLE):
        for line, *rest in ([call] if isinstance(call, str) else call for call in calls):
            found.append((str(mappings), line, rest, ask(address, line.replace("@", f"/{number}"), *rest)))
    return found


@pytest.mark.timeout(300)
def test_mappings_answer_as_wiremock_does(lan, tmp_path, capsys, wiremock):
    lan.expect_unmatched()
    expected = table_answers(wiremock)
    assert {"miss", "broken", (200, (), b"hit")} <= {
        answer if isinstance(answer, str) else (answer[0], tuple(answer[1]), answer[2])
        for *_, answer in expected
    }
    for source in (tmp_path / "stubs", imported(tmp_path / "stubs", "--no-redact")):
        got = table_answers(lan.add(source).address)
        assert capsys.readouterr().err == ""
        differences = [
            f"{theirs}, got {ours[-1]}" for theirs, ours in zip(expected, got, strict=True) if theirs != ours
        ]
        assert not differences, "\n".join(differences)

    # The same JVM then records a real server.
    admin = f"http://{wiremock}/__admin"
    requests.delete(f"{admin}/requests").raise_for_status()
    with origin() as url:
        expected = answers(url, CALLS)
        requests.post(f"{admin}/recordings/start", json={"targetBaseUrl": url}).raise_for_status()
        answers(f"http://{wiremock}", CALLS)
        requests.post(f"{admin}/recordings/stop").raise_for_status()
    replayed = answers(f"http://{wiremock}", CALLS)
    assert sum(theirs == real for theirs, real in zip(replayed, expected, strict=True)) > 20
    for source in (tmp_path / "stubs", imported(tmp_path / "stubs", "--keep-unreadable", "--force")):
        assert answers(lan.add(source).url, CALLS) == replayed
        assert capsys.readouterr().err == ""
