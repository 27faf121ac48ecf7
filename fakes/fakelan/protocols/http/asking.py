"""The HTTP requests that `fakelan diff` sends to a real device."""

import base64
import hashlib
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

from fakelan.protocol import Message, as_text, parse_fields
from fakelan.protocol.recording import Credentials, Exact, Spec, Unsendable, has_stand_in

from .auth import parameters
from .conditions import CAPTURE

_MEDIA_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain",
    "bytes": "application/octet-stream",
}
_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


def request(when: Spec, exact: Exact, body: bytes | None) -> Message:
    """The one request that `when` describes, with `body` unless that is a form."""

    def required(name: str) -> Any:
        return exact({"$present": True}, name)

    def capture(found: re.Match[str]) -> str:
        return quote(required(found[2]), safe="/" if found[1] else "")

    def segment(text: str) -> str:
        if has_stand_in(text):  # the real device would not know it
            return quote(required(text), safe=":")
        return quote(CAPTURE.sub(capture, text), safe="/%:@!$&'()*+,;=")

    line = when.get("request", "")
    method, _, target = ("", "", line) if line.startswith("/") else line.partition(" ")
    path, _, query = target.strip().partition("?")
    method = (method or exact(when.get("method"), "method") or "GET").upper()
    if not path and "path" not in when:
        raise Unsendable("it names no path")
    path = "/".join(map(segment, (path or exact(when["path"], "path")).split("/")))
    if not path.startswith("/"):
        raise Unsendable("its path does not start with /")
    query = _form(exact({**parse_fields(query), **when.get("query", {})}, ""))
    headers = {name: as_text(each) for name, each in exact(when.get("headers", {}), "").items()}
    if "form" in when and "json" not in when:
        body = _form(exact(when["form"], "")).encode()
    elif body is None and when.get("xml"):
        raise Unsendable("it does not give the whole message")
    if body and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = next(kind for key, kind in _MEDIA_TYPES.items() if key in when)
    target = f"{path}?{query}" if query else path
    return Message(body or b"", target=target, headers=headers, protocol="http", method=method)


def _form(fields: Mapping[str, Any]) -> str:
    lists = {name: value if isinstance(value, list) else [value] for name, value in fields.items()}
    return urlencode(
        [(name, as_text(each)) for name, value in lists.items() for each in value], quote_via=quote
    )


async def call(
    asked: Message, send: Callable[[Message], Awaitable[Message]], credentials: Credentials
) -> Message:
    """The device's reply.

    After a challenge it asks again, with Basic or Digest as the device wants. Redirects are not followed.
    """
    usual = {"Host": credentials.authority, "User-Agent": "fakelan", "Accept": "*/*"}
    usual["Accept-Encoding"] = "identity"
    given = [*usual.items(), *asked.headers.pairs, *credentials.headers.items()]
    lines = {name.lower(): (name, value) for name, value in given}
    reply = await send(asked.replace(headers=list(lines.values())))
    if reply.status != 401 or not credentials.user:
        return reply
    offers = [value for name, value in reply.headers.pairs if name.lower() == "www-authenticate"]
    digests = (
        _digest(parameters(e), asked, credentials.user) for e in offers if e.lower().startswith("digest")
    )
    proof = next(digests, None) or f"Basic {base64.b64encode(credentials.user.encode()).decode()}"
    lines["authorization"] = "Authorization", proof
    return await send(asked.replace(headers=list(lines.values())))


def _digest(challenge: Mapping[str, str], asked: Message, user: str) -> str:
    """The answer to a challenge (RFC 7616 section 3.4)."""
    name, _, password = user.partition(":")
    algorithm, nonce, own = (
        challenge.get("algorithm", "MD5"),
        challenge.get("nonce", ""),
        secrets.token_hex(8),
    )
    function = _HASHES.get(algorithm.upper().removesuffix("-SESS"), "md5")

    def hashed(*parts: object) -> str:
        return hashlib.new(function, ":".join(map(str, parts)).encode(), usedforsecurity=False).hexdigest()

    secret = hashed(name, challenge.get("realm", ""), password)
    if algorithm.upper().endswith("-SESS"):
        secret = hashed(secret, nonce, own)
    protection = ["00000001", own, "auth"] if "qop" in challenge else []
    quoted = {"username": name, "uri": asked.target}
    quoted |= {key: challenge[key] for key in ("realm", "nonce", "opaque") if key in challenge}
    quoted["response"] = hashed(secret, nonce, *protection, hashed(asked.method, asked.target))
    escaped = {key: re.sub(r'["\\]', r"\\\g<0>", value) for key, value in quoted.items()}
    parts = [*(f'{key}="{value}"' for key, value in escaped.items()), f"algorithm={algorithm}"]
    return f"Digest {', '.join(parts)}" + (f', qop=auth, nc=00000001, cnonce="{own}"' if protection else "")
