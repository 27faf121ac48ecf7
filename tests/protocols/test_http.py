import gzip
import http.client

import aiohttp
import httpx
import pytest
import requests

import fakelan
from fakelan import Reply
from support.wire import exchange, is_silent, read_all, read_until, tcp

ALL_BYTES = bytes(range(256))
GET = b"GET /x HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
def echo(lan):
    device = lan.add()
    device.on().call(lambda request: Reply(bytes=request.body))
    device.on("GET /x").reply(text="hi")
    return device


def test_keep_alive_uses_one_connection(echo):
    with requests.Session() as session:
        assert [session.get(f"{echo.url}/x").text for _ in range(3)] == ["hi"] * 3
    assert len({entry.peer for entry in echo.journal}) == 1


def test_pipelined_replies_keep_their_order_behind_a_held_one(lan):
    device = lan.add()
    for name in "abc":
        device.on(f"GET /{name}").reply(text=name.upper() * 3)
    hold = device.fault("hold", when="GET /a")
    with tcp(device) as sock:
        sock.sendall(b"".join(b"GET /%b HTTP/1.1\r\n\r\n" % name for name in (b"a", b"b", b"c")))
        assert is_silent(sock, device)
        hold.release()
        data = read_until(sock, b"CCC")
    assert data.index(b"AAA") < data.index(b"BBB")


@pytest.mark.parametrize("head", [b"GET /x HTTP/1.0\r\n", b"GET /x HTTP/1.1\r\nConnection: close\r\n"])
def test_closes_when_the_client_expects_it(echo, head):
    with tcp(echo) as sock:
        sock.sendall(head + b"\r\n")
        assert read_all(sock).endswith(b"Connection: close\r\n\r\nhi")


def test_http_1_0_keep_alive(echo):
    with tcp(echo) as sock:
        for _ in range(2):
            sock.sendall(b"GET /x HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
            assert b"Connection: keep-alive" in read_until(sock, b"hi")


def test_a_request_that_comes_byte_by_byte(echo):
    with tcp(echo) as sock:
        for byte in b"POST /e HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc":
            sock.sendall(bytes([byte]))
            echo.journal.recent()
        read_until(sock, b"abc")
    assert echo.journal[0].request.path == "/e"


def test_a_body_that_looks_like_an_earlier_request_is_a_body(echo):
    with tcp(echo) as sock:
        sock.sendall(GET)
        read_until(sock, b"hi")
        sock.sendall(b"POST /e HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(GET))
        assert is_silent(sock, echo)
        sock.sendall(GET)
        read_until(sock, GET)


def test_a_repeated_request_sees_new_rules(echo):
    assert exchange(echo, GET).endswith(b"hi")
    echo.on("GET /x").reply(text="new")
    assert exchange(echo, GET).endswith(b"new")


def test_chunked_request(echo):
    assert requests.post(echo.url, data=iter([b"ab", b"cd"])).content == b"abcd"


def test_gzipped_request_is_matched_unpacked(lan):
    device = lan.add()
    device.on("POST /write", json={"a": 1}).reply(status=204)
    response = requests.post(
        f"{device.url}/write", gzip.compress(b'{"a": 1}'), headers={"Content-Encoding": "gzip"}
    )
    assert response.status_code == 204


def test_expect_100_continue(echo):
    with tcp(echo) as sock:
        sock.sendall(b"PUT /e HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert read_until(sock, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        sock.sendall(b"ok")
        assert read_until(sock, b"\r\n\r\nok").startswith(b"HTTP/1.1 200 OK")


def test_head_gets_the_length_and_no_body(lan):
    device = lan.add({"http": [{"when": "GET /x", "reply": {"text": "hello"}}]})
    wire = exchange(device, b"HEAD /x HTTP/1.1\r\n\r\n" + GET)
    assert wire.count(b"Content-Length: 5") == 2
    assert wire.count(b"hello") == 1


def test_an_offer_of_http2_is_declined_and_the_body_kept(echo):
    head = b"POST /e HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 4\r\n\r\n"
    wire = exchange(echo, head + b"body" + GET)
    assert b"\r\n\r\nbody" in wire
    assert wire.endswith(b"hi")


def test_headers_keep_their_order_and_case(lan):
    headers = [
        {"x-B": "1"},
        {"content-length": "999"},
        {"Set-Cookie": "a=1"},
        {"X-a": 2},
        {"Set-Cookie": "b=2"},
    ]
    device = lan.add({"http": [{"reply": {"bytes": "6869", "reason": "Fine", "headers": headers}}]})
    assert exchange(device, GET) == (
        b"HTTP/1.1 200 Fine\r\nx-B: 1\r\ncontent-length: 2\r\nSet-Cookie: a=1\r\nX-a: 2\r\nSet-Cookie: b=2\r\n"
        b"Content-Type: application/octet-stream\r\n\r\nhi"
    )


def test_every_byte_survives_a_text_label(lan, folder):
    label = "text/plain; charset=utf-8"
    device = lan.add(
        folder(
            f"""
            http:
              - when: {{request: POST /, bytes: "{ALL_BYTES.hex()}"}}
                reply: {{file: body.txt, headers: {{Content-Type: "{label}"}}}}
            """,
            {"body.txt": ALL_BYTES},
        )
    )
    response = requests.post(device.url, ALL_BYTES, headers={"Content-Type": label})
    entry = device.journal[0]
    assert response.content == entry.request.body == entry.reply.body == ALL_BYTES


def test_stored_framing_headers_give_exactly_one_framing(lan):
    device = lan.add()
    device.on("GET /x").reply(text="hi", headers={"Transfer-Encoding": "chunked", "Content-Length": "7"})
    wire = exchange(device, GET)
    assert wire.endswith(b"\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
    assert wire.lower().count(b"transfer-encoding") == 1
    assert b"content-length" not in wire.lower()
    assert requests.get(f"{device.url}/x").text == "hi"
    assert exchange(device, b"GET /x HTTP/1.0\r\n\r\n").endswith(b"Connection: close\r\n\r\nhi")


def test_framing_by_close(lan):
    device = lan.add()
    device.on().reply(text="hi", framing="close")
    response = httpx.get(device.url)
    assert (response.text, response.headers.get("content-length")) == ("hi", None)


@pytest.mark.parametrize("body", [b'{"a": 1}', gzip.compress(b'{"a": 1}')], ids=["plain", "packed"])
async def test_a_gzip_label_is_true_on_the_wire(lan, body):
    device = lan.add()
    device.on().reply(bytes=body, headers={"Content-Encoding": "gzip", "Content-Type": "application/json"})
    async with aiohttp.ClientSession() as session, session.get(device.url) as response:
        assert (
            await response.json()
            == requests.get(device.url).json()
            == httpx.get(device.url).json()
            == {"a": 1}
        )


def test_raw_bytes_are_sent_as_they_are(lan):
    sloppy = "HTTP/1.0 200 OK\nServer: x\r\n\nhi"
    device = lan.add({"http": [{"reply": {"text": sloppy, "raw": True}}]})
    with tcp(device) as sock:
        sock.sendall(GET)
        assert read_all(sock) == sloppy.encode()


@pytest.mark.parametrize("status", [204, 304])
def test_statuses_without_a_body(lan, status):
    device = lan.add()
    device.on().reply(status=status, text="never")
    assert b"never" not in exchange(device, GET)


def test_etag_and_304_follow_the_state(lan):
    device = lan.add({"state": {"n": 1}, "http": [{"reply": {"json": "{{ state.n }}", "etag": True}}]})
    known = {"If-None-Match": requests.get(device.url).headers["ETag"]}
    assert requests.get(device.url, headers=known).status_code == device.journal[-1].reply.status == 304
    device.state["n"] = 2
    assert requests.get(device.url, headers=known).json() == 2


def test_a_large_body_both_ways(echo):
    body = ALL_BYTES * 40_000
    assert requests.post(echo.url, body).content == body


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        (b"nonsense\r\n\r\n", 400, "can't read http from"),
        (b"\x16\x03\x01\x02\x00", 400, "looks like TLS"),
        (b"GET / HTTP/1.1\r\nX: " + b"a" * 70_000 + b"\r\n\r\n", 431, "over the limit of 65536"),
        (b"GET /" + b"a" * 200_000, 431, "over the limit of 65536"),
        (b"POST / HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n", 413, "body is over the limit"),
        (b"POST / HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\nno", 400, "labelled gzip"),
    ],
    ids=["nonsense", "tls", "long header", "endless line", "long body", "bad gzip"],
)
def test_bad_requests_are_refused_and_disturb_nobody(lan, echo, request_, status, cause):
    with tcp(echo) as other, tcp(echo) as sock:
        sock.sendall(request_)
        assert read_all(sock).startswith(b"HTTP/1.1 %d" % status)
        other.sendall(GET)
        read_until(other, b"hi")
    with pytest.raises(fakelan.TrafficError, match=cause):
        lan.check()


def test_a_gzip_bomb_is_refused(lan, echo):
    lan.expect_unmatched()
    bomb = gzip.compress(bytes(2**20)) * 1000
    assert requests.post(echo.url, bomb, headers={"Content-Encoding": "gzip"}).status_code == 413


def test_a_client_that_never_reads_is_not_served_further(lan):
    device = lan.add({"http": [{"reply": {"text": "{{ count }}" + "x" * 1_000_000}}]})
    with tcp(device) as sock:
        sock.sendall(GET * 100)
        assert 0 < len(device.journal) < 50


def test_client_text_cannot_split_a_header(lan):
    device = lan.add({"http": [{"reply": {"headers": {"X-Name": "{{ request.query.name }}"}}}]})
    response = requests.get(device.url, params={"name": "a\r\nSet-Cookie: b=1"})
    assert (response.status_code, response.cookies.get("b")) == (500, None)
    with pytest.raises(fakelan.TrafficError, match="can't hold a line break"):
        lan.check()


def test_ipv6_urls_are_bracketed_and_work(lan):
    device = lan.add(host="::1")
    device.on("GET /x").reply(text="hi")
    assert device.url == f"http://[::1]:{device.port}"
    assert requests.get(f"{device.url}/x").text == httpx.get(f"{device.url}/x").text == "hi"
    connection = http.client.HTTPConnection(device.address)
    connection.request("GET", "/x")
    assert connection.getresponse().read() == b"hi"
    connection.close()


def test_header_values_from_python(lan):
    device = lan.add()
    device.on().reply(headers={"Set-Cookie": ["a=1", "b=2"], "X": b"abc"})
    assert b"Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nX: abc\r\n" in exchange(device, GET)


def test_two_replies_to_one_request_are_refused(lan):
    device = lan.add()
    device.on().reply(Reply(text="a"), Reply(text="b"))
    assert exchange(device, GET).count(b"HTTP/1.1") == 1
    with pytest.raises(fakelan.TrafficError, match="has one reply"):
        lan.check()


@pytest.mark.parametrize(("target", "path"), [("http://a?x=1", "/"), ("http://a:80/b/c?x=1", "/b/c")])
def test_a_whole_url_as_the_target_keeps_its_query(lan, target, path):
    device = lan.add({"http": [{}]})
    with tcp(device) as sock:
        sock.sendall(f"GET {target} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
    request = device.wait_for().request
    assert (request.path, request.query) == (path, {"x": "1"})


def test_trailers_do_not_become_headers(lan):
    device = lan.add({"http": {"auth": {"scheme": "bearer", "tokens": "t"}, "rules": [{}]}})
    with tcp(device) as sock:
        sock.sendall(
            b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
            b"1\r\na\r\n0\r\nAuthorization: Bearer t\r\n\r\n"
        )
        assert read_until(sock, b"\r\n").startswith(b"HTTP/1.1 401")
    assert (device.journal[0].request.body, list(device.journal[0].request.headers)) == (
        b"a",
        ["transfer-encoding"],
    )
