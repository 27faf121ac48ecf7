"""How SSDP is recorded and imported: what a device says of itself, in answers and announcements."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from fakelan.protocol import Message, Role, UsageError
from fakelan.protocol.recording import (
    CapturedMessage,
    Change,
    Dialogue,
    Exchange,
    FolderBuilder,
    Recorder,
    Spec,
    Tap,
    Target,
    join_address,
    kept_headers,
    literal,
    valid_text,
)

_OURS = ("host", "nt", "nts", "st", "usn", "location", "ext")
_SECONDS = 1.2  # a device answers a unicast search within one (UPnP Device Architecture 1.1, section 1.3.2)


def _is_presence(message: Message) -> bool:
    return message.method != "M-SEARCH" and message.headers.get("nts") != "ssdp:byebye"


def _names_a_device(message: Message) -> bool:
    return "usn" in message.headers and "location" in message.headers


class SsdpTap(Tap):
    """A tap that keeps what the device says. A client is led to the proxy by the LOCATION."""

    def from_device(self, data: bytes, to: object = None) -> None:
        for message in filter(_is_presence, self.decode(False, data)):
            if _names_a_device(message):
                self.keep(False, message)
            else:
                self.relay.skip(self.relay.entry("SSDP"), "it is like SSDP, but has no USN or no LOCATION")
        self.relay.to_client(self.relay.links_to_client.swap(data), after_save=True)
        self.relay.wait_for_device(0)


class SsdpRecorder(Recorder):
    """The recorder of SSDP. A device's answers become its `ssdp` section, which answers any search."""

    label = "SSDP"
    tap = SsdpTap

    def recognises(self, data: bytes) -> bool:
        return data.startswith((b"M-SEARCH ", b"NOTIFY ", b"HTTP/1.1 200"))

    def ask(self, target: Target, port: int) -> list[Exchange]:
        """One search for everything, sent to the device alone."""
        host, codec = target.addresses[0], self.codec(Role.CLIENT)
        headers = {"HOST": join_address(host, port), "MAN": '"ssdp:discover"', "MX": "1", "ST": "ssdp:all"}
        [search] = codec.encode(Message(method="M-SEARCH", target="*", headers=headers))
        assert isinstance(search, bytes)
        heard = [
            CapturedMessage(0, False, b"", answer.fields)
            for data in target.answers_to(search, port, _SECONDS)
            for answer in codec.decode(data)
            if isinstance(answer, Message) and _names_a_device(answer)
        ]
        if not heard:
            raise UsageError(f"{target.host} did not answer an SSDP search at port {port}")
        return [Exchange(protocol=self.name, host=host, port=port, entry="SSDP", messages=heard)]

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        return change.message(message, ("method", "status"))

    def dialogues(self, exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Dialogue]:
        return [Dialogue(each, self) for each in exchanges]

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        """An entry for each UDN. Root devices come first, so that those which share their location are embedded."""
        said = [
            message for each in dialogues for message in each.exchange.messages if not message.from_client
        ]
        by_udn: dict[str, list[CapturedMessage]] = {}
        for message in sorted(said, key=lambda each: "rootdevice" not in each.header("usn")):
            by_udn.setdefault(message.header("usn").partition("::")[0], []).append(message)
        if devices := [_device(udn, own) for udn, own in by_udn.items()]:
            builder.document[self.name] = devices[0] if len(devices) == 1 else devices
            builder.document.setdefault("http", {"files": False})


def _device(udn: str, said: list[CapturedMessage]) -> Spec:
    kinds = (each.header("st") or each.header("nt") for each in said)
    location = urlsplit("//host/" + said[0].header("location").split("/", 3)[-1])
    return {
        "udn": literal(udn),
        "location": literal(location.path + (f"?{location.query}" if location.query else "")),
        "types": list(
            dict.fromkeys(valid_text(kind) for kind in kinds if kind not in ("", "upnp:rootdevice", udn))
        ),
        **kept_headers([each for each in said[0].headers if each[0].lower() not in _OURS]),
    }
