"""Takes one plugin from its start to its stop, and raises what it did wrong on the way."""

import asyncio
from collections.abc import Awaitable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import fakelan

from .. import _report
from .._errors import failure, raise_problems, stop_after, unhandled
from ..plugin.classes import Operate, Plugin
from ..plugin.routes import Response
from .channel import Channel, Pending
from .runtime import Runtime
from .scope import Scope

if TYPE_CHECKING:
    from .listener import Listener

FEATURES = ("panel.v2", "panel.push", "action.result", "action.progress")


def chosen_clock(clock: fakelan.Clock | None) -> fakelan.Clock:
    """`clock`, or else the running loop's, or else the open LAN's, or else real time."""
    lan = fakelan.Lan.current()
    clock = clock or fakelan.TestClock.current() or (lan.clock if lan else fakelan.Clock())
    if lan and lan.clock is not clock and any(isinstance(c, fakelan.TestClock) for c in (clock, lan.clock)):
        # Time would run ahead of the devices' replies, and the plugin's timeouts would fire by chance.
        raise fakelan.UsageError(
            "the host and the open LAN are on different clocks: take both from the `clock` and `lan` "
            "fixtures, or pass the host's clock to Lan(clock=...)"
        )
    return clock


class Lifecycle:
    """The parts of one host, wired together, with their start and their stop."""

    def __init__(
        self,
        plugin: type[Plugin],
        clock: fakelan.Clock,
        timeout: float,
        *,
        features: Collection[str] = FEATURES,
        forwards: bool = False,
        operate: Operate | None = None,
    ) -> None:
        if unknown := [feature for feature in features if feature not in FEATURES]:
            raise fakelan.UsageError(f"unknown host feature {unknown[0]!r}; there are {', '.join(FEATURES)}")
        self.clock = clock
        self._scope = Scope(clock, self._stray, forwards=forwards)
        self.channel = Channel(getattr(plugin, "__name__", "plugin"), clock, timeout, self._scope.pending)
        self.runtime = Runtime(plugin, self._scope, self.channel.record, features, operate)
        self.channel.deliver = self.runtime.request
        self.listener: Listener | None = None
        self._forwarded: list[Pending[Any]] = []
        self._stopping: asyncio.Task[None] | None = None
        if _report.current:
            _report.current.hosts.append(self)

    @property
    def stopped(self) -> bool:
        return bool(self._stopping and self._stopping.done())

    def unreported(self) -> list[str]:
        return self.channel.unreported()

    async def start(
        self, config: object, *, store: Mapping[str, Any] | None = None, listen: bool = False
    ) -> None:
        try:
            self.channel.store.update(self.runtime.store.seed(store or {}))
            if listen:
                from .listener import Listener  # aiohttp is slow to import

                listener = Listener(self._webhook)
                await listener.open()
                self.listener = listener
            outcome = self.channel.expect(lambda message: message["type"] in ("ready", "failed"), "the start")
            self.runtime.start({} if config is None else config, self.listener.url if self.listener else None)
            message, cause = await outcome
        except BaseException as error:
            await stop_after(self.stop(), error)
            raise
        if message["type"] == "failed":
            refused = failure(message["error"], cause)
            self._stopping = asyncio.create_task(self._end(None))  # the runtime has disposed the plugin
            await stop_after(self.stop(), refused)
            raise refused

    def stop(self) -> Pending[None]:
        """Begin to stop now. Awaiting raises a timeout, or the problems that nobody was told of."""
        if not self._stopping:
            stopped = self.channel.expect(lambda message: message["type"] == "stopped", "the stop")
            self.runtime.stop()
            self._stopping = asyncio.create_task(self._end(stopped))
        return self._outcome(self._stopping)

    async def _outcome(self, stopping: asyncio.Task[None]) -> None:
        if not stopping.done():
            try:
                await asyncio.shield(stopping)
            except fakelan.WaitTimeout as error:
                for problem in self.unreported():
                    error.add_note(problem)
                raise
        raise_problems(self.unreported())

    async def _end(self, stopped: Awaitable[object] | None) -> None:
        try:
            if stopped:
                await stopped
        except fakelan.WaitTimeout:
            self.runtime.interrupt()
            raise
        finally:
            if self.listener:
                await self.listener.close()
            for problem in await self._scope.close(self.channel.timeout):
                self.channel.problem(problem)
            while self._forwarded:
                try:
                    await self._forwarded.pop(0)
                except fakelan.FakelanError as error:
                    self.channel.problem(f"unhandled_rejection failed: {error}")

    def _stray(self, error: BaseException) -> None:
        if self._scope.forwards:
            self._forwarded.append(self.channel.request("rejection", reason=error))
        else:
            self.channel.problem(unhandled(error))

    async def _webhook(self, path: str, **fields: Any) -> Response:
        try:
            return Response(**await self.channel.request("http", path=path, **fields))
        except fakelan.FakelanError as error:
            if self._stopping:
                return Response(503, "the plugin stopped")
            self.channel.problem(f"the webhook {fields['method']} {path} failed: {error}")
            return Response(502, "the plugin failed")
