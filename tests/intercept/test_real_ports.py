import asyncio
import os
import socket
import subprocess
import sys
from urllib.request import urlopen

import aiohttp
import httpx
import pytest
import requests
from pywizlight import wizlight
from wled import WLED

from fakelan import Lan, TrafficError, UsageError
from support import needs

GET_PILOT = b'{"method": "getPilot"}'


def named(lan, name, **options):
    return lan.add("wled", state={"json": {"info": {"name": name}}}, **options)


async def test_wled_at_its_host(lan):
    strip = lan.add("wled")
    async with WLED(strip.host) as client:
        await client.master(brightness=17)
    assert strip.state["json"]["state"]["bri"] == 17


@pytest.mark.linux_only("elsewhere, low ports need no root")
def test_wled_as_a_user_who_is_not_root():
    script = """
import asyncio, os, socket, fakelan, pytest, wled

async def main(lan):
    for device, host in [(d := lan.add("wled"), d.host), (d := lan.add("wled", own_address=True), d.host)]:
        async with wled.WLED(host) as client:
            assert (await client.update()).info.mac_address == device.state["json"]["info"]["mac"]
    for device in [lan.add("wled"), lan.add("wled")]:
        async with wled.WLED(device.hostname) as client:
            assert (await client.update()).info.mac_address == device.state["json"]["info"]["mac"]
    lan.add("wiz")
    from pywizlight.discovery import find_wizlights
    assert len(await find_wizlights(1)) == 1

assert os.geteuid() != 0
with socket.socket() as sock, pytest.raises(PermissionError):
    sock.bind(("127.0.0.1", 80))
with fakelan.Lan() as lan, pytest.raises(fakelan.UsageError, match="port 80 needs root"):
    lan.add("wled", own_address=True)
with fakelan.Lan(reach=True) as lan:
    asyncio.run(main(lan))
"""
    as_user = [needs.tool("unshare"), "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)
    subprocess.run([*as_user, sys.executable, "-c", script], check=True, timeout=120)


async def test_two_wleds_by_name(lan):
    strips = [named(lan, "Desk"), named(lan, "Shelf")]
    for strip, name in zip(strips, ["Desk", "Shelf"], strict=True):
        async with WLED(strip.hostname) as client:
            assert (await client.update()).info.name == name


async def test_every_client_tells_two_devices_apart_by_name(lan):
    named(lan, "Desk")
    url = f"http://{named(lan, 'Shelf').hostname.upper()}./json/info"
    assert requests.get(url).json()["name"] == "Shelf"
    assert httpx.get(url).json()["name"] == "Shelf"
    with urlopen(url) as reply:
        assert b"Shelf" in reply.read()
    async with httpx.AsyncClient() as client:
        assert (await client.get(url)).json()["name"] == "Shelf"


async def test_a_cached_name_still_works_after_a_rival_is_added(lan):
    url = f"http://{named(lan, 'Desk').hostname}/json/info"
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
        for _ in range(2):
            async with session.get(url) as reply:
                assert (await reply.json())["name"] == "Desk"
            named(lan, "Shelf")


def test_a_name_gives_the_host_and_works_with_the_live_port(lan):
    strip = lan.add("wled")
    assert socket.gethostbyname(strip.hostname) == strip.host
    lan.add("wled")
    assert requests.get(f"http://{strip.hostname}:{strip.port}/json").ok
    assert socket.gethostbyaddr(socket.gethostbyname("wled-2.local"))[0] == "wled-2.local"


def test_two_claims_on_one_port_fail_the_test_and_say_to_use_names(lan):
    first, _ = lan.add("wled"), lan.add("wled")
    with pytest.raises(requests.ConnectionError, match="Use their names"):
        requests.get(f"http://{first.host}/json")
    with pytest.raises(TrafficError, match=r"2 devices claim 127.0.0.1:80.*\(wled.local, wled-2.local\)"):
        lan.check()


def test_the_peer_is_what_the_client_dialled(lan):
    strip = lan.add("wled")
    with socket.socket() as sock:
        assert sock.connect_ex((strip.host, 80)) == 0
        assert sock.getpeername() == (strip.host, 80)
    with socket.socket(socket.AF_INET6) as sock:
        sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        sock.connect((f"::ffff:{strip.host}", 80))
        assert sock.getpeername()[:2] == (f"::ffff:{strip.host}", 80)
    with socket.socket() as sock:
        sock.connect((strip.hostname, 80))
        assert sock.getpeername()[1] == 80


def test_a_reply_comes_from_the_port_that_was_written_to(lan, udp):
    bulb, sock = lan.add("wiz"), udp()
    for port in (38899, bulb.port, 38899):
        assert sock.sendto(GET_PILOT, (bulb.host, port)) == len(GET_PILOT)
        assert sock.recvfrom(999)[1] == (bulb.host, port)
        if hasattr(sock, "sendmsg"):
            sock.sendmsg(iter([GET_PILOT]), [], 0, (bulb.host, port))
            assert sock.recvmsg(999)[3] == (bulb.host, port)
    sock.connect((bulb.host, 38899))
    sock.send(GET_PILOT)
    assert sock.recvfrom_into(bytearray(999))[1] == (bulb.host, 38899)


async def test_a_loop_sees_the_peer_that_was_dialled(lan, udp):
    strip, bulb, sock, loop = lan.add("wled"), lan.add("wiz"), udp(), asyncio.get_running_loop()
    _, writer = await asyncio.open_connection(strip.host, 80)
    assert writer.get_extra_info("peername") == (strip.host, 80)
    writer.close()
    await writer.wait_closed()
    sock.setblocking(False)
    for receive, room in (loop.sock_recvfrom, 999), (loop.sock_recvfrom_into, bytearray(999)):
        await loop.sock_sendto(sock, GET_PILOT, (bulb.host, 38899))
        assert (await receive(sock, room))[1] == (bulb.host, 38899)


async def test_pywizlight_at_its_default_port(lan):
    bulb = lan.add("wiz")
    client = wizlight(bulb.host)
    await client.turn_off()
    await client.async_close()
    assert bulb.state["pilot"]["result"]["state"] is False


def test_pushes_to_a_fixed_port_arrive_while_another_process_has_it(udp):
    other = udp(bind=("", 38900))
    with Lan(reach=True) as lan:
        bulb, own = lan.add("wiz"), udp(bind=("", 38900))
        params = b'{"register": true, "phoneIp": "127.0.0.1", "phoneMac": "02"}'
        udp().sendto(b'{"method": "registration", "params": %b}' % params, (bulb.host, 38899))
        assert b"syncPilot" in own.recv(999)
    other.setblocking(False)
    with pytest.raises(BlockingIOError):
        other.recv(999)


def test_an_offline_device_refuses_at_its_real_port(lan):
    strip = lan.add("wled")
    strip.offline()
    for host in (strip.host, strip.hostname):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((host, 80))
    strip.online()
    assert requests.get(f"http://{strip.host}/json").ok


def test_a_port_that_no_device_claims_is_left_alone(lan):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        address = server.getsockname()
        lan.add({"ports": {"udp": address[1]}, "udp": []})
        lan.add({"ports": {"http": address[1]}}, host="127.0.0.2")
        lan.remove(lan.add({"ports": {"http": address[1]}}))
        with socket.create_connection(address) as client, server.accept()[0] as accepted:
            assert accepted.getpeername() == client.getsockname()


def test_a_devices_own_datagram_is_not_redirected(lan, udp):
    server = udp(bind=("127.0.0.1", 0))
    port = server.getsockname()[1]
    device = lan.add({"ports": {"udp": port}, "udp": []})
    device.push(f"udp://127.0.0.1:{port}", text="hello")
    assert server.recvfrom(99) == (b"hello", (device.host, device.ports["udp"]))


def test_devices_with_their_own_addresses_are_found_from_another_process(lan):
    lights = [lan.add("elgato", own_address=True) for _ in range(2)]
    assert len({"127.0.0.1", *(light.host for light in lights)}) == 3
    for light in lights:
        url = f"http://{light.host}:9123/elgato/accessory-info"
        script = (
            f"import urllib.request as r; print(r.build_opener(r.ProxyHandler({{}})).open({url!r}).read())"
        )
        said = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
        assert light.state["info"]["serialNumber"] in said


@pytest.mark.wine_defect("it binds a datagram socket to all addresses, whichever is asked for")
def test_a_client_may_bind_the_udp_port_of_a_device_at_its_own_address(udp):
    with Lan() as lan:
        sock = udp(socket.SO_REUSEADDR, bind=("", 38899))
        bulb = lan.add("wiz", own_address=True)
        sock.sendto(GET_PILOT, (bulb.host, 38899))
        assert sock.recvfrom(999)[1] == (bulb.host, 38899)


def test_own_address_and_host_exclude_each_other(lan):
    with pytest.raises(UsageError, match="host or own_address, not both"):
        lan.add("wled", host="127.0.0.2", own_address=True)


async def test_a_real_port_on_the_test_clock(lan, clock):
    strip = lan.add("wled")
    async with WLED(strip.hostname) as client:
        polling = asyncio.create_task(asyncio.sleep(3600))
        before = (await client.update()).info.uptime
        await clock.run(polling)
        assert ((await client.update()).info.uptime - before).total_seconds() == 3600


def test_the_clock_still_reports_a_blocked_recvfrom(lan, clock, udp):
    bulb, sock = lan.add("wiz"), udp()
    clock.stall_timeout = 0.2
    bulb.fault("delay", seconds=7)
    sock.sendto(GET_PILOT, (bulb.host, 38899))
    with pytest.raises(pytest.fail.Exception, match="a blocking client is waiting"):
        sock.recvfrom(999)
