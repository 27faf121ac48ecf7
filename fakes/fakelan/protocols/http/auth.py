"""HTTP authentication: Basic (RFC 7617), Digest (RFC 7616), Bearer (RFC 6750) and a key in a header."""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from fakelan.protocol import (
    Loader,
    Matcher,
    Message,
    Reply,
    ReplySettings,
    Scope,
    Settings,
    Text,
    When,
    as_text,
    one_line,
)

Render = Callable[[Scope], Any]
_PARAMETER = re.compile(r'(?<![\w-])([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')


class Auth(Settings):
    """Who may call. Without a `password` or `tokens`, any credential passes, but one must be given.

    The scheme "key" reads a token from `header`. `open` lists the requests that need no credential, and
    `reply` replaces the 401.
    """

    scheme: Literal["basic", "digest", "bearer", "key"]
    user: Text | None = None
    password: Text | None = None
    tokens: str | list[str] | None = None
    header: str | None = None
    realm: Text = "fakelan"
    algorithm: Literal["MD5", "SHA-256"] = "MD5"
    open: list[str | When] = []
    reply: ReplySettings | None = None


def add_guard(auth: Auth, loader: Loader) -> None:
    at = loader.at / "auth"
    takes = ("user", "password") if auth.scheme in ("basic", "digest") else ("tokens",)
    for key in ("user", "password", "tokens"):
        if key not in takes and getattr(auth, key) is not None:
            raise (at / key).error(f"the scheme {auth.scheme} takes {' and '.join(takes)}")
    if (auth.scheme == "key") != bool(auth.header):
        raise at.error("header goes with the scheme key, which needs it")
    with at:
        guard = Guard(
            scheme=auth.scheme,
            user=loader.value(auth.user),
            password=loader.value(auth.password),
            tokens=loader.value(auth.tokens),
            header=auth.header or "",
            realm=loader.text(auth.realm),
            algorithm=auth.algorithm,
            open=[loader.matcher(*each) for each in (at / "open").each(auth.open)],
            refusal=loader.reply(auth.reply, at / "reply") if auth.reply else None,
        )
    loader.add_guard(guard, at)


@dataclass
class Guard:
    """A handler that refuses a request without the right credential, and lets the others go on.

    A `user`, `password` or `tokens` that renders as None accepts any.
    """

    scheme: str
    user: Render
    password: Render
    tokens: Render
    header: str
    realm: Render
    algorithm: str
    open: list[Matcher]
    refusal: Callable[[Scope], Reply | None] | None

    def __call__(self, scope: Scope) -> list[Reply] | None:
        request: Message = scope["request"]
        is_open = any(when.fits(request) and when.allows(scope) for when in self.open)
        if is_open or self._passes(request, scope):
            return None
        reply = (self.refusal and self.refusal(scope)) or Reply(status=401, text="Unauthorized")
        if reply.status != 401 or self.scheme == "key" or "www-authenticate" in reply.headers:
            return [reply]
        challenge = ("WWW-Authenticate", one_line("a realm", self._challenge(scope)))
        return [reply.replace(headers=[*reply.headers.pairs, challenge])]

    def _passes(self, request: Message, scope: Scope) -> bool:
        if self.scheme == "key":
            return _among(request.headers.get(self.header), self.tokens(scope))
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != self.scheme:
            return False
        if self.scheme == "bearer":
            return _among(credential.strip(), self.tokens(scope))
        return self._basic(credential, scope) if self.scheme == "basic" else self._digest(credential, scope)

    def _basic(self, credential: str, scope: Scope) -> bool:
        try:
            user, colon, password = base64.b64decode(credential).partition(b":")
        except ValueError:
            return False
        pairs = ((user, self.user(scope)), (password, self.password(scope)))
        # RFC 7617 leaves the encoding open: requests and aiohttp send Latin-1, and httpx UTF-8.
        return bool(colon) and all(
            wanted is None or given == as_text(wanted).encode() or given.decode("latin-1") == wanted
            for given, wanted in pairs
        )

    def _digest(self, credential: str, scope: Scope) -> bool:
        given = parameters(credential)
        user, password, request = self.user(scope), self.password(scope), scope["request"]
        if user is not None and given.get("username") != as_text(user):
            return False
        if password is None:
            return "response" in given
        secret = self._hash(given.get("username"), self.realm(scope), password)
        protection = [given.get(name) for name in ("nc", "cnonce", "qop")] if "qop" in given else []
        expected = self._hash(
            secret, self._nonce(scope), *protection, self._hash(request.method, request.target)
        )
        return given.get("response") == expected

    def _hash(self, *parts: Any) -> str:
        data = ":".join(map(as_text, parts)).encode()
        return hashlib.new(self.algorithm.replace("-", "").lower(), data, usedforsecurity=False).hexdigest()

    def _nonce(self, scope: Scope) -> str:
        return self._hash(scope.engine.name, scope.engine.booted)[:32]

    def _challenge(self, scope: Scope) -> str:
        realm = self.realm(scope).replace("\\", "\\\\").replace('"', '\\"')
        challenge = f'{self.scheme.title()} realm="{realm}"'
        if self.scheme == "digest":
            return f'{challenge}, qop="auth", nonce="{self._nonce(scope)}", algorithm={self.algorithm}'
        if self.scheme == "bearer" and "authorization" in scope["request"].headers:
            return f'{challenge}, error="invalid_token"'
        return challenge


def parameters(text: str) -> dict[str, str]:
    """Those of a challenge or of its answer, by their names in lower case."""
    return {name.lower(): re.sub(r"\\(.)", r"\1", q) or bare for name, q, bare in _PARAMETER.findall(text)}


def _among(token: str | None, tokens: Any) -> bool:
    if not token or tokens is None:
        return bool(token)
    return token in map(as_text, tokens if isinstance(tokens, list | dict) else [tokens])
