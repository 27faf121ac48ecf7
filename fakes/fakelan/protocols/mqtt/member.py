"""Keeps a device joined to its broker: the LAN's, or a real one at a URL."""

import os
import ssl
from asyncio import TimerHandle
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from urllib.parse import unquote, urlsplit

from fakelan.protocol import Endpoint, Role, UsageError, is_allowed

from .codec import MqttCodec
from .link import Link
from .packets import packet
from .pipe import Bridge, PipeEnd

if TYPE_CHECKING:
    from .agent import MqttAgent

_RETRY_SECONDS = 1
_KEEP_ALIVE_SECONDS = 3600  # long, since a test's clock may stand still while a real broker's runs
_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Remote(NamedTuple):
    """A real broker."""

    host: str
    port: int
    is_secure: bool
    login: dict[str, Any]


def remote_of(
    render: Callable[[Mapping[str, Any]], str] | None, scope: Mapping[str, Any], allowed: Collection[str]
) -> Remote | None:
    """The broker that a section or the environment names. None stands for the LAN's own."""
    if not (url := (render and render(scope)) or os.environ.get("FAKELAN_JOIN_BROKER")):
        return None
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        host = port = None
    if not (host and port and parts.scheme in _PORTS):
        raise UsageError("a broker's URL is like mqtt://host:1883, or mqtts://user:password@host:8883")
    if not is_allowed(host, allowed):
        raise UsageError(f"the broker {host} is not on loopback; to let devices join it, allow it")
    login: dict[str, Any] = {} if parts.username is None else {"username": unquote(parts.username)}
    if parts.password is not None:
        login["_password"] = unquote(parts.password).encode()
    return Remote(host, port, parts.scheme == "mqtts", login)


class Member:
    """An online device's membership of a broker. It makes a `Link`, and a new one a second after each loss."""

    def __init__(self, agent: "MqttAgent") -> None:
        self._agent, self._device = agent, agent.device
        self._link: Link | None = None
        self._timer: TimerHandle | None = None
        self._broker: MqttAgent | None = None  # the LAN's own, if that is the one to join
        self._joined_with: object = None
        self._complaint = ""

    def update(self) -> None:
        """Follow the device's sections and rules as they are now."""
        settings = [
            self._agent.setting(name) for name in ("broker", "client_id", "version", "will", "endpoint")
        ]
        if settings != self._joined_with:
            self._joined_with = settings
            self.join()
        elif self._link:
            self._link.listen(self._agent.filters)

    def join(self) -> None:
        self.stop()
        agent, device = self._agent, self._device
        scope = device.engine.scope()
        remote = remote_of(agent.setting("broker"), scope, device.lan.allow)
        client_id, will = agent.setting("client_id"), agent.setting("will")
        hello = packet(
            "connect",
            client_id=client_id(scope) if client_id else device.name,
            version=agent.setting("version") or 5,
            keep_alive=_KEEP_ALIVE_SECONDS if remote else 0,
            _will=will and will(scope),
            **(remote.login if remote else {}),
        )
        if end := self._connect(remote) if remote else self._connect_inside():
            arguments: Any = device.engine, end, agent.protocol, MqttCodec(Role.CLIENT), None
            self._link = link = Link(*arguments)
            link.address, link.on_lost = remote.host if remote else "the broker", self._lost
            link.join(hello, agent.filters, agent.setting("endpoint") or Endpoint("mqtt"))

    def _connect_inside(self) -> PipeEnd | None:
        server = self._device.lan.shared("mqtt")
        self._broker = broker = cast("MqttAgent", server.agent(self._agent.protocol))
        self._device.ports.numbers["mqtt"] = server.ports.numbers["mqtt"]
        broker.members[self] = None
        return broker.connect_inside()

    def _connect(self, remote: Remote) -> PipeEnd:
        loop, (near, far) = self._device.lan.loop.aio, self._agent.pipes.pair()
        bridge = Bridge(far)
        self._device.ports.numbers.pop("mqtt", None)

        async def connect() -> None:
            context = ssl.create_default_context() if remote.is_secure else None
            try:
                await loop.create_connection(lambda: bridge, remote.host, remote.port, ssl=context)
            except OSError as error:
                if (text := f"can't reach the broker {remote.host}: {error}") != self._complaint:
                    self._complaint = text
                    self._device.engine.note("mqtt", text)
                far.close()

        bridge.task = loop.create_task(connect())
        return near

    def _lost(self) -> None:
        self._link = None
        self._timer = self._device.lan.loop.aio.call_later(_RETRY_SECONDS, self.join)

    def drop(self) -> None:
        """End the connection with no goodbye, so that the broker publishes the will."""
        if link := self._link:
            end = cast(PipeEnd, link.stream)
            end.close()
            if isinstance(end.other.reader, Bridge):
                end.other.close()  # now, since the LAN may be closing

    def stop(self) -> None:
        self.drop()
        if self._timer:
            self._timer.cancel()
        if self._broker:
            self._broker.members.pop(self, None)
