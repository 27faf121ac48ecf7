"""Chooses the rule that a person would say an unmatched message was meant for.

Each condition that fails adds to a rule's cost, and the cheapest rule is the closest. A failure that one slip
of the finger would explain costs much less than any other.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from os.path import commonprefix
from typing import Any, NamedTuple

from .._errors import FakelanError
from .data import MISSING, decode, get
from .match import Condition, Equal, If, Regex, is_own_field
from .message import Reading
from .rule import Rule

# What a failure in each field costs: as a slip, and otherwise at the least and at most.
_COSTS = {"path": (3, 7, 37)}
_OTHER_COSTS = (0.1, 1, 2)
_FOR_A_PATTERN = 0.05  # beside its slip: a rule that spells the value out is the likelier one
_WRONG_METHOD = 6
# Beside its usual cost. Of a protocol's own fields, the one that most rules test is taken for its command.
_WRONG_COMMAND = 2
_BODY_ON_A_READ = 4
_WRONG_STATE = 0.5
# A rule that looks at most messages and answers few, such as a check of a token. That it passed is no news.
_GUARD = 12
_WRITING = {"POST", "PUT", "PATCH"}
_PATTERNS_PROBED = 100  # trying every slip on a pattern takes about a millisecond
_ELSEWHERE = ("protocol", "endpoint")


class Difference(NamedTuple):
    """One way in which a message is not what the closest rule wants."""

    field: str
    expected: str
    got: str


def nearest(
    request: Reading, scope: Mapping[str, Any], rules: Sequence[Rule], declined: Mapping[Rule, str]
) -> tuple[Rule, list[Difference]] | None:
    """The closest of the rules for the request's protocol, with what differs. Of equals, the first."""
    judge = _Judge(request, scope, rules)
    best, least = None, float("inf")
    for rule in rules:
        with suppress(FakelanError):
            failed = [] if rule.hidden else rule.matcher.failures(request, scope)
            is_elsewhere = any(condition.key[0] in _ELSEWHERE for condition, _ in failed)
            if (
                (failed or rule in declined)
                and not is_elsewhere
                and (cost := judge.cost(rule, failed)) < least
            ):
                best, least = (rule, failed), cost
    if best is None:
        return None
    return best[0], list(dict.fromkeys(judge.difference(*pair) for pair in best[1]))


class _Judge:
    """The measure of how far one request is from each rule."""

    def __init__(self, request: Reading, scope: Mapping[str, Any], rules: Sequence[Rule]) -> None:
        self._request, self._scope = request, scope
        self._known_keys = {step for rule in rules for each in rule.matcher.fixed for step in each.key[1:]}
        self._probes_left = _PATTERNS_PROBED
        tested = Counter(field for rule in rules for field in {each.key[0] for each in rule.matcher.fixed})
        own = {field: tested[field] for field in request.fields if field in tested and is_own_field(field)}
        self._commands = {field for field, count in own.items() if count == max(own.values())}

    def cost(self, rule: Rule, failed: list[tuple[Condition, Any]]) -> float:
        request, matcher = self._request, rule.matcher
        fixed = [condition for condition, subject in failed if subject is request]
        if not fixed:
            if not (failed or rule.steps[0].handler) or rule.times:  # it is used up, or has no such file
                return _WRONG_STATE * len(failed)
            return _GUARD if _is_for_most(rule) else _WRONG_STATE * max(1, len(failed))
        costs: dict[object, float] = {}  # all that lies under one misspelt key is one slip
        mended: dict[str, Any] = {}  # what would put the request line right
        for condition in fixed:
            field = condition.key[0]
            slip, least, most = _COSTS.get(field, _OTHER_COSTS)
            if field == "method" and type(condition) is Equal:
                costs[field], mended[field] = (
                    _WRONG_METHOD + self._method_cost(condition.expected),
                    condition.expected,
                )
            elif key := self._misspelt_key(condition, request):
                costs[field, key] = slip
            elif (meant := self._meant(condition)) is not None:
                costs[condition] = slip if type(condition) is Equal else slip + _FOR_A_PATTERN
                mended |= {"target": f"{meant}?{request.target.partition('?')[2]}"} if field == "path" else {}
            else:
                _, wanted, got = condition.difference(request)
                unlike = max(map(len, _middles(wanted, got))) / max(len(wanted), len(got), 1)
                costs[condition] = (
                    least + (most - least) * unlike + _WRONG_COMMAND * (field in self._commands)
                )
        if request.body and any(
            each.key == ("method",) and each.expected in ("GET", "HEAD") for each in matcher.fixed
        ):
            costs["body"] = _BODY_ON_A_READ
        if matcher.live:
            scope = {**self._scope, "request": matcher.with_captures(request.replace(**mended))}
            costs["state"] = _WRONG_STATE * sum(not _holds(condition, scope) for condition in matcher.live)
        return sum(costs.values())

    def _method_cost(self, wanted: str) -> float:
        """A request with no body was not meant as a write, and PUT is sooner taken for POST than GET is."""
        request, is_write = self._request, wanted in _WRITING
        return 2 * (is_write and not request.body) + 0.5 * ((request.method in _WRITING) != is_write)

    def _meant(self, condition: Condition) -> Any:
        """The value, one slip from the request's, that the condition accepts. None if there is none."""
        got, wanted = condition.read(self._request), condition.expected
        if type(condition) is Equal and isinstance(got, dict) and isinstance(wanted, dict):
            parts = [
                f"{name}={value}"
                for one, other in ((got, wanted), (wanted, got))
                for name, value in one.items()
                if other.get(name) != value
            ]
            return wanted if len(parts) == 2 and _one_slip_apart(*parts) else None
        if not isinstance(got, str):
            return None
        if type(condition) is Equal:
            return wanted if isinstance(wanted, str) and _one_slip_apart(got, wanted) else None
        if type(condition) is not Regex or len(got) > 200 or not self._probes_left:
            return None
        self._probes_left -= 1
        letters = set(re.sub(r"\(\?P<\w+>|\\[AZ]|[\\^$|?*+()\[\]{}]", "", str(condition.pattern.pattern)))
        return next(filter(condition.accepts, _slips(got, sorted(letters))), None)

    def _misspelt_key(self, condition: Condition, subject: Any) -> str | None:
        """The key, one slip from a missing one, under which the message has what the condition wants."""
        field, *steps = condition.key
        parent = Condition((field,), None).read(subject)
        for position, step in enumerate(steps):
            if (child := get(parent, (step,))) is MISSING:
                for key in parent if isinstance(parent, dict) and isinstance(step, str) else ():
                    if (
                        key not in self._known_keys
                        and _one_slip_apart(key, step)
                        and condition.accepts(get(parent[key], tuple(steps[position + 1 :])))
                    ):
                        return str(key)
                return None
            parent = child
        return None

    def difference(self, condition: Condition, subject: Any) -> Difference:
        if condition.key[0] == "json" and self._request.document is MISSING:
            return Difference("json", "a JSON body", _why_not_json(self._request))
        field, wanted, got = condition.difference(subject)
        if type(condition) is not If and (key := self._misspelt_key(condition, subject)):
            got += f" (but there is a key {key!r})"
        return Difference(field, wanted, got)


def _is_for_most(rule: Rule) -> bool:
    """Whether the rule spells out no value but a method, and no whole path."""
    return not any(
        condition.key[0] not in (*_ELSEWHERE, "segments", "method")
        and (type(condition) is Equal or (condition.key[0] == "path" and _is_whole_path(condition)))
        for condition in rule.matcher.fixed
    )


def _is_whole_path(condition: Condition) -> bool:
    return type(condition) is Regex and bool(
        re.search(r"(?<!\.\*\))(\\Z|\$)$", str(condition.pattern.pattern))
    )


def _holds(condition: Condition, scope: Mapping[str, Any]) -> bool:
    """An expression may rely on conditions that have failed."""
    with suppress(FakelanError):
        return condition.holds(scope)
    return False


def _why_not_json(request: Reading) -> str:
    if not request.body:
        return "no body"
    try:
        decode(request.body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        return f"one that is not JSON: {cause[0].lower()}{cause[1:]}, in {request.preview_body(60)}"
    raise AssertionError("it is JSON")


def _middles(one: str, other: str) -> tuple[str, str]:
    """What is left of each without the start and the end that they share."""
    start = len(commonprefix([one, other]))  # noqa: RUF071 - these are not paths
    one, other = one[start:], other[start:]
    end = len(commonprefix([one[::-1], other[::-1]]))  # noqa: RUF071
    return one[: len(one) - end], other[: len(other) - end]


def _one_slip_apart(one: str, other: str) -> bool:
    """A letter added, lost or changed, two swapped, or only their case."""
    one, other = _middles(one.lower(), other.lower())
    return max(len(one), len(other)) <= 1 or (len(one) == 2 and one == other[::-1])


def _slips(text: str, letters: list[str]) -> Iterator[str]:
    for at in range(len(text) + 1):
        before, after = text[:at], text[at:]
        yield before + after[1:]
        yield before + after[1:2] + after[:1] + after[2:]
        for letter in letters:
            yield before + letter + after
            yield before + letter + after[1:]
