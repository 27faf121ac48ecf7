"""SSDP, the discovery of UPnP (UPnP Device Architecture 1.1, section 1)."""

from typing import Any

from fakelan.protocol import Datagram, Headers, Loader, Reply, Scope, Settings, Text

from ..http import Status
from ..http.conditions import WithRequestLine
from .codec import SsdpCodec
from .presence import GROUP, PORT, Announcer, Presence, answers


class SsdpSection(Settings):
    """One UPnP device, as it answers a search and announces itself. `location` is a path on its HTTP port.

    In a list of them, the first is the root device. A later one with the same `location` is embedded in it.
    """

    udn: Text
    location: Text
    types: list[str] = []
    headers: Headers | None = None


class Ssdp(WithRequestLine):
    """The SSDP protocol: searches with their answers, and NOTIFY to the group."""

    name = "ssdp"
    carrier = Datagram(PORT, (GROUP,))
    codec = SsdpCodec
    settings = SsdpSection
    several = True
    reply_keys = {"status": Status, "reason": str, "headers": Any}
    needs = ("http",)
    agent = Announcer
    is_discovery = faulted_by_name = True
    takes_pushes = False
    recorder = "fakelan.protocols.ssdp.recorder:SsdpRecorder"

    def load(self, loader: Loader) -> Presence:
        section: SsdpSection = loader.settings
        earlier: list[Presence] = loader.setups
        udn, location = loader.text(section.udn), loader.text(section.location)
        is_root = all(each.place != section.location for each in earlier)
        presence = Presence(
            udn, location, section.types, loader.headers(section.headers), is_root, section.location
        )

        def answer(scope: Scope) -> list[Reply]:
            return answers(scope, earlier)  # the list has grown to hold every section

        if not earlier:
            loader.add_handler(loader.conditions(None, loader.at), answer)
        return presence

    def describe(self, reply: Reply) -> str:
        return reply.headers.get("usn") or super().describe(reply)


PROTOCOL = Ssdp
