"""Home Assistant looks names up through aiodns."""

import aiodns
import pytest
from homeassistant.helpers.aiohttp_client import async_get_clientsession

from fakelan import TrafficError


async def test_a_look_up_through_aiodns_is_blocked(hass, lan):
    with pytest.raises(OSError, match="fakelan blocked a look-up"):
        await async_get_clientsession(hass).get("http://cloud.example")
    with pytest.raises(TrafficError, match=r"cloud\.example"):
        lan.check()


async def test_aiodns_itself_finds_devices_and_is_guarded(lan):
    strip = lan.add("wled")
    async with aiodns.DNSResolver(nameservers=["127.0.0.1"]) as resolver:
        found = await resolver.getaddrinfo(strip.hostname)
        assert {node.addr[0].decode() for node in found.nodes} == {strip.host}
        for look_up in (
            resolver.getaddrinfo("a.example"),
            resolver.query_dns("b.example", "TXT"),
            resolver.getnameinfo(("192.0.2.60", 80)),
        ):
            with pytest.raises(aiodns.error.DNSError, match="fakelan blocked"):
                await look_up
    with pytest.raises(TrafficError, match=r"(?s)a\.example.*b\.example"):
        lan.check()
