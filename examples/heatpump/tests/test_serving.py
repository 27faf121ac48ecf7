import json
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
from client import Client, PumpError
from fakelan_heatpump import HeatPump

import fakelan
from fakelan.protocol import Message
from fakelan.protocol.contract import Contract

FOLDER = Path(__file__).parent / "fixtures" / "heatpump"


@pytest.fixture
def pump(lan):
    return lan.add("heatpump")


@pytest.fixture
def client(pump):
    with Client(pump.host) as client:  # on the real port
        client.login("HP0000001", "example")
        yield client


def test_it_is_served(pump, client):
    assert client.identify() == ("Aero 5", "HP0000001")
    assert client.heating_hours() == [7, 8]
    client.set_target(22.5)
    assert client.read("target") == pump.state["celsius"]["target"] == 22.5


def test_a_wrong_password_is_denied(client):
    with pytest.raises(PumpError, match="denied"):
        client.login("HP0000001", "guess")


def test_rules_and_the_journal_match_by_field(pump, client):
    pump.on(command="read", sensor="outside").reply(celsius=-12.5)
    pump.on(command="schedule", session=b"\1\2\3\4").reply(hours=b"\1\0\x80")

    assert (client.read("outside"), client.read("flow")) == (-12.5, 32)
    assert client.heating_hours() == [0, 23]
    [entry] = pump.journal.find(sensor="flow")
    assert (entry.request.sequence, entry.request.session) == (3, b"\1\2\3\4")


def test_a_near_miss_names_the_field(lan, pump):
    with Client(pump.host) as client, pytest.raises(PumpError, match="unknown"):
        client.read("flow")  # with no login

    with pytest.raises(fakelan.TrafficError, match="session: expected 01 02 03 04, got no bytes"):
        lan.check()


def test_a_wrong_checksum_fails_the_test(lan, client):
    client.socket.sendall(bytes.fromhex("0006 0002 05 00 ffff"))
    assert client.stream.read() == b""
    with pytest.raises(fakelan.TrafficError, match="wrong checksum"):
        lan.check()


def test_a_fault_loses_the_answer_but_not_the_write(pump, client):
    pump.fault("truncate", when={"command": "write"})

    assert client.read("target") == 20
    with pytest.raises(PumpError, match="cut short"):
        client.set_target(18)
    assert pump.state["celsius"]["target"] == 18


def test_the_dashboard_gets_the_fields():
    command = [sys.executable, "-m", "fakelan", "serve", FOLDER, "--json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            ready = json.loads(server.stdout.readline())
            with Client("127.0.0.1", ready["devices"][0]["ports"]["heatpump"]) as client:
                client.login("HP0000001", "example")
                client.read("outside")
            with urlopen(f"{ready['control']}/api/timeline?text=outside") as response:
                [entry] = json.load(response)["entries"]
        finally:
            server.terminate()

    assert entry["request"]["fields"] == {
        "sequence": 2,
        "command": "read",
        "session": "01 02 03 04",
        "sensor": "outside",
    }
    assert entry["replies"][0]["fields"] == {"celsius": 7.5}


class TestContract(Contract):
    protocol = HeatPump
    device = "heatpump"
    request = Message(sequence=1, command="read", session=b"\1\2\3\4", sensor="flow")
    when = {"command": "read"}
