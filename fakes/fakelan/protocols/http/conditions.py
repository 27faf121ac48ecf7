"""The keys of a `when` that read a request line or its headers."""

import re
from typing import Any

from fakelan.protocol import Condition, Equal, Protocol, Regex, UsageError, decode_path, parse_fields

CAPTURE = re.compile(r"\{(\*?)([A-Za-z_]\w*)\}")
TARGET_KEYS = {"path": Any, "query": dict[str, Any], "headers": dict[str, Any]}
REQUEST_KEYS = {"request": str, "method": Any, **TARGET_KEYS}


class WithRequestLine(Protocol):
    """A protocol whose messages have a method, a path and headers, or follow a request that had them."""

    when_keys = REQUEST_KEYS

    def conditions(self, key: str, value: Any) -> list[Condition]:
        if key == "request":
            return line_conditions(value)
        if key == "path" and isinstance(value, str):
            if "?" in value:
                raise UsageError("a path has no query: use `request` or `query`")
            return path_conditions(value)
        return super().conditions(key, value.upper() if key == "method" and type(value) is str else value)


def path_conditions(path: str) -> list[Condition]:
    """For a path in which {name} captures part of a segment, and {*name} the rest."""
    if path[:1] != "/" and path != "*":
        hint = ". Leave out the scheme and the host, which belongs in hostnames" if "://" in path else ""
        raise UsageError(f"a path starts with /, got {path!r}{hint}")
    if "{" not in path or not CAPTURE.search(path):
        return [Equal(("path",), decode_path(path))]
    parts = CAPTURE.split(path)
    pattern = re.escape(decode_path(parts[0]))
    for rest, name, literal in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        pattern += f"(?P<{name}>{'.*' if rest else '[^/]+'}){re.escape(decode_path(literal))}"
    try:
        found: list[Condition] = [Regex(("path",), path, re.compile(rf"\A{pattern}\Z", re.DOTALL))]
    except re.error as error:
        raise UsageError(f"bad path {path!r}: {error}") from None
    # Implied by the pattern; they are here for the index.
    for number, segment in enumerate(path.partition("{*")[0].split("/")[: -1 if "{*" in path else None]):
        if segment and not CAPTURE.search(segment):
            found.append(Equal(("segments", number), decode_path(segment)))
    return found


def line_conditions(line: str) -> list[Condition]:
    """For "GET /path?query", or the same without its method."""
    method, _, target = ("", "", line) if line[:1] == "/" else line.partition(" ")
    if not target or not (method.isalpha() or re.fullmatch(r"[A-Za-z_-]*", method)):
        raise UsageError(f'expected a request such as "GET /status", got {line!r:.80}')
    path, mark, query = target.strip().partition("?")
    found = path_conditions(path)
    if method:
        found.append(Equal(("method",), method.upper()))
    if mark:
        found.append(Equal(("query",), parse_fields(query)))
    return found
