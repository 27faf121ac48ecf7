"""How raw TCP is recorded and imported. Its bytes are kept as they come, and cut into messages when it is saved."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from msgspec.structs import replace

from fakelan.protocol import Codec, Event, Message, Role
from fakelan.protocol.recording import (
    Call,
    CallOutput,
    CapturedMessage,
    Dialogue,
    Exchange,
    Recorder,
    Report,
    Tap,
)

from .codec import Setup, TcpCodec
from .framing import Delimited, Prefixed
from .inference import FORMS, Spec, as_option, framing_of, from_option, inferred, split

_ADVICE = f"give the option framing= one of {FORMS}"
_PAUSE_SECONDS = 0.5  # between two things that a device says, if its framing does not part them


class _Pieces(TcpCodec):
    """The codec for a stream that is cut into messages only later."""

    def decode(self, data: bytes) -> Sequence[Event]:
        return [Message(data, protocol="tcp", raw=True)]


class TcpTap(Tap):
    """A tap that refuses to go on if a test has rules of its own, which can't be matched without a framing."""

    def opened(self) -> None:
        if self.relay.has_fake_rules() and isinstance(self.codec(True), _Pieces):
            self.relay.skip(self.relay.entry("TCP"), f"the test's own rules need a framing: {_ADVICE}")
            self.relay.close()
        else:
            super().opened()


class TcpRecorder(Recorder):
    """The recorder of the connections that no other protocol recognises."""

    label = "TCP"
    tap = TcpTap
    is_fallback = True

    @property
    def options(self) -> Mapping[str, str]:
        return {"framing": FORMS}

    def settings(self) -> dict[str, Any]:
        if setup := self.others.setups.get(self.name):
            framing = setup.framing()
            if isinstance(framing, Delimited):
                return (
                    {}
                    if framing.delimiter == b"\n"
                    else {"framing": {"delimiter": framing.delimiter.decode()}}
                )
            is_prefixed = isinstance(framing, Prefixed)
            return (
                {"framing": from_option(f"length:{framing.size}:{framing.byteorder}")} if is_prefixed else {}
            )
        return {"framing": from_option(self.chosen["framing"])} if "framing" in self.chosen else {}

    def codec(self, role: Role, opening: Message | None = None) -> Codec:
        if self.name in self.others.setups:
            return super().codec(role, opening)
        spec = self.settings().get("framing")
        kind = TcpCodec if spec and role is Role.DEVICE else _Pieces
        return kind(role, Setup(partial(framing_of, spec or "line")))

    def describe(self, call: Call, request: Message, dialogue: Dialogue) -> None:
        """Several lines of text in answer to one are learned as one body."""
        super().describe(call, request, dialogue)
        lines = [each for each in call.outputs if each.to is None]
        spec = dialogue.exchange.settings.get("framing")
        is_text = all(not each.envelope and each.body[:1] not in (b"{", b"[", b"<") for each in lines)
        if len(lines) > 1 and is_text and spec and isinstance(framing := framing_of(spec), Delimited):
            body = b"".join(framing.frame(each.body) for each in lines)
            call.outputs = [CallOutput(body, {"raw": True}), *(each for each in call.outputs if each.to)]

    def arrange(self, exchanges: list[Exchange], report: Report) -> list[Exchange]:
        """A device has one framing, so only the ports that share that of its first are kept."""
        ports: dict[tuple[str, int], list[Exchange]] = {}
        for exchange in exchanges:
            ports.setdefault((exchange.host, exchange.port), []).append(exchange)
        found, framings = list[Exchange](), dict[str, Spec]()
        for (host, port), own in ports.items():
            spec = next((each.settings["framing"] for each in own if each.settings), None)
            if not any(message.raw for each in own for message in each.messages):
                found += own
                continue
            if not spec and (spec := inferred(*([_stream(e, side) for e in own] for side in (True, False)))):
                report.notes.append(
                    f"TCP port {port} has the framing {as_option(spec)}: no other fits its traffic"
                )
            if spec and framings.setdefault(host, spec) == spec:
                found += [_framed(each, spec) for each in own]
                continue
            cause = "a device has one framing, and this port has another" if spec else ""
            for each in own:
                report.skip(each.entry, cause or f"its framing is not certain: {_ADVICE}")
        return found


def _pieces(exchange: Exchange, from_client: bool) -> list[CapturedMessage]:
    return [each for each in exchange.messages if each.raw and each.from_client == from_client]


def _stream(exchange: Exchange, from_client: bool) -> bytes:
    return b"".join(each.body for each in _pieces(exchange, from_client))


def _has_prompt(exchange: Exchange, lines: list[tuple[bytes, int]]) -> bool:
    """Whether the client ever spoke in the middle of one of the device's lines."""
    ends = {0, *(end for _, end in lines)}
    sent = accumulate(len(each.body) * (not each.from_client) for each in exchange.messages)
    return any(
        each.from_client and end not in ends for each, end in zip(exchange.messages, sent, strict=True)
    )


def _framed(exchange: Exchange, spec: Spec) -> Exchange:
    """The exchange with whole messages in place of pieces.

    What a device sent stays raw if the framing can't send it so.
    """
    whole: dict[int, list[CapturedMessage]] = {}  # by the piece that ends them
    for from_client in (True, False):
        pieces, stream, framing = (
            _pieces(exchange, from_client),
            _stream(exchange, from_client),
            framing_of(spec),
        )
        messages = split(framing, stream)
        if messages is None or not (from_client or stream == b"".join(framing.frame(m) for m, _ in messages)):
            continue
        if not from_client and isinstance(framing, Delimited) and _has_prompt(exchange, messages):
            continue
        ends = list(accumulate(len(each.body) for each in pieces))
        whole |= {id(each): [] for each in pieces}
        for body, end in messages:
            piece = pieces[bisect_left(ends, end)]
            whole[id(piece)].append(replace(piece, body=body, raw=False))
    runs: list[list[CapturedMessage]] = []
    for message in (one for each in exchange.messages for one in whole.get(id(each), [each])):
        # Joined, so that no secret lies across two pieces.
        if message.raw and runs and (last := runs[-1][-1]).raw and message.time - last.time < _PAUSE_SECONDS:
            runs[-1].append(message)
        else:
            runs.append([message])
    joined = [replace(run[0], body=b"".join(each.body for each in run)) for run in runs]
    return replace(exchange, messages=joined, settings={"framing": spec})
