"""Works out a raw TCP protocol's framing from its traffic, where only one framing fits."""

import re
from collections.abc import Sequence
from typing import Any

from fakelan.protocol import UsageError

from .framing import Delimited, Framing, Prefixed

Spec = str | dict[str, Any]  # a `framing` as a device file has it
FORMS = r"line, delimiter:TEXT (with \r, \n or \xNN), length:BYTES or length:BYTES:little"
# Of delimiters that fit, the first is taken: they differ only in whether a message may hold a line break.
_DELIMITED: list[Spec] = [{"delimiter": "\r\n"}, "line", {"delimiter": "\r"}, {"delimiter": "\0"}]
_PREFIXED: list[Spec] = [
    {"length": size, **order} for size in (1, 2, 4, 8) for order in [{}, {"byteorder": "little"}][:size]
]
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def from_option(text: str) -> Spec:
    if text == "line":
        return text
    if found := re.fullmatch(r"length:([1248])(?::(big|little))?", text):
        return {"length": int(found[1]), **({"byteorder": "little"} if found[2] == "little" else {})}
    if re.fullmatch(r"delimiter:(?:[ -\[\]-~\r\n\t]|\\[rnt0\\]|\\x[0-7][0-9a-fA-F])+", text):
        return {"delimiter": text.partition(":")[2].encode().decode("unicode_escape")}
    raise UsageError(f"framing is {FORMS}; got {text!r:.40}")


def as_option(spec: Spec) -> str:
    if isinstance(spec, str):
        return spec
    if "delimiter" in spec:
        return f"delimiter:{spec['delimiter'].encode('unicode_escape').decode()}"
    return f"length:{spec['length']}{':little' if 'byteorder' in spec else ''}"


def framing_of(spec: Spec) -> Framing:
    if isinstance(spec, str):
        return Delimited(b"\n")
    if "delimiter" in spec:
        return Delimited(spec["delimiter"].encode())
    return Prefixed(spec["length"], spec.get("byteorder", "big"))


def split(framing: Framing, stream: bytes) -> list[tuple[bytes, int]] | None:
    """Each message with where it ends, or None unless the stream is whole messages. White space may follow."""
    buffer, found, done = bytearray(stream), [], 0
    try:
        while buffer and (message := framing.split(buffer)):
            del buffer[: message[1]]
            found.append((message[0], done := done + message[1]))
    except UsageError:
        return None
    return None if buffer and not (isinstance(framing, Delimited) and buffer.isspace()) else found


def inferred(requests: Sequence[bytes], replies: Sequence[bytes]) -> Spec | None:
    """The one framing that cuts all that clients sent into whole messages. What devices sent settles a tie."""
    streams = list(filter(None, requests)) or list(filter(None, replies))
    answers = list(filter(None, replies))
    fitting = sorted((e for e in _DELIMITED if _fits(e, streams)), key=lambda each: not _fits(each, answers))[
        :1
    ]
    fitting += [spec for spec in _PREFIXED if _fits(spec, streams)]
    if len(fitting) > 1:
        fitting = [spec for spec in fitting if _fits(spec, answers)]
    return fitting[0] if len(fitting) == 1 else None


def _fits(spec: Spec, streams: Sequence[bytes]) -> bool:
    """A delimiter counts only between texts, and a length only before something."""
    for stream in streams:
        framing = framing_of(spec)
        if not (messages := split(framing, stream)):
            return False
        if isinstance(framing, Prefixed):
            if not all(body for body, _ in messages):
                return False
        elif _CONTROL.search(stream.replace(framing.frame(b""), b"")):
            return False
    return True
