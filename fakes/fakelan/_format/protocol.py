"""The class that declares a protocol, and the carriers that one can travel on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._engine.codec import Codec, Role
from .._engine.dialect import Dialect
from .._engine.match import Condition, Equal
from .._engine.message import Message
from .._engine.misbehaviour import ANY_FAULTS, DATAGRAM_FAULTS, REFUSE, STREAM_FAULTS, FaultKind
from .._engine.rule import Rule
from . import schema, sections
from .conditions import conditions

if TYPE_CHECKING:
    from .loader import Loader


@dataclass(frozen=True)
class Stream:
    """The carrier of a protocol on a TCP port of its own. `port` and `tls_port` are its usual real ports."""

    port: int | None = None
    tls_port: int | None = None


@dataclass(frozen=True)
class Datagram:
    """The carrier of a protocol on a UDP port of its own, which also hears the multicast `groups`.

    With `port`, every device that speaks it has that real port.
    """

    port: int | None = None
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Upgrade:
    """The carrier of a protocol that takes over a connection of the protocol `of`, after a handshake."""

    of: str


class Protocol(Dialect):
    """Everything that fakelan must know of one protocol. Subclass it, and set what differs.

    - `name` is its section in a device file, and `codec` makes a `Codec`.
    - `carrier` is a `Stream`, a `Datagram` or an `Upgrade`; None if it only sends, to URLs with `schemes`.
    - `settings` has the keys of its section. With `several`, the section may be a list of those.
    - `when_keys` maps the fields that a `when` can test to their types, as `reply_keys` does for replies.
      Outside its section, a `when` with one of `implied_by` is for this protocol.
    - `needs` names the protocols that a device must speak beside it.
    - With `takes_pushes`, its connections are subscribers. Without `takes_rules`, no rule can answer it.
    - With `is_discovery`, only a `when` that names it matches its messages.
    - `agent` is a subclass of `Agent`, for what it does unasked on each device. `service` is a subclass of
      `Service`, if a LAN's devices share one port for it and have none of their own.
    - With `is_port_optional`, a device has a port for it only if its `ports` give one. `shared_device` is a
      name, a subclass of `Device` and a definition, if a LAN starts one such device on first use, as a broker.
    - `ids` are the fields that pair a request with its answer. A recording matches any value there, and echoes it.
      It also matches any value in the `ignored` fields, such as a checksum or a time.
    - `recorder` is a subclass of `fakelan.protocol.recording.Recorder`, where recording needs more than the codec.
      As "module:Class", it is imported only when something is recorded.
    """

    carrier: Stream | Datagram | Upgrade | None = Stream()
    codec: Callable[[Role, Any, Message | None], Codec] = Codec
    several = False
    when_keys: Mapping[str, Any] = {}
    implied_by: Sequence[str] = ()
    needs: Sequence[str] = ()
    schemes: Mapping[str, int] = {}  # each with its usual port
    is_discovery = False
    takes_rules = True
    takes_pushes = True
    agent: Callable[[Any], Any] | None = None
    service: Callable[[Any, Any], Any] | None = None
    is_port_optional = False
    shared_device: tuple[str, Callable[[], Any], Mapping[str, Any]] | None = None
    ids: Sequence[str] = ()
    ignored: Sequence[str] = ()
    recorder: str | Callable[[Any, Any], Any] | None = None

    @property
    def settings(self) -> type[schema.Spec] | None:
        if isinstance(self.carrier, Datagram):
            return sections.DatagramSection
        return sections.StreamSection if self.carrier else None

    @property
    def faults(self) -> Mapping[str, FaultKind]:
        """By default, those of its carrier."""
        if isinstance(self.carrier, Datagram):
            return DATAGRAM_FAULTS
        if isinstance(self.carrier, Stream) and not self.service:
            return STREAM_FAULTS | {"refuse": REFUSE}
        return STREAM_FAULTS if self.carrier else ANY_FAULTS

    @property
    def port_names(self) -> tuple[str, ...]:
        """Its keys under `ports`: its name and, on a stream, the same with an "s" for a port with TLS."""
        if self.service or not isinstance(self.carrier, Stream | Datagram):
            return ()
        return (self.name, f"{self.name}s") if isinstance(self.carrier, Stream) else (self.name,)

    def load(self, loader: "Loader") -> Any:
        """Take in one section of a device file. Gives the `setup` that its codecs and its agent get."""
        settings = loader.settings
        if isinstance(settings, sections.Conversation) and (settings.on_connect or settings.conversation):
            loader.add_endpoint()
        loader.add_rules()
        return settings

    def finish(self, loader: "Loader") -> None:
        """Add the rules that go below all others, once every section of the device file is loaded."""

    def line(self, text: str) -> list[Condition]:
        """The conditions of a `when` that is a bare string. By default, it is the whole body."""
        return [Equal(("text",), text)]

    def conditions(self, key: str, value: Any) -> list[Condition]:
        """The conditions for one of `when_keys`. By default, the field of that name must be like the value."""
        return list(conditions((key,), value))

    def check_leading(self, reply: schema.Reply) -> None:
        """Raise `UsageError` if this reply, as it is written, can't have another after it."""

    def shortened(self, section: Any) -> Any:
        """The data of a recorded section, as a person would write it. Its meaning must stay the same."""
        return section

    def example(self, url: str, rules: Sequence[Rule]) -> str | None:
        """A shell command that one of these rules answers, for a newcomer to try."""
        return None

    def is_capture(self, folder: Path) -> bool:
        """Whether this folder is another tool's, which its recorder can read."""
        return False

    def service_example(self, host: str, port: int) -> str | None:
        """The arguments of a `fakelan` command that its service answers, for a newcomer to try."""
        return None

    def __repr__(self) -> str:
        return f"<protocol {self.name}>"
