"""Java's regular expressions, as Python spells them."""

import re

from .entries import Unfit

_CLASSES = {
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "Lower": "a-z",
    "Upper": "A-Z",
    "XDigit": "0-9a-fA-F",
    "Space": r"\s",
    "Blank": r" \t",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "ASCII": r"\x00-\x7f",
}
_TOKEN = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\([pP])\{(\w+)\}|\\.|\[\^?\]?|\(\?<(?=\w)|&&|.", re.DOTALL)
_OUTSIDE = {r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", "(?<": "(?P<"}
_NEEDS_JAVA = "its regular expression needs Java"


def translated(pattern: str) -> str:
    """A group that means what `pattern` does. It still needs the flags of `whole`."""
    flags = re.match(r"\(\?([ims]+)\)", pattern)
    parts, in_class = [], False
    for found in _TOKEN.finditer(pattern, flags.end() if flags else 0):
        token = found[0]
        if found[1] is not None:
            token = re.escape(found[1])
        elif found[3] in _CLASSES and not (in_class and found[2] == "P"):
            token = _CLASSES[found[3]] if in_class else f"[{'^' * (found[2] == 'P')}{_CLASSES[found[3]]}]"
        elif token == r"\v" or (in_class and (token == "&&" or token[0] == "[")):
            raise Unfit(_NEEDS_JAVA)  # Python would take these, and mean something else
        elif in_class:
            token, in_class = re.escape(token) if token in "|~" else token, token != "]"
        else:
            token, in_class = _OUTSIDE.get(token, token), token[0] == "["
        parts.append(token)
    return f"(?{flags[1] if flags else ''}:{''.join(parts)})"


def whole(source: str) -> dict[str, str]:
    """The operator for a full match, with WireMock's flag DOTALL and Java's ASCII-only classes."""
    source = rf"(?as)\A{source}\Z"
    try:
        re.compile(source)
    except (re.error, RecursionError):
        raise Unfit(_NEEDS_JAVA) from None
    return {"$regex": source}
