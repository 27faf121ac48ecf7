"""The LAN's broker as a test holds it."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

from fakelan import Device
from fakelan.protocol import Message

from .agent import MqttAgent
from .router import Router

if TYPE_CHECKING:
    from fakelan._lan.arguments import WaitedCount
    from fakelan._net.certificates import Tls

_TLS_PORT = 8883


class Broker(Device):
    """A device that is the LAN's MQTT broker. It unpacks as its host and port, and `push` publishes."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.host, self.port))

    @property
    def _router(self) -> Router:
        return cast(MqttAgent, self._server.agent(self._server.known["mqtt"])).router

    @property
    def tls_port(self) -> int:
        """A second port, with TLS. It opens when this or `tls` is first read."""
        return self._call(lambda: self._server.add_tls_port("mqtt", _TLS_PORT), settle=False)

    @property
    def tls(self) -> "Tls":
        """`context`, `ca_file` and `fingerprint`, for a client of `tls_port`."""
        _ = self.tls_port
        return super().tls

    @property
    def retained(self) -> dict[str, Message]:
        """The retained messages, by topic."""
        return self._call(lambda: {each.get("topic"): each for each in self._router.retained})

    @property
    def clients(self) -> list[str]:
        """The identifiers of the clients that are connected, the LAN's own devices among them."""
        return self._call(lambda: [name for name, each in self._router.sessions.items() if each.client])

    def wait_for_subscriber(
        self, channel: str | None = None, *, count: int = 1, timeout: float | timedelta = 5
    ) -> "WaitedCount":
        """Wait until `count` connected clients hear the topic `channel`, or any. In async code, await it."""

        def number() -> int:
            router = self._router
            found = (
                {each.session for each in router.subscribers(channel)}
                if channel
                else router.sessions.values()
            )
            return sum(bool(each.client and each.subscriptions) for each in found)

        def pending() -> str:
            return f"{count} subscriber(s) to {channel or 'any topic'}, and has {number()}"

        waited = self._wait(lambda entry: found if (found := number()) >= count else None, timeout, pending)
        return cast("WaitedCount", waited)
