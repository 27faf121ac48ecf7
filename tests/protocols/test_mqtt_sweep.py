"""The sweep, on a client of the LAN's broker."""

import pytest

CLIENT = """
import asyncio, json
import aiomqtt

async def read_power(host, port):
    async with asyncio.timeout(5), aiomqtt.Client(host, port) as client:
        await client.subscribe("plug/state")
        await client.publish("plug/get")
        return json.loads((await anext(client.messages)).payload)["power"]
"""
TEST = """
import aiomqtt, pytest
from plug import read_power

PLUG = {"mqtt": [{"when": "plug/get", "reply": {"topic": "plug/state", "json": {"power": 12}}}]}

@pytest.mark.fakelan_sweep(raises=(aiomqtt.MqttError, TimeoutError))
async def test_power(lan):
    lan.add(PLUG, name="plug")
    assert await read_power(*lan.mqtt) == 12
"""


def test_it_finds_a_client_that_trusts_its_payloads(pytester):
    pytester.makepyfile(plug=CLIENT, test_client=TEST)
    case = "--fakelan-case=plug mqtt plug/get: cut body"
    result = pytester.runpytest_subprocess("-o", "asyncio_mode=auto", "-p", "no:looptime_plugin", case)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*JSONDecodeError*", "*plug.py:*in read_power*"])


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_the_broker_refuses_as_the_standards_allow(lan, connect, version):
    lan.mqtt.trouble("mqtt connect: server unavailable")
    lan.mqtt.trouble("mqtt subscribe: subscription refused")
    assert connect(lan.mqtt, version).connack[1] == "Server unavailable"
    assert connect(lan.mqtt, version).subscribe("a") == ["Unspecified error"]
