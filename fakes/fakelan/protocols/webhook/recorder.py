"""How webhooks are recorded and imported. On replay they go to the URL that the client gives then."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from fakelan.protocol import BODY_BYTES, Reply, parse_fields
from fakelan.protocol.recording import (
    CapturedMessage,
    Change,
    Dialogue,
    Exchange,
    FolderBuilder,
    Interaction,
    Rank,
    Recorder,
    Report,
    Spec,
    join_address,
    kept_headers,
    parsed,
)

from ..http.bodies import decoded
from ..http.exchanges import FIXED
from ..http.passing import HttpMessage
from ..http.rules import quoted
from ..http.tap import HttpTap, Turn

_URL = re.compile(r"http://(\[[0-9a-fA-F:]+\]|[\w.-]+)(?::(\d{1,5}))?[^\s<>\"'\\]*")


class _Given(NamedTuple):
    """A URL in a client's request. `source` is the template expression that finds it there."""

    interaction: Interaction
    address: tuple[str, int]
    url: str
    source: str


class WebhookTap(HttpTap):
    """The tap of a connection that the device opened, so here the "client" of HTTP is the real device."""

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
    """The recorder of webhooks. Each request of the device is an exchange with one message, which has a `to`."""

    tap = WebhookTap
    _given: list[_Given] | None = None  # for the folder that is being made

    def arrange(self, exchanges: list[Exchange], report: Report) -> list[Exchange]:
        return _with_webhooks(exchanges)

    def plain(self, exchange: Exchange) -> Exchange:
        [message] = exchange.messages
        return replace(exchange, messages=[replace(message, body=decoded(message.body, message.headers))])

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        return change.message(message, FIXED)

    def dialogues(self, exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Dialogue]:
        self._given = None
        builder.callbacks.update(join_address(*each.messages[0].to or ("", 0)) for each in exchanges)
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
        if self._given is None:
            asked = (one for each in builder.dialogues for one in each.interactions)
            self._given = [_Given(each, *found) for each in asked for found in _urls(each.request)]
        given = [e for e in self._given if e.interaction.time <= message.time and e.address == message.to]
        if not given:
            builder.report.skip(dialogue.exchange.entry, "no recorded request gave the device its URL")
            return ""
        target = message.get("target")
        fitting = [each.url for each in given if target.startswith(_path(each.url))]
        chosen = max(fitting, key=len, default=given[-1].url)
        name = f"url_{list(dict.fromkeys(each.url for each in self._given)).index(chosen) + 1}"
        for interaction, _, url, source in given:
            if url == chosen:
                _keep(interaction, name, source)
        builder.document.setdefault("state", {})["callbacks"] = {}
        kept = f"state.callbacks.get('{name}', '')"
        if not fitting:
            return f"{{{{ {kept}.split('/')[:3] | join('/') }}}}{quoted(target)}"
        return f"{{{{ {kept} }}}}{quoted(target.removeprefix(_path(chosen)))}"

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        """Write nothing: webhooks are pushes of the rules that caused them, and have no section."""


def _path(url: str) -> str:
    return re.sub(r"^http://[^/]*", "", url)


def _keep(interaction: Interaction, name: str, source: str) -> None:
    if (path := f"callbacks.{name}") not in interaction.sets:
        interaction.sets[path] = f"{{{{ {source} }}}}"
        if header := re.search(r"request\.headers\['(.*?)'\]", source):
            when: Any = {"request": interaction.when} if type(interaction.when) is str else interaction.when
            interaction.when = when | {"headers": when.get("headers", {}) | {header[1]: {"$present": True}}}
            interaction.rank += Rank.SELECTING_HEADER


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
    """The exchanges, with the webhooks among them marked.

    In a packet capture, a request to a URL that a client gave of itself is a webhook of the device it told.
    """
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
