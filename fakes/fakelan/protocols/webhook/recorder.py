"""How webhooks are recorded and imported. On replay they go to the URL that the client gives then."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from fakelan.protocol import BODY_BYTES, Reply, parse_fields
from fakelan.protocol.recording import (
    CapturedMessage,
    Change,
    Dialogue,
    Exchange,
    FolderBuilder,
    Interaction,
    Recorder,
    Report,
    Spec,
    kept_headers,
    parsed,
)

from ..._net.addresses import join
from ..._recording.rules.builder import SELECTING_HEADER
from ..http.bodies import decoded
from ..http.exchanges import FIXED
from ..http.passing import HttpMessage
from ..http.rules import quoted
from ..http.tap import HttpTap, Turn

_URL = re.compile(r"http://(\[[0-9a-fA-F:]+\]|[\w.-]+)(?::(\d{1,5}))?[^\s<>\"'\\]*")


class WebhookTap(HttpTap):
    """Reads a connection that the device opened, so here the "client" of HTTP is the real device."""

    def record(self, turn: Turn, reply: HttpMessage) -> None:
        request, relay = turn.request, self.relay
        if not request.head.method or request.is_too_large:
            return relay.skip(turn.entry, f"it is not an HTTP request of at most {BODY_BYTES} bytes")
        fields = {
            "method": request.head.method,
            "target": request.head.target,
            "headers": request.head.headers,
        }
        exchange = relay.begin(self.recorder.name, turn.entry, turn.time)
        relay.add(exchange, CapturedMessage(turn.time, False, bytes(request.body), fields, to=relay.callback))
        shown = Reply(bytes=bytes(request.body), binary=False, method=request.head.method)
        relay.show(exchange, None, shown.replace(headers=request.head.headers))

    def finish(self) -> None:
        """What the device sent counts, whether or not the client answered it."""
        if self._is_waiting and self._turn and self._turn.request.end:
            self.record(self._turn, self._turn.request)
            self._is_waiting = False
        super().finish()


class WebhookRecorder(Recorder):
    """Each request of the device is an exchange with one message, which has a `to`."""

    tap = WebhookTap

    def arrange(self, exchanges: list[Exchange], report: Report) -> list[Exchange]:
        return _with_webhooks(exchanges)

    def plain(self, exchange: Exchange) -> Exchange:
        [message] = exchange.messages
        return replace(exchange, messages=[replace(message, body=decoded(message.body, message.headers))])

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        return change.message(message, FIXED)

    def dialogues(self, exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Dialogue]:
        builder.callbacks.update(join(*each.messages[0].to or ("", 0)) for each in exchanges)
        return [self.dialogue(each, builder, self.name, self.name) for each in exchanges]

    def reply(self, message: CapturedMessage, request: Interaction | None, dialogue: Dialogue) -> Spec:
        spec = {
            "method": message.get("method"),
            **kept_headers(message.headers, ("host", "content-encoding")),
        }
        body = {"body": message.body, "type": message.header("content-type"), "name": "webhook"}
        return spec | (body if message.body else {})

    def push_address(self, message: CapturedMessage, dialogue: Dialogue, builder: FolderBuilder) -> str:
        """The URL that a request gave, which the state keeps, and what the device added to that."""
        assert message.to
        given = [each for each in _given(builder) if each[0].time <= message.time and each[1] == message.to]
        if not given:
            builder.report.skip(dialogue.exchange.entry, "no recorded request gave the device its URL")
            return ""
        target = message.get("target")
        fitting = [url for _, _, url, _ in given if target.startswith(_path(url))]
        chosen = max(fitting, key=len, default=given[-1][2])
        name = f"url_{list(dict.fromkeys(each[2] for each in _given(builder))).index(chosen) + 1}"
        for interaction, _, url, source in given:
            if url == chosen:
                _keep(interaction, name, source)
        builder.document.setdefault("state", {})["callbacks"] = {}
        kept = f"state.callbacks.get('{name}', '')"
        if not fitting:
            return f"{{{{ {kept}.split('/')[:3] | join('/') }}}}{quoted(target)}"
        return f"{{{{ {kept} }}}}{quoted(target.removeprefix(_path(chosen)))}"

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        """They are pushes of the rules that caused them, and have no section."""


def _path(url: str) -> str:
    return re.sub(r"^http://[^/]*", "", url)


def _given(builder: FolderBuilder) -> list[tuple[Interaction, tuple[str, int], str, str]]:
    """Each URL in a request: its interaction, its host and port, itself, and the expression that finds it."""
    if "webhook" not in builder.scratch:
        asked = (one for each in builder.dialogues for one in each.interactions if one.request)
        builder.scratch["webhook"] = [(each, *found) for each in asked for found in _urls(each.request)]
    return builder.scratch["webhook"]  # type: ignore[no-any-return]


def _keep(interaction: Interaction, name: str, source: str) -> None:
    if (path := f"callbacks.{name}") not in interaction.sets:
        interaction.sets[path] = f"{{{{ {source} }}}}"
        if header := re.search(r"request\.headers\['(.*?)'\]", source):
            when: Any = {"request": interaction.when} if type(interaction.when) is str else interaction.when
            interaction.when = when | {"headers": when.get("headers", {}) | {header[1]: {"$present": True}}}
            interaction.rank += SELECTING_HEADER


def _urls(request: CapturedMessage | None) -> Iterator[tuple[tuple[str, int], str, str]]:
    for source, text in _texts(request) if request else ():
        for found in _URL.finditer(text):
            address, expression = (found[1].strip("[]"), int(found[2] or 80)), source
            if found[0] != text:
                number = text.count("http://", 0, found.start()) + 1
                end = f".split({text[found.end()]!r})[0]" if text[found.end() :] else ""
                expression = f"'http://' ~ {source}.split('http://')[{number}]{end}"
            yield address, found[0], expression


def _texts(request: CapturedMessage) -> Iterator[tuple[str, str]]:
    """The strings in a request, each with the expression that reads it."""
    for name, value in request.headers:
        if name.lower() not in ("origin", "referer"):
            yield f"request.headers[{name.lower()!r}]", value
    yield from _leaves("request.query", parse_fields(request.get("target", "").partition("?")[2]))
    if b"http" not in request.body:
        return
    text = request.body.decode(errors="replace")
    if (document := parsed(request.body)) is not None:
        yield from _leaves("request.json", document)
    elif "urlencoded" in request.header("content-type"):
        yield from _leaves("request.form", parse_fields(text))
    else:
        yield "request.text", text


def _leaves(source: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield source, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{source}[{key!r}]", each)


def _with_webhooks(exchanges: list[Exchange]) -> list[Exchange]:
    """In a packet capture, a request to a URL that a client gave of itself is a webhook of the device it told."""
    told: dict[tuple[str, int], Exchange] = {}
    found = []
    for exchange in exchanges:
        request, place = exchange.messages[0], (exchange.host, exchange.port)
        device = told.get(place)
        if device and exchange.client in (device.host, "127.0.0.1"):
            message = replace(request, from_client=False, to=place)
            where = {"host": device.host, "port": device.port}
            found.append(replace(exchange, protocol="webhook", messages=[message], **where))
            continue
        found.append(exchange)
        for address, _, _ in _urls(request) if exchange.client else ():
            if address[0] == exchange.client and address != place:
                told[address] = exchange
    return found
