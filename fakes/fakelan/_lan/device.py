"""A device as a test holds it. A thin front: each method is one call into the LAN's loop."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from .._clock.units import Duration, seconds
from .._engine.data import plain
from .._engine.dialect import check_reply
from .._engine.journal import Entry
from .._engine.peer import deliver
from .._errors import FixtureError, UsageError
from .._format import schema
from .._format.build import build
from .._format.document import Document, Place
from .._format.replies import signed
from .._format.steps import fault_plan
from .._format.when import python_matcher
from .._table import FaultName
from .arguments import FaultOptions, JournalWhen, ReplyArguments, RuleWhen
from .device_server import DeviceServer
from .handles import Fault, RuleBuilder, make_reply
from .journal import Journal, Searches, caller
from .state import DeviceHome
from .troublemaker import arrange
from .waiting import block_or_await, until

if TYPE_CHECKING:
    from .._clock.clock import Clock
    from .._net.certificates import Tls
    from .arguments import WaitedCount, WaitedEntry

T = TypeVar("T")


class Device:
    """One fake device, made by `Lan.add`. Its methods may be called from any thread, and from handlers."""

    _server: DeviceServer

    def _call(self, function: Callable[[], T], settle: bool = True) -> T:
        self._server.lan.loop.require_running()
        return self._server.lan.loop.call(function, settle)

    @property
    def name(self) -> str:
        return self._server.name

    @property
    def hostname(self) -> str:
        """Its name on the LAN, such as "wled.local"."""
        return self._server.hostname

    @property
    def host(self) -> str:
        """Its IP address."""
        return self._server.host

    @property
    def port(self) -> int:
        """Its main port: that of its first protocol on a stream or, if it has none, of datagrams."""
        return int(self._server.engine.info["port"])

    @property
    def ports(self) -> dict[str, int]:
        """By the names that `ports` has in a device file. A protocol's further ports add their real number."""
        return dict(self._server.ports.numbers)

    @property
    def address(self) -> str:
        """host:port, with an IPv6 host in brackets."""
        return str(self._server.engine.info["address"])

    @property
    def url(self) -> str:
        """The scheme and address of its main port, with no final slash."""
        return str(self._server.engine.info["url"])

    @property
    def tls(self) -> "Tls":
        """`context`, `ca_file` and `fingerprint`, for a client that checks the certificate."""
        if self._server.ports.tls is None:
            raise UsageError(f"{self.name} has no TLS; add it with tls=True")
        return self._server.ports.tls

    @property
    def clock(self) -> "Clock":
        """The LAN's clock, for a handler that needs the time."""
        return self._server.lan.clock

    @property
    def uptime(self) -> float:
        """Seconds on the clock since it was added or rebooted."""
        return self.clock.monotonic() - self._server.engine.booted

    @property
    def is_online(self) -> bool:
        return self._server.is_online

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
        return DeviceHome(self._server)

    @cached_property
    def _searches(self) -> Searches:
        return Searches(self._server.engine.log)

    @property
    def journal(self) -> Journal:
        return Journal(self._server)

    @property
    def faults(self) -> list[Fault]:
        """The faults that have not been released, from the fixture and from the test."""
        return [Fault(self._server, fault) for fault in self._call(lambda: list(self._server.engine.faults))]

    def on(
        self, request: str | None = None, /, *, times: int | None = None, **when: Unpack[RuleWhen]
    ) -> RuleBuilder:
        """Start a rule that lies over all earlier ones, as in `on("GET /status").reply(status=503)`.

        `when` takes the keys of a `when` in a device file; a compiled pattern may stand for any value.
        """
        if times is not None and (type(times) is not int or times < 1):
            raise UsageError(f"times is a whole number from 1, not {times!r}")
        if "repeat" in when:
            raise UsageError("a rule answers any number of messages. To limit it, write times=, not repeat=")
        place = caller()
        known = self._server.known.including([when["protocol"]] if "protocol" in when else ())
        matcher, protocol = python_matcher(place, request, when, known)
        if protocol and not protocol.takes_rules:
            raise UsageError(f"no {protocol.name} message is answered by rules")
        self._server.lan.loop.require_running()
        if protocol and protocol.name not in self._server.spoken:
            self._overlay({protocol.name: {}}, place)
        return RuleBuilder(self._server, protocol, matcher, place, times)

    def overlay(self, **sections: Any) -> None:
        """Lay sections of a device file over the device, templates and all: `overlay(http={"auth": ...})`."""
        self._overlay(sections, caller())

    def _overlay(self, sections: Mapping[str, Any], label: str) -> None:
        server = self._server

        def lay() -> None:
            document = Document(label, plain(sections))
            server.lay(build(self.name, document, server.fixture.files, under=server.under))

        self._call(lay)

    def push(
        self, to: str | None = None, *, sign: Mapping[str, str] | None = None, **reply: Unpack[ReplyArguments]
    ) -> int:
        """Send the `Reply` with these arguments to every subscriber, a channel, or an address with its scheme.

        Gives the number of receivers, and raises if there is none. `sign` adds a header with an HMAC.
        """
        if not reply:
            raise UsageError("push needs something to send, as in push(text=...) or push(json=...)")
        server = self._server
        message = make_reply(reply, server)
        check_reply(message, server.known.values())
        if sign:
            how = Document(caller(), dict(sign)).convert(schema.Sign)
            message = signed(message, how, str(how.secret))

        def push() -> int:
            if not server.is_online:
                raise UsageError(f"{self.name} is offline, so it can't push")
            peers = [server.engine.dial(to)] if to and "://" in to else server.engine.audience(to)
            if not peers:
                whom = f"{to} subscriber" if to else "subscriber"
                raise UsageError(f"{self.name} has no {whom} to push to; call wait_for_subscriber() first")
            for peer in peers:
                server.engine.push(peer, message)
            deliver(server.engine.flush([]))
            return len(peers)

        return self._call(push)

    def wait_for(
        self,
        request: str | None = None,
        /,
        *,
        count: int = 1,
        timeout: Duration = 5,
        **when: Unpack[JournalWhen],
    ) -> "WaitedEntry":
        """The journal's `count`th entry that matches, as soon as there is one. In async code, await it.

        Entries from before the call count too. `timeout` is in real seconds.
        """
        log = self._server.engine.log
        search = self._searches.get(caller(), request, when, self._server.known)
        if count < 1:
            raise UsageError(f"count is a whole number from 1, not {count!r}")

        def look(new: Entry | None) -> Entry | None:
            return search.nth(count, is_first_look=new is None)

        def pending() -> str:
            what = ", ".join(filter(None, [request, *(f"{name}={value!r}" for name, value in when.items())]))
            lost = f" (the journal has dropped {log.dropped})" if log.dropped else ""
            return f"{count} of {what or 'any message'}, and saw {len(search)}{lost}"

        return cast("WaitedEntry", self._wait(look, timeout, pending))

    def wait_for_subscriber(
        self, channel: str | None = None, *, count: int = 1, timeout: Duration = 5
    ) -> "WaitedCount":
        """Wait until `count` clients would get a push, and give their number. In async code, await it."""
        audience = self._server.engine.audience

        def look(entry: Entry | None) -> int | None:
            return number if (number := len(audience(channel))) >= count else None

        def pending() -> str:
            return (
                f"{count} {channel + ' ' if channel else ''}subscriber(s), and has {len(audience(channel))}"
            )

        return cast("WaitedCount", self._wait(look, timeout, pending))

    def _wait(
        self, look: Callable[[Entry | None], Any], timeout: Duration, pending: Callable[[], str]
    ) -> Any:
        waiting = until(self._server, look, seconds(timeout, "timeout"), pending)
        return block_or_await(waiting, self._server.lan, caller(3))

    def fault(self, kind: FaultName, **options: Unpack[FaultOptions]) -> Fault:
        """Misbehave until released, with the keys of a fault in a device file: `fault("reset", times=2)`."""
        spans = {name: span.total_seconds() for name, span in options.items() if isinstance(span, timedelta)}
        document = Document(caller(), {"kind": kind, **options, **spans})
        known, spoken = self._server.known, self._server.spoken
        try:
            plan = fault_plan(document.convert(known.schema(schema.Fault)), known, spoken, Place(document))
        except FixtureError as error:
            raise UsageError(str(error)) from None
        return Fault(self._server, self._call(lambda: self._server.add_fault(plan)))

    def trouble(self, case: str) -> None:
        """Make one case of a sweep happen, by the name that its report gives: `trouble("GET /json #2: html")`.

        Exchanges count from this call. The test fails if the case never comes about.
        """
        self._call(partial(arrange, self._server, case, caller()))

    def disconnect(self) -> None:
        """Drop every open connection now, with no close frame."""
        self._call(self._server.disconnect)

    def offline(self) -> None:
        """Refuse connections and ignore datagrams. The ports stay the device's, and so does its state."""
        self._call(self._server.offline)

    def online(self) -> None:
        self._call(self._server.online)

    def reboot(self) -> None:
        """Go away and come back in the first state. Rules and faults that the test added stay."""

        def reboot() -> None:
            self._server.leave()
            self._server.engine.note("", "reboot")
            self._server.reboot()

        self._call(reboot)

    def reset(self) -> None:
        """Be as when first added: no rules or faults from the test, and an empty journal."""

        def reset() -> None:
            self._server.load(self._server.fixture)
            self._server.engine.log.clear()

        self._call(reset)

    def __repr__(self) -> str:
        return f"<device {self.name} at {self.url}>"
