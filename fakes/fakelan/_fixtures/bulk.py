"""What lets a recording of many thousand rules load quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from .._engine.reply import Reply, header
from .._engine.scope import Scope
from .._engine.template import Compiler
from .._errors import UsageError
from . import schema
from .document import Place
from .files import Files
from .replies import ReplyMaker

_MANY = 50_000
_RULE_KEYS = {"when", "read", "reply"}
_REPLY_KEYS = {"text", "status", "headers", "framing"}


@contextmanager
def no_collection() -> Iterator[None]:
    """Around making many objects that all stay: the collector would walk them again and again for nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
                # This makes them all old in one step, where the next two collections would each walk them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def is_plain(rule: dict[str, Any]) -> bool:
    """Whether this rule, as written, only sends literal text with valid headers, so that compiling it can't fail."""
    reply = rule.get("reply")
    if type(reply) is not dict or not (_RULE_KEYS.issuperset(rule) and _REPLY_KEYS.issuperset(reply)):
        return False
    text, headers = reply.get("text"), reply.get("headers", {})
    if type(text) is not str or "{{" in text or "{%" in text:
        return False
    if type(reply.get("status")) is str or type(headers) is not dict:
        return False
    try:
        for name, value in headers.items():
            if type(value) is not str or "{" in value or not header(name, value):
                return False
    except UsageError:
        return False
    return True


class LateReply:
    """The reply of a plain HTTP rule, compiled when it is first sent."""

    may_decline = False

    def __init__(self, spec: schema.Reply, at: Place, files: Files) -> None:
        self._spec, self._at, self._files = spec, at, files

    @cached_property
    def _maker(self) -> ReplyMaker:
        return ReplyMaker(self._spec, "http", self._at / "reply", Compiler(), self._files)

    def __call__(self, scope: Scope) -> Reply | None:
        return self._maker(scope)
