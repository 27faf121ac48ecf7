"""What went wrong with a message, in words that say what to change."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any

from .._errors import FakelanError
from .message import Message, Reading, lazy
from .nearest import Difference, nearest
from .rule import Rule

# How the paths of fakelan's own modules begin, but for those of its bundled devices.
_INTERNALS = tuple(__file__.rpartition("_engine")[0] + start for start in ("_", "protocol"))


class Problem:
    """Something that fails the test. `unmatched` tells a client's surprise from a broken rule."""

    unmatched = False

    def __init__(self, title: str, details: str = "") -> None:
        self.title = title
        self._details = details

    @property
    def closest(self) -> str | None:
        """Where the rule that came nearest was declared."""
        return None

    @property
    def differences(self) -> list[Difference]:
        return []

    def __str__(self) -> str:
        lines = [f"closest: {self.closest}"] if self.closest else []
        lines += [f"{field}: expected {wanted}, got {got}" for field, wanted, got in self.differences]
        return "\n  ".join([self.title, *lines, *self._details.splitlines()])


class Unreadable(Problem):
    """Bytes that are no message at all."""

    unmatched = True


def crash(rule: Rule, what: object, error: BaseException) -> Problem:
    """A template error or a crashed handler. Only the author's own frames are shown."""
    if isinstance(error, FakelanError):
        details = str(error)
    else:
        trace = traceback.TracebackException.from_exception(error)
        own = [frame for frame in trace.stack if not frame.filename.startswith(_INTERNALS)]
        trace.stack = traceback.StackSummary.from_list(own or trace.stack)
        details = "".join(trace.format())
    return Problem(f"the rule at {rule.place} failed on {what}", details)


class Miss(Problem):
    """A message that no rule matched. The search for the closest one waits until somebody asks."""

    unmatched = True

    def __init__(
        self,
        message: Message,
        scope: Mapping[str, Any],
        expected: Rule | None,
        rules: Callable[[], list[Rule]],
        declined: dict[Rule, str],
    ) -> None:
        self._message = message
        self._scope = scope
        self._expected = expected  # the next step of a conversation
        self._rules = rules
        self._declined = declined

    @lazy
    def title(self) -> str:
        return f"no rule for {'' if self._message.method else self._message.protocol + ' '}{self._message}"

    @lazy
    def _nearest(self) -> tuple[Rule, list[Difference]] | None:
        rules = [self._expected, *self._rules()] if self._expected else self._rules()
        return nearest(Reading(self._message), self._scope, rules, self._declined)

    @property
    def closest(self) -> str | None:
        return self._nearest and str(self._nearest[0].place)

    @property
    def differences(self) -> list[Difference]:
        return list(self._nearest[1]) if self._nearest else []

    @property
    def _details(self) -> str:  # type: ignore[override]
        if self._nearest is None:
            return f"the device has no {self._message.protocol} rules"
        return self._declined.get(self._nearest[0], "")
