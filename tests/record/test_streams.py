"""The stream readers lose no byte, however it is split and whatever it is."""

from hypothesis import given
from hypothesis import strategies as st

from fakelan._recording.http_stream import End, HttpStream
from fakelan._recording.websocket_stream import WebSocketStream

HTTP = [
    *(b"HTTP/1.1 200 OK", b"HTTP/1.1 204", b"GET / HTTP/1.1", b"\r\n", b"\n", b"\r\n\r\n", b"hi", b"\xff"),
    *(b"\r\nContent-Length: 2", b"\r\nTransfer-Encoding: chunked\r\n\r\n", b"2\r\nhi\r\n", b"0\r\n", b"2"),
]
FRAMES = [
    b"\x81\x02hi",
    b"\x01\x01a",
    b"\x80\x01b",
    b"\x81\x81maskx",
    b"\xc1\x01\xff",
    b"\x82\x7e\0\1z",
    b"\x83",
    b"\x89\0",
    b"\0",
]


def split(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)] + [b""]


@given(st.lists(st.sampled_from(HTTP), max_size=14).map(b"".join), st.integers(1, 40), st.booleans())
def test_http(data, size, replies):
    stream, events = HttpStream(replies=replies), []
    for part in split(data, size):
        stream.feed(part)
        events += iter(stream.next, None)
    assert b"".join(event.raw for event in events if not isinstance(event, End)) == data
    assert not data or isinstance(events[-1], End)


def test_a_ping_between_fragments_keeps_its_place():
    units = list(WebSocketStream().feed(b"\x01\x01a\x89\0\x80\x01b"))
    assert [unit[:3] for unit in units] == [
        (b"\x01\x01a", None, b""),
        (b"\x89\0", 9, b""),
        (b"\x80\x01b", 1, b"ab"),
    ]


@given(st.lists(st.sampled_from(FRAMES), max_size=8).map(b"".join), st.integers(1, 9))
def test_websocket(data, size):
    stream = WebSocketStream()
    assert b"".join(unit.raw for part in split(data, size) for unit in stream.feed(part)) == data
