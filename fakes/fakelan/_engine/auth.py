"""HTTP authentication: Basic (RFC 7617), Digest (RFC 7616), Bearer (RFC 6750) and a key in a header."""

import base64
import hashlib
import re
from dataclasses import dataclass
from typing import Any

from .data import as_text
from .match import Matcher
from .message import Message
from .reply import Reply
from .rule import MakeReply
from .scope import Scope
from .template import Render

_PARAMETER = re.compile(r'(?<![\w-])([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')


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
    refusal: MakeReply | None

    def __call__(self, scope: Scope) -> list[Reply] | None:
        request: Message = scope["request"]
        is_open = any(when.fits(request) and when.allows(scope) for when in self.open)
        if is_open or self._passes(request, scope):
            return None
        reply = (self.refusal and self.refusal(scope)) or Reply(status=401, text="Unauthorized")
        if reply.status != 401 or self.scheme == "key" or "www-authenticate" in reply.headers:
            return [reply]
        challenge = Reply(status=401, headers=[*reply._pairs, ("WWW-Authenticate", self._challenge(scope))])
        challenge._fill(reply.body, reply.media_type or "text/plain")
        return [challenge]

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
        given = {
            n.lower(): re.sub(r"\\(.)", r"\1", q) or bare for n, q, bare in _PARAMETER.findall(credential)
        }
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


def _among(token: str | None, tokens: Any) -> bool:
    if not token or tokens is None:
        return bool(token)
    return token in map(as_text, tokens if isinstance(tokens, list | dict) else [tokens])
