"""The readers of HTTP find the same messages, however their bytes are cut into reads."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakelan.protocol import Role
from fakelan.protocols.http.client import HttpClientCodec
from fakelan.protocols.http.requests import RequestReader

# Bodies that look like the end of a head, or like another request.
BODIES = st.lists(
    st.sampled_from([b"\r\n", b"\r", b"\n", b"0\r\n\r\n", b"GET / HTTP/1.1\r\nX: y\r\n\r\n", b"a"]),
    max_size=5,
).map(b"".join)


@st.composite
def requests(draw):
    body, mark = draw(BODIES), str(draw(st.integers(0, 99)))
    wire = draw(st.sampled_from([b"", b"\r\n"])) + b"PUT /p HTTP/1.1\r\nX-Mark:  %b \r\n" % mark.encode()
    wire += draw(st.sampled_from([b"", b"Connection: Upgrade\r\nUpgrade: h2c\r\n"]))
    if draw(st.booleans()):
        wire += b"CONTENT-length: 0%d\r\n\r\n%b" % (len(body), body)
    else:
        wire += b"Transfer-Encoding: chunked\r\n\r\n"
        wire += b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:2], body[2:]) if part)
        wire += b"0\r\n" + draw(st.sampled_from([b"", b"X-Mark: trailer\r\n"])) + b"\r\n"
    return wire, (mark, body)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(requests(), min_size=1, max_size=3), st.lists(st.integers(1, 90), min_size=1, max_size=6))
def test_pipelined_requests_are_read_wherever_the_reads_end(sent, sizes):
    wire, reader, found = b"".join(each for each, _ in sent), RequestReader(), []
    while wire:
        sizes = [*sizes[1:], sizes[0]]
        found += reader.feed(wire[: sizes[0]])
        wire = wire[sizes[0] :]
    assert [(each.headers["x-mark"], each.body) for each in found] == [each for _, each in sent]
    assert not reader.is_inside_request


@pytest.mark.parametrize(("start", "status"), [(b"\r\n", 200), (b" \t", 200), (b"\x1c", 0)])
@pytest.mark.parametrize("size", [1, 100])
def test_a_reply_that_starts_oddly_is_read_the_same_in_any_pieces(start, status, size):
    wire, codec = start + b"HTTP/1.1 200 OK\r\n\r\nfine", HttpClientCodec(Role.CLIENT)
    found = [event for at in range(0, len(wire), size) for event in codec.decode(wire[at : at + size])]
    [reply] = [*found, *codec.finish()]
    assert (reply.status, reply.body) == (status, b"fine" if status else wire)
