"""The request reader finds the same requests, however their bytes are cut into reads."""

from hypothesis import given, settings
from hypothesis import strategies as st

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
