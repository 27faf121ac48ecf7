"""What the engine asks of a protocol. It knows none by name."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from .._errors import UsageError, in_plain_words, suggestion
from .message import Message
from .misbehaviour import FaultKind
from .reply import Reply

_COMMON_KEYS = ("json", "text", "bytes", "binary", "raw", "delay")


class Dialect:
    """A protocol's messages and manners, apart from its bytes and its section of a device file.

    - `reply_keys` maps each field that a reply may have to its type.
    - `faults` are the ways in which it can misbehave. With `faulted_by_name`, a fault for the whole device
      leaves it alone unless the fault names it.
    - With `in_turn`, each request has one answer, and the next waits for it.
    """

    name = ""
    reply_keys: Mapping[str, Any] = {}
    faulted_by_name = False
    in_turn = False

    @property
    def faults(self) -> Mapping[str, FaultKind]:
        return {}

    def check(self, reply: Reply) -> None:
        """Raise `UsageError` if the reply's fields have values that this protocol can't send."""
        for name, kind in self.reply_keys.items():
            if name != "close" and (value := reply.get(name)) is not None:
                check_type(name, value, kind)

    def complete(self, request: Message, replies: Sequence[Reply]) -> Sequence[Reply]:
        """The replies to send, given those that a rule made."""
        return replies

    def fallback(self, request: Message, text: str) -> Sequence[Reply]:
        """The answer when no rule matches and the device file has no `fallback`. `text` says what happened."""
        return ()

    def failure(self, request: Message, text: str) -> Sequence[Reply]:
        """The answer when a rule has crashed, so that the client need not wait. `text` says what happened."""
        return ()

    def bad_replies(self, request: Message | None, reply: Reply) -> Mapping[str, Reply]:
        """What a device in trouble may send in place of `reply`, for the sweep to try. Each has a short name.

        A push has no `request`. The sweep tries the faults, and spoils a body, without being told.
        """
        return {}

    def shown(self, reply: Reply) -> Reply:
        """The reply as a journal shows it, with the fields that the protocol implies."""
        return reply

    def describe(self, reply: Reply) -> str:
        """A reply's part of a line in the journal."""
        close = "" if not reply.close else "close" if reply.close is True else f"close {reply.close}"
        return " ".join(filter(None, [str(self.shown(reply).get("status", "")), reply.preview(80), close]))

    def head_size(self, wire: bytes) -> int:
        """How many of a reply's bytes come before its body, for the faults that act on the body."""
        return 0


NO_DIALECT = Dialect()


def check_type(name: str, value: Any, kind: Any) -> None:
    """Refuse a value that is not of its field's type."""
    try:
        msgspec.convert(value, kind, builtin_types=(bytes,))  # or text would pass for base64
    except msgspec.ValidationError as error:
        raise UsageError(f"{name} can't be {value!r:.80}: {in_plain_words(str(error))}") from None


def check_reply(reply: Reply, known: Collection[Dialect], dialect: Dialect = NO_DIALECT) -> None:
    """Refuse a reply that `dialect` can't send or, if it may go to any, that none of the `known` can.

    A key of another known protocol is ignored, so that one handler can answer on several.
    """
    for name in [*reply.fields, *(["close"] if type(reply.close) is int else [])]:
        owners = [each for each in known if name in each.reply_keys]
        if name == "close":
            owners = [each for each in owners if each.reply_keys[name] is not bool]
        if not owners:
            keys = sorted({*_COMMON_KEYS, *(key for each in known for key in each.reply_keys)})
            raise UsageError(f"a reply has no {name}; {suggestion(name, keys)}")
        if dialect is NO_DIALECT:
            _check_any(reply, owners)
    dialect.check(reply)


def _check_any(reply: Reply, dialects: list[Dialect]) -> None:
    for dialect in dialects[1:]:
        with suppress(UsageError):
            return dialect.check(reply)
    return dialects[0].check(reply)
