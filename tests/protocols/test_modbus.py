"""Modbus TCP, as real clients see it."""

import socket
import sys
from contextlib import ExitStack

import pytest
from pymodbus.client import AsyncModbusTcpClient, ModbusTcpClient
from pymodbus.exceptions import ModbusIOException

from fakelan import FixtureError, TrafficError, UsageError
from support import needs
from support.modbus import HEAT_PUMP, frame


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda device: stack.enter_context(
            ModbusTcpClient(device.host, port=device.port, timeout=10, retries=0)
        )


@pytest.fixture
def pump(lan):
    return lan.add(HEAT_PUMP)


@pytest.fixture
def client(pump, connect):
    return connect(pump)


@pytest.fixture
def sock(pump):
    with socket.create_connection((pump.host, pump.port), 10) as sock:
        yield sock


def holding(*points, state=None, **section):
    return {"state": state or {"a": 1}, "modbus": {"holding_registers": list(points), **section}}


def test_each_table_reads_the_state(pump, client):
    pump.state["relays"][8] = True
    assert client.read_coils(0, count=11).bits[:11] == [n == 9 for n in range(11)]
    assert client.read_discrete_inputs(4).bits[0] is True
    assert client.read_input_registers(0, count=3).registers == [65501, 1, 4464]
    assert client.read_input_registers(2).registers == [4464]
    words = client.read_holding_registers(100, count=10).registers
    assert words[:2] + words[8:] == [215, 1, 0x12, 3]
    assert client.convert_from_registers(words[2:4], client.DATATYPE.FLOAT32) == pytest.approx(0.3)
    assert client.convert_from_registers(words[4:8], client.DATATYPE.STRING) == "Cellar"


def test_each_write_changes_the_state(pump, client):
    assert client.write_coil(0, True).bits[0] is True
    assert client.write_coils(2, [True, False] * 4 + [True]).count == 9
    assert client.write_register(100, 233).registers == [233]
    curve = client.convert_to_registers(21.3, client.DATATYPE.FLOAT32)
    assert client.write_registers(101, [2, *curve, 0x4869, 0, 0, 0]).count == 7
    assert not client.mask_write_register(address=108, and_mask=0xF2, or_mask=0x25).isError()
    assert pump.state["running"] is True
    assert pump.state["relays"] == [False, True] * 5
    names = ("setpoint", "mode", "curve", "label", "flags")
    assert [pump.state[name] for name in names] == [23.3, "cool", 21.3, "Hi", 0x17]
    both = client.readwrite_registers(read_address=100, read_count=2, write_address=101, values=[0])
    assert both.registers == [233, 0]


async def test_the_async_client_reads_and_writes_at_the_real_port(pump):
    async with AsyncModbusTcpClient(pump.host) as client:
        await client.write_register(100, 180)
        assert (await client.read_holding_registers(100)).registers == [180]
    assert pump.state["setpoint"] == 18


@pytest.mark.skipif(sys.version_info < (3, 12), reason="tmodbus needs Python 3.12")
async def test_tmodbus_reads_and_writes(pump):
    tmodbus = needs.library("tmodbus")
    async with tmodbus.create_async_tcp_client(pump.host, 502, unit_id=1) as client:
        await client.write_single_coil(0, True)
        await client.write_multiple_coils(1, [True] * 9)
        await client.write_float(102, 1.5)
        assert await client.read_coils(0, 11) == [True] * 10 + [False]
        assert await client.read_uint32(1, input_register=True) == 70000
        with pytest.raises(tmodbus.exceptions.IllegalDataValueError):
            await client.write_single_register(100, 301)
    assert pump.state["curve"] == 1.5


@pytest.mark.parametrize("word_order", ["big", "little"])
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("int16", -2),
        ("uint32", 0xA1B2C3D4),
        ("int32", -70000),
        ("uint64", 2**63 + 1),
        ("int64", -(2**40) - 1),
        ("float32", -0.25),
        ("float64", 0.1),
    ],
)
def test_each_type_is_laid_out_as_the_client_does_it(lan, connect, kind, value, word_order):
    device = lan.add(holding({"name": "a", "type": kind}, word_order=word_order))
    client = connect(device)
    words = client.convert_to_registers(value, client.DATATYPE[kind.upper()], word_order)
    client.write_registers(0, words)
    assert device.state["a"] == value
    assert client.read_holding_registers(0, count=len(words)).registers == words


@pytest.mark.parametrize(
    ("point", "value", "words"),
    [
        ({"type": "uint32", "byte_order": "little"}, 0x01020304, [0x0201, 0x0403]),
        ({"type": "uint32", "byte_order": "little", "word_order": "little"}, 0x01020304, [0x0403, 0x0201]),
        ({"type": "string", "count": 2, "byte_order": "little"}, "abc", [0x6261, 0x0063]),
        ({"scale": 0.1, "offset": -40}, -39.7, [3]),
        ({"scale": 10}, 250, [25]),
        ({"type": "bool"}, True, [1]),
        ({"type": "float32"}, None, [0x7FC0, 0]),
        ({"type": "int32", "count": 2}, [-1, 2], [0xFFFF, 0xFFFF, 0, 2]),
    ],
)
def test_a_value_goes_both_ways(lan, connect, point, value, words):
    device = lan.add(holding({"name": "a", **point}))
    client = connect(device)
    client.write_registers(0, words)
    assert repr(device.state["a"]) == repr(value)
    assert client.read_holding_registers(0, count=len(words)).registers == words


def test_a_write_to_part_of_a_value_keeps_the_rest(lan, connect):
    device = lan.add(holding({"name": "a", "type": "uint32", "count": 3}, state={"a": [0x10001] * 3}))
    client = connect(device)
    client.write_registers(1, [2, 3])
    assert device.state["a"] == [0x10002, 0x30001, 0x10001]
    assert client.read_holding_registers(1, count=4).registers == [2, 3, 1, 1]


@pytest.mark.parametrize("values", [[301, 1], [49, 1], [200, 3], [200, 1, 0x7F80, 0], [200, 1, 0, 0, 0xFFFF]])
def test_an_illegal_value_is_refused_and_nothing_is_written(pump, client, values):
    assert client.write_registers(100, values).exception_code == 3
    assert pump.state == HEAT_PUMP["state"]


@pytest.mark.parametrize(
    ("ask", "code", "words"),
    [
        (lambda c: c.read_holding_registers(108, count=3), 2, "nothing at 110; it has version at 109"),
        (lambda c: c.read_holding_registers(40101), 2, "a manual's 40101 is address 100"),
        (lambda c: c.read_discrete_inputs(5), 2, "a manual's 5 is address 4"),
        (lambda c: c.read_holding_registers(1, count=2), 2, "input_registers has these addresses"),
        (lambda c: c.write_registers(108, [0, 0]), 2, "version at 109 is read-only"),
        (
            lambda c: c.readwrite_registers(read_address=0, read_count=1, write_address=100, values=[99]),
            2,
            "nothing at 0",
        ),
        (lambda c: c.read_coils(0, device_id=2), 11, "unit: expected 1, got 2"),
        (lambda c: c.report_device_id(), 1, "function: expected .*, got 17"),
    ],
)
def test_what_the_device_lacks_is_refused_and_explained(lan, pump, client, ask, code, words):
    assert ask(client).exception_code == code
    assert pump.state == HEAT_PUMP["state"]
    with pytest.raises(TrafficError, match=words):
        lan.check()


@pytest.mark.parametrize(
    ("pdu", "code", "words"),
    [
        ("03 0064 0000", 3, "count from 1 to 125, not 0"),
        ("03 ffff 007e", 3, "count from 1 to 125, not 126"),
        ("01 0000 07d1", 3, "count from 1 to 2000"),
        ("04 ffff 0002", 2, "past the last address"),
        ("05 0000 0001", 3, "0xff00 or 0"),
        ("0f 0000 0009 01 ff", 3, "does not agree"),
        ("10 0064 0001 04 00c8", 3, "does not agree"),
        ("10 0064 0000 00", 3, "count from 1 to 123"),
        ("06 0064", 3, "too few or too many bytes"),
    ],
)
def test_a_request_against_the_specification_gets_its_exception(lan, sock, pdu, code, words):
    sock.sendall(frame(pdu, 0x1234))
    assert sock.recv(100) == frame(f"{int(pdu[:2], 16) | 0x80:02x} {code:02x}", 0x1234)
    sock.sendall(bytes.fromhex("0002 0000 0006 01 03 0064 0001"))
    assert sock.recv(100) == bytes.fromhex("0002 0000 0005 01 03 02 00d7")
    with pytest.raises(TrafficError, match=words):
        lan.check()


def test_a_serial_frame_is_named_as_such(lan, sock):
    sock.sendall(bytes.fromhex("01 03 0064 0001 c5d5"))
    assert sock.recv(100) == b""
    with pytest.raises(TrafficError, match="as RTU"):
        lan.check()


def test_gaps_may_read_as_zero_between_the_points(lan, connect):
    client = connect(lan.add(holding({"name": "a", "address": 2}, {"value": 9, "address": 5}, gaps="zero")))
    assert client.read_holding_registers(2, count=4).registers == [1, 0, 0, 9]
    assert client.read_holding_registers(3, count=2).registers == [0, 0]
    lan.expect_unmatched()
    assert [client.read_holding_registers(6).exception_code, client.write_register(3, 1).exception_code] == [
        2,
        2,
    ]


def test_each_unit_has_its_own_tables_and_rules(lan, connect):
    section = {
        "holding_registers": [{"name": "a"}],
        "units": [{"unit": [2, 3], "holding_registers": [{"value": 7}]}],
        "rules": [{"when": {"unit": 3, "function": 6}, "reply": {"exception": "busy"}}],
    }
    client = connect(lan.add({"state": {"a": 1}, "modbus": section}))
    assert client.write_register(0, 5, device_id=3).exception_code == 6
    assert not client.write_register(0, 5, device_id=9).isError()
    assert [client.read_holding_registers(0, device_id=n).registers for n in (1, 2, 255)] == [[5], [7], [5]]


def test_rules_go_before_the_tables(pump, client):
    pump.on(point="energy", times=1).reply(values=[0, 5])
    pump.on(function=17).reply(bytes=b"\x03HP\xff")
    pump.overlay(
        modbus={
            "rules": [{"when": {"function": "write_single_coil", "values": [True]}, "set": {"alarm": False}}]
        }
    )
    assert [client.read_input_registers(1, count=2).registers for _ in range(2)] == [[0, 5], [1, 4464]]
    assert client.report_device_id().identifier.startswith(b"HP")
    assert not client.write_coil(0, True).isError()
    assert (pump.state["alarm"], pump.state["running"]) == (False, False)


def test_a_write_sets_off_on_change(lan, connect):
    device = lan.add(
        HEAT_PUMP | {"on_change": {"of": "running", "set": {"alarm": "{{ not state.running }}"}}}
    )
    client = connect(device)
    client.write_coil(0, True)
    assert client.read_discrete_inputs(4).bits[0] is False


def test_a_poll_follows_the_clock_and_its_own_device(lan, clock, connect):
    folder = holding({"name": "a"}, {"value": "{{ device.uptime }}"})
    one, other = lan.add(folder), lan.add(folder, state={"a": 2})
    clients = connect(one), connect(other)
    for uptime in (0, 5):
        assert [each.read_holding_registers(0).registers for each in clients] == [[1], [2]]
        assert clients[0].read_holding_registers(1).registers == [uptime]
        clock.advance(5)


def test_the_journal_has_names_and_scaled_values(pump, client):
    client.read_input_registers(0, count=3)
    client.write_register(100, 190)
    client.write_register(100, 1)
    read, write, refused = [entry.summary() for entry in pump.journal]
    assert read == (
        'unit=1 function=read_input_registers address=0 quantity=3 points=["outside","energy"]'
        " -> outside=-3.5 energy=70000"
    )
    assert write.endswith('values=[190] points=["setpoint"] -> setpoint=19.0')
    assert refused.endswith("-> exception 3 (illegal_value)")
    assert [entry.request.values for entry in pump.journal.find(point="setpoint")] == [[190], [1]]


def test_a_fault_may_pick_a_point(pump, client):
    pump.fault("exception", code=6, when={"point": "outside"}, times=1)
    assert client.read_input_registers(1).registers == [1]
    assert client.read_input_registers(0).exception_code == 6
    assert client.read_input_registers(0).registers == [65501]


async def test_a_client_ignores_the_answer_to_another_transaction(pump, clock):
    pump.fault("wrong_transaction", times=1)
    async with AsyncModbusTcpClient(pump.host, retries=0) as client:
        with pytest.raises(ModbusIOException):
            await clock.run(client.read_coils(0))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("setpoint", -1, "setpoint at 100 .*: -1 does not fit uint16 at a scale of 0.1"),
        ("mode", "dry", '"dry" is not one of idle, heat, cool'),
        ("label", "A long label", "longer than its 8 bytes"),
        ("curve", "steep", '"steep" does not fit float32'),
    ],
)
def test_a_state_that_does_not_fit_fails_the_test(lan, pump, client, name, value, words):
    pump.state[name] = value
    assert client.read_holding_registers(100, count=10).exception_code == 4
    with pytest.raises(TrafficError, match=words):
        lan.check()


@pytest.mark.parametrize(
    ("device", "words"),
    [
        (holding({"name": "b"}), r"holding_registers\[0\].name: the state has no 'b'"),
        (holding({"name": "a", "type": "int32"}, {"value": 0, "address": 1}), "1 overlaps a at 0 to 1"),
        (holding({"name": "a", "type": "int32", "address": 65535}), "past the last address"),
        (holding({"name": "a", "type": "string"}), "a string has a count"),
        (holding({"name": "a", "scale": 0}), "scale can't be 0"),
        (holding({"value": 70000}), "does not fit uint16"),
        (holding({}), "needs a name"),
        (holding(coils=[{"name": "a", "type": "int16"}]), "their type is bool"),
        (holding(rules=[{"when": {"function": "read"}}]), "function is a number or one of read_coils"),
        (holding(rules=[{"reply": {"exception": "no"}}]), "exception is a number or one of"),
        ({"modbus": {"units": [{"unit": 1}, {"unit": [2, 1]}]}}, "unit 1 is given twice"),
    ],
)
def test_a_mistake_in_the_device_file_is_named(lan, device, words):
    with pytest.raises(FixtureError, match=words):
        lan.add(device)


def test_tables_cannot_be_laid_over(pump):
    with pytest.raises((FixtureError, UsageError), match="settled when a device is added"):
        pump.overlay(modbus={"coils": [{"name": "alarm"}]})
