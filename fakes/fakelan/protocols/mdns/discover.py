"""Browses mDNS with one question, as a plugin's discovery does."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from ..._clock import delivery
from ..._clock.timeout import real_timeout
from ..._clock.units import Duration, seconds
from ..._errors import UsageError
from ..._lan.journal import caller
from ..._lan.lan import Lan, _open
from ..._lan.waiting import block_or_await
from ..._net.addresses import literal
from ..._net.sockets import socket_towards
from . import packets
from .adverts import ENUMERATION, GROUP, PORT, Record, full_name, without_subtype
from .responder import Responder


@dataclass(frozen=True)
class Service:
    """A service that a browse found. `name` is the instance's, without its type, and `host` ends in .local."""

    name: str
    host: str
    port: int
    addresses: list[str]
    txt: dict[str, str]
    type: str = ""


if TYPE_CHECKING:

    class Services(list[Service], Coroutine[Any, Any, list[Service]]):
        """A list or, in async code, something to await for one."""


def discover(type: str, *, address: str = GROUP, port: int = PORT, timeout: Duration = 3) -> "Services":
    """The list of `Service`s of a type such as "_wled._tcp". In async code, await it.

    It asks the real network unless `address` and `port` name a responder, and listens for `timeout` real
    seconds. From a `Lan` of this process, it returns as soon as that has answered.
    """
    lan, address, timeout = Lan.current(), literal(address), seconds(timeout, "timeout")
    work = browse(type, address, port, timeout)
    return cast("Services", block_or_await(work, lan._server if lan else None, caller()))


async def browse(kind: str, address: str, port: int, timeout: float) -> list[Service]:
    kind = full_name(kind)
    return _services(kind, await ask(kind, address, port, timeout))


async def service_types(address: str, port: int, timeout: float) -> list[str]:
    """The types that responders say they have, such as "_wled._tcp.local" (RFC 6763 section 9)."""
    records = await ask(ENUMERATION, address, port, timeout)
    found = {each.data for each in records if each.type == "PTR" and each.name.lower() == ENUMERATION}
    return sorted(found)[:200]  # each takes a socket to browse


async def ask(name: str, address: str, port: int, timeout: float) -> list[Record]:
    """Send one PTR question, and pool the records of all the answers."""
    address, loop = literal(address), asyncio.get_running_loop()
    records: list[Record] = []
    with socket_towards(address) as sock:

        def read() -> bool:
            """Take in the answers that have come. Gives whether any had."""
            for count in range(10_000):
                try:
                    if (packet := packets.parse(sock.recv(65536))) and not packet.is_query:
                        records.extend(packet.records)
                except OSError:
                    return count > 0
            return False

        try:
            sock.sendto(packets.query(name), (address, port))
        except (OSError, OverflowError) as error:
            raise UsageError(f"can't ask {address} port {port}: {error}") from None
        answered = asyncio.Event()
        # Windows' default loop can't watch a socket. There the answers wait in its buffer, which is wide.
        with suppress(NotImplementedError):
            loop.add_reader(sock.fileno(), read)
        try:
            for lan in _open:
                _tell_when_answered(lan, (address, port), partial(loop.call_soon_threadsafe, answered.set))
            async with real_timeout(timeout):
                await answered.wait()
        except TimeoutError:
            pass
        finally:
            with suppress(NotImplementedError):
                loop.remove_reader(sock.fileno())
        for _ in range(1000):
            delivery.wait(bool, among={sock.fileno()})
            if not read():
                break
    return records


def _tell_when_answered(lan: Lan, target: tuple[str, int], tell: Callable[[], object]) -> None:
    responder = lan._server.services.get("mdns")
    if not isinstance(responder, Responder):
        return

    def unless_delayed() -> None:
        if not responder.port.waiting:
            with suppress(RuntimeError):  # the asker has given up, and its loop is closed
                tell()

    is_redirected = target == (GROUP, PORT) and [lan] == [each for each in _open if each._reach]
    if (lan._given_out(responder.port.host), responder.port.port) == target or (
        is_redirected and lan._reach and not lan._reach.guard.allows(target[0])
    ):
        lan._loop.when_idle(unless_delayed)


def _services(kind: str, records: list[Record]) -> list[Service]:
    """The services of this type. Names ignore case, and the first of two records or TXT keys wins."""
    data: dict[tuple[str, str], dict[Any, None]] = {}
    for record in records:
        data.setdefault((record.name.lower(), record.type), {})[record.data] = None
    services: dict[str, Service] = {}
    for instance in data.get((kind.lower(), "PTR"), ()):
        for host, port in data.get((instance.lower(), "SRV"), ()):
            txt: dict[str, str] = {}
            for entry in next(iter(data.get((instance.lower(), "TXT"), ())), ()):
                key, _, value = entry.decode(errors="replace").partition("=")
                if key:
                    txt.setdefault(key.lower(), value)
            addresses = [each for version in ("A", "AAAA") for each in data.get((host.lower(), version), ())]
            base = without_subtype(kind)
            name = instance[: -len(base) - 1] if instance.lower().endswith(f".{base.lower()}") else instance
            services.setdefault(instance.lower(), Service(name, host, port, addresses, txt, base))
    return list(services.values())
