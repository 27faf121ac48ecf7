"""What a tool saves in its own way is replayed as it was sent, or listed."""

import json
import socket
import zipfile
from email.utils import parsedate_to_datetime

import dpkt
import pytest
import requests

from support.captures import HOST, Wire, contents, entry, har, imported, run


def report(source):
    return run("import", source, "-o", source.with_name("out")).output


def with_content(item, **content):
    item["response"]["content"] = content
    return item


def test_a_recorded_date_follows_the_clock_and_repeats_collapse(lan, clock, tmp_path):
    items = [entry("/a", "x", headers=[("Date", f"Mon, 04 Mar 2024 10:00:0{n} GMT")], at=n) for n in range(3)]
    folder = imported(har(tmp_path, *items))
    assert b"sequence" not in contents(folder)["device.yaml"]
    url = lan.add(folder).url
    for _ in range(2):
        date = requests.get(f"{url}/a").headers["Date"]
        assert (parsedate_to_datetime(date).timestamp(), date[-4:]) == (int(clock.now()), " GMT")
        clock.advance(86400)


def test_a_client_with_a_cache_sees_the_recorded_change(lan, tmp_path):
    cached = [("If-None-Match", '"1"')]
    items = [
        entry("/a", "old", status=304, request_headers=cached),
        entry("/a", "new", request_headers=cached, at=1),
        entry("/b", status=304, request_headers=cached, at=2),
    ]
    assert "kept entry 2: the capture has only a 304" in report(har(tmp_path, *items))
    url = lan.add(tmp_path / "out").url
    assert [requests.get(f"{url}/a", headers=dict(cached)).status_code for _ in range(2)] == [304, 200]
    assert [requests.get(f"{url}/a").text for _ in range(2)] == ["old", "new"]
    lan.expect_unmatched()
    assert requests.get(f"{url}/b").status_code == 404


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"size": 0, "comment": "Response bodies are not included."}, "was not saved"),
        ({"size": -1}, "was not saved"),
        ({"text": "\ufffdPNG", "size": 4, "mimeType": "image/png"}, "was saved as text"),
        ({"text": "a" * 2**20, "size": 2**21}, "was cut at 1 MiB"),
        ({"text": '{"a": "bc"}', "encoding": "base64"}, "labelled base64, and is not"),
        ({"_file": "../outside.txt"}, "is not beside the HAR file"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_body_that_cannot_be_had_is_listed(tmp_path, content, cause):
    (tmp_path / "outside.txt").write_text("not for the device")
    (folder := tmp_path / "saved").mkdir()
    assert cause in report(har(folder, with_content(entry("/a"), **content)))


@pytest.mark.parametrize(
    ("media_type", "text", "size", "sent"),
    [
        ("text/plain; charset=iso-8859-1; a=b", "€ü", 0, b"\x80\xfc"),
        ("text/plain; charset=iso-8859-1", "ü", 2, "ü".encode()),
        ("text/xml", '<?xml encoding="koi8-r"?>ж', 0, '<?xml encoding="koi8-r"?>ж'.encode("koi8-r")),
        ("text/plain; charset=unheard-of", "ü", 0, "ü".encode()),
    ],
)
def test_text_is_sent_in_its_original_charset(lan, tmp_path, media_type, text, size, sent):
    item = with_content(entry("/a", headers=[("Content-Type", media_type)]), text=text, size=size)
    assert requests.get(f"{lan.add(har(tmp_path, item)).url}/a").content == sent


def test_a_header_that_cannot_be_sent_is_listed(tmp_path):
    assert "kept entry 0: a header with an invalid name" in report(
        har(tmp_path, entry("/", headers=[("a b", "c")]))
    )


def test_a_mapping_may_start_with_a_comment(lan, tmp_path):
    (tmp_path / "m.json").write_text("// teapot\n{'request': {}, 'response': {'status': 418}}")
    assert requests.get(lan.add(tmp_path / "m.json").url).status_code == 418


def test_an_archive_with_no_har_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "trace.zip", "w") as archive:
        archive.writestr("trace.network", "")
    assert "must hold one .har file" in report(tmp_path / "trace.zip")


def test_an_older_cassette_keeps_headers_that_have_python_tags(lan, tmp_path):
    (tmp_path / "old.yaml").write_text("""interactions:
- request: {method: POST, uri: "http://lamp/a", headers: {}, body: !!python/object:aiohttp.FormData {a: b}}
  response:
    status: {code: 200, message: OK}
    headers:
      ? !!python/object/new:multidict._multidict.istr [X-Power]
      : 0
    body: {string: done}
""")
    assert requests.post(f"{lan.add(tmp_path / 'old.yaml').url}/a", "any").headers["X-Power"] == "0"


def stubs(tmp_path, *mappings):
    (tmp_path / "stubs/mappings").mkdir(parents=True)
    (tmp_path / "stubs/mappings/a.json").write_text(json.dumps({"mappings": mappings}))
    return tmp_path / "stubs"


def test_each_mapping_that_is_not_served_is_listed_with_its_cause(tmp_path):
    templated = {"body": "{{request.path}}"}
    folder = stubs(
        tmp_path,
        {"request": {}, "response": templated},
        {"request": {}, "response": {**templated, "transformers": ["response-template"]}},
        {"request": {"bodyPatterns": [{"matchesJsonPath": "$..a"}]}},
        {"request": {"urlPattern": "/[a[b]]"}},
        {"request": {"host": {"equalTo": "a"}}},
    )
    (folder / "mappings/b.json").write_text("{\n,}")
    assert [line.split(" mappings/")[1] for line in report(folder).splitlines()[:-1]] == [
        "a.json[0]: its template is sent as text, as WireMock does without --global-response-templating",
        "b.json: not valid JSON at line 2",
        "a.json[1]: fakelan has no equivalent of Handlebars templates",
        "a.json[2]: its JSONPath is more than keys, indexes and one last test for equality",
        "a.json[3]: its regular expression needs Java",
        "a.json[4]: fakelan has no equivalent of host",
    ]


SECRET = "x9k2-m4q7-zz81"
LOGIN = {"user": "ann", "password": SECRET, "scopes": ["a"]}


@pytest.mark.parametrize(
    ("conditions", "sent"),
    [
        ({"bodyPatterns": [{"equalToJson": LOGIN}]}, {"json": LOGIN}),
        ({"bodyPatterns": [{"equalToJson": json.dumps(LOGIN), "ignoreArrayOrder": True}]}, {"json": LOGIN}),
        (
            {"queryParameters": {"token": {"hasExactly": [{"equalTo": SECRET}]}}},
            {"params": {"token": SECRET}},
        ),
        ({"formParameters": {"password": {"contains": SECRET}}}, {"data": {"password": SECRET}}),
        ({"headers": {"X-Api-Key": {"matches": SECRET}}}, {"headers": {"X-Api-Key": SECRET}}),
        ({"cookies": {"session": {"equalTo": SECRET}}}, {"cookies": {"session": SECRET}}),
        ({"url": f"/?token={SECRET}&a=1"}, {"params": {"token": SECRET, "a": 1}}),
        ({"urlPattern": rf"/\?token={SECRET}&a=\d"}, {"params": {"token": SECRET, "a": 1}}),
        ({"bodyPatterns": [{"contains": f"password={SECRET}"}]}, {"data": {"password": SECRET}}),
        ({"bodyPatterns": [{"equalTo": f"a=1&password={SECRET}"}]}, {"data": {"a": 1, "password": SECRET}}),
        (
            {"bodyPatterns": [{"matchesJsonPath": {"expression": "$.password", "equalTo": SECRET}}]},
            {"json": LOGIN},
        ),
        ({"bodyPatterns": [{"matchesJsonPath": f"$[?(@.password == '{SECRET}')]"}]}, {"json": LOGIN}),
        (
            {"bodyPatterns": [{"equalToXml": f"<a><password>{SECRET}</password></a>"}]},
            {"data": f"<a><password>{SECRET}</password></a>"},
        ),
    ],
)
def test_a_secret_in_a_matcher_is_not_written_and_still_matches(lan, tmp_path, conditions, sent):
    folder = imported(stubs(tmp_path, {"request": conditions, "response": {"status": 202}}))
    assert "m4q7" not in str(contents(folder))
    assert requests.post(lan.add(folder).url, **sent).status_code == 202


@pytest.mark.parametrize("cut", [2, 3], ids=["request", "reply"])
def test_a_datagram_cut_by_the_snap_length_is_listed(lan, tmp_path, cut):
    capture = Wire()
    for number, text in enumerate((b"power?", b"on", b"everything?", b"a long answer")):
        capture.udp(number % 2 == 0, text)
    capture.packets[cut] = capture.packets[cut][:-4]
    assert f"left out packet {cut + 1}: the snap length cut it" in report(capture.save(tmp_path / "a.pcap"))
    written = b"".join(contents(tmp_path / "out").values())
    assert b"every" not in written
    assert b"long" not in written
    device = lan.add(tmp_path / "out")
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        client.sendto(b"power?", (device.host, device.ports["udp"]))
        assert client.recv(100) == b"on"


def test_a_last_segment_cut_by_the_snap_length_is_no_whole_reply(tmp_path):
    capture = Wire()
    capture.tcp(True, b"GET / HTTP/1.0\r\n\r\n")
    capture.tcp(False, b"HTTP/1.0 200 OK\r\n\r\nuntil the close", fin=True)
    capture.packets[1] = capture.packets[1][:-4]
    output = report(capture.save(tmp_path / "a.pcap"))
    assert "nothing to serve" in output
    assert "the snap length cut it" in output


def test_a_datagram_in_ipv6_fragments_is_put_together(tmp_path):
    client, device = (socket.inet_pton(socket.AF_INET6, f"fd00::{n}") for n in (1, 2))

    def frame(source, destination, protocol, payload):
        head = dpkt.ip6.IP6(src=source, dst=destination, nxt=protocol, plen=len(payload)).pack_hdr()
        return bytes(12) + b"\x86\xdd" + head + payload

    capture = Wire()
    answer = bytes(dpkt.udp.UDP(sport=4001, dport=50000, ulen=32, data=b"in two pieces, 24 bytes."))
    capture.packets = [
        frame(client, device, 17, bytes(dpkt.udp.UDP(sport=50000, dport=4001, ulen=10, data=b"hi"))),
        frame(device, client, 44, b"\x11\0\0\x01\0\0\0\7" + answer[:16]),
        frame(device, client, 44, b"\x11\0\0\x10\0\0\0\7" + answer[16:]),
    ]
    assert b"in two pieces, 24 bytes." in contents(imported(capture.save(tmp_path / "a.pcap"))).values()


def test_a_routers_embedded_devices_are_answered(lan, tmp_path):
    targets = {
        "urn:schemas-upnp-org:device:WANDevice:1": "uuid:wan",
        "urn:schemas-upnp-org:service:WANIPConnection:1": "uuid:link",
        "upnp:rootdevice": "uuid:router",
    }
    capture = Wire()
    for target, udn in targets.items():
        lines = [f"ST: {target}", f"USN: {udn}::{target}", f"LOCATION: http://{HOST}:5000/root.xml"]
        answer = "\r\n".join(["HTTP/1.1 200 OK", "DATE: Mon, 04 Mar 2024 10:00:00 GMT", *lines, "", ""])
        capture.udp(False, answer.encode(), device_port=1900)
    device = lan.add(capture.save(tmp_path / "router.pcap"))
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        for target, udn in reversed(targets.items()):
            search = f'M-SEARCH * HTTP/1.1\r\nMAN: "ssdp:discover"\r\nMX: 0\r\nST: {target}\r\n\r\n'
            client.sendto(search.encode(), (device.host, device.ports["ssdp"]))
            answer = client.recv(9000).decode()
            assert f"USN: {udn}::{target}" in answer
            assert f":{device.port}/root.xml" in answer
