"""The LAN's broker as a test holds it."""

from datetime import timedelta
from typing import TYPE_CHECKING, cast

from fakelan import Broker
from fakelan.protocol import Message

from .agent import MqttAgent
from .router import Router

if TYPE_CHECKING:
    from fakelan._lan.arguments import WaitedCount
    from fakelan._net.certificates import Tls

_TLS_PORT = 8883


class MqttBroker(Broker):
    """The LAN's broker, which reads its sessions and messages from the router."""

    @property
    def _router(self) -> Router:
        return cast(MqttAgent, self._server.agent(self._server.known["mqtt"])).router

    @property
    def tls_port(self) -> int:
        return self._call(lambda: self._server.add_tls_port("mqtt", _TLS_PORT), settle=False)

    @property
    def tls(self) -> "Tls":
        """`context`, `ca_file` and `fingerprint`, for a client of `tls_port`."""
        _ = self.tls_port
        return super().tls

    @property
    def retained(self) -> dict[str, Message]:
        return self._call(lambda: {each.get("topic"): each for each in self._router.retained})

    @property
    def clients(self) -> list[str]:
        return self._call(lambda: [name for name, each in self._router.sessions.items() if each.client])

    def wait_for_subscriber(
        self, channel: str | None = None, *, count: int = 1, timeout: float | timedelta = 5
    ) -> "WaitedCount":
        """Wait until `count` connected clients hear the topic `channel`, or any. In async code, await it."""

        def number() -> int:
            router = self._router
            if channel:
                return len({each.session for each in router.subscribers(channel) if each.session.client})
            return sum(bool(each.client and each.subscriptions) for each in router.sessions.values())

        def pending() -> str:
            return f"{count} subscriber(s) to {channel or 'any topic'}, and has {number()}"

        waited = self._wait(lambda entry: found if (found := number()) >= count else None, timeout, pending)
        return cast("WaitedCount", waited)
