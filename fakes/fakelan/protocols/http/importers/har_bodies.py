"""The bytes that were on the wire, from what each tool saves of a body in a HAR file."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec

from fakelan.protocol.recording import header

from ..exchanges import Pairs
from .entries import Unfit, is_text, stated_length

# Reads a file that Playwright saved beside the HAR file.
Attachments = Callable[[str], bytes]
_FIREFOX_LIMIT = 2**20
# Browsers read Latin-1 and ASCII as Windows-1252, and its five unassigned bytes as Latin-1.
_WESTERN = ("iso-8859-1", "latin1", "windows-1252", "us-ascii")
_AS_LATIN_1 = {
    ord(char): byte for byte in range(128, 160) for char in bytes([byte]).decode("cp1252", "ignore")
}


class Bodies:
    """The reader of one HAR file's bodies. `creator` is the name that the file gives for the tool that wrote it."""

    def __init__(self, creator: str, attachments: Attachments) -> None:
        self._creator, self.attachments = creator, attachments

    def of_request(self, request: Any, headers: Pairs) -> bytes | None:
        """The request's body, or None if there was one and it was not saved."""
        posted = request.get("postData") or {}
        if saved := self._saved(posted):
            if isinstance(saved, bytes):
                return saved
            # DevTools saves bytes that are not UTF-8 as Latin-1.
            narrow = _encoded(saved, "latin1")
            return narrow if narrow and len(narrow) == stated_length(headers) else saved.encode()
        if posted.get("params") and "multipart" not in (posted.get("mimeType") or ""):
            return urlencode([(each["name"], each.get("value", "")) for each in posted["params"]]).encode()
        was_sent = stated_length(headers) or (request.get("bodySize") or 0) > 0 or posted.get("params")
        # Polly saves a request's body only if it is text, and otherwise gives no size either.
        if self._creator == "Polly.JS" and posted and "text" not in posted:
            was_sent = request["method"] not in ("GET", "HEAD")
        return None if was_sent else b""

    def of_reply(self, response: Any, headers: Pairs, media_type: str) -> bytes | None:
        """The reply's body, or None if it was not saved."""
        content = response.get("content") or {}
        size, saved = int(content.get("size") or 0), self._saved(content)
        length = None if header(headers, "content-encoding") else stated_length(headers)
        if not saved:
            is_unknown = saved is None and (content.get("size") != 0 or content.get("comment"))
            return None if size > 0 or length or (is_unknown and stated_length(headers) != 0) else b""
        if isinstance(saved, bytes):
            body = saved
        else:
            # Playwright's size is that of the text in UTF-8, which says nothing of the original.
            original = length or (size if self._creator != "Playwright" else 0)
            body = self._as_sent(saved, media_type.lower(), original)
            if "\ufffd" in saved and len(body) != original and not is_text(media_type):
                raise Unfit("the reply's binary body was saved as text, which lost some of its bytes")
        if _FIREFOX_LIMIT in (len(saved), len(body)) and max(size, length or 0) > len(body):
            raise Unfit("the reply's body was cut at 1 MiB; raise devtools.netmonitor.responseBodyLimit")
        return body

    def _saved(self, holder: Any) -> str | bytes | None:
        if name := holder.get("_file"):
            data = self.attachments(name)
            with suppress(UnicodeDecodeError):
                return data.decode() if is_text(holder.get("mimeType") or "") else data
            return data
        text, coding = holder.get("text"), str(holder.get("encoding") or "").lower()
        if not isinstance(text, str | None):
            raise TypeError
        if not text:
            return text
        # Polly saves a packed body as a JSON list of its chunks; before version 6, in hex.
        is_hex = holder.get("_isBinary")
        if coding == "base64" or is_hex:
            chunks = msgspec.json.decode(text, type=list[str]) if text.startswith("[") else [text]
            return b"".join(map(bytes.fromhex if is_hex else _base64, chunks))
        if self._creator == "Polly.JS" and text.startswith('["1f8b'):
            return bytes.fromhex("".join(msgspec.json.decode(text, type=list[str])))
        return text

    def _as_sent(self, text: str, media_type: str, size: int) -> bytes:
        """The text's bytes on the wire.

        A HAR file holds text as Unicode. The encoding that gives the recorded size is the one that was sent.
        """
        pattern = r"""(?:charset|encoding)=["']?([\w-]+)"""
        declared = re.search(pattern, media_type) or (
            re.search(pattern, text[:1024]) if re.search("html|xml", media_type) else None
        )
        charset = declared[1].lower() if declared else "utf-8"
        if charset in ("utf-8", "utf8") and (declared or text.isascii()):
            return text.encode()
        western = _encoded(text.translate(_AS_LATIN_1), "latin1")
        choices = [western if charset in _WESTERN else _encoded(text, charset), text.encode(), western]
        # Chromium reads undeclared text as Windows-1252, which turns UTF-8's "ü" into "Ã¼".
        is_garbled = not declared and western and western.decode(errors="replace").encode() == western
        if is_garbled and media_type.startswith("text/") and self._creator in ("Playwright", "WebInspector"):
            choices.insert(0, western)
        possible = [each for each in choices if each]
        return next((each for each in possible if len(each) == size), possible[0])


def _encoded(text: str, charset: str) -> bytes | None:
    try:
        return text.encode(charset)
    except (LookupError, UnicodeError):
        return None


def _base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise Unfit("a body is labelled base64, and is not") from None
