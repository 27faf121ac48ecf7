import os
import socket
from urllib.parse import urlsplit

import pytest
import requests

from support import needs, wire
from support.cli import fakelan
from support.control import server


def send(served, request):
    address = urlsplit(served.ready["control"])
    with socket.create_connection((address.hostname, address.port), 10) as sock:
        sock.sendall(request)
        return wire.read_all(sock)


@pytest.mark.parametrize(
    ("headers", "error"),
    [
        ({"Origin": "https://other.example"}, "another origin ('https://other.example')"),
        ({"Origin": "null"}, "another origin"),
        ({"Origin": "http://127.0.0.1:1"}, "another origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "another origin"),
        ({"Host": "other.example"}, "the Host 'other.example' is not this server's"),
        ({"Host": "127.0.0.1.other.example:80"}, "the Host"),
        ({"Host": "other.example", "Origin": "http://other.example"}, "the Host"),
    ],
)
def test_a_foreign_page_is_refused(api, headers, error):
    for method, path in [("POST", "/devices/plug/offline"), ("GET", "/journal"), ("OPTIONS", "/devices")]:
        reply = api.request(method, path, headers=headers)
        assert reply.status_code == 403
        assert error in reply.json()["error"]
        assert "access-control-allow-origin" not in reply.headers
    assert api.get("/devices/plug").json()["online"]


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_its_own_page_is_let_in_even_through_a_forwarded_port(api, host):
    assert api.get("/devices", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_another_site_may_link_to_the_dashboard_but_not_frame_it(served):
    page = requests.get(served.ready["control"], headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_off_loopback_a_token_is_made_and_needed(plug_folder):
    needs.isolation()
    with server(plug_folder, "--control-host", "0.0.0.0") as served:
        token = served.ready["token"]
        for wrong in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Basic {token}"}):
            for path in ("/devices", "/journal/stream"):
                reply = served.api.get(path, headers=wrong)
                assert reply.status_code == 401
                assert "needs its token" in reply.json()["error"]
        assert served.api.get("/health").status_code == 200
        right = {"Authorization": f"Bearer {token}", "Host": "fakelan:8000"}
        assert served.api.get("/devices", headers=right).status_code == 200
        assert (
            served.api.get("/devices", headers={**right, "Origin": "http://other.example"}).status_code == 403
        )


def test_a_token_from_the_environment_is_needed_and_not_printed(plug_folder):
    with server(plug_folder, env={**os.environ, "FAKELAN_CONTROL_TOKEN": "s3cret"}) as served:
        assert "s3cret" not in str(served.ready)
        assert served.api.get("/devices").status_code == 401
        assert served.api.get("/devices", headers={"Authorization": "Bearer s3cret"}).status_code == 200


def test_a_token_that_no_header_could_carry_is_refused(plug_folder):
    result = fakelan("serve", plug_folder, "--token", "two words")
    assert (result.returncode, result.stdout) == (1, "")
    assert "no spaces" in result.stderr


def test_the_control_port_stays_on_loopback_when_devices_leave_it(plug_folder):
    needs.isolation()
    with server(plug_folder, "--host", "0.0.0.0") as served:
        assert requests.get(f"{served.url.replace('.0.1', '.0.2')}/status").ok
        with pytest.raises(requests.ConnectionError):
            requests.get(served.ready["control"].replace(".0.1", ".0.2"))


def test_a_folder_that_was_not_named_is_never_loaded(api, plug_folder, folder):
    other = folder(files={"device.py": "open(__file__ + '.ran', 'w').close()"})
    for source in (
        str(other),
        os.path.relpath(other),
        f"plug/../{other.name}",
        "wled/..",
        str(plug_folder),
        ".",
    ):
        reply = api.post("/devices", json={"source": source})
        assert reply.status_code == 403
        assert "neither bundled nor named at the start" in reply.json()["error"]
    assert api.post("/devices", json={"source": "wled", "fixtures": str(other)}).status_code == 400
    assert not (other / "device.py.ran").exists()


def test_no_file_outside_the_folder_is_read(served, api, plug_folder):
    secret = plug_folder.parent / "secret.json"
    secret.write_text('"private"')
    for name in ("../secret.json", str(secret), "device.yaml"):
        for path, body in [
            ("rules", {"reply": {"file": name}}),
            ("rules", {"reply": {"template": name}}),
            ("overlay", {"state": {"copy": {"file": name}}}),
        ]:
            reply = api.post(f"/devices/plug/{path}", json=body)
            assert reply.status_code == 400
            assert "files outside the folder are never read" in reply.json()["error"]
    for reply in ({"file": "{{ request.query.name }}"}, {"text": "{% include request.query.name %}"}):
        api.post("/devices/plug/rules", json={"reply": reply}).raise_for_status()
        answer = requests.get(served.url, params={"name": str(secret)})
        assert not answer.ok
        assert "private" not in answer.text


@pytest.mark.parametrize("path", ["/../app.py", "/%2e%2e/app.py", "/..%2fapp.py", "/dashboard/../app.py"])
def test_the_dashboard_serves_only_its_own_files(served, path):
    reply = send(served, f"GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode())
    assert reply.startswith(b"HTTP/1.1 404")


def test_a_rule_runs_no_code(served, api):
    reply = api.post("/devices/plug/rules", json={"handler": "print"})
    assert (reply.status_code, "needs a device.py" in reply.json()["error"]) == (400, True)
    for template in ("{{ request.__class__.__name__ }}", "{{ request['__init__'].__globals__ | length }}"):
        api.post("/devices/plug/rules", json={"reply": {"text": template}}).raise_for_status()
        assert requests.get(served.url).status_code == 500


def test_a_push_off_loopback_is_refused(api):
    needs.isolation()
    reply = api.post("/devices/plug/push", json={"to": "udp://192.0.2.1:9", "text": "hi"})
    assert (reply.status_code, "192.0.2.1 is not on loopback" in reply.json()["error"]) == (400, True)


def test_a_large_or_malformed_request_is_refused(served, api):
    reply = api.put("/devices/plug/state", content=b" " * (16 * 1024 * 1024 + 1))
    assert (reply.status_code, reply.json()["error"]) == (
        413,
        "request body: over the limit of 16777216 bytes",
    )
    assert b" 400 " in send(served, b"not http\r\n\r\n")
    assert api.get("/nothing").json()["error"].startswith("no route GET /api/nothing")
    assert api.get("/devices/plug/offline").headers["Allow"] == "POST"
