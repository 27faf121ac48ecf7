"""The stream readers lose no byte, however it is split and whatever it is."""

from hypothesis import given
from hypothesis import strategies as st

from fakelan._format.protocols import built_in
from fakelan._recording.recorder import Recorders
from fakelan.protocol.recording import Exchange, Relay
from fakelan.protocols.http.reader import End, WireReader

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
    b"\x88\0",
    b"\x81\x01\xff",
    b"\0",
]


def split(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)] + [b""]


@given(st.lists(st.sampled_from(HTTP), max_size=14).map(b"".join), st.integers(1, 40), st.booleans())
def test_http(data, size, replies):
    stream, events = WireReader(replies=replies), []
    for part in split(data, size):
        stream.feed(part)
        events += iter(stream.next, None)
    assert b"".join(event.raw for event in events if not isinstance(event, End)) == data
    assert not data or isinstance(events[-1], End)


class Notes(Relay):
    """What a tap passed on and recorded."""

    def __init__(self, protocol):
        super().__init__()
        self.passed, self.messages, self.skipped = {True: b"", False: b""}, [], []
        recorder = Recorders(built_in())[protocol]
        self.tap = recorder.tap(recorder, self, None)

    def now(self):
        return 0

    def entry(self, label):
        return label

    def begin(self, protocol, entry, time=None):
        return Exchange(protocol=protocol, host="", port=0)

    def add(self, exchange, *messages):
        self.messages += messages

    def skip(self, entry, cause):
        self.skipped.append(cause)

    def to_device(self, data, is_for_fake=False):
        self.passed[True] += data

    def to_client(self, data, after_save=False):
        self.passed[False] += data


def test_a_ping_between_fragments_keeps_its_place():
    notes = Notes("websocket")
    notes.tap.from_device(b"\x01\x01a\x89\0")
    assert (notes.passed[False], notes.messages) == (b"\x01\x01a\x89\0", [])
    notes.tap.from_device(b"\x80\x01b")
    assert (notes.passed[False][5:], [each.body for each in notes.messages]) == (b"\x80\x01b", [b"ab"])


@given(st.lists(st.sampled_from(FRAMES), max_size=8).map(b"".join), st.integers(1, 9), st.booleans())
def test_websocket(data, size, from_client):
    notes = Notes("websocket")
    for part in split(data, size):
        (notes.tap.from_client if from_client else notes.tap.from_device)(part)
    assert notes.passed[from_client] == data


@given(st.lists(st.sampled_from(HTTP), max_size=14).map(b"".join), st.integers(1, 40))
def test_any_reply_passes_the_http_tap_whole(data, size):
    notes = Notes("http")
    notes.tap.from_client(b"GET / HTTP/1.1\r\n\r\n")
    for part in split(data, size):
        notes.tap.from_device(part)
    assert notes.passed[False] == data
