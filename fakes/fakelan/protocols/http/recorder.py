"""How HTTP is recorded, imported and compared."""

import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from fakelan.protocol import Message, parse_fields
from fakelan.protocol.recording import (
    Call,
    CapturedMessage,
    Change,
    Credentials,
    Dialogue,
    Exact,
    Exchange,
    FolderBuilder,
    Report,
    Spec,
)

from . import asking, rules
from .bodies import decoded
from .importers.stubs import stub_rule
from .tap import HttpTap
from .upgrades import WebRecorder

_HEAD_END = re.compile(rb"\n\r?\n")
_START = re.compile(rb"\s*[\w-]+ +\S[^\n]* HTTP/1\.\d\r?\n|[A-Z]+ /[^\n]*\Z")


class HttpRecorder(WebRecorder):
    """The recorder of HTTP. Each request with its reply is an exchange of its own."""

    label = "HTTP"
    tap = HttpTap
    is_device_per_port = True

    def recognises(self, data: bytes) -> bool:
        return bool(_START.match(data, 0, 16384))

    def read_file(self, path: Path, data: bytes | None, report: Report) -> tuple[list[Exchange], str] | None:
        from . import importers

        return importers.read(path, data, report)

    def arrange(self, exchanges: list[Exchange], report: Report) -> list[Exchange]:
        """The exchanges, with a device's own requests in a packet capture turned into webhooks."""
        return self.others["webhook"].arrange(exchanges, report)

    def plain(self, exchange: Exchange) -> Exchange:
        request, reply = super().plain(exchange).messages
        maybe_plain = request.get("maybe_plain", False)
        if not reply.raw:
            body = decoded(reply.body, reply.headers, maybe_plain)
            # Firmware that packs a body whatever the client accepts does so on replay too.
            unasked = (
                body is not reply.body
                and reply.header("content-encoding") == "gzip"
                and "gzip" not in request.header("accept-encoding")
            )
            headers = [each for each in reply.headers if unasked or each[0].lower() != "content-encoding"]
            reply = replace(reply, body=body, fields=reply.fields | {"headers": headers})
        request = replace(request, body=decoded(request.body, request.headers, maybe_plain))
        return replace(exchange, messages=[request, reply])

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        if message.raw:
            return replace(
                super().changed(replace(message, body=b""), change), body=_raw(message.body, change)
            )
        message = super().changed(message, change)
        if rule := message.get("rule"):
            message.fields["rule"] = change.data(rule, "")
        return message

    def unreadable(self, message: CapturedMessage) -> str:
        if message.raw and re.search(rb"(?im)^transfer-encoding:.*chunked", message.body):
            return "a malformed reply in chunks"
        return super().unreadable(message)

    def dialogues(self, exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Dialogue]:
        recorded = rules.interactions([each for each in exchanges if not each.is_written], builder)
        found = [Dialogue(exchange, self, interactions=[each]) for exchange, each in recorded]
        return found + [Dialogue(each, self) for each in exchanges if each.is_written]

    def describe(self, call: Call, request: Message, dialogue: Dialogue) -> None:
        """Add the method, path, query and headers. The ETag of a learned reply follows its body."""
        when, reply = call.when or {}, call.outputs[0]
        call.fields = {
            "method": str(request.method).upper(),
            "path": when["request"].partition(" ")[2].partition("?")[0],
        }
        if "?" in request.target:
            call.fields["query"] = parse_fields(request.target.partition("#")[0].partition("?")[2])
        if "headers" in when:
            call.fields["headers"] = {name: repr(value) for name, value in when["headers"].items()}
        call.is_safe = call.fields["method"] in ("GET", "HEAD", "OPTIONS")
        call.is_refused = reply.envelope.get("status", 200) >= 400
        # A revalidation is answered by its own rule, whatever the state.
        call.is_literal = (
            not {"if-none-match", "if-modified-since"}.isdisjoint(when.get("headers", ())) and call.is_safe
        )
        headers = reply.envelope.get("headers")
        if isinstance(headers, dict) and (
            tag := next((name for name in headers if name.lower() == "etag"), None)
        ):
            reply.envelope |= {"headers": {k: v for k, v in headers.items() if k != tag}, "etag": True}

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        written = [each.exchange for each in dialogues if each.exchange.is_written]
        found = builder.rules(one for each in dialogues for one in each.interactions)
        if any(b'"scenarios.' in each.messages[0].get("rule") for each in written):
            builder.document.setdefault("state", {})["scenarios"] = {}
        builder.document[self.name] = {
            "files": False,
            "rules": found + [stub_rule(e, builder) for e in written],
        }

    def when_of(self, line: str) -> Spec:
        return {"request": line}

    def request(self, when: Spec, exact: Exact) -> Message:
        return asking.request(when, exact, self.request_body(when, exact))

    async def call(
        self, request: Message, send: Callable[[Message], Awaitable[Message]], credentials: Credentials
    ) -> Message:
        return await asking.call(request, send, credentials)


def _raw(wire: bytes, change: Change) -> bytes:
    """A Content-Length moves by as much as the body does, so one that was wrong stays as wrong."""
    end = found.end() if (found := _HEAD_END.search(wire)) else 0
    head, body = change.data(wire[:end], ""), change.data(wire[end:], "")
    growth = len(body) - (len(wire) - end)
    if growth:
        length = rb"(?im)^(content-length:[ \t]*)(\d{1,18})"
        head = re.sub(length, lambda line: b"%b%d" % (line[1], max(0, int(line[2]) + growth)), head)
    return head + body
