"""What names and values suggest. They choose between explanations that fit the recording, and never make one."""

import re
from functools import lru_cache
from typing import Any

from ..._engine.data import MISSING, Path, as_text
from ..redaction.names import vocabulary, words_of

VERB_KEYS = ("method", "cmd", "cmnd", "command", "action", "op", "type", "event")
READING = vocabulary(
    "get list status tell read query info stats version fetch describe show search ping qstn"
)
COMMANDING = vocabulary(
    "set put add create delete remove change update toggle turn start stop play pause write reset reboot clear"
)
SWITCHING = vocabulary("on off open close lock unlock mute unmute up down next prev")
STEPPING = vocabulary("up down inc dec increase decrease increment decrement next prev previous step")
SWITCH_WORDS = [("on", "off"), ("ON", "OFF"), ("On", "Off"), ("true", "false"), ("True", "False")]
NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?", re.ASCII)
_FILLERS = vocabulary(
    "desired current new value val set get target params result arguments data json query is api"
)
_SWITCHES = vocabulary("on ison output state power enable enabled active")
_CLOCKS = vocabulary("uptime time ts timestamp unixtime date now rssi heap freeheap seq elapsed")
_IDS = vocabulary("id ids uuid gid uid idx index channel")
_EVERYDAY = vocabulary("0 1 -1 null on off [] {}") | {""}
_TRUTHS = {"true": "1", "false": "0"}


def is_id(name: Any) -> bool:
    return type(name) is str and not _IDS.isdisjoint(words_of(name)[-1:])


def is_clock(name: Any) -> bool:
    return type(name) is str and not _CLOCKS.isdisjoint(words_of(name))


def meaningful(name: str) -> frozenset[str]:
    return frozenset(words_of(name)) - _FILLERS


@lru_cache(maxsize=4096)
def are_related(one: str, other: str) -> bool:
    """Whether two names share a word, as DesiredVolume and vol do, or both name a switch."""
    ours, theirs = meaningful(one), meaningful(other)
    if ours & _SWITCHES and theirs & _SWITCHES:
        return True
    return any(
        a == b or (min(len(a), len(b)) > 2 and (a.startswith(b) or b.startswith(a) or a.endswith(b)))
        for a in ours
        for b in theirs
    )


def name_of(path: Path) -> str:
    """What a place in the state is called. A mere "value" goes by what holds it."""
    names = [step for step in path if type(step) is str]
    return names[-1] if names[-1].lower() not in ("value", "val") else " ".join(names[-2:])


def normal(value: Any) -> str:
    """A text that is equal for the ways to spell one value: 1, 1.0, "1" and true."""
    text = str(value) if type(value) is int else as_text(value)
    if "." in text and NUMBER.fullmatch(text):
        return text.rstrip("0").removesuffix(".")
    return _TRUTHS.get(text.lower(), text) if len(text) < 6 else text


def is_telling(value: Any) -> bool:
    """Whether this value is unlikely to turn up in two places by chance."""
    return value is not MISSING and normal(value).lower() not in _EVERYDAY


def identifier(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))[:60]
