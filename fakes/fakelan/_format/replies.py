"""Turns a `reply` or a `push` as it is written into the template that renders it."""

import base64
import hmac
import re
from collections.abc import Callable
from typing import Any

from msgspec import UNSET

from .._engine.data import as_bytes, parse_hex
from .._engine.dialect import NO_DIALECT, check_reply
from .._engine.render import HeaderLines, ReplyTemplate
from .._engine.reply import BYTES, JSON, TEXT, Reply, header
from .._engine.scope import Scope
from .._engine.template import Compiler, Fixed, Render
from .._errors import UsageError
from . import schema
from .document import Place
from .files import Files, composed, media_type
from .protocol import Datagram, Protocol
from .protocols import Protocols

# Each kind of body, with its value when it is not given. null is a JSON body.
_BODIES = {"text": None, "bytes": None, "file": None, "template": None, "json": UNSET}
_COMMON = frozenset(schema.Push.__struct_fields__)


def header_lines(headers: schema.Headers | None, compiler: Compiler) -> HeaderLines:
    """Those with no template are checked at once."""
    lines = []
    for entry in headers if isinstance(headers, list) else [headers or {}]:
        for name, value in entry.items():
            for each in value if type(value) is list else [value]:
                render = compiler.text(each)
                header(name, render.value if type(render) is Fixed else "")
                lines.append((name, render))
    return HeaderLines(lines)


def reply_template(
    spec: schema.Reply,
    protocol: Protocol | None,
    known: Protocols,
    at: Place,
    compiler: Compiler,
    files: Files,
) -> ReplyTemplate:
    """With no protocol it is a push, which may have the keys of any protocol that takes pushes."""
    given = [name for name, absent in _BODIES.items() if getattr(spec, name) is not absent]
    if len(given) > 1:
        raise at.error(f"a reply has one body, not {' and '.join(given)}")
    kind = given[0] if given else None
    if spec.set and kind not in ("json", "file"):
        raise (at / "set").error("set writes into a json or file body")
    with at:
        fields = _fields(spec, protocol, known, at, compiler)
        headers = header_lines(getattr(spec, "headers", None), compiler)
        with at / kind if kind else at:
            source = _source(spec, kind, headers.fixed("content-type"), compiler, files)
        envelope = _envelope(spec, kind, fields, headers, protocol, known, files)
        template = ReplyTemplate(source, envelope, kind == "json", files if kind == "file" else None)
        has_fixed_envelope = headers.is_fixed and all(type(each) is Fixed for each in fields.values())
        if has_fixed_envelope and not template.may_decline:
            template.fixed_envelope = envelope(source({}) if kind == "file" else None, Scope())
        if spec.set:
            template.sets = [(compiler.path(path), compiler.value(new)) for path, new in spec.set.items()]
        template.indent = spec.indent
        if spec.replace:
            template.swaps = {old.encode(): compiler.text(new) for old, new in spec.replace.items() if old}
        if spec.if_:
            template.when = compiler.condition(spec.if_)
        if isinstance(spec, schema.Push) and (how := spec.sign):
            secret = compiler.text(how.secret)
            template.seals = [lambda reply, scope: signed(reply, how, secret(scope))]
    has_fixed_body = type(source) is Fixed and not (kind == "file" and source.value in files.in_state)
    changes = template.sets or template.swaps or template.when or template.seals
    template.is_fixed = has_fixed_envelope and has_fixed_body and not (changes or template.may_decline)
    return template


def _fields(
    spec: schema.Reply, protocol: Protocol | None, known: Protocols, at: Place, compiler: Compiler
) -> dict[str, Render]:
    """What renders each of the protocol's own keys that the reply has, but for its headers."""
    takers = [protocol] if protocol else [each for each in known.values() if each.takes_pushes]
    what = f"a {protocol.name} reply" if protocol else "a push"
    if spec.close and all(isinstance(each.carrier, Datagram) for each in takers):
        raise (at / "close").error(f"{what} has no close")
    if type(spec.close) is int and all(each.reply_keys.get("close", bool) is bool for each in takers):
        raise UsageError(f"close takes true here; {what} has no close code")
    fields = {}
    for key in spec.__struct_fields__:
        if key in _COMMON or (value := getattr(spec, key)) is None:
            continue
        kinds = [each.reply_keys[key] for each in takers if key in each.reply_keys]
        if not kinds and value:
            raise (at / key).error(f"{what} has no {key}")
        if kinds and key != "headers":
            with at / key:
                fields[key] = _field(value, kinds[0], compiler)
    return fields


def _field(value: Any, kind: Any, compiler: Compiler) -> Render:
    render = compiler.text(value) if kind is str else compiler.value(value)
    if kind is not bytes:
        return render
    return Fixed(as_bytes(render.value)) if type(render) is Fixed else lambda scope: as_bytes(render(scope))


def _envelope(
    spec: schema.Reply,
    kind: str | None,
    fields: dict[str, Render],
    headers: HeaderLines,
    protocol: Protocol | None,
    known: Protocols,
    files: Files,
) -> Callable[[Any, Scope], Reply]:
    def envelope(source: Any, scope: Scope) -> Reply:
        name = source if kind == "file" else spec.template
        media = files.media_type(name) if name else {"json": JSON, "text": TEXT}.get(kind or "", BYTES)
        is_binary = bool(kind) and not (media == JSON or media.startswith("text/") or spec.template)
        reply = Reply(
            headers=headers(scope),
            binary=is_binary if spec.binary is None else spec.binary,
            raw=spec.raw,
            delay=spec.delay,
            close=spec.close,
            **{key: render(scope) for key, render in fields.items()},
        )
        if protocol:
            protocol.check(reply)
        else:
            check_reply(reply, known.values(), NO_DIALECT)
        return reply.replace(media_type=media, has_body=True) if kind else reply

    return envelope


def _source(spec: schema.Reply, kind: str | None, declared: str, compiler: Compiler, files: Files) -> Render:
    """Renders the body or, for a file, its name. `declared` is the body's media type, if a header gives it."""
    if kind == "json":
        body = _from_block(spec.json) if type(spec.json) is str else spec.json
        return Fixed(body) if _is_literal(body) else compiler.value(body)
    if kind == "file":
        return _file_name(spec, compiler, files)
    if kind in (None, "bytes"):
        return Fixed(parse_hex(spec.bytes or ""))
    text = spec.text
    if spec.template is not None:
        name = files.require(spec.template)
        files.named.add(name)
        text, declared = files.text(name), declared or media_type(name)
    return compiler.text(text, markup="xml" in declared or "html" in declared)


def _is_literal(value: Any) -> bool:
    """True for most data that has no template, which then need not be compiled part by part."""
    if type(value) is dict:
        return all(type(key) is str and key != "$exact" and "{" not in key for key in value) and all(
            map(_is_literal, value.values())
        )
    if type(value) is list:
        return all(map(_is_literal, value))
    return type(value) is not str or "{" not in value


def _from_block(text: str) -> str:
    """A `json` that is a YAML block. It would go out as one string, which is not what its author meant."""
    if not text.endswith("\n"):
        return text
    if text.startswith(("{", "[")) and not text.startswith("{{"):
        raise UsageError("this is JSON inside a string: write it without | or >, or send it as text")
    return text.rstrip() if text.startswith("{{") else text


def _file_name(spec: schema.Reply, compiler: Compiler, files: Files) -> Render:
    render = compiler.text(spec.file)
    if isinstance(render, Fixed):
        name = render.value if files.is_absent(render.value) else files.require(render.value)
        files.named.add(name)
        return Fixed(name)
    literal = re.split(r"\{[{%].*[}%]\}", composed(str(spec.file)), flags=re.DOTALL)
    files.named.update(name for name in files if name.startswith(literal[0]) and name.endswith(literal[-1]))
    return render


def signed(reply: Reply, sign: schema.Sign, secret: str) -> Reply:
    """The reply with a header that holds the HMAC of its body."""
    digest = hmac.digest(secret.encode(), reply.body, sign.algorithm)
    text = digest.hex() if sign.encoding == "hex" else base64.b64encode(digest).decode()
    return reply.replace(headers=[*reply.headers.pairs, header(sign.header, sign.prefix + text)])
