"""What one test or LAN leaves behind for the next."""

import socket
import sys
from contextlib import suppress

import aiohttp
import pytest
import requests

from fakelan import Lan, UsageError
from support.outside import OUTSIDE, fails


def look_up(name):
    with suppress(OSError):
        socket.getaddrinfo(name, 443)


def address_of(name):
    return socket.getaddrinfo(name, 80, socket.AF_INET)[0][4]


def test_two_lans_never_share_a_name(lan):
    with Lan(reach=True) as other:
        devices = [lan.add("wled"), other.add("wled"), lan.add("wled")]
        for device in devices:
            assert requests.get(f"http://{device.hostname}/json").ok
        assert [len(device.journal) for device in devices] == [1, 1, 1]
        with pytest.raises(UsageError, match=r"wled\.local leads to another device"):
            other.add("elgato", name="wled")


async def test_a_cached_address_leads_to_the_device_that_has_the_name_now():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
        for names in (["desk"], ["shelf", "desk"], ["desk", "shelf"]):
            with Lan(reach=True) as lan:
                devices = [lan.add("wled", name=name) for name in names]
                for device in devices:
                    (await session.get(f"http://{device.hostname}/json")).close()
                    assert len(device.journal) == 1


def test_a_cached_address_of_a_device_that_has_gone_leads_nowhere():
    with Lan(reach=True) as lan:
        address = address_of(lan.add("wled", name="desk").hostname)
    with socket.create_server(("", 0)) as server, Lan(reach=True) as lan:
        lan.add("wled", name="shelf")
        for port in (80, server.getsockname()[1]):
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((address[0], port))


def test_an_expectation_ends_with_its_lan():
    with Lan(reach=True):
        with Lan(reach=True) as first:
            first.expect_blocked()
            look_up("updates.example")
        with Lan(reach=True) as second:
            look_up("updates.example")
            fails(second, "updates.example")


def test_a_lan_neither_takes_nor_excuses_what_happened_before_it(lan):
    for number in range(30):
        look_up(f"before-{number}.example")
    with Lan(reach=True) as inner:
        inner.check()
        look_up("during.example")
        fails(inner, "^blocked a look-up of during.example")
        inner.expect_blocked()
    fails(lan, "before-0.example")


@pytest.fixture
def _says_goodbye():
    yield
    look_up("updates.example")


def test_an_expectation_lasts_until_the_tests_last_fixture_is_gone(_says_goodbye, lan):  # noqa: PT019
    lan.expect_blocked("updates.example")
    with pytest.raises(socket.gaierror, match="blocked"):
        socket.getaddrinfo("updates.example", 443)


@pytest.mark.usefixtures("outside")
def test_the_addresses_of_a_name_are_allowed_only_while_it_is(server, monkeypatch):
    real, address = socket._socket.getaddrinfo, (OUTSIDE, server.getsockname()[1])
    monkeypatch.setattr("_socket.getaddrinfo", lambda host, *rest: real(OUTSIDE, *rest))
    with Lan(reach=True) as house:
        with Lan(reach=True, allow=["nas.example"]):
            look_up("nas.example")
        with pytest.raises(OSError, match="blocked"):
            socket.create_connection(address)
        fails(house, OUTSIDE)
    with Lan(reach=True, allow=["nas.example"]):
        socket.create_connection(address).close()


def test_the_work_of_reaching_a_device_by_name_does_not_grow_with_their_number(lan):
    def lines_run(name):
        count, before = 0, sys.gettrace()

        def trace(frame, event, argument):
            nonlocal count
            count += 1
            return trace

        sys.settrace(trace)
        try:
            socket.create_connection((name, 80)).close()
            socket.gethostbyaddr(socket.gethostbyname(name))
        finally:
            sys.settrace(before)
        return count

    def work_after_adding(devices):
        name = [lan.add("wled") for _ in range(devices)][-1].hostname
        return min(lines_run(name) for _ in range(3))  # the first fills caches

    few = work_after_adding(2)
    assert work_after_adding(40) == few
