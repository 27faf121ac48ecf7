"""The sweep of one test: a run with no trouble to learn its exchanges, then one run for each case."""

import gc
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from .._lan.troublemaker import Case, Exchange, Troublemaker, parse
from .findings import Finding, Verdict
from .places import Places
from .run import Run
from .settings import Settings
from .spinning import SPINS
from .twins import rerun

# Processor time that a run may use at one instant, beside thrice what the run with no trouble took in all.
_SPIN_SECONDS = 2
_KNOWN_SPIN_SECONDS = 0.2  # once the client has been seen to spin


class NotSwept(Exception):
    """A test can't be swept. The text says why."""


@dataclass
class Result:
    """What a sweep came to. `groups` has the first finding of each name, with its cases, simplest first.

    `outcomes` counts the cases that gave no finding. `skipped` are those over the budget.
    """

    groups: dict[str, tuple[Finding, list[Case]]] = field(default_factory=dict)
    outcomes: Counter[str] = field(default_factory=Counter)
    cases: int = 0
    exchanges: int = 0
    repeats: int = 0
    skipped: list[Case] = field(default_factory=list)
    not_reached: list[Case] = field(default_factory=list)
    always_left: list[str] = field(default_factory=list)
    traffic: str = ""


class Sweep:
    """Sweeps one test that has passed. `before_run` hears how many cases are done, and how many are known."""

    def __init__(
        self, item: pytest.Function, settings: Settings, before_run: Callable[[int, int], None]
    ) -> None:
        self._item, self._settings, self._before_run = item, settings, before_run
        self._places = Places(item.config.rootpath, item.path)
        self._result = Result()

    def run(self, only: str | None) -> Result:
        """Try every case, or the one named `only`."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the first run has shown those of the test
            gc.freeze()  # so that a collection walks what the cases made, and not the whole suite
            try:
                self._run(only)
            finally:
                gc.collect()  # or what the cases left would warn in a later test
                gc.unfreeze()
        return self._result

    def _run(self, only: str | None) -> None:
        result, settings = self._result, self._settings
        self._before_run(0, 0)
        began = time.process_time()
        control = self._control()
        usual_spin = 3 * (time.process_time() - began)
        exchanges = [each for each in control.maker.exchanges if each.repeat < settings.repeats]
        result.exchanges, result.repeats = len(exchanges), len(control.maker.exchanges) - len(exchanges)
        cases = deque([_named(only, control.maker.exchanges)] if only else _plan(exchanges))
        spin: float = _SPIN_SECONDS
        while cases and result.cases < settings.budget:
            self._before_run(result.cases, min(result.cases + len(cases), settings.budget))
            case = cases.popleft()
            verdict = Verdict(self._places, settings.raises, settings.strict)
            run = Run(Troublemaker(case), verdict, control.elapsed + settings.run_limit, usual_spin + spin)
            run.keeps_traffic = bool(only)
            rerun(self._item, run)
            self._add_leftovers(run, control)
            self._take(case, run)
            if any(each.name.startswith(SPINS) for each in verdict.findings):
                spin = _KNOWN_SPIN_SECONDS
            # A client that asks again may only have been lucky, so next the trouble lasts.
            if run.maker.is_asked_again and not (case.lasts or only):
                cases.appendleft(case._replace(lasts=True))
        result.skipped = list(cases)
        for _, found_by in result.groups.values():
            found_by.sort(key=lambda case: case.lasts)

    def _control(self) -> Run:
        """A run like those of the cases, with no trouble. If it fails, theirs would mean nothing."""
        verdict = Verdict(self._places, (), strict=False)
        limit = None if "clock" in self._item.fixturenames else self._settings.run_limit
        control = Run(Troublemaker(None, self._settings.fields), verdict, limit, None)
        rerun(self._item, control)
        if not control.has_clock:
            raise NotSwept("its clock fixture is no fakelan.TestClock")
        if problem := verdict.failure or next((f"{f.summary} at {f.place}" for f in verdict.findings), ""):
            raise NotSwept(f"run again on the clock, with no trouble, it fails: {problem}")
        if not control.maker.exchanges:
            raise NotSwept("it has no exchange with a device of `lan`")
        for what, origins in (("a task", control.leftovers.tasks), ("a socket", control.leftovers.sockets)):
            lines = filter(None, map(self._places.in_client, origins))
            self._result.always_left += sorted({f"{what} from {self._places.shown(line)}" for line in lines})
        return control

    def _add_leftovers(self, run: Run, control: Run) -> None:
        """Only what is left because of the trouble, by a test that got to its own cleanup."""
        verdict, left, usual = run.verdict, run.leftovers, control.leftovers
        if verdict.skipped_cleanup or verdict.findings:
            return
        spared = Counter(map(self._places.in_client, usual.tasks))
        for origin in left.tasks:
            spared[line := self._places.in_client(origin)] -= 1
            if spared[line] < 0:
                verdict.add("leaked task", "a task that starts here is left running", origin)
        if len(left.sockets) > len(usual.sockets) and not verdict.findings:  # else it is that task's
            verdict.add("leaked socket", "a socket that is opened here is left open", left.sockets[0])

    def _take(self, case: Case, run: Run) -> None:
        result, verdict = self._result, run.verdict
        result.cases += 1
        result.traffic = run.traffic
        if not run.maker.hits:
            result.not_reached.append(case)
        elif not verdict.findings:
            result.outcomes["raised" if verdict.raised else "failed" if verdict.failure else "passed"] += 1
        else:
            for finding in {each.name: each for each in verdict.findings}.values():
                result.groups.setdefault(finding.name, (finding, []))[1].append(case)


def _plan(exchanges: list[Exchange]) -> list[Case]:
    """The cases of these exchanges, simplest first. Requests that race come out in the same order each time."""
    ranked = [
        ((is_field, each.number, rank), Case(each.device, each.name, each.number, trouble))
        for each in exchanges
        for is_field, names in enumerate([each.troubles, each.field_troubles])
        for rank, trouble in enumerate(dict.fromkeys(names))
    ]
    return [case for _, case in sorted(ranked)]


def _named(name: str, exchanges: list[Exchange]) -> Case:
    for each in exchanges:
        if name.startswith(f"{each.device} {each.name}"):
            case = parse(each.device, name.removeprefix(f"{each.device} "))
            if (case.exchange, case.number) == (each.name, each.number):
                return case
    known = ", ".join(list(dict.fromkeys(f"{each.device} {each.name}" for each in exchanges))[:10])
    raise NotSwept(f"it has no case {name!r}; its exchanges are {known}")
