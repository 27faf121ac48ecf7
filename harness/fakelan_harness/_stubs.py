"""The bottom of the hook chain: the names that a project declares, and the stubs that answer them."""

import asyncio
import copy
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import fakelan

from ._errors import PluginError, error_text
from ._owner import resolved
from ._plugin import answer

READY_MADE = ("clock.now", "clock.sleep", "store.get", "store.set", "store.delete", "store.keys", "env.get")

Event = dict[str, Any]


def narrows(fields: Event, event: Event) -> bool:
    """Whether `event` has each of `fields`: an equal value, or text in which a pattern is found."""
    return all(
        name in event
        and (
            isinstance(event[name], str) and wanted.search(event[name])
            if isinstance(wanted, re.Pattern)
            else event[name] == wanted
        )
        for name, wanted in fields.items()
    )


class Stubs:
    def __init__(self, events: Collection[str], operations: Collection[str], clock: fakelan.Clock) -> None:
        self.events = tuple(events)
        self.operations = tuple(operations)
        self.clock = clock
        self._stubs: list[tuple[str, Event, Callable[[Event], object]]] = []
        self._failed: list[str] = []
        self._fired = False

    def on(self, name: str, stub: Callable[[Event], object], /, **fields: Any) -> None:
        """Answer an event or operation that has `fields` with `stub(event)`. The newest stub that fits is used."""
        if fault := self._unknown(name, [*self.events, *self.operations]):
            raise fakelan.UsageError(fault)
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
            if stubbed == name and narrows(fields, event):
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

    @staticmethod
    def _unknown(name: str, names: Collection[str]) -> str | None:
        return None if name in names else f"{name!r} is not declared; the names are {', '.join(names)}"
