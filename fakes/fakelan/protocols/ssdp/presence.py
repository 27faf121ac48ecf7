"""What a device says of itself over SSDP: answers to searches, and NOTIFY when it comes, stays and goes."""

import re
from asyncio import TimerHandle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from fakelan.protocol import Agent, FakelanError, Reply, Scope, deliver

GROUP, PORT = "239.255.255.250", 1900
_MAX_AGE = 1800
Pairs = Sequence[tuple[str, str]]


class Presence(NamedTuple):
    """One UPnP device. `place` is its `location` as it was written."""

    udn: Callable[[Mapping[str, Any]], str]
    location: Callable[[Mapping[str, Any]], str]
    types: Sequence[str]
    extra: Callable[[Mapping[str, Any]], Pairs]
    is_root: bool
    place: object

    def targets(self, scope: Scope) -> list[str]:
        return [*(["upnp:rootdevice"] if self.is_root else []), self.udn(scope), *self.types]

    def usn(self, target: str, scope: Scope) -> str:
        udn = self.udn(scope)
        return udn if target == udn else f"{udn}::{target}"

    def headers(self, scope: Scope) -> list[tuple[str, str]]:
        url, extra = self.location(scope), list(self.extra(scope))
        usual = [
            ("CACHE-CONTROL", f"max-age={_MAX_AGE}"),
            ("LOCATION", url if "://" in url else f"{_base_url(scope)}/{url.lstrip('/')}"),
            ("SERVER", "OS/1 UPnP/1.1 fakelan/1"),
        ]
        return [pair for pair in usual if pair[0] not in {name.upper() for name, _ in extra}] + extra


def _base_url(scope: Scope) -> str:
    """The device's URL, with a name in place of 127.0.0.1: async-upnp-client drops a LOCATION at that address."""
    device = scope["device"]
    if device["host"] not in ("127.0.0.1", "::1"):
        return str(device["url"])
    name = device["hostname"] if scope.engine.is_reached_by_name() else "localhost"
    return f"{device['url'].partition(':')[0]}://{name}:{device['port']}"


def answers(scope: Scope, presences: Sequence[Presence]) -> list[Reply]:
    """One answer for each of the device's targets that the search asks for."""
    search = scope["request"]
    if search.method != "M-SEARCH" or search.headers.get("man", "").strip('"') != "ssdp:discover":
        return []
    wanted, found = search.headers.get("st", ""), []
    for presence in presences:
        targets = presence.targets(scope)
        if wanted != "ssdp:all":
            targets = [wanted] if any(_offers(target, wanted) for target in targets) else []
        for target in targets:
            headers = presence.headers(scope)
            headers += [] if any(name.upper() == "EXT" for name, _ in headers) else [("EXT", "")]
            found.append(Reply(headers=[*headers, ("ST", target), ("USN", presence.usn(target, scope))]))
    return found


def _offers(target: str, wanted: str) -> bool:
    """Whether a search for `wanted` finds `target`. A device of one version also answers for the earlier ones."""
    (kind, _, version), (wanted_kind, _, wanted_version) = target.rpartition(":"), wanted.rpartition(":")
    are_numbers = version.isdecimal() and wanted_version.isdecimal() and len(wanted_version) < 9
    if target.startswith("urn:") and are_numbers:
        return kind == wanted_kind and int(wanted_version) <= int(version)
    return target == wanted


class Announcer(Agent):
    """The agent that sends a device's NOTIFY messages: alive, again before that expires, and byebye.

    It is silent unless the device may send to the group. The messages are journalled only while a fault is for
    SSDP, so that they don't crowd out a test's traffic.
    """

    _timer: TimerHandle | None = None

    def arrive(self) -> None:
        self.stop()
        if notices := self._notify("ssdp:alive"):
            ages = (re.search(r"max-age\s*=\s*(\d{1,9})", each.headers["cache-control"]) for each in notices)
            seconds = max(2, min(int(age[1]) if age else _MAX_AGE for age in ages)) / 2
            self._timer = self.device.lan.loop.aio.call_later(seconds, self.arrive)

    def leave(self) -> None:
        self._notify("ssdp:byebye")

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _notify(self, subtype: str) -> list[Reply]:
        device, notices = self.device, []
        if ":" in device.ports.host or not device.lan.map.may_send_to(GROUP):
            return []
        with suppress(FakelanError):  # a template that needs a search; if it is broken, the search says so
            notices = list(self._notices(subtype))
        peer = device.datagram_peer("ssdp", (GROUP, PORT))
        for notice in notices:
            if device.engine.is_faulted("ssdp"):
                deliver(device.engine.send(peer, None, [notice]))
            else:
                peer.perform(peer.encode(notice, None))
        return notices

    def _notices(self, subtype: str) -> Iterator[Reply]:
        scope = self.device.engine.scope()
        for presence in self.device.setups("ssdp"):
            headers = [pair for pair in presence.headers(scope) if pair[0].upper() != "EXT"]
            if subtype == "ssdp:byebye":
                headers = [pair for pair in headers if pair[0].upper().endswith(".UPNP.ORG")]
            for target in presence.targets(scope):
                own = [("NT", target), ("NTS", subtype), ("USN", presence.usn(target, scope))]
                yield Reply(method="NOTIFY", headers=[("HOST", f"{GROUP}:{PORT}"), *headers, *own])
