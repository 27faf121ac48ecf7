"""Recorded HTTP exchanges as interactions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import quote

from msgspec.json import encode

from fakelan.protocol import parse_fields
from fakelan.protocol.recording import (
    CapturedMessage,
    Exchange,
    FolderBuilder,
    Interaction,
    Output,
    Rank,
    Spec,
    body_when,
    echoes,
    is_header_name,
    kept_headers,
    literal,
    new_interaction,
    parsed,
    pattern,
    valid_text,
    with_values,
)

Pair = tuple[Exchange, Interaction]
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_SELECTORS = ("soapaction", "range", "x-amz-target", "x-http-method-override")
_ONLY_304 = "the capture has only a 304 for it, so a client with an empty cache gets no answer"


def quoted(target: str) -> str:
    """The target, escaped for a request line of the device format, where braces capture."""
    return quote(target, errors="surrogateescape", safe="/?&=%:@!$'()*+,;[]~|")


def open_path(path: str, builder: FolderBuilder) -> str:
    """The path with a capture for each segment that is a credential."""
    segments, count = quoted(path).split("/"), 0
    for number, segment in enumerate(segments):
        name, sign, value = segment.rpartition("=")
        if value in builder.credentials:
            count += 1
            segments[number] = f"{name}{sign}{{credential{count if count > 1 else ''}}}"
    return "/".join(segments)


def interactions(exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Pair]:
    found, groups = list[Pair](), defaultdict(list)
    for exchange in builder.report.counting("distilling", exchanges):
        request, reply = exchange.messages
        if not reply.raw and not 200 <= reply.get("status") <= 999:
            builder.report.skip(exchange.entry, f"status {reply.get('status')} is not a final reply")
        elif not re.fullmatch(r"[A-Za-z_-]+", request.get("method")):
            builder.report.skip(exchange.entry, "its method is not an HTTP method")
        else:
            if not reply.raw and not all(is_header_name(name) for name, _ in reply.headers):
                builder.report.incomplete.append(
                    (exchange.entry, "a header with an invalid name is not sent")
                )
            found.append((exchange, interaction := _interaction(request, reply, builder)))
            groups[encode(interaction.when)].append((exchange, interaction))
    for group in groups.values():
        if len(group) > 1:
            _tell_apart(group, builder)
        found += _revalidations(group, builder)
    for _, interaction in found:
        interaction.when = interaction.when if len(interaction.when) > 1 else interaction.when["request"]
    return found


def _interaction(request: CapturedMessage, reply: CapturedMessage, builder: FolderBuilder) -> Interaction:
    method, body = request.get("method").upper(), request.body
    path, _, query = request.get("target").partition("#")[0].partition("?")
    interaction = new_interaction(request, "")
    path = open_path(path, builder)
    interaction.name = f"{method} {path}{interaction.name.rstrip('-')}"
    fields, is_exact = pattern(parse_fields(quoted(query)), builder) if query else ({}, True)
    when: Spec = {"request": f"{method} {path}?{quoted(query)}"}
    if not is_exact:
        when = {
            "request": f"{method} {path}",
            "query": fields,
            "if": f"request.query | length == {len(fields)}",
        }
    elif "&" in query:
        when["request"] = f"{method} {path}?{'&'.join(sorted(quoted(query).split('&')))}"
    if headers := {name: valid_text(value) for name, value in request.headers if name.lower() in _SELECTORS}:
        when["headers"] = headers
        interaction.rank += Rank.SELECTING_HEADER
    if body:
        on_body = body_when(body, interaction, builder, request.header("content-type"))
        if "if" in when and "if" in on_body:
            on_body["if"] = f"{when['if']} and {on_body['if']}"
        when |= on_body
    elif request.get("any_body"):
        interaction.rank -= 1
    elif method not in ("GET", "HEAD"):
        when["text"] = ""
    interaction.when, interaction.is_bare = when, method in ("GET", "HEAD") and not (query or body)
    if "{" in path:
        interaction.rank += Rank.PATH_CAPTURE
    interaction.outputs.append(Output(reply, reply_of(request, reply, interaction), True))
    return interaction


def reply_of(request: CapturedMessage, message: CapturedMessage, interaction: Interaction | None) -> Spec:
    status, reason, framing = (message.get(name) for name in ("status", "reason", "framing"))
    if message.raw:
        return {"raw": True, "body": message.body, **({"close": True} if framing == "close" else {})}
    reply: Spec = {} if status == 200 else {"status": status}
    if reason and reason != _PHRASES.get(status) and reason.isprintable():
        reply["reason"] = literal(reason)
    reply |= kept_headers(message.headers, fixed_date="rule" in request.fields)
    length = message.header("content-length")
    if (
        request.get("method") == "HEAD"
        and length.isdigit()
        and isinstance(reply.setdefault("headers", {}), dict)
    ):
        reply["headers"]["Content-Length"] = length
    if framing != "length":
        reply["framing"] = framing
    if message.body and status not in (204, 304):
        reply["type"] = message.header("content-type")
        sets = echoes(interaction, parsed(message.body)) if interaction and interaction.ids else {}
        reply |= with_values(message.body, sets)
    return reply


def _status(exchange: Exchange) -> int:
    return int(exchange.messages[1].get("status"))


def _tell_apart(group: list[Pair], builder: FolderBuilder) -> None:
    """Tell apart equal requests whose replies differ because of a header: a challenge or a format."""
    proofs = {
        name.lower()
        for exchange, _ in group
        if _status(exchange) < 400
        for name, value in exchange.messages[0].headers
        if builder.fields.is_credential(name, value)
    }
    formats = {
        (exchange.messages[0].header("accept"), exchange.messages[1].header("content-type"))
        for exchange, _ in group
        if _status(exchange) == 200
    }
    negotiates = all(len(set(column)) > 1 for column in zip(*formats, strict=True)) and formats
    for exchange, interaction in group:
        sent = {name.lower(): valid_text(value) for name, value in exchange.messages[0].headers}
        extra: Spec = {}
        if _status(exchange) in (401, 403):
            extra = {name: {"$present": False} for name in sorted(proofs - sent.keys())}
        elif negotiates and "accept" in sent:
            extra = {"accept": sent["accept"]}
        if extra:
            interaction.when["headers"] = interaction.when.get("headers", {}) | extra
            interaction.rank += Rank.DECIDING_HEADER


def _revalidations(group: list[Pair], builder: FolderBuilder) -> list[Pair]:
    """Keeps each 304 for the clients that send its validator.

    Returns copies of the full replies to the same validator, so that those clients see the change too.
    """

    def validators(exchange: Exchange) -> Spec:
        sent = ((name.lower(), valid_text(value)) for name, value in exchange.messages[0].headers)
        return dict(sorted(pair for pair in sent if pair[0] in ("if-none-match", "if-modified-since")))

    current = {encode(validators(exchange)) for exchange, _ in group if _status(exchange) == 304} - {b"{}"}
    copies = []
    for exchange, interaction in group if current else ():
        if encode(sent := validators(exchange)) in current:
            if _status(exchange) != 304:
                copies.append((exchange, interaction := replace(interaction, outputs=[*interaction.outputs])))
            elif all(_status(each) == 304 for each, _ in group):
                builder.report.incomplete.append((exchange.entry, _ONLY_304))
            interaction.when = interaction.when | {"headers": interaction.when.get("headers", {}) | sent}
            interaction.rank += Rank.DECIDING_HEADER
            interaction.is_bare = False
    return copies
