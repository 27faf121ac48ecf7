"""Recording, learning and importing Modbus, from pymodbus's own server."""

import asyncio
import socket
import struct
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pymodbus.client import ModbusTcpClient
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from fakelan import Lan, TrafficError
from support import real_software as real
from support.captures import Wire, imported
from support.recorder import recording

PARTS = ("function_code", "exception_code", "registers", "bits")
MAC = b"a4:cf:12:9b:33:71\0"


@pytest.fixture
async def port():
    """A meter whose first input register counts the reads."""

    async def count(function, start, address, size, registers, written):
        if function == 4:
            registers[0] += 1

    def bits(*values):
        return [SimData(0, values=list(values), datatype=DataType.BITS)]

    def words(*values):
        return [SimData(0, values=list(values), datatype=DataType.REGISTERS)]

    holding = words(10, 11, 12, 0, *struct.unpack(">9H", MAC))
    tables = bits(False, True), bits(True), holding, words(100, 7)
    devices = [SimDevice(1, tables, action=count), SimDevice(2, words(5))]
    server = ModbusTcpServer(devices, address=("127.0.0.1", 0))
    await server.serve_forever(background=True)
    yield server.transport.sockets[0].getsockname()[1]
    await server.shutdown()


def session(host, port):
    with ModbusTcpClient(host, port=port, timeout=10, retries=0) as client:
        answers = [
            client.read_holding_registers(0, count=3),
            client.read_input_registers(0, count=2),
            client.write_register(1, 50),
            client.read_holding_registers(0, count=3),
            client.read_input_registers(0, count=2),
            client.read_coils(0, count=2),
            client.write_coil(0, True),
            client.read_coils(0, count=2),
            client.read_discrete_inputs(0),
            client.read_holding_registers(900),
            client.mask_write_register(address=2, and_mask=0, or_mask=1),
            client.read_holding_registers(0, count=3),
            client.read_holding_registers(0, device_id=2),
            client.read_input_registers(0, count=2),
        ]
    return [[getattr(each, part, None) for part in PARTS] for each in answers]


def record(port, folder, use, *arguments):
    with recording(f"modbus://127.0.0.1:{port}", folder, *arguments) as proxy:
        live = use(proxy.host, proxy.ports["modbus"])
    return live, proxy.log


async def test_a_recording_replays_and_takes_new_writes(lan, port, tmp_path):
    live, log = await asyncio.to_thread(record, port, tmp_path / "meter", session)
    assert [live[n][2] for n in (1, 3, 13)] == [[101, 7], [10, 50, 12], [103, 7]]
    assert "Modbus unit 1: addresses learned: 8 (writable: 2, moving by themselves: 2)" in log
    meter = lan.add(tmp_path / "meter")
    assert session(meter.host, meter.port) == live

    with ModbusTcpClient(meter.host, port=meter.port) as client:
        client.write_register(1, 77)
        assert meter.state["unit1_holding_1"] == 77
        assert client.read_holding_registers(0, count=2).registers == [10, 77]
        assert client.read_holding_registers(0, count=3).registers == [10, 77, 1]
        lan.check()
        assert client.write_register(0, 1).exception_code == 2
        assert client.read_holding_registers(3).exception_code == 2
    with pytest.raises(TrafficError, match=r"(?s)read-only.*nothing at 3"):
        lan.check()


async def test_a_literal_recording_has_only_rules(lan, port, tmp_path):
    live, _ = await asyncio.to_thread(record, port, tmp_path / "meter", session, "--literal")
    meter = lan.add(tmp_path / "meter")
    assert meter.state == {}
    assert session(meter.host, meter.port) == live


async def test_tests_that_share_a_folder_each_replay_their_own(port, tmp_path, monkeypatch):
    def read_as(test, mode):
        monkeypatch.setenv("PYTEST_CURRENT_TEST", f"test_meter.py::{test} (call)")
        with Lan(record_mode=mode) as lan:
            meter = lan.add(tmp_path / "meter", record=f"modbus://127.0.0.1:{port}")
            with ModbusTcpClient(meter.host, port=meter.port, timeout=10) as client:
                return client.read_input_registers(0).registers

    for mode in ("once", "none"):
        assert [await asyncio.to_thread(read_as, test, mode) for test in "ab"] == [[101], [102]]


async def test_text_in_registers_is_redacted(lan, port, tmp_path):
    def mac(host, port):
        with ModbusTcpClient(host, port=port, timeout=10) as client:
            return struct.pack(">9H", *client.read_holding_registers(4, count=9).registers)

    live, log = await asyncio.to_thread(record, port, tmp_path / "meter", mac)
    meter = lan.add(tmp_path / "meter")
    replayed = mac(meter.host, meter.port)
    assert live == MAC != replayed
    assert replayed.count(b":") == 5
    assert "replaced 1 MAC address" in log


def test_a_sunspec_serial_number_is_redacted(lan, tmp_path):
    def common_model(host, port):
        with ModbusTcpClient(host, port=port, timeout=10) as client:
            return struct.pack(">67H", *client.read_holding_registers(40002, count=67).registers)

    inverter = lan.add("fronius", host="127.0.0.2")
    inverter.state["inverter_info"]["Body"]["Data"]["1"]["UniqueID"] = "28136344"
    with recording(f"modbus://{inverter.host}:{inverter.ports['modbus']}", tmp_path / "copy") as proxy:
        live = common_model(proxy.host, proxy.ports["modbus"])
    copy = lan.add(tmp_path / "copy")
    assert b"28136344" in live
    assert common_model(copy.host, copy.port) == live.replace(b"28136344", b"10000001")


async def test_a_capture_by_tshark_replays(lan, port, tmp_path):
    def capture():
        with real.tshark(tmp_path / "meter.pcapng", f"tcp port {port}"):
            return session("127.0.0.1", port)

    live = await asyncio.to_thread(capture)
    meter = lan.add(imported(tmp_path / "meter.pcapng", "--protocol", f"modbus={port}"))
    assert session(meter.host, meter.port) == live


def test_answers_out_of_order_are_paired_by_their_transaction(tmp_path):
    wire = Wire()
    wire.tcp(True, bytes.fromhex("0001 0000 0006 01 03 0000 0001  0002 0000 0006 01 03 0005 0001"))
    wire.tcp(False, bytes.fromhex("0002 0000 0005 01 03 02 0037  0001 0000 0005 01 03 02 0009"))
    folder = imported(wire.save(tmp_path / "meter.pcap"), "--protocol", "modbus=80")
    assert yaml.safe_load((folder / "device.yaml").read_text())["state"] == {"holding_0": 9, "holding_5": 55}


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 4), st.lists(st.integers(0, 2), min_size=1, max_size=3)),
        min_size=1,
        max_size=12,
    )
)
def test_what_is_learned_replays_any_session(steps):
    """Each step is a write of these values, or a read that gave them."""
    wire, pairs = Wire(), []
    for number, (is_write, address, values) in enumerate(steps):
        span = struct.pack(">2H", address, len(values))
        data = struct.pack(f">B{len(values)}H", 2 * len(values), *values)
        pdus = (b"\x10" + span + data, b"\x10" + span) if is_write else (b"\x03" + span, b"\x03" + data)
        pairs.append([struct.pack(">3HB", number, 0, len(pdu) + 1, 1) + pdu for pdu in pdus])
        wire.tcp(True, pairs[-1][0])
        wire.tcp(False, pairs[-1][1])
    with TemporaryDirectory() as folder, Lan() as lan:
        meter = lan.add(imported(wire.save(Path(folder, "meter.pcap")), "--protocol", "modbus=80"))
        assert meter.state
        with socket.create_connection((meter.host, meter.port), 10) as sock:
            for request, reply in pairs:
                sock.sendall(request)
                assert sock.recv(300) == reply
