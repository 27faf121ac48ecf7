"""Turns a `reply` or a `push` into something that renders it."""

import base64
import hmac
import re
from typing import Any

from msgspec import UNSET

from .._engine.data import MISSING, as_text, decode, encode, parse_hex, put, same
from .._engine.reply import BYTES, JSON, TEXT, Pairs, Reply, check_close, header, one_line
from .._engine.rule import Declined
from .._engine.scope import Scope
from .._engine.template import Compiler, Fixed, Render
from .._errors import UsageError
from . import schema
from .document import Place
from .files import Files, composed, media_type

# Each kind of body, with its value when it is not given. null is a JSON body.
_BODIES = {"text": None, "bytes": None, "file": None, "template": None, "json": UNSET}
_TAKES = {
    "http": {"status", "reason", "headers", "framing", "etag", "close"},
    "websocket": {"binary", "close", "reason"},
    "sse": {"event", "id", "close"},
    "tcp": {"close"},
    "udp": set(),
    "push": {"headers", "binary", "close", "reason", "event", "id"},
}
_REFUSES = {protocol: sorted(set().union(*_TAKES.values()) - keys) for protocol, keys in _TAKES.items()}


def _from_block(text: str) -> str:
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
                        header(name, "identity")  # checks the name, with a value that any header may have
                        self._lines.append((name, render))
                        self.is_fixed = False

    def fixed(self, wanted: str) -> str:
        """The value of the header with this lower-case name, if it has no template."""
        return next(
            (value for name, value in self._lines if name.lower() == wanted and type(value) is str), ""
        )

    def __call__(self, scope: Scope) -> Pairs:
        return tuple((name, value if isinstance(value, str) else value(scope)) for name, value in self._lines)


class ReplyMaker:
    """Renders one reply. Its envelope is all but the body, and is made once if it has no template.

    State is never changed in place, so a body that is the very object of last time gets the same reply.
    `is_fixed` says that every reply is the same, and `may_decline` that the file it names may be missing.
    """

    may_decline = False
    _when: Render | None = None
    _sign: tuple[schema.Sign, Render] | None = None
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
                what = "a push" if protocol == "push" else f"a {protocol} reply"
                raise (at / key).error(f"{what} has no {key}")
        given = [name for name, absent in _BODIES.items() if getattr(spec, name) is not absent]
        if len(given) > 1:
            raise at.error(f"a reply has one body, not {' and '.join(given)}")
        self._kind = given[0] if given else None
        if spec.set and self._kind not in ("json", "file"):
            raise (at / "set").error("set writes into a json or file body")
        with at:
            self._compile_envelope(spec, protocol, compiler)
            with at / self._kind if self._kind else at:
                self._source = self._compile_body(spec, compiler)
            if spec.set:
                self._sets = [(compiler.path(path), compiler.value(new)) for path, new in spec.set.items()]
            if spec.replace:
                self._swaps = {old.encode(): compiler.text(new) for old, new in spec.replace.items() if old}
            if spec.if_:
                self._when = compiler.condition(spec.if_)
            if isinstance(spec, schema.Push) and spec.sign:
                self._sign = spec.sign, compiler.text(spec.sign.secret)
        self._follows_source = self._fixed_envelope and not (self._sets or self._swaps or self._sign)
        self.is_fixed = self._follows_source and type(self._source) is Fixed and not self._when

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

    def _compile_body(self, spec: schema.Reply, compiler: Compiler) -> Render:
        """Renders to the body or, for a file, to its name."""
        if self._kind == "json":
            return compiler.value(_from_block(spec.json) if type(spec.json) is str else spec.json)
        if self._kind == "file":
            return self._compile_file_name(spec, compiler)
        if self._kind in (None, "bytes"):
            return Fixed(parse_hex(spec.bytes or ""))
        text, declared = spec.text, self._headers.fixed("content-type")
        if spec.template is not None:
            name = self._files.require(spec.template)
            self._files.named.add(name)
            text, declared = self._files.text(name), declared or media_type(name)
        return compiler.text(text, markup="xml" in declared or "html" in declared)

    def _compile_file_name(self, spec: schema.Reply, compiler: Compiler) -> Render:
        render, files = compiler.text(spec.file), self._files
        if isinstance(render, Fixed):
            name = files.require(render.value)
            files.named.add(name)
            self._fixed_envelope &= name not in files.in_state  # its body follows the state
            return Fixed(name)
        self.may_decline = True
        self._fixed_envelope = False  # the media type follows the name
        literal = re.split(r"\{[{%].*[}%]\}", composed(str(spec.file)), flags=re.DOTALL)
        files.named.update(
            name for name in files if name.startswith(literal[0]) and name.endswith(literal[-1])
        )
        return render

    def __call__(self, scope: Scope) -> Reply | None:
        if self._when and not self._when(scope):
            return None
        source = self._source(scope)
        last, reply = self._last
        if source is last:
            return reply  # type: ignore[no-any-return]
        body = self._body(source, scope)
        reply = (self._envelope or self._make_envelope(source, scope))._carrying(body)
        if self._sign:
            how, secret = self._sign
            reply._pairs += (signature(how, secret(scope), body),)
        if self._follows_source:
            self._last = source, reply
        return reply

    def _body(self, source: Any, scope: Scope) -> bytes:
        body: bytes
        if self._kind == "file":
            body = self._file(source, scope)
        elif self._kind == "json":
            body = self._json(source, scope)
        else:
            body = source if type(source) is bytes else source.encode()
        if self._swaps:
            new = {old: render(scope).encode() for old, render in self._swaps.items()}
            pattern = b"|".join(map(re.escape, sorted(new, key=len, reverse=True)))
            body = re.sub(pattern, lambda found: new[found[0]], body)
        return body

    def _json(self, value: Any, scope: Scope) -> bytes:
        for path, render in self._sets:
            value = put(value, path(scope), render(scope))
        return encode(value)

    def _file(self, wanted: str, scope: Scope) -> bytes:
        """A file's own bytes, until the state that was read from it changes."""
        files = self._files
        if not (name := files.find(wanted)):
            raise Declined(str(files.link_to(wanted) or f"it has no file {wanted!r:.200}"))
        now = scope["state"].get(files.in_state[name], MISSING) if name in files.in_state else MISSING
        if media_type(name) != JSON and now is not MISSING and now != files.text(name):
            return self._json(decode(as_text(now)), scope) if self._sets else as_text(now).encode()
        if media_type(name) == JSON and now is not MISSING and not same(now, files.json(name)):
            return self._json(now, scope)
        return self._json(files.json(name), scope) if self._sets else files.body(name)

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


def signature(sign: schema.Sign, secret: str, body: bytes) -> tuple[str, str]:
    digest = hmac.digest(secret.encode(), body, sign.algorithm)
    return header(
        sign.header,
        sign.prefix + (digest.hex() if sign.encoding == "hex" else base64.b64encode(digest).decode()),
    )
