"""The test host: what a test can ask of a plugin, each as a message to its runtime."""

import itertools
from collections.abc import Awaitable, Callable, Collection, Coroutine, Generator, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import fakelan

from .._errors import stop_after
from ..plugin.classes import Plugin
from ..plugin.messages import Message
from ..plugin.routes import Response
from ..plugin.values import Value
from . import class_methods, declarations, panels
from .adapter import Adapter, adapt
from .channel import Pending, timeout_seconds
from .lifecycle import FEATURES, Lifecycle, chosen_clock

T = TypeVar("T")
Fields = Mapping[str, Any]

WAIT = 2
BROWSE_WAIT = 3 + WAIT  # a browse listens for 3 s


class PluginTestHost:
    """A host that runs one plugin in the test's process.

    A method that returns something to await has begun by the time it returns, so calls take effect in the
    order written. Waits are in real time. The plugin's errors are raised as `PluginError`.
    """

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._channel = lifecycle.channel
        self._numbers = itertools.count(1)
        self._signals: set[str] = set()
        self._batches = itertools.count(1)

    @classmethod
    def start(
        cls,
        plugin: object,
        config: Fields | None = None,
        *,
        store: Fields | None = None,
        clock: fakelan.Clock | None = None,
        host_features: Collection[str] = FEATURES,
        forward_rejections: bool = False,
        listen: bool = False,
        timeout: float | timedelta = WAIT,
    ) -> "Starting":
        """Start `plugin`. Await this, or use it in `async with`, which also stops the host.

        `plugin` is a subclass of `Plugin`, an object with `start` and `stop`, an async context manager or a
        coroutine function. Any other class or function is called with `config` as its keyword arguments.

        `store` is what the plugin's store holds at first. `clock` defaults to the test's. `listen` opens a
        port for webhooks. `timeout` is for each wait.
        """

        async def start() -> PluginTestHost:
            plugin_class, plugin_config = adapt(plugin, config)
            lifecycle = Lifecycle(
                plugin_class,
                chosen_clock(clock),
                timeout_seconds(timeout),
                features=host_features,
                forwards=forward_rejections,
            )
            await lifecycle.start(plugin_config, store=store, listen=listen)
            return cls(lifecycle)

        return Starting(start())

    def stop(self) -> Pending[None]:
        """Stop the plugin. Raises `PluginFailure` for unhandled errors and for what it left behind."""
        return self._lifecycle.stop()

    @staticmethod
    def describe(plugin: type[Plugin]) -> Message:
        """The plugin's declarations, with JSON Schemas of its config and params."""
        return declarations.describe(plugin)

    @staticmethod
    async def test_connection(
        plugin: type[Plugin], config: Fields | None = None, *, timeout: float | timedelta = WAIT
    ) -> str | None:
        """Validate `config` and give the text of the plugin's connection test."""
        return await class_methods.connection_test(plugin, config or {}, timeout_seconds(timeout))

    @staticmethod
    async def discover(
        plugin: type[Plugin],
        field: str,
        config: Fields | None = None,
        *,
        timeout: float | timedelta = BROWSE_WAIT,
    ) -> list[Message]:
        """The plugin's choices for a config field. `config` is what the user has typed so far."""
        return await class_methods.discover(plugin, field, dict(config or {}), timeout_seconds(timeout))

    @property
    def plugin(self) -> Any:
        """The object that runs. For a context manager it is what entering gave, and for a coroutine None."""
        plugin = self._lifecycle.runtime.plugin
        return plugin.adapted if isinstance(plugin, Adapter) else plugin

    @property
    def clock(self) -> fakelan.Clock:
        return self._lifecycle.clock

    @property
    def sent(self) -> list[Message]:
        """A copy of each message that the plugin has sent, in order."""
        return self._channel.sent

    @property
    def logs(self) -> list[Message]:
        return [message for message in self.sent if message["type"] == "log"]

    @property
    def store(self) -> dict[str, Any]:
        return self._channel.store

    @property
    def status(self) -> str:
        """Either "running" or "degraded"."""
        return str(self._channel.status["status"])

    @property
    def status_message(self) -> str | None:
        return self._channel.status.get("message")

    @property
    def url(self) -> str:
        """Where real webhook requests go."""
        if not self._lifecycle.listener:
            raise fakelan.UsageError("this host has no URL: start it with listen=True")
        return self._lifecycle.listener.url

    def wait_for(
        self, type: str, *, timeout: float | timedelta | None = None, **fields: Any
    ) -> Pending[Message]:
        """The first message of `type` with these `fields`, whether sent already or yet to come."""
        wanted = {"type": type, **fields}
        return self._first(self.sent, wanted, timeout)

    def wait_for_status(self, status: str, *, timeout: float | timedelta | None = None) -> Pending[Message]:
        """Return at once if `status` is the present one, and otherwise when it becomes so."""
        return self._first(
            [{"type": "status"} | self._channel.status], {"type": "status", "status": status}, timeout
        )

    def add_sensor(self, capability: str, params: Fields | None = None, label: str = "") -> Pending[str]:
        """Start a sensor, and give its id."""
        return self._add("sensor", capability, params, label)

    def add_actuator(self, capability: str, params: Fields | None = None, label: str = "") -> Pending[str]:
        """Start an actuator, and give its id."""
        return self._add("actuator", capability, params, label)

    def remove(self, signal_id: str) -> Pending[None]:
        return self._channel.request("signal.remove", signal_id=signal_id)

    def values(self, signal_id: str) -> list[Value]:
        """All that a signal has emitted."""
        self._require_signal(signal_id)
        return [m["value"] for m in self.sent if m["type"] == "emit" and m["signal_id"] == signal_id]

    def next(self, signal_id: str, timeout: float | timedelta | None = None) -> Pending[Value]:
        """The first value that a signal emits after this call."""
        self._require_signal(signal_id)
        emit = self._first([], {"type": "emit", "signal_id": signal_id}, timeout)
        return _then(emit, lambda message: message["value"])

    def actuate(
        self, signal_id: str, value: Value, *, cause_id: str | None = None, replayed: bool = False
    ) -> Pending[None]:
        """Send a command. It is finished when the actuator's `run` is."""
        if not isinstance(value, Value):
            raise fakelan.UsageError(
                f"actuate() takes a Value, such as Value.boolean(True), not {value!r:.60}"
            )
        return self._channel.request(
            "actuate", signal_id=signal_id, value=value, cause_id=cause_id, replayed=replayed
        )

    def catalog(self) -> Pending[Any]:
        return self._channel.request("catalog")

    def panel(self) -> Pending[Message | None]:
        return self._channel.request("panel")

    def find(
        self, *, kind: str | None = None, label: str | None = None, text: str | None = None
    ) -> Pending[list[Message]]:
        """The parts of the panel of this `kind`, with this `label` or title, and showing this `text`."""
        if kind not in (None, *panels.KINDS):
            raise fakelan.UsageError(f"unknown kind {kind!r}; the kinds are {', '.join(panels.KINDS)}")
        return _then(self.panel(), lambda panel: panels.find(panel, kind, label, text))

    async def press(self, button: str | Fields) -> str | None:
        """Run the action of a button, given by its label or as `find` gave it, and give the message."""
        if isinstance(button, str):
            buttons = await self.find(kind="button")
            found = [candidate for candidate in buttons if candidate["label"] == button]
            if len(found) != 1:
                labels = ", ".join(repr(candidate["label"]) for candidate in buttons) or "none"
                raise fakelan.UsageError(
                    f"{len(found)} buttons are labelled {button!r}; the panel has: {labels}"
                )
            button = found[0]
        return await self.action(button["action"], button.get("input"))

    def action(self, action_id: str, input: Fields | None = None) -> Pending[str | None]:
        """Run an action, and give its message."""
        answer = self.action_answer(action_id, input)
        return _then(answer, lambda result: result.get("message") if isinstance(result, dict) else result)

    def action_answer(self, action_id: str, input: Fields | None = None) -> Pending[Any]:
        """Run an action, and give its whole answer: text, a dict of `message` and `panel`, or None."""
        return self._channel.request("action", action_id=action_id, input=input or {})

    def http(
        self,
        path: str,
        method: str = "POST",
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        body: str = "",
    ) -> Pending[Response]:
        """Give the plugin a webhook request, with no socket."""
        if not isinstance(body, str):
            raise fakelan.UsageError(f"a webhook's body is text, not {type(body).__name__}")
        path, _, written = path.partition("?")
        query = {**dict(parse_qsl(written, keep_blank_values=True)), **(query or {})}
        answer = self._channel.request(
            "http", path=path, method=method, headers=dict(headers or {}), query=query, body=body
        )
        return _then(answer, lambda fields: Response(**fields))

    def watch_signals(self, signals: Sequence[Fields]) -> Pending[None]:
        """Replace the watched signals, each a dict of `id`, `topic`, `label` and `value_type`."""
        return self._channel.request("watch.signals", signals=list(signals))

    def push_values(self, values: Sequence[Fields], dropped: int = 0) -> Pending[None]:
        """Deliver watched values, each a dict of `signal_id` and `value`, and optionally `ts` and `kind`."""
        return self._channel.request(
            "watch.values", seq=next(self._batches), values=list(values), dropped=dropped
        )

    def unhandled_rejection(self, reason: BaseException) -> Pending[None]:
        """Call the plugin's handler of errors that nothing caught."""
        return self._channel.request("rejection", reason=reason)

    def _add(self, kind: str, capability: str, params: Fields | None, label: str) -> Pending[str]:
        signal_id = f"{kind}-{next(self._numbers)}"
        self._signals.add(signal_id)
        return self._channel.request(
            "signal.add",
            kind=kind,
            signal_id=signal_id,
            capability=capability,
            params=params or {},
            label=label,
        )

    def _require_signal(self, signal_id: str) -> None:
        if signal_id not in self._signals:
            raise fakelan.UsageError(f"{signal_id!r} is not an id that add_sensor or add_actuator gave")

    def _first(
        self, past: list[Message], wanted: Message, timeout: float | timedelta | None
    ) -> Pending[Message]:
        def matches(message: Message) -> bool:
            return all(name in message and message[name] == value for name, value in wanted.items())

        limit = None if timeout is None else timeout_seconds(timeout)
        found = self._channel.expect(matches, repr(wanted), limit, next(filter(matches, past), None))
        return _then(found, lambda pair: pair[0])


class Starting(Coroutine[Any, Any, PluginTestHost]):
    """A host's start: a coroutine that is also an async context manager."""

    def __init__(self, start: Pending[PluginTestHost]) -> None:
        self._start = start

    def __await__(self) -> Generator[Any, None, PluginTestHost]:
        return self._start.__await__()

    def send(self, value: Any, /) -> Any:
        return self._start.send(value)

    def throw(self, *error: Any) -> Any:
        return self._start.throw(*error)

    def close(self) -> None:
        self._start.close()

    async def __aenter__(self) -> PluginTestHost:
        self._host = await self
        return self._host

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await stop_after(self._host.stop(), error)


async def _then(pending: Awaitable[Any], convert: Callable[[Any], T]) -> T:
    return convert(await pending)
