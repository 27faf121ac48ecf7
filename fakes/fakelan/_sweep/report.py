"""The words of a sweep's report."""

import json
import shlex
import textwrap
from collections import Counter

from .._lan.troublemaker import Case
from .findings import Finding
from .settings import Settings
from .sweep import Result

_LISTED = 5
_OUTCOMES = {
    "passed": "passed",
    "raised": "raised a declared error",
    "failed": "failed only the test's own checks",
}


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def new_findings(result: Result, settings: Settings) -> list[tuple[Finding, list[Case]]]:
    return [group for name, group in result.groups.items() if name not in settings.accept]


def failure(result: Result, settings: Settings, command: list[str], is_one_case: bool) -> str:
    """Each finding that is not accepted, with its simplest case. `command` runs the test."""
    groups = new_findings(result, settings)
    parts = [f"the sweep has {counted(len(groups), 'finding')} in {counted(result.cases, 'case')}"]
    for number, (finding, (case, *others)) in enumerate(groups, 1):
        lines = [
            finding.place,
            finding.source and f"    {finding.source}",
            f"case:    {case}{f' (and {len(others)} more)' if others else ''}",
            f"paste:   lan.devices[{_quoted(case.device)}].trouble({_quoted(case.on_device)})",
            f"rerun:   {shlex.join(command)} --fakelan-case={shlex.quote(str(case))}",
            f"accept:  {_quoted(finding.name)}",
        ]
        body = "\n".join(filter(None, lines))
        if is_one_case and finding.details:
            body += f"\n\n{finding.details}"
        parts.append(f"{number}. {finding.summary}\n{textwrap.indent(body, '   ')}")
    if result.traffic:
        parts.append(f"traffic:\n{textwrap.indent(result.traffic, '  ')}")
    return "\n\n".join(parts)


def summary(result: Result, settings: Settings) -> list[str]:
    """A line of counts, then one for each thing that the sweep left out."""
    counts = [f"{result.outcomes[key]} {words}" for key, words in _OUTCOMES.items() if result.outcomes[key]]
    if broken := result.cases - result.outcomes.total() - len(result.not_reached):
        accepted = len(result.groups) - len(new_findings(result, settings))
        note = f" ({accepted} accepted)" if accepted else ""
        counts.append(f"{broken} gave {counted(len(result.groups), 'finding')}{note}")
    head = f"{counted(result.cases, 'case')} at {counted(result.exchanges, 'exchange')}"
    lines = [f"{head}: {', '.join(counts)}".removesuffix(": ")]
    if result.skipped:
        lines.append(f"skipped, over the budget of {settings.budget}: {_by_exchange(result.skipped)}")
    if result.repeats:
        lines.append(f"skipped, over repeats={settings.repeats}: {counted(result.repeats, 'exchange')}")
    if result.not_reached:
        lines.append(f"did not come about, as the traffic differed: {_by_exchange(result.not_reached)}")
    lines += [f"left behind even with no trouble, so not counted: {each}" for each in result.always_left]
    return lines


def _by_exchange(cases: list[Case]) -> str:
    counts = Counter(f"{case.device} {case.exchange}" for case in cases)
    listed = [f"{number} at {name}" for name, number in counts.most_common(_LISTED)]
    return f"{counted(len(cases), 'case')} ({', '.join(listed)}{', ...' * (len(counts) > _LISTED)})"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
