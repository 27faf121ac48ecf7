"""The hook chain: events and operations pass down through the plugins' hooks to the test's stubs."""

import asyncio
import contextvars
import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import fakelan

from .._errors import PluginError, error_text, raise_problems, stop_after
from ..host.api import PluginTestHost
from ..host.channel import Channel, note, timeout_seconds
from ..host.declarations import describe
from ..host.lifecycle import Lifecycle, chosen_clock
from ..plugin.classes import Plugin
from .budget import run_hook
from .hook import Event, Hook, has_fields, hooks_of
from .side_effects import reporting
from .stubs import READY_MADE, Stubs, require_declared

TIERS = ("prepend", "user", "append", "builtin")
TIMEOUT = 5


@dataclass(frozen=True)
class Skip:
    """A hook, as "Plugin.method", that the event went on without."""

    hook: str
    event: str
    reason: str


@dataclass(frozen=True, eq=False)
class _LoadedHook:
    """One hook of a running plugin."""

    plugin_name: str
    channel: Channel
    tier: int
    method: str
    hook: Hook


# The hooks whose own code is running. The operations that they call pass them by, or they would recurse.
_CALLERS: contextvars.ContextVar[tuple[_LoadedHook, ...]] = contextvars.ContextVar(
    "fakelan_callers", default=()
)


class HookChain(Stubs):
    """A chain of plugins, in which a test raises `events` and answers `operations`. Use it in `async with`."""

    def __init__(
        self,
        events: Collection[str] = (),
        operations: Collection[str] = (),
        *,
        tier: str = "user",
        clock: fakelan.Clock | None = None,
        timeout: float | timedelta = TIMEOUT,
    ) -> None:
        super().__init__(events, [*operations, *READY_MADE], chosen_clock(clock))
        self.skips: list[Skip] = []
        self.timeout = timeout_seconds(timeout)
        self._tier = _rank(tier)
        self._hosts: list[PluginTestHost] = []
        self._hooks: list[_LoadedHook] = []
        self._expected: list[tuple[str, str]] = []
        self._judged = 0  # how many of `skips` an earlier stop has dealt with

    def validate(self, plugin: type[Plugin]) -> None:
        """Check a plugin's declarations, schemas and event names without starting it."""
        describe(plugin)
        for method, hook in hooks_of(plugin):
            try:
                require_declared(hook.event, self._names)
            except fakelan.UsageError as error:
                raise PluginError(f"{plugin.__name__}.{method}: {error}") from None

    async def load(
        self, plugin: type[Plugin], options: Mapping[str, Any] | None = None, *, tier: str | None = None
    ) -> PluginTestHost:
        """Start the plugin under test, with `options` as its config, by default in the chain's tier."""
        rank = self._tier if tier is None else _rank(tier)
        self.validate(plugin)
        lifecycle = Lifecycle(plugin, chosen_clock(self.clock), self.timeout, operate=self._operate)
        await lifecycle.start(options)
        self._hosts.append(host := PluginTestHost(lifecycle))
        self._hooks += [
            _LoadedHook(plugin.__name__, lifecycle.channel, rank, method, hook)
            for method, hook in hooks_of(plugin)
        ]
        self._hooks.sort(key=lambda loaded: loaded.tier)
        return host

    async def add(self, plugin: type[Plugin], *, tier: str = "user") -> PluginTestHost:
        """Start another plugin beside it, with no options."""
        return await self.load(plugin, tier=tier)

    async def fire(self, event: str, /, **fields: Any) -> Any:
        """Raise an event at the top of the chain, and give its answer."""
        require_declared(event, self._names)
        self._fired = True
        return await self._descend(event, fields, list(self._hooks))

    def expect_skip(self, hook: str, reason: str = "") -> None:
        """Declare that `hook`, as "Plugin.method", is skipped for a reason that holds `reason`."""
        self._expected.append((hook, reason))

    async def stop(self) -> None:
        """Stop the plugins. Raises `PluginFailure` for their problems, failed stubs and surprising skips."""
        problems = []
        while self._hosts:
            try:
                await self._hosts.pop().stop()
            except fakelan.FakelanError as error:
                problems.append(str(error))
        self._hooks.clear()
        expected, skips = self._expected, self.skips[self._judged :]
        self._expected, self._judged = [], len(self.skips)
        problems += [
            f"{skip.hook} was skipped on {skip.event}: {skip.reason}\n"
            f"  if that is meant, declare it with expect_skip({skip.hook!r})"
            for skip in skips
            if not any(_fits(skip, *wanted) for wanted in expected)
        ]
        problems += [
            f"expected a skip of {hook}{f' for {reason!r}' if reason else ''}, and there was none"
            for hook, reason in expected
            if not any(_fits(skip, hook, reason) for skip in skips)
        ]
        failed, self._failed = self._failed, []
        raise_problems(failed + problems)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await stop_after(self.stop(), error)

    async def _operate(self, name: str, fields: Event) -> Event:
        require_declared(name, self.operations)
        hooks = [hook for hook in self._hooks if hook not in _CALLERS.get()]
        with reporting(None):  # a stub is the test's own code
            result: Event = await self._descend(name, fields, hooks)
        return result

    async def _descend(self, name: str, event: Event, hooks: list[_LoadedHook]) -> Any:
        for index, loaded in enumerate(hooks):
            if loaded.hook.event == name and has_fields(event, loaded.hook.fields):
                return await self._through(loaded, event, hooks[index + 1 :])
        return await self._bottom(name, copy.deepcopy(event))

    async def _through(self, loaded: _LoadedHook, event: Event, lower: list[_LoadedHook]) -> Any:
        """Give `event` to one hook. If that fails, record a skip and go on with the `lower` ones."""
        name, outside = loaded.hook.event, contextvars.copy_context()
        below: asyncio.Task[Any] | None = None

        def next(event: Event, tier: str | None) -> asyncio.Task[Any]:
            nonlocal below
            if not isinstance(event, dict):
                raise fakelan.UsageError(f"next() takes the event, a dict, not {event!r:.60}")
            rank = loaded.tier if tier is None else _skipping_to(tier, loaded.tier)
            rest = self._descend(name, copy.deepcopy(event), [hook for hook in lower if hook.tier >= rank])
            # In the context of whoever raised the event: what lies below is not this plugin's work.
            below = outside.run(asyncio.create_task, rest)
            return below

        def report(effect: str) -> None:
            text = f"{loaded.plugin_name}.{loaded.method} {effect} by itself: call a host operation instead"
            if text not in self._failed:
                self._failed.append(text)

        async def run(plugin: Plugin) -> Any:
            with reporting(report):
                return await run_hook(
                    getattr(plugin, loaded.method), copy.deepcopy(event), next, plugin.clock
                )

        inside = outside.copy()
        inside.run(_CALLERS.set, (*_CALLERS.get(), loaded))
        try:
            result = await inside.run(loaded.channel.request, "hook", run=run)
            self._require_answer(name, result, "a hook")
            return result
        except PluginError as error:
            raised = below.exception() if below and below.done() and not below.cancelled() else None
            if raised and error_text(raised) == str(error):
                raise raised from raised.__cause__  # it only passed through this hook
            skip = Skip(f"{loaded.plugin_name}.{loaded.method}", name, str(error))
        self.skips.append(skip)
        note(self.clock, skip.hook, f"skipped on {name}: {skip.reason}")
        # What lies below must not run twice if the hook got as far as `next`.
        return await (below or self._descend(name, event, lower))


def _fits(skip: Skip, hook: str, reason: str) -> bool:
    return skip.hook == hook and reason in skip.reason


def _rank(tier: str) -> int:
    if tier not in TIERS:
        raise fakelan.UsageError(f"unknown tier {tier!r}; the tiers are {', '.join(TIERS)}")
    return TIERS.index(tier)


def _skipping_to(tier: str, own: int) -> int:
    if TIERS[own] == "user":
        raise fakelan.UsageError("a plugin in the user tier may not skip ahead")
    if _rank(tier) <= own:
        raise fakelan.UsageError(f"{tier} is not below the {TIERS[own]} tier")
    return _rank(tier)
