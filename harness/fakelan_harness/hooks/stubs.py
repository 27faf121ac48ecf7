"""The bottom of the hook chain: the names that a project declares, and the stubs that answer them."""

import asyncio
import copy
from collections.abc import Callable, Collection, Mapping
from typing import Any

import fakelan

from .._errors import PluginError, error_text
from ..plugin.owner import resolved
from .hook import Event, answer, has_fields

READY_MADE = ("clock.now", "clock.sleep", "store.get", "store.set", "store.delete", "store.keys", "env.get")


def require_declared(name: str, names: Collection[str]) -> None:
    if name not in names:
        raise fakelan.UsageError(f"{name!r} is not declared; the names are {', '.join(names)}")


class Stubs:
    """The part of a `HookChain` that lies beneath its plugins."""

    def __init__(self, events: Collection[str], operations: Collection[str], clock: fakelan.Clock) -> None:
        self.events = tuple(events)
        self.operations = tuple(operations)
        self.clock = clock
        self._names = self.events + self.operations
        self._stubs: list[tuple[str, Event, Callable[[Event], object]]] = []
        self._failed: list[str] = []
        self._fired = False

    def on(self, name: str, stub: Callable[[Event], object], /, **fields: Any) -> None:
        """Answer an event or operation that has `fields` with `stub(event)`. The newest stub that fits is used."""
        require_declared(name, self._names)
        if not callable(stub):
            raise fakelan.UsageError(
                f"a stub is a function of the event, such as `lambda event: {stub!r:.60}`"
            )
        if self._fired:
            raise fakelan.UsageError(
                f"the stub for {name} comes too late: register it before the first event"
            )
        self._stubs.append((name, fields, stub))

    def stub_clock(self) -> None:
        """Answer `clock.now` and `clock.sleep` (seconds) from the chain's clock."""

        async def sleep(event: Event) -> Event:
            woken = asyncio.Event()
            cancel = self.clock.after(event["seconds"], woken.set)
            try:
                await woken.wait()
            finally:
                cancel()
            return answer(None)

        self.on("clock.now", lambda event: answer(self.clock.now()))
        self.on("clock.sleep", sleep)

    def stub_store(self, values: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Answer `store.get` (key), `store.set` (key, value), `store.delete` (key) and `store.keys`.

        Returns the dict that holds the values.
        """
        store = dict(values or {})

        def write(event: Event) -> Event:
            store[event["key"]] = event["value"]
            return answer(None)

        def delete(event: Event) -> Event:
            store.pop(event["key"], None)
            return answer(None)

        self.on("store.get", lambda event: answer(store.get(event["key"])))
        self.on("store.set", write)
        self.on("store.delete", delete)
        self.on("store.keys", lambda event: answer(list(store)))
        return store

    def stub_env(self, variables: Mapping[str, str] | None = None) -> None:
        """Answer `env.get` (name) from `variables` alone, never from the real environment."""
        self.on("env.get", lambda event: answer((variables or {}).get(event["name"])))

    async def _bottom(self, name: str, event: Event) -> Any:
        for stubbed, fields, stub in reversed(self._stubs):
            if stubbed == name and has_fields(event, fields):
                try:
                    result = await resolved(stub(event))
                    self._require_answer(name, result, "a stub")
                except BaseException as error:
                    # A hook above may swallow this. pytest.fail() raises an error that is no Exception.
                    if isinstance(error, AssertionError | PluginError) or type(error).__name__ == "Failed":
                        self._failed.append(f"the stub for {name} failed: {error_text(error)}")
                        if not isinstance(error, Exception):
                            raise AssertionError(str(error)) from error
                    raise
                return copy.deepcopy(result)
        raise PluginError(f"nothing answered {name} {event!r:.200}: stub it with on({name!r}, ...)")

    def _require_answer(self, name: str, result: object, who: str) -> None:
        if name in self.operations and not (
            isinstance(result, dict) and list(result) in (["value"], ["deny"])
        ):
            raise PluginError(
                f"{who} for {name} must return answer(value) or deny(reason), not {result!r:.80}"
            )
