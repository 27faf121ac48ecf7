"""Turns a `reply` or a `push` into something that renders it."""

import base64
import hmac
import re
from typing import Any

from msgspec import UNSET

from .._engine.data import MISSING, encode, put
from .._engine.match import parse_hex
from .._engine.reply import BYTES, JSON, TEXT, Pairs, Reply, check_close, header, one_line
from .._engine.rule import Declined
from .._engine.scope import Scope
from .._engine.template import Compiler, Fixed, Render
from .._errors import UsageError
from . import schema
from .document import Place
from .files import Files, media_type

_BODIES = ("json", "text", "bytes", "file", "template")
_TAKES = {
    "http": {"status", "reason", "headers", "framing", "etag", "close"},
    "websocket": {"binary", "close", "reason"},
    "sse": {"event", "id", "close"},
    "tcp": {"close"},
    "udp": set(),
    "push": {"headers", "binary", "close", "reason", "event", "id"},
}
_REFUSES = {protocol: sorted(set().union(*_TAKES.values()) - keys) for protocol, keys in _TAKES.items()}


def _unblocked(text: str) -> str:
    """A `json` that is a YAML block. It would go out as one string, which is not what its author meant."""
    if not text.endswith("\n"):
        return text
    if text.startswith(("{", "[")) and not text.startswith("{{"):
        raise UsageError("this is JSON inside a string: write it without | or >, or send it as text")
    return text.rstrip() if text.startswith("{{") else text


class HeaderLines:
    """Headers in order. Those with no template are checked at once."""

    def __init__(self, headers: schema.Headers | None, compiler: Compiler) -> None:
        self._lines: list[tuple[str, str | Render]] = []
        self.is_fixed = True
        for entry in headers if isinstance(headers, list) else [headers or {}]:
            for name, value in entry.items():
                for each in value if type(value) is list else [value]:
                    render = None if type(each) is str and "{" not in each else compiler.text(each)
                    if render is None or type(render) is Fixed:
                        self._lines.append(header(name, render({}) if render else each))
                    else:
                        self._lines.append((header(name, "identity")[0], render))
                        self.is_fixed = False

    def fixed(self, wanted: str) -> str:
        return next(
            (value for name, value in self._lines if name.lower() == wanted and type(value) is str), ""
        )

    def __call__(self, scope: Scope) -> Pairs:
        return tuple((name, value if isinstance(value, str) else value(scope)) for name, value in self._lines)


class ReplyMaker:
    """A reply whose body is the very object that it was last time is not encoded again."""

    may_decline = False
    _when: Render | None = None
    _secret: Render | None = None
    _sets: list[tuple[Render, Render]] = []
    _swaps: dict[bytes, Render] = {}
    _envelope: Reply | None = None
    _last: tuple[Any, Any] = (MISSING, None)

    def __init__(
        self, spec: schema.Reply, protocol: str, at: Place, compiler: Compiler, files: Files
    ) -> None:
        self._spec, self._files = spec, files
        for key in _REFUSES[protocol]:
            if getattr(spec, key):
                raise (at / key).error(
                    f"{'a push' if protocol == 'push' else f'a {protocol} reply'} has no {key}"
                )
        with at:
            self._compile_envelope(spec, protocol, compiler)
            self._compile_body(spec, at, compiler)
            if spec.if_:
                self._when = compiler.condition(spec.if_)
            if isinstance(spec, schema.Push) and spec.sign:
                self._secret = compiler.text(spec.sign.secret)
        self._is_plain = self._fixed_envelope and not (self._sets or self._swaps or self._secret)
        self.is_fixed = self._is_plain and self._fixed_body and not self._when

    def _compile_envelope(self, spec: schema.Reply, protocol: str, compiler: Compiler) -> None:
        if type(spec.close) is int and protocol not in ("websocket", "push"):
            raise UsageError("close takes true here; only a WebSocket has close codes")
        if spec.close:
            check_close(spec.close, spec.reason if type(spec.reason) is str else None)
        self._headers = HeaderLines(spec.headers, compiler)
        self._fields: dict[str, Render] = {}
        for name in ("status", "reason", "event", "id"):
            if (value := getattr(spec, name)) is not None:
                render = self._fields[name] = (
                    compiler.value(value) if name == "status" else compiler.text(value)
                )
                if type(render) is Fixed and type(render.value) is str:
                    if name == "status":
                        raise UsageError(f"a status is a number or a template, not {value!r}")
                    one_line(name, render.value)
        self._fixed_envelope = self._headers.is_fixed and all(type(r) is Fixed for r in self._fields.values())

    def _compile_body(self, spec: schema.Reply, at: Place, compiler: Compiler) -> None:
        given = [name for name in _BODIES[1:] if getattr(spec, name) is not None] + ["json"] * (
            spec.json is not UNSET
        )
        if len(given) > 1:
            raise UsageError(f"a reply has one body, not {' and '.join(given)}")
        self._kind = kind = given[0] if given else None
        self._source: Render = Fixed(b"")
        with at / kind if kind else at:
            if kind == "json":
                self._source = compiler.value(_unblocked(spec.json) if type(spec.json) is str else spec.json)
            elif kind == "bytes":
                self._source = Fixed(parse_hex(spec.bytes))
            elif kind == "file":
                self._source = compiler.text(spec.file)
                if isinstance(self._source, Fixed):
                    self._source.value = self._files.require(self._source.value)
                    self._files.named.add(self._source.value)
                else:
                    self._fixed_envelope, self.may_decline = False, True
                    fixed = re.split(r"\{[{%].*[}%]\}", str(spec.file), flags=re.DOTALL)
                    self._files.named.update(
                        n for n in self._files if n.startswith(fixed[0]) and n.endswith(fixed[-1])
                    )
            elif kind:
                name = spec.template and self._files.require(spec.template)
                self._files.named.add(name or "")
                declared = self._headers.fixed("content-type") or media_type(name or "")
                markup = "xml" in declared or "html" in declared
                self._source = compiler.text(self._files.text(name) if name else spec.text, markup)
        self._fixed_body = type(self._source) is Fixed
        if spec.set:
            if kind not in ("json", "file"):
                raise (at / "set").error("set writes into a json or file body")
            self._sets = [(compiler.path(path), compiler.value(value)) for path, value in spec.set.items()]
        if spec.replace:
            self._swaps = {old.encode(): compiler.text(new) for old, new in spec.replace.items() if old}

    def __call__(self, scope: Scope) -> Reply | None:
        if self._when and not self._when(scope):
            return None
        source = self._source(scope)
        last, reply = self._last
        if source is last:
            return reply  # type: ignore[no-any-return]
        body = self._body(source, scope)
        reply = (self._envelope or self._make_envelope(source, scope))._carrying(body)
        if self._secret:
            reply._pairs += (self._signature(body, self._secret(scope)),)
        if self._is_plain:
            self._last = source, reply
        return reply

    def _body(self, source: Any, scope: Scope) -> bytes:
        if self._kind == "file" and source not in self._files:
            raise Declined(f"it has no file {source!r:.200}")
        body: bytes
        if self._kind == "json" or self._sets:
            value = source if self._kind == "json" else self._files.json(source)
            for path, render in self._sets:
                value = put(value, path(scope), render(scope))
            body = encode(value)
        elif self._kind == "file":
            body = self._files.body(source)
        else:
            body = source if type(source) is bytes else source.encode()
        if self._swaps:
            new = {old: render(scope).encode() for old, render in self._swaps.items()}
            pattern = b"|".join(map(re.escape, sorted(new, key=len, reverse=True)))
            body = re.sub(pattern, lambda found: new[found[0]], body)
        return body

    def _make_envelope(self, source: Any, scope: Scope) -> Reply:
        spec = self._spec
        name = source if self._kind == "file" else spec.template
        kind = media_type(name) if name else {"json": JSON, "text": TEXT}.get(self._kind or "", BYTES)
        is_binary = not (kind == JSON or kind.startswith("text/") or spec.template)
        envelope = Reply(
            headers=self._headers(scope),
            framing=spec.framing,
            etag=spec.etag,
            binary=(bool(self._kind) and is_binary) if spec.binary is None else spec.binary,
            raw=spec.raw,
            delay=spec.delay,
            close=spec.close,
            **{name: render(scope) for name, render in self._fields.items()},
        )
        if self._kind:
            envelope._fill(b"", kind)
        if isinstance(spec, schema.Push):
            envelope.method = spec.method
        if self._fixed_envelope:
            self._envelope = envelope
        return envelope

    def _signature(self, body: bytes, secret: str) -> tuple[str, str]:
        assert isinstance(self._spec, schema.Push)
        assert self._spec.sign
        return signature(self._spec.sign, secret, body)


def signature(sign: schema.Sign, secret: str, body: bytes) -> tuple[str, str]:
    digest = hmac.digest(secret.encode(), body, sign.algorithm)
    return header(
        sign.header,
        sign.prefix + (digest.hex() if sign.encoding == "hex" else base64.b64encode(digest).decode()),
    )
