"""One happy-path test for each of five real clients is enough to find an error that it does not declare."""

import re

from support.projects import run_project

TESTS = """
import aiohttp
import pytest
from aiohue import HueBridgeV2
from aiohue.errors import AiohueException
from aioshelly.common import ConnectionOptions
from aioshelly.exceptions import ShellyError
from aioshelly.rpc_device import RpcDevice
from elgato import Elgato, ElgatoError
from pyfronius import Fronius, FroniusError
from wled import WLED, WLEDError


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest.mark.fakelan_sweep(raises=WLEDError, budget=40)
async def test_wled(lan):
    strip = lan.add("wled")
    async with WLED(strip.host) as client:
        device = await client.update()
    assert device.state.on


@pytest.mark.fakelan_sweep(raises=ElgatoError)
async def test_elgato(lan, clock):
    light = lan.add("elgato")
    async with Elgato(light.host) as client:
        assert (await client.info()).serial_number


@pytest.mark.fakelan_sweep(raises=(AiohueException, aiohttp.ClientError, TimeoutError))
async def test_hue(lan):
    async with HueBridgeV2(lan.add("hue").host, "fakelan") as client:
        assert client.lights.items


@pytest.mark.fakelan_sweep(raises=FroniusError)
async def test_fronius(lan, session):
    assert await Fronius(session, lan.add("fronius").url).current_power_flow()


@pytest.mark.fakelan_sweep(raises=ShellyError, fields=True, budget=150)
async def test_shelly(lan, session):
    client = await RpcDevice.create(session, None, ConnectionOptions(lan.add("shelly").host))
    try:
        await client.initialize()
        assert client.firmware_version
    finally:
        await client.shutdown()
"""
# For each test: an error that escapes, and the case that shows it.
ESCAPES = {
    "test_wled": ("AttributeError", "wled GET /json: html"),
    "test_elgato": ("JSONDecodeError", "elgato GET /elgato/accessory-info: html"),
    "test_hue": ("JSONDecodeError", "hue GET /clip/v2/resource: cut body"),
    "test_fronius": ("TypeError", "fronius GET /solar_api/GetAPIVersion.cgi: 503"),
    "test_shelly": ("KeyError", "shelly websocket /rpc Shelly.GetComponents: missing result.components"),
}


def test_an_undeclared_error_escapes_from_each():
    outcome = run_project({"test_clients.py": TESTS}, "-Wignore")
    for test, (error, case) in ESCAPES.items():
        found = re.findall(
            r"^\d+\. (\w+).*\n.*\n.*\n +case: +(.*?)(?: \(and|$)", outcome.failures[test], re.M
        )
        assert (error, case) in found, outcome.failures[test]
