"""Every error that fakelan raises, by whose mistake it is, and the words that they share."""

import re
from collections.abc import Sequence


class FakelanError(Exception):
    """The base of all fakelan's errors."""


class UsageError(FakelanError, ValueError):
    """The caller asked for something that can't be done."""


class FixtureError(FakelanError):
    """A device file or a capture is wrong. The text names the file and the place."""


class TrafficError(FakelanError, AssertionError):
    """A message went unmatched, or the rule for one failed."""


class WaitTimeout(FakelanError, TimeoutError):
    """A wait ran out of real time. The text says what was still pending."""


_OTHER_TOOLS_WORDS = {
    "payload": "json",
    "data": "text",
    "content": "bytes",
    "status_code": "status",
    "params": "query",
    "content_type": "headers",
}


def suggestion(wrong: str, keys: Sequence[str]) -> str:
    """The end of an error about an unknown key."""
    import difflib

    known_as = _OTHER_TOOLS_WORDS.get(wrong)
    close = [known_as] if known_as in keys else difflib.get_close_matches(wrong, keys, 1)
    return f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(keys)}"


# msgspec speaks of Python's types, and the author of a device file should not have to.
_WORDS = {
    r"Object missing required field": "missing the key",
    r"Invalid enum value": "unknown choice",
    r" \| null|`": "",
    r"\bobject\b": "a mapping",
    r"\barray\b": "a list",
    r"\bstr\b": "text",
    r"\bint\b": "a whole number",
    r"\bfloat\b": "a number",
    r"\bbool\b": "true or false",
    r" \| ": " or ",
}


def in_plain_words(cause: str) -> str:
    """What msgspec says of a wrong value, as the end of one of our errors."""
    for theirs, ours in _WORDS.items():
        cause = re.sub(theirs, ours, cause)
    return cause[0].lower() + cause[1:]


class ProgramError(FakelanError, AssertionError):
    """A program that the test ran could not start, or died. The text ends with its last output."""
