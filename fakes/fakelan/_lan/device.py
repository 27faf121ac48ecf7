"""A device as a test holds it. A thin front: each method is one call into the LAN's loop."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from .._clock.units import Duration, seconds
from .._engine.data import plain
from .._engine.journal import Entry
from .._engine.match import Matcher
from .._engine.peer import deliver
from .._engine.reply import Reply
from .._errors import FixtureError, UsageError
from .._format import schema
from .._format.build import Under, build
from .._format.document import Document, Place
from .._format.replies import signature
from .._format.steps import fault_plan
from .._format.when import protocol_of, python_when, when_conditions
from .handles import Fault, RuleBuilder
from .journal import Journal, Searches, caller
from .state import DeviceHome
from .station import Station
from .waiting import block_or_await, until

if TYPE_CHECKING:
    from .._clock.clock import Clock
    from .._net.certificates import Tls

T = TypeVar("T")


class Device:
    """Made by `Lan.add`. Its methods may be called from any thread, and from handlers."""

    _station: Station

    def _call(self, function: Callable[[], T]) -> T:
        self._station.network.loop.require_running()
        return self._station.network.loop.call(function)

    @property
    def name(self) -> str:
        return self._station.name

    @property
    def hostname(self) -> str:
        """Its name in mDNS, such as "wled.local"."""
        return self._station.hostname

    @property
    def host(self) -> str:
        """Its IP address."""
        return self._station.host

    @property
    def port(self) -> int:
        """The HTTP port or, if it has none, the TCP or UDP port."""
        return int(self._station.engine.facts["port"])

    @property
    def ports(self) -> dict[str, int]:
        """By protocol: http (also WebSocket, event streams and TLS), tcp, udp, mdns and ssdp."""
        return dict(self._station.ports.numbers)

    @property
    def address(self) -> str:
        """host:port, with an IPv6 host in brackets."""
        return str(self._station.engine.facts["address"])

    @property
    def url(self) -> str:
        """Such as "http://127.0.0.1:40123", with no final slash."""
        return str(self._station.engine.facts["url"])

    @property
    def tls(self) -> "Tls":
        """`context`, `ca_file` and `fingerprint`, for a client that checks the certificate."""
        if self._station.ports.tls is None:
            raise UsageError(f"{self.name} has no TLS; add it with tls=True")
        return self._station.ports.tls

    @property
    def clock(self) -> "Clock":
        """The LAN's clock, for a handler that needs the time."""
        return self._station.network.clock

    @property
    def is_online(self) -> bool:
        return self._station.is_online

    @property
    def state(self) -> dict[str, Any]:
        """Reads and writes go through to the device, at any depth, and subscribers are told of a change."""
        return self._home.root()  # type: ignore[no-any-return]

    @state.setter
    def state(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping):
            raise UsageError("the state is a mapping of names to documents")
        documents = plain(state)

        def replace(old: dict[str, Any]) -> None:
            old.clear()
            old.update(documents)

        self._home.root()._change(replace)

    @cached_property
    def _home(self) -> DeviceHome:
        return DeviceHome(self._station)

    @cached_property
    def _searches(self) -> Searches:
        return Searches(self._station.engine.log)

    @property
    def journal(self) -> Journal:
        return Journal(self._station)

    @property
    def faults(self) -> list[Fault]:
        """The faults that have not been released, from the fixture and from the test."""
        return [
            Fault(self._station, fault) for fault in self._call(lambda: list(self._station.engine.faults))
        ]

    def on(self, request: str | None = None, /, *, times: int | None = None, **when: Any) -> RuleBuilder:
        """Start a rule that lies over all earlier ones, as in `on("GET /status").reply(status=503)`.

        `when` takes the keys of a `when` in a device file; a compiled pattern may stand for any value.
        """
        if times is not None and (type(times) is not int or times < 1):
            raise UsageError(f"times is a whole number from 1, not {times!r}")
        place = caller()
        spec, at = python_when(place, request, when)
        protocol = protocol_of(spec)
        matcher = Matcher(when_conditions(spec, protocol, at))
        if protocol not in (None, "http", "websocket", "udp", "tcp", "ssdp"):
            raise UsageError(f"no {protocol} message is answered by rules")
        if protocol and protocol not in self._station.spoken:
            self._overlay({protocol: {}}, place)
        return RuleBuilder(self._station, matcher, place, times)

    def overlay(self, **sections: Any) -> None:
        """Lay sections of a device file over the device, templates and all: `overlay(http={"auth": ...})`."""
        self._overlay(sections, caller())

    def _overlay(self, sections: Mapping[str, Any], label: str) -> None:
        station = self._station

        def lay() -> None:
            under = Under(station.spoken, station.channels, list(station.engine.state), station.websockets)
            station.lay(
                build(self.name, Document(label, plain(sections)), station.fixture.files, under=under)
            )

        self._call(lay)

    def push(
        self,
        to: str | None = None,
        *,
        method: str | None = None,
        sign: Mapping[str, str] | None = None,
        **reply: Any,
    ) -> int:
        """Send the `Reply` with these arguments to every subscriber, a channel, a udp:// address or a URL.

        Gives the number of receivers, and raises if there is none. `method` and `sign` are for URLs.
        """
        if not (reply or method):
            raise UsageError("push needs something to send, as in push(text=...) or push(json=...)")
        message, station = Reply(**reply), self._station
        message.method = method
        if sign:
            how = Document(caller(), dict(sign)).convert(schema.Sign)
            message._pairs += (signature(how, str(how.secret), message.body),)

        def push() -> int:
            if not station.is_online:
                raise UsageError(f"{self.name} is offline, so it can't push")
            peers = [station.ports.dial(to)] if to and "://" in to else station.engine.audience(to)
            if not peers:
                whom = f"{to} subscriber" if to else "subscriber"
                raise UsageError(f"{self.name} has no {whom} to push to; call wait_for_subscriber() first")
            for peer in peers:
                station.engine.push(peer, message)
            deliver(station.engine.flush([]))
            return len(peers)

        return self._call(push)

    def wait_for(
        self, request: str | None = None, /, *, count: int = 1, timeout: Duration = 5, **when: Any
    ) -> Any:
        """The journal's `count`th entry that matches, as soon as there is one. In async code, await it.

        Entries from before the call count too. `timeout` is in real seconds.
        """
        log = self._station.engine.log
        search = self._searches.get(caller(), request, when)
        if count < 1:
            raise UsageError(f"count is a whole number from 1, not {count!r}")

        def look(new: Entry | None) -> Entry | None:
            return search.nth(count, is_first_look=new is None)

        def pending() -> str:
            what = ", ".join(filter(None, [request, *(f"{name}={value!r}" for name, value in when.items())]))
            lost = f" (the journal has dropped {log.dropped})" if log.dropped else ""
            return f"{count} of {what or 'any message'}, and saw {len(search)}{lost}"

        return self._wait(look, timeout, pending)

    def wait_for_subscriber(
        self, channel: str | None = None, *, count: int = 1, timeout: Duration = 5
    ) -> Any:
        """Wait until `count` clients would get a push, and give their number. In async code, await it."""
        audience = self._station.engine.audience

        def look(entry: Entry | None) -> int | None:
            return number if (number := len(audience(channel))) >= count else None

        def pending() -> str:
            return (
                f"{count} {channel + ' ' if channel else ''}subscriber(s), and has {len(audience(channel))}"
            )

        return self._wait(look, timeout, pending)

    def _wait(
        self, look: Callable[[Entry | None], Any], timeout: Duration, pending: Callable[[], str]
    ) -> Any:
        waiting = until(self._station, look, seconds(timeout, "timeout"), pending)
        return block_or_await(waiting, self._station.network, caller(3))

    def fault(self, kind: str, **options: Any) -> Fault:
        """Misbehave until released, with the keys of a fault in a device file: `fault("reset", times=2)`."""
        options |= {
            name: span.total_seconds() for name, span in options.items() if isinstance(span, timedelta)
        }
        document = Document(caller(), {"kind": kind, **options})
        try:
            plan = fault_plan(document.convert(schema.Fault), self._station.spoken, Place(document))
        except FixtureError as error:
            raise UsageError(str(error)) from None
        return Fault(self._station, self._call(lambda: self._station.add_fault(plan)))

    def disconnect(self) -> None:
        """Drop every open connection now, with no close frame."""
        self._call(self._station.ports.disconnect)

    def offline(self) -> None:
        """Refuse connections and ignore datagrams. The ports stay the device's, and so does its state."""
        self._call(self._station.offline)

    def online(self) -> None:
        self._call(self._station.online)

    def reboot(self) -> None:
        """Go away and come back in the first state. Rules and faults that the test added stay."""

        def reboot() -> None:
            self._station.goodbye()
            self._station.engine.note("", "reboot")
            self._station.reboot()

        self._call(reboot)

    def reset(self) -> None:
        """Be as when first added: no rules or faults from the test, and an empty journal."""

        def reset() -> None:
            self._station.load(self._station.fixture)
            self._station.engine.log.clear()

        self._call(reset)

    def __repr__(self) -> str:
        return f"<device {self.name} at {self.url}>"
