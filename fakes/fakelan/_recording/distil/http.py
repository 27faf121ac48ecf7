"""HTTP exchanges as episodes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import quote

from ..._engine.parts import parse_fields
from ..exchange import Http, Stub, header
from ..redaction.layers import binary
from .draft import (
    DECIDING_HEADER,
    HEADER_NAME,
    PATH_CAPTURE,
    SELECTING_HEADER,
    Draft,
    Episode,
    Spec,
    encode,
    kept_headers,
    literal,
    parsed,
)
from .matching import body_when, clean, echoes, new_episode, pattern, with_values

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_SELECTORS = ("soapaction", "range", "x-amz-target", "x-http-method-override")
_ONLY_304 = "the capture has only a 304 for it, so a client with an empty cache gets no answer"


def quoted(target: str) -> str:
    """Safe in a request line of the device format, where braces capture."""
    return quote(binary(target), safe="/?&=%:@!$'()*+,;[]~|")


def open_path(path: str, draft: Draft) -> str:
    """With a capture for each segment that is a credential."""
    segments, count = quoted(path).split("/"), 0
    for number, segment in enumerate(segments):
        name, sign, value = segment.rpartition("=")
        if value in draft.credentials:
            count += 1
            segments[number] = f"{name}{sign}{{credential{count if count > 1 else ''}}}"
    return "/".join(segments)


def episodes(exchanges: Sequence[Http], draft: Draft) -> list[Episode]:
    found, groups = [], defaultdict(list)
    for exchange in draft.report.counting("distilling", exchanges):
        if exchange.raw is None and not 200 <= exchange.status <= 999:
            draft.report.skip(exchange.entry, f"status {exchange.status} is not a final reply")
        elif not re.fullmatch(r"[A-Za-z_-]+", exchange.method):
            draft.report.skip(exchange.entry, "its method is not an HTTP method")
        else:
            if exchange.raw is None and not all(HEADER_NAME.fullmatch(name) for name, _ in exchange.headers):
                draft.report.incomplete.append((exchange.entry, "a header with an invalid name is not sent"))
            found.append(episode := _episode(exchange, draft))
            groups[encode(episode.when)].append((exchange, episode))
    for group in groups.values():
        if len(group) > 1:
            _tell_apart(group, draft)
        found += _revalidations(group, draft)
    for episode in found:
        episode.when = episode.when if len(episode.when) > 1 else episode.when["request"]
    return found


def _episode(exchange: Http, draft: Draft) -> Episode:
    method, body = exchange.method.upper(), exchange.request_body
    path, _, query = exchange.target.partition("#")[0].partition("?")
    episode = new_episode(exchange.time, body, "")
    path = open_path(path, draft)
    episode.name = f"{method} {path}{episode.name.rstrip('-')}"
    fields, is_exact = pattern(parse_fields(quoted(query)), draft, {}) if query else ({}, True)
    when: Spec = {"request": f"{method} {path}?{quoted(query)}"}
    if not is_exact:
        when = {
            "request": f"{method} {path}",
            "query": fields,
            "if": f"request.query | length == {len(fields)}",
        }
    elif "&" in query:
        when["request"] = f"{method} {path}?{'&'.join(sorted(quoted(query).split('&')))}"
    if headers := {
        name: clean(value) for name, value in exchange.request_headers if name.lower() in _SELECTORS
    }:
        when["headers"] = headers
        episode.rank += SELECTING_HEADER
    if body:
        on_body = body_when(body, episode, draft, header(exchange.request_headers, "content-type"))
        if "if" in when and "if" in on_body:
            on_body["if"] = f"{when['if']} and {on_body['if']}"
        when |= on_body
    elif exchange.any_body:
        episode.rank -= 1
    elif method not in ("GET", "HEAD"):
        when["text"] = ""
    episode.when, episode.is_bare = when, method in ("GET", "HEAD") and not (query or body)
    if "{" in path:
        episode.rank += PATH_CAPTURE
    episode.replies.append(reply_of(exchange, episode))
    return episode


def reply_of(exchange: Http, episode: Episode | None) -> Spec:
    if exchange.raw is not None:
        return {"raw": True, "body": exchange.raw, **({"close": True} if exchange.framing == "close" else {})}
    reply: Spec = {} if exchange.status == 200 else {"status": exchange.status}
    if exchange.reason and exchange.reason != _PHRASES.get(exchange.status) and exchange.reason.isprintable():
        reply["reason"] = literal(exchange.reason)
    reply |= kept_headers(exchange.headers, fixed_date=isinstance(exchange, Stub))
    length = header(exchange.headers, "content-length")
    if exchange.method == "HEAD" and length.isdigit() and isinstance(reply.setdefault("headers", {}), dict):
        reply["headers"]["Content-Length"] = length
    if exchange.framing != "length":
        reply["framing"] = exchange.framing
    if exchange.body and exchange.status not in (204, 304):
        reply["type"] = header(exchange.headers, "content-type")
        sets = echoes(episode, parsed(exchange.body)) if episode and episode.ids else {}
        reply |= with_values(exchange.body, sets)
    return reply


def _tell_apart(group: list[tuple[Http, Episode]], draft: Draft) -> None:
    """Equal requests whose replies differ because of a header: a challenge or a format."""
    proofs = {
        name.lower()
        for exchange, _ in group
        if exchange.status < 400
        for name, value in exchange.request_headers
        if draft.fields.is_credential(name, value)
    }
    formats = {
        (header(exchange.request_headers, "accept"), header(exchange.headers, "content-type"))
        for exchange, _ in group
        if exchange.status == 200
    }
    negotiates = all(len(set(column)) > 1 for column in zip(*formats, strict=True)) and formats
    for exchange, episode in group:
        sent = {name.lower(): clean(value) for name, value in exchange.request_headers}
        extra: Spec = {}
        if exchange.status in (401, 403):
            extra = {name: {"$present": False} for name in sorted(proofs - sent.keys())}
        elif negotiates and "accept" in sent:
            extra = {"accept": sent["accept"]}
        if extra:
            episode.when["headers"] = episode.when.get("headers", {}) | extra
            episode.rank += DECIDING_HEADER


def _revalidations(group: list[tuple[Http, Episode]], draft: Draft) -> list[Episode]:
    """Keeps each 304 for the clients that send its validator.

    Returns copies of the full replies to the same validator, so that those clients see the change too.
    """

    def validators(exchange: Http) -> Spec:
        sent = ((name.lower(), clean(value)) for name, value in exchange.request_headers)
        return dict(sorted(pair for pair in sent if pair[0] in ("if-none-match", "if-modified-since")))

    current = {encode(validators(exchange)) for exchange, _ in group if exchange.status == 304} - {b"{}"}
    copies = []
    for exchange, episode in group if current else ():
        if encode(sent := validators(exchange)) in current:
            if exchange.status != 304:
                copies.append(episode := replace(episode))
            elif all(each.status == 304 for each, _ in group):
                draft.report.incomplete.append((exchange.entry, _ONLY_304))
            episode.when = episode.when | {"headers": episode.when.get("headers", {}) | sent}
            episode.rank += DECIDING_HEADER
            episode.is_bare = False
    return copies
