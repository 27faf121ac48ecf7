"""The classes that a plugin is written with.

The host sets their annotated attributes. Its private ones begin with `_fakelan_`, so that a subclass is free
to have a `_send` of its own.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field

import fakelan

from .._errors import TEXT_CHARS, Denied, error_text
from .context import CAUSE
from .messages import Send, present
from .owner import Cancel, Owner
from .routes import Request, Routes
from .services import Log, Store, Throttle
from .values import Value, is_number

MESSAGE_CHARS = 2000

Secret = Annotated[str, Field(json_schema_extra={"writeOnly": True})]
Token = Annotated[str, Field(json_schema_extra={"format": "token"})]
Operate = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]


@dataclass
class Link:
    """The parts of its runtime that a plugin's own methods use."""

    send: Send
    routes: Routes
    panel: Throttle
    operate: Operate | None


@dataclass(frozen=True)
class SignalInfo:
    """The id and the label that the host gave a signal."""

    id: str
    label: str


@dataclass(frozen=True)
class Command:
    """How a value came to an actuator. A `replayed` one repeats an earlier command."""

    replayed: bool = False


class Capability(Owner):
    """The base of sensors, actuators and actions. `label` defaults to the id."""

    id: ClassVar[str] = ""
    label: ClassVar[str] = ""
    description: ClassVar[str] = ""

    plugin: Any
    log: Log


class Signal(Capability):
    """One use of a sensor or an actuator, with its own `params`."""

    Params: ClassVar[type[BaseModel]]

    params: Any
    signal: SignalInfo
    _fakelan_send: Send

    def start(self) -> Awaitable[None] | None:
        """Begin work. Plain or async, like every method that a plugin overrides."""
        return None

    def stop(self) -> Awaitable[None] | None:
        """Called at disposal, before what `start` set up is ended."""
        return None

    def emit(self, value: Value) -> None:
        """Report `value` as it is. After disposal this does nothing."""
        if self.disposed:
            return
        if not isinstance(value, Value):
            raise fakelan.UsageError(f"emit() takes a Value, such as Value.number(1), not {value!r:.60}")
        self._fakelan_send(present(type="emit", signal_id=self.signal.id, value=value, cause_id=CAUSE.get()))


class Sensor(Signal):
    """A signal that emits values."""

    value_type: ClassVar[str] = "any"


class Actuator(Signal):
    """A signal that takes values, one run at a time. With "latest", a new command evicts the one that waits."""

    accepts: ClassVar[str] = "any"
    concurrency: ClassVar[str] = "queue"

    def run(self, value: Value, command: Command) -> Awaitable[None] | None:
        raise NotImplementedError


class Action(Capability):
    """Something that a user starts by hand. Each run has an object of its own."""

    Input: ClassVar[type[BaseModel]]

    _fakelan_progress: Callable[[dict[str, Any]], None]

    def run(self, input: Any) -> Any:
        """Return a message, a dict with `message` and `panel` (each optional), or nothing."""
        raise NotImplementedError

    def progress(self, text: str, fraction: float | None = None) -> None:
        """Tell the user how far the run is: at most once in 250 ms."""
        fraction = min(1, max(0, fraction)) if fraction is not None and is_number(fraction) else None
        self._fakelan_progress(present(text=str(text)[:MESSAGE_CHARS], fraction=fraction))


class Plugin(Owner):
    """The base of a plugin. `config`, `log`, `store`, `clock` and routes work from the constructor on.

    Two class methods are optional: `test_connection(config)`, which returns text or nothing, and
    `discover(field, config)`, which returns choices for a config field named in `discoverable`.
    """

    Config: ClassVar[type[BaseModel]]
    sensors: ClassVar[Sequence[type[Sensor]]] = ()
    actuators: ClassVar[Sequence[type[Actuator]]] = ()
    actions: ClassVar[Sequence[type[Action]]] = ()
    discoverable: ClassVar[Sequence[str]] = ()
    watches: ClassVar[Mapping[str, str] | None] = None
    panel_push: ClassVar[bool] = False

    config: Any
    log: Log
    store: Store
    webhook_url: str | None
    watched_signals: Mapping[str, Any]
    _fakelan_link: Link

    def start(self) -> Awaitable[None] | None:
        """Begin work. Plain or async, like every method that a plugin overrides."""
        return None

    def stop(self) -> Awaitable[None] | None:
        """Called at disposal, before what `start` set up is ended."""
        return None

    def catalog(self) -> Any:
        """Return the signals that a user could add, as a list of nodes."""
        return []

    def panel(self) -> Any:
        """Return what the plugin draws, or nothing."""
        return None

    def watch_changed(self) -> Awaitable[None] | None:
        """Called after `watched_signals` was replaced."""
        return None

    def watched(self, values: list[Any], dropped: int) -> Awaitable[None] | None:
        """Called with each batch of watched values."""
        return None

    def unhandled_rejection(self, reason: BaseException) -> Awaitable[None] | None:
        """Called with an error that nothing caught."""
        self.log.error(f"unhandled rejection: {error_text(reason)}", reason)
        return None

    def set_status(self, status: Literal["running", "degraded"], message: str | None = None) -> None:
        if status not in ("running", "degraded"):
            raise fakelan.UsageError(f'a status is "running" or "degraded", not {status!r}')
        text = None if message is None else str(message)[:TEXT_CHARS]
        self._fakelan_link.send(present(type="status", status=status, message=text))

    def route(self, method: str, path: str, handler: Callable[[Request], object]) -> Cancel:
        """Answer webhook requests with `handler`, which returns a `Response`. Returns the canceller."""
        self.on_dispose(lambda: None)()  # raises once disposed
        return self._fakelan_link.routes.add(method, path, handler)

    def panel_changed(self) -> None:
        """Ask the host to draw the panel again: at most once a second."""
        self._fakelan_link.panel.offer({"type": "panel.changed"})

    async def call(self, operation: str, /, **fields: Any) -> Any:
        """Ask the host for `operation`, through the hook chain. Returns its value, or raises `Denied`."""
        if not self._fakelan_link.operate:
            raise fakelan.UsageError(f"nothing can answer {operation}: load the plugin into a HookChain")
        result = await self._fakelan_link.operate(operation, fields)
        if "deny" in result:
            raise Denied(result["deny"])
        return result["value"]
