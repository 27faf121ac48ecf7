"""What went wrong with a message, in words that say what to change."""

import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .._errors import FakelanError
from .match import Condition
from .message import Message, Reading, lazy
from .rule import Rule

# What a difference in each field counts, at the least and at most, in choosing the closest rule.
_WEIGHTS: dict[str, tuple[float, float]] = {
    "protocol": (100, 100),
    "endpoint": (100, 100),
    "path": (7, 37),
    "method": (6, 6),
    "state": (0, 0.3),
    "connection": (0, 0.3),
    "peer": (0, 0.3),
    "if": (0, 0.3),
}
# How the paths of fakelan's own modules begin, but for those of its bundled devices.
_INTERNALS = tuple(__file__.rpartition("_engine")[0] + start for start in ("_", "protocol"))


class Difference(NamedTuple):
    """One way in which a message is not what the closest rule wants."""

    field: str
    expected: str
    got: str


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
        best, least, request = None, 100.0, Reading(self._message)
        for rule in [self._expected, *self._rules()]:
            if rule is None or rule.hidden:
                continue
            with suppress(FakelanError):
                failed = rule.matcher.failures(request, self._scope)
                score = sum(_weight(condition, subject) for condition, subject in failed)
                if score < least and (failed or rule in self._declined):
                    best, least = (rule, failed), score
        if best is None:
            return None
        return best[0], [Difference(*condition.difference(subject)) for condition, subject in best[1]]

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


def _weight(condition: Condition, subject: Any) -> float:
    least, most = _WEIGHTS.get(condition.key[0], (0, 1))
    return least if least == most else least + (most - least) * condition.distance(subject)
