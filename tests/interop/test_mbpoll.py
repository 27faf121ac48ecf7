"""mbpoll, which is built on libmodbus, reads and writes a Modbus device."""

import re
import subprocess

import pytest

from support import needs
from support.modbus import HEAT_PUMP


def mbpoll(device, options, *values):
    """Gives the values that it printed, or its complaint."""
    port = str(device.ports["modbus"])
    command = [
        needs.tool("mbpoll"),
        "-1",
        "-o",
        "10",
        "-p",
        port,
        *options.split(),
        device.host,
        "--",
        *values,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.stderr if done.returncode else re.findall(r"(?m)^\[\d+\]:\s+(.*)$", done.stdout)


@pytest.fixture
def pump(lan):
    return lan.add(HEAT_PUMP)


def test_it_reads_each_table(pump):
    pump.state["running"] = True
    assert mbpoll(pump, "-0 -t 0 -r 0 -c 2") == ["1", "0"]
    assert mbpoll(pump, "-0 -t 1 -r 4") == ["1"]
    assert mbpoll(pump, "-0 -t 3:int -B -r 1") == ["70000"]
    assert mbpoll(pump, "-0 -t 4:float -B -r 102") == ["0.3"]


def test_it_writes_one_and_several(pump):
    assert mbpoll(pump, "-0 -t 0 -r 0", "1") == []
    assert mbpoll(pump, "-0 -t 0 -r 9", "1", "1") == []
    assert mbpoll(pump, "-0 -t 4 -r 100", "185") == []
    assert mbpoll(pump, "-0 -t 4:float -B -r 102", "-1.7") == []
    assert (pump.state["running"], pump.state["setpoint"], pump.state["curve"]) == (True, 18.5, -1.7)
    assert pump.state["relays"] == [False] * 8 + [True] * 2


def test_it_names_each_exception(lan, pump):
    lan.expect_unmatched()
    assert "Illegal data value" in mbpoll(pump, "-0 -t 4 -r 100", "999")
    assert "Illegal data address" in mbpoll(pump, "-0 -t 4 -r 7")
    assert "Target device failed to respond" in mbpoll(pump, "-a 9")


def test_it_finds_the_power_of_a_fronius_at_the_registers_in_its_manual(lan):
    inverter = lan.add("fronius")
    assert mbpoll(inverter, "-t 4:float -B -r 40092") == ["4140"]
    assert mbpoll(inverter, "-a 240 -t 4:float -B -r 40098") == ["-2000"]
