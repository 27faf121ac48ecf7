"""How raw UDP is recorded and imported."""

from fakelan.protocol.recording import Recorder

# By a device's port, the client's port that it pushes to: WiZ.
_PUSH_PORTS = {38899: 38900}


class UdpRecorder(Recorder):
    """The recorder of the datagrams that no other protocol recognises."""

    label = "UDP"
    is_fallback = True

    def push_port(self, port: int) -> int | None:
        return super().push_port(port) or _PUSH_PORTS.get(port)
