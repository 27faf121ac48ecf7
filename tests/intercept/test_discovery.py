import asyncio
import queue
import socket

import pytest
from async_upnp_client.search import async_search
from pywizlight.discovery import discover_lights
from zeroconf import DNSIncoming, InterfaceChoice, IPVersion, ServiceBrowser, ServiceInfo, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncZeroconf

import fakelan
from support.wire import is_silent

WLED = "_wled._tcp.local."
GET_PILOT = b'{"method": "getPilot"}'


def browse(zeroconf, kind=WLED):
    """Gives the call that waits for the next addition or removal."""
    events = queue.Queue()

    def changed(name, state_change, **_):
        if state_change.name != "Updated":
            events.put((state_change.name, name.removesuffix(f".{kind}")))

    zeroconf.browsers["test"] = ServiceBrowser(zeroconf, kind, handlers=[changed])
    return lambda: events.get(timeout=10)


@pytest.mark.parametrize(
    "options",
    [{}, {"interfaces": InterfaceChoice.Default}, {"ip_version": IPVersion.All}, {"unicast": True}],
    ids=str,
)
def test_zeroconf_finds_the_devices(lan, options):
    strip = lan.add("wled")
    with Zeroconf(**options) as zeroconf:
        assert browse(zeroconf)() == ("Added", "wled")
        info = zeroconf.get_service_info(WLED, f"wled.{WLED}")
    assert (info.parsed_addresses(), info.port, info.server) == ([strip.host], strip.port, "wled.local.")


async def test_async_zeroconf_finds_the_devices(lan):
    lan.add("wled")
    names = asyncio.Queue()
    async with (
        AsyncZeroconf() as zeroconf,
        AsyncServiceBrowser(zeroconf.zeroconf, WLED, handlers=[lambda name, **_: names.put_nowait(name)]),
    ):
        assert await asyncio.wait_for(names.get(), 10) == f"wled.{WLED}"


def test_a_browser_sees_devices_come_and_go(lan):
    with Zeroconf() as zeroconf:
        next_event = browse(zeroconf)
        strip = lan.add("wled")
        for _ in range(2):
            assert next_event() == ("Added", "wled")
            strip.offline()
            assert next_event() == ("Removed", "wled")
            strip.online()


def test_a_member_of_the_group_hears_announcements_without_asking(lan, udp):
    member = udp(socket.SO_REUSEADDR, bind=("", 5353), group="224.0.0.251")
    strip = lan.add("wled")
    data, sender = member.recvfrom(9000)
    assert sender == (strip.host, 5353)
    assert f"wled.{WLED}" in {record.name for record in DNSIncoming(data).answers()}


def test_what_the_test_itself_advertises_is_found(lan):
    kind = "_hub._tcp.local."
    with Zeroconf() as server, Zeroconf() as client:
        info = ServiceInfo(kind, f"hub.{kind}", 8123, parsed_addresses=["127.0.0.1"], server="hub.local.")
        server.register_service(info, cooperating_responders=True)
        assert browse(client, kind)() == ("Added", "hub")


def test_discover_needs_no_address_and_does_not_wait(lan):
    strip = lan.add("wled")
    [found] = fakelan.discover("_wled._tcp", timeout=3600)
    assert (found.host, found.port) == (strip.hostname, strip.port)


async def test_an_ssdp_search_finds_the_devices(lan):
    devices = [lan.add({"http": [], "ssdp": {"udn": f"uuid:{n}", "location": "/d.xml"}}) for n in "ab"]
    found = asyncio.Queue()
    search = asyncio.create_task(async_search(found.put, timeout=1, search_target="upnp:rootdevice"))
    answers = [await asyncio.wait_for(found.get(), 10) for _ in devices]
    await search
    assert {each["location"] for each in answers} == {
        f"http://{each.hostname}:{each.port}/d.xml" for each in devices
    }
    assert {each["_remote_addr"] for each in answers} == {("127.0.0.1", 1900)}


@pytest.mark.parametrize(
    ("count", "own_address"),
    [
        (1, False),
        (2, False),
        pytest.param(
            2,
            True,
            marks=pytest.mark.wine_defect(
                "it binds a datagram socket to all addresses, whichever is asked for"
            ),
        ),
    ],
)
async def test_pywizlight_discovers_bulbs_and_each_address_leads_to_its_own(lan, count, own_address):
    bulbs = [lan.add("wiz", own_address=own_address) for _ in range(count)]
    by_mac = {bulb.state["system"]["result"]["mac"]: bulb for bulb in bulbs}
    found = await discover_lights(wait_time=0.5)
    assert {light.mac for light in found} == by_mac.keys()
    for light in found:
        assert light.ip == by_mac[light.mac].host or (count, own_address) == (2, False)
        await light.turn_off()
        await light.async_close()
        assert by_mac[light.mac].state["pilot"]["result"]["state"] is False


@pytest.mark.parametrize("everyone", ["255.255.255.255", "<broadcast>", "127.255.255.255"])
def test_a_broadcast_reaches_the_devices_that_are_online(lan, udp, everyone):
    bulb, other = lan.add("wiz"), lan.add("wiz", host="127.0.0.2")
    other.offline()
    sock = udp(socket.SO_BROADCAST)
    assert sock.sendto(GET_PILOT, (everyone, 38899)) == len(GET_PILOT)
    assert sock.recvfrom(999)[1] == (bulb.host, 38899)
    assert is_silent(sock, other)


def test_a_broadcast_still_needs_its_socket_option(lan, udp):
    with pytest.raises(PermissionError):
        udp().sendto(b"?", ("255.255.255.255", 38899))


def test_a_search_for_something_else_is_no_failure(lan, udp):
    lan.add("wiz")
    assert udp(socket.SO_BROADCAST).sendto(b"?", ("255.255.255.255", 20002)) == 1
    assert udp().sendto(b"?", ("239.255.255.250", 1982)) == 1
    lan.check()


def test_a_socket_on_a_discovery_port_seems_to_be_there_and_hears_its_peers(lan, udp):
    first, second = (udp(socket.SO_REUSEADDR, bind=("", 1900), group="239.255.255.250") for _ in range(2))
    assert first.getsockname() == ("0.0.0.0", 1900)
    first.sendto(b"NOTIFY", ("239.255.255.250", 1900))
    assert second.recvfrom(99) == (b"NOTIFY", ("127.0.0.1", 1900))
    udp().sendto(b"direct", ("127.0.0.1", 1900))
    assert second.recv(99) == b"direct"


def test_a_clients_own_notify_is_not_for_the_devices(lan, udp):
    device = lan.add({"http": [], "ssdp": {"udn": "uuid:a", "location": "/d.xml"}})
    udp().sendto(b"NOTIFY * HTTP/1.1\r\nNTS: ssdp:alive\r\n\r\n", ("239.255.255.250", 1900))
    assert not device.journal.unmatched
