"""Undoes a body's Content-Encoding, within the limit on its size."""

import gzip
import io
import zlib
from importlib import import_module

from fakelan.protocol import BODY_BYTES, FixtureError
from fakelan.protocol.recording import readable

_PACKAGES = {"br": "brotli", "zstd": "zstandard"}


def decoded(body: bytes, headers: list[tuple[str, str]], maybe_plain: bool = False) -> bytes:
    """The body without its Content-Encoding.

    The label is not trusted: tools often keep it on a body that they have decoded. Text under any label passes as it
    is, and with `maybe_plain` so does anything else that does not unpack.
    """
    labels = ",".join(value for name, value in headers if name.lower() == "content-encoding")
    for label in reversed(labels.lower().replace(" ", "").split(",")) if body else ():
        if label in ("", "identity", "none", "utf-8"):
            continue
        try:
            body = _unpack(label, body)
        except Exception as error:  # each library has errors of its own
            packed = body.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd"))
            if packed or not (maybe_plain or readable(body)):
                missing = isinstance(error, ImportError)
                cause = (
                    f"pip install {_PACKAGES[label]}"
                    if missing
                    else "it is damaged, or the coding is unknown"
                )
                raise FixtureError(f"its {label!r:.20} body can't be decoded: {cause}") from None
        if len(body) > BODY_BYTES:
            break
    if len(body) > BODY_BYTES:
        raise FixtureError(f"its body is over the limit of {BODY_BYTES} bytes")
    return body


def _unpack(label: str, body: bytes) -> bytes:
    """The body with one coding undone. It stops soon after the limit."""
    plain: bytes
    if label in ("gzip", "x-gzip"):
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_BYTES + 1)
    if label == "deflate":
        # RFC 9110 asks for a zlib header, and many servers send none.
        inflater = zlib.decompressobj(15 if body[0] & 15 == 8 and not int.from_bytes(body[:2]) % 31 else -15)
        plain = inflater.decompress(body, BODY_BYTES + 1)
        is_whole = inflater.eof and not inflater.unused_data
    elif label == "br":
        unpacker = import_module("brotli").Decompressor()
        plain = unpacker.process(body, output_buffer_limit=BODY_BYTES + 1)
        is_whole = unpacker.is_finished()
    else:
        zstd = import_module(_PACKAGES[label]).ZstdDecompressor()
        plain = zstd.stream_reader(body, read_across_frames=True).read(BODY_BYTES + 1)
        # The reader is bounded, but takes a cut frame for a whole one.
        checker = zstd.decompressobj()
        if len(plain) <= BODY_BYTES:
            checker.decompress(body)
        is_whole = checker.eof
    if not is_whole and len(plain) <= BODY_BYTES:
        raise EOFError
    return plain
