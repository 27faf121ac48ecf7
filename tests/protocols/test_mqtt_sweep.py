"""The sweep, on a client of the LAN's broker."""

CLIENT = """
import asyncio, json
import aiomqtt, pytest

PLUG = {"mqtt": [{"when": "plug/get", "reply": {"topic": "plug/state", "json": {"power": 12}}}]}

async def read_power(host, port):
    async with asyncio.timeout(5), aiomqtt.Client(host, port) as client:
        await client.subscribe("plug/state")
        await client.publish("plug/get", qos=1)
        return json.loads((await anext(client.messages)).payload)["power"]

@pytest.mark.fakelan_sweep(raises=(aiomqtt.MqttError, TimeoutError))
async def test_power(lan):
    lan.add(PLUG, name="plug")
    assert await read_power(*lan.mqtt) == 12
"""


def test_it_finds_a_client_that_trusts_its_payloads(pytester):
    pytester.makepyfile(test_client=CLIENT)
    result = pytester.runpytest_subprocess("-o", "asyncio_mode=auto", "-p", "no:looptime_plugin")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*JSONDecodeError*", "*case:*plug/state*"])
    result.stdout.fnmatch_lines(["*KeyError: 'power'*"])
