"""HTTP/1.0 and 1.1."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from fakelan.protocol import (
    Condition,
    Equal,
    Loader,
    Message,
    Reply,
    ReplySettings,
    Rule,
    Section,
    Stream,
    UsageError,
    one_line,
)

from .auth import Auth, add_guard
from .codec import codec_for
from .conditions import WithRequestLine, line_conditions
from .documents import Document, add_documents
from .etag import conditional
from .files import add_file_rules
from .replies import check_encoding
from .shared_headers import in_replies, with_headers

Status = Annotated[int, Meta(ge=100, le=999)]
_ONE_REPLY = "an HTTP request has one reply; for a new one each time, use a sequence"
_EMPTY = (Reply(),)
_HTML = {"Content-Type": "text/html"}
# Each error has another kind of body, since a client that ignores the status trips over that.
_BAD_REPLIES = {
    "503": Reply(status=503),
    "500": Reply(status=500, text="Internal Server Error"),
    "404": Reply(status=404, text="<html><body><h1>Not Found</h1></body></html>", headers=_HTML),
    "401": Reply(status=401, json={"error": "Unauthorized"}),
    "html": Reply(text="<!DOCTYPE html><html><body><h1>Please log in</h1></body></html>", headers=_HTML),
}


class HttpSection(Section):
    """HTTP. Below the rules, each file that no reply names answers a GET of its path, unless `files: false`.

    Every reply has the `headers`. `documents` gives paths the parts of the state that they read and write.
    """

    headers: dict[str, Any] = {}
    documents: dict[str, str | Document] = {}
    files: bool = True
    tls: bool = False
    auth: Auth | None = None


class Http(WithRequestLine):
    """Requests that each get one reply, in turn."""

    name = "http"
    carrier = Stream(80, 443)
    codec = staticmethod(codec_for)
    settings = HttpSection
    reply_keys = {
        "status": Status,
        "reason": str,
        "headers": Any,
        "framing": Literal["length", "chunks", "close"],
        "etag": bool,
    }
    implied_by = ("request", "method")
    in_turn = True
    takes_pushes = False
    recorder = "fakelan.protocols.http.recorder:HttpRecorder"

    def load(self, loader: Loader) -> None:
        section: HttpSection = loader.settings
        if loader.is_layer and not section.files:
            raise UsageError("files is settled when a device is added, and can't be laid over")
        shared = partial(
            with_headers, shared=section.headers, empty=loader.rule({"reply": {}}, loader.at).reply
        )
        if section.headers:
            loader.headers(section.headers)  # so that a mistake is reported at its own line
            fallback = in_replies(section.fallback, section.headers)
            loader.settings = replace(section, rules=shared(section.rules), fallback=fallback)
        loader.add_rules()
        add_documents(loader, shared if section.headers else lambda rule: rule)
        if section.auth:
            add_guard(section.auth, loader)

    def finish(self, loader: Loader) -> None:
        if loader.settings.files:
            add_file_rules(loader)

    def shortened(self, section: Any) -> Any:
        from .shorten import shortened

        return shortened(section)

    def line(self, text: str) -> list[Condition]:
        return line_conditions(text)

    def check(self, reply: Reply) -> None:
        super().check(reply)
        one_line("a reason", reply.get("reason", ""))
        check_encoding(reply)

    def check_leading(self, reply: ReplySettings) -> None:
        if not (reply.raw or reply.if_ or getattr(reply, "status", None) in range(100, 200)):
            raise UsageError(_ONE_REPLY)

    def complete(self, request: Message, replies: Sequence[Reply]) -> Sequence[Reply]:
        if len(replies) == 1 and not hasattr(replies[0], "etag"):
            return replies
        if not all(reply.raw or reply.status < 200 for reply in replies[:-1]):
            raise UsageError(_ONE_REPLY)
        return [conditional(reply, request) if reply.get("etag") else reply for reply in replies] or _EMPTY

    def fallback(self, request: Message, text: str) -> Sequence[Reply]:
        return [Reply(status=404, text=f"{text}\n")]

    def failure(self, request: Message, text: str) -> Sequence[Reply]:
        return [Reply(status=500, text=f"{text}\n")]

    def bad_replies(self, request: Message | None, reply: Reply) -> Mapping[str, Reply]:
        return {name: bad for name, bad in _BAD_REPLIES.items() if name != str(reply.status)}

    def shown(self, reply: Reply) -> Reply:
        if reply.raw:
            return reply
        implied = [("Content-Type", reply.media_type)] if reply.media_type else []
        lines = reply.headers.pairs + ([] if "content-type" in reply.headers else implied)
        return reply.replace(status=reply.status, headers=lines)

    def describe(self, reply: Reply) -> str:
        status = "" if reply.raw else str(reply.status)
        return " ".join(filter(None, [status, reply.preview_body(80), "close" if reply.close else ""]))

    def head_size(self, wire: bytes) -> int:
        return wire.find(b"\r\n\r\n") + 4 if b"\r\n\r\n" in wire else 0

    def is_capture(self, folder: Path) -> bool:
        """WireMock's."""
        if not (folder / "mappings").is_dir() or (folder / "device.yaml").exists():
            return False
        return any(b'"request"' in file.read_bytes() for file in (folder / "mappings").rglob("*.json"))

    def example(self, url: str, rules: Sequence[Rule]) -> str | None:
        for conditions in (rule.matcher.fixed for rule in rules):
            expected = {each.key[0]: each.expected for each in conditions if type(each) is Equal}
            is_plain = len(conditions) == 3 and expected.keys() == {"protocol", "method", "path"}
            if is_plain and (expected["protocol"], expected["method"]) == (self.name, "GET"):
                return shlex.join(
                    ["curl", *(["-k"] if url.startswith("https") else []), url + expected["path"]]
                )
        return None


PROTOCOL = Http
