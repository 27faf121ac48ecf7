import os

import aiohttp
import httpx
import pytest
import requests
from websockets.sync.client import connect

import fakelan
from support.wire import read_all, read_until, tcp

BRIDGE = {"http": {"tls": True, "rules": [{"reply": {"text": "x" * 100_000}}]}, "websocket": {"path": "/ws"}}


async def test_clients_that_trust_the_ca_or_pin_the_certificate(lan):
    bridge = lan.add(BRIDGE)
    assert len(requests.get(bridge.url, verify=bridge.tls.ca_file).text) == 100_000
    assert httpx.get(bridge.url, verify=bridge.tls.context).status_code == 200
    async with (
        aiohttp.ClientSession() as session,
        session.get(bridge.url, ssl=aiohttp.Fingerprint(bytes.fromhex(bridge.tls.fingerprint))) as response,
    ):
        assert len(await response.text()) == 100_000
    with connect(f"wss://{bridge.address}/ws", ssl=bridge.tls.context) as ws:
        bridge.push(text="secure")
        assert ws.recv(10) == "secure"


def test_a_client_that_does_not_trust_it_is_journalled(lan):
    bridge = lan.add(BRIDGE)
    with pytest.raises(requests.exceptions.SSLError):
        requests.get(bridge.url)
    assert "TLS failed" in bridge.journal[0].note


@pytest.mark.parametrize(
    ("kind", "cause"), [("expired_certificate", "has expired"), ("wrong_name", "mismatch")]
)
async def test_certificate_faults(lan, kind, cause):
    bridge = lan.add(BRIDGE)
    bridge.fault(kind, times=3)
    with pytest.raises(requests.exceptions.SSLError, match=cause):
        requests.get(bridge.url, verify=bridge.tls.ca_file)
    with pytest.raises(httpx.ConnectError, match=cause):
        httpx.get(bridge.url, verify=bridge.tls.context)
    async with aiohttp.ClientSession() as session:
        with pytest.raises(aiohttp.ClientConnectorCertificateError, match=cause):
            await session.get(bridge.url, ssl=bridge.tls.context)
    assert httpx.get(bridge.url, verify=bridge.tls.context).status_code == 200


def test_raw_tcp_may_speak_first_over_tls(lan):
    device = lan.add({"tcp": {"tls": True, "on_connect": {"reply": {"text": "hello"}}}})
    with device.tls.context.wrap_socket(tcp(device, "tcp"), server_hostname=device.hostname) as sock:
        assert read_until(sock, b"\n") == b"hello\n"


def test_tls_can_be_switched_for_one_device_and_the_ca_file_goes_with_the_lan():
    with fakelan.Lan() as lan:
        plain, secured = lan.add(BRIDGE, tls=False), lan.add(tls=True)
        assert (plain.url[:5], secured.url[:5]) == ("http:", "https")
        with pytest.raises(fakelan.UsageError, match="tls=True"):
            plain.tls  # noqa: B018
        assert os.path.exists(file := secured.tls.ca_file)
    assert not os.path.exists(file)


def test_a_greeting_that_closes_arrives_over_tls(lan):
    device = lan.add({"tcp": {"on_connect": {"reply": {"text": "busy", "close": True}}}}, tls=True)
    with device.tls.context.wrap_socket(tcp(device, "tcp"), server_hostname=device.host) as sock:
        assert read_all(sock) == b"busy\n"
