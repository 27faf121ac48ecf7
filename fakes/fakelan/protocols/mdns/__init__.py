"""mDNS and DNS-SD (RFC 6762 and 6763). One responder answers for all the devices of a LAN."""

import re
from typing import Any

from fakelan.protocol import Codec, Datagram, Loader, Message, Port, Protocol, Role, Settings, Text

from .adverts import GROUP, PORT, ServiceTemplate, full_name
from .responder import Advertiser, start_responder

_SERVICE_TYPE = re.compile(r"([^.]{1,63}\._sub\.)?_[^.]{1,62}\._(tcp|udp)\.local")


class MdnsSection(Settings):
    """An mDNS service, such as _wled._tcp. `port` is a key of the device's `ports`, or a number.

    With `all_as_answers`, the records that a client would ask for next are answers, not additional records.
    """

    type: str
    name: Text | None = None
    txt: dict[str, Any] = {}
    port: str | Port | None = None
    all_as_answers: bool = False


class Mdns(Protocol):
    """The mDNS protocol: questions, answers and announcements. A message's text is a summary of its packet."""

    name = "mdns"
    carrier = Datagram(PORT, (GROUP,))
    settings = MdnsSection
    several = True
    agent = Advertiser
    service = staticmethod(start_responder)
    is_discovery = faulted_by_name = True
    takes_rules = takes_pushes = False
    recorder = "fakelan.protocols.mdns.recorder:MdnsRecorder"

    @staticmethod
    def codec(role: Role, setup: Any = None, opening: Message | None = None) -> Codec:
        from .codec import MdnsCodec

        return MdnsCodec(role, setup, opening)

    def load(self, loader: Loader) -> ServiceTemplate:
        section: MdnsSection = loader.settings
        kind = full_name(section.type)
        if not _SERVICE_TYPE.fullmatch(kind):
            raise (loader.at / "type").error(
                f"expected a service type such as _http._tcp, got {section.type!r}"
            )
        if isinstance(section.port, str) and not (loader.is_layer or loader.has_port(section.port)):
            raise (loader.at / "port").error(f"this device has no {section.port} section")
        name = loader.text(section.name or "{{ device.name }}", has_request=False)
        txt = {key: loader.value(value, has_request=False) for key, value in section.txt.items()}
        return ServiceTemplate(kind, name, txt, section.port, section.all_as_answers, loader.at)

    def service_example(self, host: str, port: int) -> str:
        return f"discover --address {host} --port {port}"


PROTOCOL = Mdns
