"""Puts off compiling the replies that make up most of a recording, which takes a third off loading it.

Mistakes must still be found on loading, so only a reply that can't fail to compile is put off.
"""

from typing import Any

from .._engine.message import lazy
from .._engine.reply import Reply, header
from .._engine.scope import Scope
from .._engine.template import Compiler, is_template
from .._errors import UsageError
from . import schema
from .document import Place
from .files import Files
from .replies import ReplyMaker

_RULE_KEYS = {"when", "read", "reply"}
_REPLY_KEYS = {"text", "status", "headers", "framing"}


def is_literal(rule: dict[str, Any]) -> bool:
    """Whether this rule, as written, only sends literal text with valid headers."""
    reply = rule.get("reply")
    if type(reply) is not dict or not (_RULE_KEYS.issuperset(rule) and _REPLY_KEYS.issuperset(reply)):
        return False
    text, headers = reply.get("text"), reply.get("headers", {})
    if type(text) is not str or is_template(text):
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
    """The reply of a literal HTTP rule, compiled when it is first sent."""

    def __init__(self, spec: schema.Reply, at: Place, files: Files) -> None:
        self._spec, self._at, self._files = spec, at, files

    @lazy
    def _maker(self) -> ReplyMaker:
        return ReplyMaker(self._spec, "http", self._at / "reply", Compiler(), self._files)

    def __call__(self, scope: Scope) -> Reply | None:
        return self._maker(scope)
