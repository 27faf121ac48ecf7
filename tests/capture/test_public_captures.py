"""Files as other projects' tools export them. Expected bodies are read without fakelan's importers."""

import base64
import gzip
import json
import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
import requests
import yaml
from websockets.sync.client import connect

from fakelan import FixtureError
from support import needs
from support.captures import run

HARS = """mitm-charles mitm-insomnia mitm-with-bom msw-request-order msw-request-parameters msw-response-binary
msw-response-compressed msw-response-cookies msw-response-status-304 msw-response-stream""".split()  # noqa: SIM905
REFUSED = {
    "har/harviewer-issue-49-chrome51.har": "entry 0: the reply's body was not saved",
    "har/msw-response-error.har": "entry 0: the request got no reply",
    "har/msw-response-status-101.har": "status 101 is not a final reply",
    "pcap/pcpp-null_loopback.pcap": "packet 1: its start is missing",
    "pcap/pcpp-sll2.pcap": "TLS can't be read",
}


@pytest.fixture
def captures():
    return needs.outside_data("captures")


@pytest.fixture(params=["served", "imported"])
def start(request, lan, tmp_path):
    def start(path, pick=None):
        if request.param == "served":
            return lan.add(path, pick=pick)
        result = run(
            "import", path, "-o", tmp_path / "out", "--keep-unreadable", *(["--pick", pick] if pick else [])
        )
        assert result.exit_code == 0, result.output
        assert "warning" not in run("check", tmp_path / "out").output
        return lan.add(tmp_path / "out")

    return start


def readdressed(body, host, device):
    body = re.sub(rb"https?://%b(?![\w.-])" % re.escape(host.encode()), device.url.encode(), body)
    return re.sub(rb"(?<![\w.-])%b(?![\w-])" % re.escape(host.encode()), device.host.encode(), body)


@pytest.mark.parametrize("name", HARS)
def test_har(captures, start, name):
    device = start(path := captures / f"har/{name}.har")
    for entry in json.loads(path.read_bytes())["log"]["entries"]:
        request, recorded = entry["request"], entry["response"]
        url, text = urlsplit(request["url"]), recorded["content"]["text"]
        body = base64.b64decode(text) if recorded["content"].get("encoding") else text.encode()
        sent = request.get("postData", {}).get("text", "").encode()
        reply = requests.request(request["method"], f"{device.url}{url.path}?{url.query}", data=sent)
        assert reply.status_code == recorded["status"]
        assert reply.content == (b"" if reply.status_code == 304 else readdressed(body, url.hostname, device))


def test_har_with_websockets(captures, start):
    url = start(captures / "har/mitm-export-websocket.har").url.replace("http", "ws")
    keyed = ("?api_key=mine&notify_self", "Unknown api key")
    for query, error in (keyed, keyed, ("", "Missing apiKey")):
        with connect(f"{url}/v3/channel_123{query}", proxy=None) as ws:
            assert json.loads(ws.recv(5)) == {"error": error}


@pytest.mark.parametrize("name", ["new_cassette.json", "new_cassette.yaml", "old_cassette.yaml"])
def test_cassette(captures, start, name):
    assert requests.get(start(captures / f"vcr/vcrpy-{name}").url + "/ip").json() == {
        "origin": "203.0.113.194"
    }


@pytest.mark.parametrize("name", ["httpx_old_format", "requests"])
def test_cassette_with_gzip(captures, start, name):
    device = start(path := captures / f"vcr/vcrpy-gzip_{name}.yaml")
    recorded = yaml.safe_load(path.read_bytes())["interactions"][0]["response"]
    body = (
        recorded["content"].encode() if "content" in recorded else gzip.decompress(recorded["body"]["string"])
    )
    served = requests.get(device.url + "/gzip").json()
    assert {**served, "origin": ""} == {**json.loads(readdressed(body, "httpbin.org", device)), "origin": ""}


def test_wiremock(captures, start):
    url = start(captures / "wiremock").url
    files = {"image-file": "favicon3.png", "text-file": "body.txt"}
    files |= dict.fromkeys(["binary-file-from-header", "text-file-from-header"], "body.unknown")
    assert requests.delete(f"{url}/remote-load/1").text == "Remote load 1"
    assert requests.get(f"{url}/remote-load/2?a", headers={"Accept": "a, text/plain"}).text == "Remote load 2"
    assert requests.get(f"{url}/todo/items").text == "<items><item>Buy milk</item></items>"
    assert requests.post(f"{url}/todo/items", "Cancel newspaper subscription!").status_code == 201
    for path, name in {**files, "todo/items": "body.xml"}.items():
        assert requests.get(f"{url}/{path}").content == (captures / "wiremock/__files" / name).read_bytes()


@pytest.mark.parametrize("name", ["one_http_stream_fin", "one_ipv6_http_stream"])
def test_pcap(captures, lan, tmp_path, name):
    device = lan.add(path := captures / f"pcap/pcpp-{name}.pcap")
    command = [needs.tool("tshark"), "-n", "-r", path, "--export-objects", f"http,{tmp_path}"]
    command += ["-Y", "http.request", "-T", "fields", "-e", "http.request.uri", "-e", "http.host"]
    lines = subprocess.check_output(command, text=True, timeout=60).splitlines()
    assert lines
    for uri, host in map(str.split, lines):
        body = (tmp_path / uri.split("/")[-1]).read_bytes()
        assert requests.get(device.url + uri).content == readdressed(body, host, device)


def test_pcap_with_ssdp(captures, start):
    device = start(captures / "pcap/ipfixprobe-ssdp.pcap", "fe80::6588:f9f8:f782:6b36")
    search = b'M-SEARCH * HTTP/1.1\r\nMAN: "ssdp:discover"\r\nMX: 0\r\nST: %b\r\n\r\n'
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        client.sendto(
            search % b"urn:schemas-upnp-org:service:ConnectionManager:1", (device.host, device.ports["ssdp"])
        )
        assert f":{device.port}/upnphost/udhisapi.dll?content=uuid:" in client.recv(9000).decode()


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_a_capture_with_nothing_to_serve_is_refused(captures, lan, name, cause):
    with pytest.raises(FixtureError, match=f"(?s)nothing to serve.*{cause}"):
        lan.add(captures / name)
