"""What the importers of documents share: one bad entry never costs the others."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec

from fakelan.protocol.recording import Exchange, Report, header

from ..exchanges import Framing, Pairs

# What a converter yields: exchanges, and for the report, what an entry lacks although it is served.
Converted = Iterable[Exchange | str]
ANY_BODY = "the request's body was not saved, so any body matches"
_STRING_OR_COMMENT = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'((?:[^'\\]|\\.)*+)'?|(//[^\n]*|/\*.*?(?:\*/|\Z))""", re.DOTALL
)


class Unfit(Exception):
    """An entry can't be represented. The text says why, and quotes nothing that could be a secret."""


def converted(
    items: Sequence[tuple[str, Any]], convert: Callable[[Any, int], Converted], report: Report
) -> list[Exchange]:
    """The exchanges of all the items. Each item has a name for the report. `convert` gets the item and its index."""
    found = []
    for number, (name, item) in enumerate(report.counting("reading", items)):
        try:
            for result in list(convert(item, number)):
                if isinstance(result, str):
                    report.incomplete.append((name, result))
                else:
                    result.entry = name
                    found.append(result)
        except Unfit as why:
            report.skip(name, str(why))
        except KeyError as key:
            report.skip(name, f"it has no {key}")
        except (TypeError, ValueError, AttributeError, IndexError, OverflowError):
            report.skip(name, "it is malformed")
    return found


def lenient_json(source: str) -> Any:
    """JSON, also with the comments and single quotes that WireMock allows, and a browser's lone surrogates."""

    def standard(found: re.Match[str]) -> str:
        if found[1] is not None:
            escapes = {'"': '\\"', "\\'": "'"}
            return '"' + re.sub(r'\\.|"', lambda part: escapes.get(part[0], part[0]), found[1]) + '"'
        return "\n" * found[2].count("\n") if found[2] else found[0]

    try:
        return msgspec.json.decode(source)
    except msgspec.DecodeError:
        pass
    try:
        return json.loads(_STRING_OR_COMMENT.sub(standard, source))
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        raise ValueError(
            "the JSON is truncated" if is_cut else f"not valid JSON at line {error.lineno}"
        ) from None


def place(url: str) -> dict[str, Any]:
    """The fields of an exchange that its URL gives."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "ws", "wss") or not parts.hostname:
        raise Unfit("its URL is not for HTTP or WebSocket")
    port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return {"host": parts.hostname, "port": port, "target": target}


def stated_length(headers: Pairs) -> int | None:
    length = header(headers, "content-length").strip()
    return int(length) if length.isdecimal() else None


def stated_framing(headers: Pairs) -> Framing:
    return "chunks" if "chunked" in header(headers, "transfer-encoding").lower() else "length"


def needs_body(method: str, status: int) -> bool:
    """Whether a client reads this reply's body. Tools often save none for a redirect."""
    return status not in (204, 205) and not 300 <= status < 400 and method.upper() != "HEAD"


def is_text(media_type: str) -> bool:
    return any(word in media_type.lower() for word in ("text/", "json", "xml", "script", "urlencoded"))
