"""What a failing test's report says of clients that dialled in vain."""

import asyncio
import socket

import pytest

from support.uv import needs_uvloop, on_uvloop


def blocking(target):
    socket.create_connection(target, 10)


def with_asyncio(target):
    asyncio.run(asyncio.open_connection(*target))


def with_uvloop(target):
    on_uvloop(asyncio.open_connection(*target))


@pytest.mark.parametrize("connect", [blocking, with_asyncio, pytest.param(with_uvloop, marks=needs_uvloop)])
def test_a_port_that_no_device_claims_is_listed_with_how_to_claim_it(lan, connect):
    strip = lan.add("wled")
    for host in (strip.host, strip.hostname):
        with pytest.raises(ConnectionRefusedError):
            connect((host, 8081))
        assert (
            f"a connection to {host}:8081 found no device: to claim port 8081, put it under `ports`"
            in lan.report()
        )


def test_datagrams_that_no_device_hears_are_listed(lan, udp):
    bulb, sock = lan.add("wiz"), udp(socket.SO_BROADCAST)
    for target in [(bulb.host, 4001), ("255.255.255.255", 4002), ("224.0.0.50", 38899)]:
        sock.sendto(b"?", target)
    assert [line.partition(" found")[0] for line in lan.report().splitlines()[-3:]] == [
        f"a datagram to {bulb.host}:4001",
        "a datagram to 255.255.255.255:4002",
        "a datagram to 224.0.0.50:38899",
    ]
    assert "224.0.0.50 under `groups`" in lan.report()


def test_a_connected_datagram_socket_is_listed_only_once_it_sends(lan, udp):
    bulb, sock = lan.add("wiz"), udp()
    for host in (bulb.host, bulb.hostname):
        sock.connect((host, 4001))  # as a client does to learn its own address
    assert "found no device" not in lan.report()
    sock.connect((bulb.host, 4002))
    sock.send(b"?")
    assert f"a datagram to {bulb.host}:4002 found no device" in lan.report()


def test_the_tests_own_servers_and_offline_devices_are_not_listed(lan, udp):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    udp().sendto(b"?", udp(bind=("127.0.0.1", 0)).getsockname())
    (strip := lan.add("wled")).offline()
    with socket.socket() as sock:
        sock.connect_ex((strip.host, 80))
    assert "found no device" not in lan.report()
