"""The sweep on a client that is built on pymodbus."""

from support.projects import run_project

CLIENT = """
from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException


async def read_power(host, port):
    async with AsyncModbusTcpClient(host, port=port, retries=0, reconnect_delay=0) as client:
        reply = await client.read_input_registers(0, count=2)
    if reply.isError():
        raise ModbusException(reply)
    return reply.registers[0] << 16 | reply.registers[1]
"""
TEST = """
import pytest
from meter import ModbusException, read_power

METER = {"state": {"power": 70000}, "modbus": {"input_registers": [{"name": "power", "type": "uint32"}]}}


@pytest.mark.fakelan_sweep(raises=ModbusException)
async def test_power(lan):
    meter = lan.add(METER, name="meter")
    assert await read_power(meter.host, meter.port) == 70000
"""


def test_it_finds_that_the_client_trusts_the_number_of_registers():
    report = run_project({"meter.py": CLIENT, "test_meter.py": TEST}).failures["test_power"]
    assert "the sweep has 1 finding" in report
    assert "IndexError in read_power" in report
    assert "too_few_values" in report
