"""Groups and broadcasts, between clients' sockets and devices, in both directions."""

import asyncio
import select
import socket

import pytest
import requests
from async_upnp_client.ssdp_listener import SsdpListener

from fakelan import Lan, UsageError

GROUP, OTHER_GROUP, EVERYONE = "224.0.0.50", "224.0.0.51", "255.255.255.255"
SHARED = socket.SO_REUSEADDR
BEACON = {"ports": {"udp": 6667}, "udp": [{"reply": {"text": "yes"}}]}


def waiting(*sockets):
    return [each for each in sockets if select.select([each], [], [], 0)[0]]


def test_a_devices_multicast_is_heard_by_each_member_and_nobody_else(lan, udp):
    members = [udp(SHARED, bind=(address, 6666), group=GROUP) for address in ("", "", GROUP)]
    left = udp(SHARED, bind=("", 6666), group=GROUP)
    left.setsockopt(socket.IPPROTO_IP, socket.IP_DROP_MEMBERSHIP, socket.inet_aton(GROUP) + bytes(4))
    others = [
        udp(SHARED, bind=("", 6666)),
        udp(SHARED, bind=("", 6666), group=OTHER_GROUP),
        udp(SHARED, bind=("", 6665), group=GROUP),
        udp(SHARED, bind=("127.0.0.1", 6666), group=GROUP),
    ]
    device = lan.add(BEACON)
    device.push(f"udp://{GROUP}:6666", text="here")
    for member in members:
        assert member.recvfrom(99) == (b"here", (device.host, 6667))
    assert not waiting(left, *members, *others)


@pytest.mark.parametrize("options", [(), (SHARED,)])
@pytest.mark.parametrize("everyone", [EVERYONE, "192.0.2.255"])
def test_a_devices_broadcast_is_heard(lan, udp, options, everyone):
    listener = udp(*options, bind=("", 6666))
    lan.add(BEACON).push(f"udp://{everyone}:6666", text="here")
    assert listener.recv(99) == b"here"
    assert listener.getsockname() == ("0.0.0.0", 6666)


def test_the_sender_of_a_broadcast_leads_back_to_its_own_device(lan, udp):
    listener, devices = udp(SHARED, bind=("", 6666)), [lan.add(BEACON), lan.add(BEACON)]
    for device in devices:
        device.push(f"udp://{EVERYONE}:6666", text="here")
        sender = listener.recvfrom(99)[1]
        listener.sendto(device.name.encode(), sender)
        assert listener.recvfrom(99) == (b"yes", sender)
        assert device.journal[-1].request.body == device.name.encode()


def test_nothing_is_really_multicast(udp):
    real = udp(SHARED, bind=("", 6666), group=GROUP)
    with Lan(reach=True) as lan:
        member = udp(SHARED, bind=("", 6666), group=GROUP)
        lan.add(BEACON).push(f"udp://{GROUP}:6666", text="device")
        udp().sendto(b"client", (GROUP, 6666))
        assert {member.recv(99), member.recv(99)} == {b"device", b"client"}
    assert not waiting(real)
    with Lan() as lan, pytest.raises(UsageError, match="allow it"):
        lan.add(BEACON).push(f"udp://{GROUP}:6666", text="device")


def test_an_allowed_group_is_the_real_one(udp):
    real = udp(SHARED, bind=("", 6666), group=GROUP)
    with Lan(reach=True, allow=[GROUP]):
        udp().sendto(b"client", (GROUP, 6666))
    assert real.recv(99) == b"client"


def test_the_real_networks_broadcasts_are_not_heard(udp):
    real = udp(socket.SO_BROADCAST)
    with Lan(reach=True):
        listeners = udp(bind=("", 6665)), udp(SHARED, bind=("", 6666))
    for port in (6665, 6666):
        real.sendto(b"neighbour", ("127.255.255.255", port))
    assert not waiting(*listeners)


def test_a_device_hears_no_group_that_it_has_not_joined(lan, udp):
    device, client = lan.add(BEACON), udp()
    client.sendto(b"?", (GROUP, 6667))
    assert not device.journal
    client.sendto(b"?", ("224.0.0.1", 6667))
    assert client.recv(99) == b"yes"


def test_a_sender_that_turns_looping_off_does_not_hear_itself(lan, udp):
    sock = udp(SHARED, bind=("", 6666), group=GROUP)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP, 0)
    sock.sendto(b"first", (GROUP, 6666))
    udp().sendto(b"second", (GROUP, 6666))
    assert sock.recv(99) == b"second"


def test_an_ipv6_socket_hears_groups_of_both_versions(lan, udp):
    sock = udp(SHARED, bind=("", 6666), family=socket.AF_INET6, group=GROUP)
    request = socket.inet_pton(socket.AF_INET6, "ff02::c") + bytes(4)
    sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, request)
    udp().sendto(b"four", (GROUP, 6666))
    udp(family=socket.AF_INET6).sendto(b"six", ("ff02::c", 6666))
    assert [sock.recv(9), sock.recv(9)] == [b"four", b"six"]


def test_a_listener_that_outlives_its_lan_hears_the_next(udp):
    with Lan(reach=True):
        listener = udp(SHARED, bind=("", 6666), group=GROUP)
    with Lan(reach=True) as lan:
        lan.add(BEACON).push(f"udp://{GROUP}:6666", text="here")
        assert listener.recv(99) == b"here"


def test_a_server_on_a_shared_port_talks_with_a_connected_client(lan, udp):
    server, client = udp(SHARED, bind=("", 6666)), udp()
    client.connect(("127.0.0.1", 6666))
    client.send(b"ping")
    server.sendto(*server.recvfrom(99))
    assert client.recvfrom(99) == (b"ping", ("127.0.0.1", 6666))


async def test_a_transport_that_is_connected_to_a_group_sends_to_it(lan, udp):
    member = udp(SHARED, bind=("", 6666), group=GROUP)
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_datagram_endpoint(asyncio.DatagramProtocol, remote_addr=(GROUP, 6666))
    transport.sendto(b"hello")
    await asyncio.sleep(0)  # Windows' loop never closes a connected transport that is still writing
    transport.close()
    assert member.recv(99) == b"hello"


@pytest.mark.parametrize("own", ["", "192.0.2.7"])
def test_a_lamp_with_a_group_of_its_own_answers_at_the_clients_fixed_port(lan, udp, own):
    lamp = lan.add(
        {
            "ports": {"udp": [4001, 4003]},
            "udp": {
                "groups": [GROUP],
                "rules": [
                    {"when": {"text": "scan"}, "push": {"to": "udp://{{ peer.host }}:4002", "text": "lamp"}}
                ],
            },
        }
    )
    client = udp(bind=(own, 4002))
    client.sendto(b"scan", (OTHER_GROUP, 4001))
    assert not lamp.journal
    client.sendto(b"scan", (GROUP, 4001))
    assert client.recvfrom(99) == (b"lamp", (lamp.host, 4001))


async def test_an_ssdp_listener_hears_a_device_come_and_go(lan):
    events = asyncio.Queue()
    listener = SsdpListener(
        callback=lambda device, kind, source: events.put_nowait((source.name, device.location))
    )

    async def hears(what):
        while (event := await asyncio.wait_for(events.get(), 10))[0] != what:
            pass
        return event[1]

    await listener.async_start()
    try:
        renderer = lan.add("upnp")
        assert requests.get(await hears("ADVERTISEMENT_ALIVE")).ok
        renderer.offline()
        await hears("ADVERTISEMENT_BYEBYE")
    finally:
        await listener.async_stop()
