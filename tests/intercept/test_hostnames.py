"""Devices under the names of real services, and who trusts their certificates."""

import socket
import ssl
from urllib.request import urlopen

import aiohttp
import certifi
import httpx
import pytest
import requests

from fakelan import FixtureError, Lan, UsageError
from support.outside import fails
from support.uv import needs_uvloop, on_uvloop

NAME = "api.vendor.example"
URL = f"https://{NAME}/s"
SERVICE = {"http": [{"when": "GET /s", "reply": {"json": 1}}]}


@pytest.fixture(scope="module")
def public():
    """A default context that is older than any LAN, as clients cache them."""
    return ssl.create_default_context(cafile=certifi.where())


def handshake(context, device, name):
    with (
        socket.create_connection((device.host, device.port), 10) as sock,
        context.wrap_socket(sock, server_hostname=name) as secured,
    ):
        return secured.getpeercert()


async def with_aiohttp():
    async with aiohttp.ClientSession() as session, session.get(URL) as reply:
        return await reply.json()


async def test_unmodified_clients_trust_a_device_under_its_hostnames(lan):
    lan.add(SERVICE, tls=True, hostnames=[NAME])
    assert requests.get(URL).json() == httpx.get(URL).json() == await with_aiohttp() == 1
    with urlopen(URL) as reply:
        assert reply.read() == b"1"


@needs_uvloop
def test_a_client_on_uvloop_does_too(lan):
    lan.add({**SERVICE, "hostnames": ["API.Vendor.example."]}, tls=True)
    assert on_uvloop(with_aiohttp()) == 1


def test_default_stores_refuse_the_devices_other_names(lan, public):
    device, other = lan.add(SERVICE, tls=True, hostnames=[NAME]), lan.add(tls=True)
    assert ("DNS", NAME) in handshake(public, device, NAME)["subjectAltName"]
    for server, name in [
        (device, device.hostname),
        (device, device.host),
        (device, "localhost"),
        (other, NAME),
    ]:
        with pytest.raises(ssl.SSLCertVerificationError):
            handshake(public, server, name)


def test_trust_ends_with_the_test(public):
    with Lan() as plain:
        lasting = plain.add(SERVICE, tls=True, hostnames=[NAME])
        before = public.cert_store_stats()
        with Lan(reach=True) as lan:
            device = lan.add(SERVICE, tls=True, hostnames=[NAME])
            assert handshake(public, device, NAME)
            with pytest.raises(ssl.SSLCertVerificationError):
                handshake(public, lasting, NAME)
            old = device.tls._server_context(None)
        lasting.tls._contexts[None] = old  # the certificate that was accepted a moment ago
        with pytest.raises(ssl.SSLCertVerificationError):
            handshake(public, lasting, NAME)
        assert public.cert_store_stats() == before


def test_a_client_that_trusts_only_its_vendor_or_nobody_still_refuses(lan):
    device = lan.add(SERVICE, tls=True, hostnames=[NAME])
    with Lan() as vendor:
        contexts = [vendor.add(tls=True).tls.context, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)]
    for context in contexts[: 2 if ssl.get_default_verify_paths().cafile else 1]:
        with pytest.raises(ssl.SSLCertVerificationError):
            handshake(context, device, NAME)
    assert handshake(device.tls.context, device, NAME)


@pytest.mark.parametrize(
    ("fault", "reason"), [("wrong_name", "mismatch"), ("expired_certificate", "expired")]
)
def test_a_bad_certificate_is_still_refused(lan, public, fault, reason):
    device = lan.add(SERVICE, tls=True, hostnames=[NAME])
    device.fault(fault)
    with pytest.raises(ssl.SSLCertVerificationError, match=reason):
        handshake(public, device, NAME)


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ("{{ state.id }}", {"commonName": "0017"}),
        (
            "CN={{ state.id }},O=Vendor,C=NL",
            {"commonName": "0017", "organizationName": "Vendor", "countryName": "NL"},
        ),
    ],
)
def test_the_certificate_has_the_chosen_subject(lan, subject, expected):
    device = lan.add({"state": {"id": "0017"}, "certificate": {"subject": subject}}, tls=True)
    assert dict(part for (part,) in handshake(device.tls.context, device, device.host)["subject"]) == expected


@pytest.mark.parametrize("subject", ["x" * 65, "CN=a, O=b", "WHO=me"])
def test_a_bad_subject_is_refused(lan, subject):
    with pytest.raises(FixtureError, match="a certificate's subject is"):
        lan.add({"certificate": {"subject": subject}}, tls=True)


@pytest.mark.parametrize(
    "name", [URL, f"{NAME}:443", "192.0.2.1", "", "a b", "a\n192.0.2.1 b", "localhost", 7]
)
def test_what_is_no_host_name_is_refused(lan, name):
    with pytest.raises(UsageError, match="hostnames are names such as"):
        lan.add(hostnames=[name])


def test_a_name_in_another_script(lan):
    lan.add(SERVICE, hostnames=["bücher.example"])
    assert requests.get("http://bücher.example/s").ok
    socket.create_connection(("BÜCHER.example", 80)).close()


def test_a_name_that_two_devices_have_fails_when_it_is_used(lan):
    for name in ("first", "second"):
        lan.add(SERVICE, name=name, hostnames=[NAME])
    with pytest.raises(OSError, match="2 devices"):
        socket.getaddrinfo(NAME, 443)
    fails(lan, rf"{NAME} is in the hostnames of 2 devices \(first, second\)")


def test_a_name_leads_to_nothing_else_on_this_machine(lan, server):
    lan.add("elgato")
    lan.add(SERVICE, hostnames=[NAME])
    for target in [(NAME, server.getsockname()[1]), (NAME, 9123), (lan.add("wled").hostname, 9123)]:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(target)


def test_a_service_leaves_port_80_of_the_shared_address_to_a_device(lan):
    strip, _ = lan.add("wled"), lan.add(SERVICE, hostnames=[NAME])
    assert requests.get(f"http://{strip.host}/json").ok
    assert requests.get(f"http://{NAME}/s").json() == 1


def test_an_unknown_name_says_how_to_claim_it(lan):
    lan.add(SERVICE, hostnames=[NAME])
    with pytest.raises(socket.gaierror):
        socket.getaddrinfo("login.vendor.example", 443)
    fails(lan, rf'(?s)the devices are {NAME}.*hostnames=\["login.vendor.example"\]')
