"""Values after white space, as in config files and commands, told apart from the next word of a sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..layers import BACKSLASH, text
from ..names import Fields, vocabulary
from .value import Value

QUOTED = rb""""(?P<double>(?:\\.(?=[^"\r\n]{0,999}")|[^"\r\n])*+)"|'(?P<single>[^'\r\n]*+)'"""
_LINE = re.compile(rb"[^\r\n]+")
_GAP = re.compile(rb"[ \t]")
_NAME_ENDS = (b"number", b"key", b"name")  # as in "serial number"
_WORD = re.compile(rb"(?:%b)(?![^\s,;.)])|(?:[^\s;]|;(?=\S)(?![A-Z]\w{2,20} ))++" % QUOTED)
_NAME = re.compile(rb"-{0,2}[A-Za-z][\w.-]{1,60}")
# Letters with digits, or a long number, but not "128-bit".
_NO_WORD = re.compile(rb"(?=.*\d)(?![\d.-]{1,7}$|\d+-?[a-z]+$|.*/\D*$)[^=(]{6,}=*")
_PROSE = vocabulary(
    """a an and are as at be by can cannot dear for from has have if in is it must no not of or please should that
    the then this to was when will with you your accepted added authentication bad changed created deleted denied
    empty enter error exists expired expires failure field flag found here incorrect instead interface invalid
    length list mismatch missing needed now offline online option page policy protected refreshed rejected
    removed reset revoked saved settings strength successful too unknown updated valid wrong"""
)


def quoted(match: re.Match[bytes]) -> tuple[int, int]:
    """The span inside the quotes, for a pattern that has `QUOTED`."""
    return match.span("single" if match["double"] is None else "double")


def is_prose(phrase: str) -> bool:
    return not _PROSE.isdisjoint(phrase.lower().split())


def words(data: bytes, fields: Fields, is_phrase: bool) -> Iterator[Value]:
    """A value counts after an option, in a line that reads as a setting, or where it can't be a word."""
    for line in _LINE.finditer(data) if _GAP.search(data) else ():
        if not any(_may_announce(name, fields) for name in _NAME.findall(line[0])):
            continue
        found = list(_WORD.finditer(data, *line.span()))
        found = found[: next((n for n, word in enumerate(found) if n and word[0] == b"#"), None)]
        found = found[1:] if found and found[0][0] in (b"option", b"data:") else found
        is_setting = None
        for number, (word, _) in enumerate(pairwise(found)):
            name, at = text(word[0]), number + 1
            if at + 1 < len(found) and found[at][0].lower() in _NAME_ENDS:
                name, at = f"{name} {text(found[at][0])}", at + 1
            if not _NAME.fullmatch(word[0]) or not (kind := fields.announces(name)):
                continue
            if is_setting is None:
                is_setting = not is_phrase and _is_setting(found)
            # Routers put a digit for the encoding before a password.
            if at + 1 < len(found) and found[at][0] in (b"0", b"5", b"7", b"8", b"9", b"is"):
                at += 1
            value = found[at]
            if value.lastgroup:
                if is_setting or name.startswith("-") or kind in ("password", "network"):
                    yield Value(name, *quoted(value), BACKSLASH)
            elif value[0][:1] in b"-=:(<[{" or is_prose(text(value[0])):
                continue
            elif name.startswith("-"):
                yield Value(name, *value.span())
            elif is_setting and not (value[0].isalpha() and _is_title(name, kind, value[0])):
                takes_line = not number and kind in ("password", "network")
                yield Value(name, value.start(), (found[-1] if takes_line else value).end())
            elif _NO_WORD.fullmatch(bare := value[0].rstrip(b".,)")):
                yield Value(name, value.start(), value.start() + len(bare))


def _may_announce(word: bytes, fields: Fields) -> bool:
    return bool(fields.announces(text(word))) or word.lower() in _NAME_ENDS


def _is_title(name: str, kind: str, word: bytes) -> bool:
    """Whether the two words are a phrase, as "User Guide" and "serial port" are."""
    return kind in ("cookie", "serial", "personal") or (
        name.istitle() and (kind != "password" or word.istitle())
    )


def _is_setting(found: list[re.Match[bytes]]) -> bool:
    bare = [text(word[0]) for word in found if not word.lastgroup]
    if (
        len(found) > 1
        and found[0][0].islower()
        and not found[1][0].rstrip(b".,:?").isalpha()
        and len(found[1][0]) > 3
    ):
        return not is_prose(text(found[0][0]))
    is_sentence = len(bare) > 2 and bare[0].istitle() and all(word.isalpha() for word in bare)
    has_punctuation = any(re.fullmatch(r"[A-Za-z]+[.,:?!]", word) for word in bare)
    is_columns = len(found) > 1 and all(word.isalpha() and word.isupper() for word in bare) and len(bare) > 1
    return not (is_sentence or has_punctuation or is_columns or is_prose(" ".join(bare)))
