"""The function and exception codes of the Modbus Application Protocol, V1.1b3, sections 6 and 7."""

from typing import NamedTuple

COILS, DISCRETE_INPUTS = "coils", "discrete_inputs"
HOLDING_REGISTERS, INPUT_REGISTERS = "holding_registers", "input_registers"
TABLES = (COILS, DISCRETE_INPUTS, HOLDING_REGISTERS, INPUT_REGISTERS)
BIT_TABLES = (COILS, DISCRETE_INPUTS)
ADDRESSES = 0x10000


class Function(NamedTuple):
    """A function on one table. `reads` and `writes` are the most addresses that one request may have."""

    code: int
    table: str
    reads: int = 0
    writes: int = 0


FUNCTIONS = {
    "read_coils": Function(1, COILS, reads=2000),
    "read_discrete_inputs": Function(2, DISCRETE_INPUTS, reads=2000),
    "read_holding_registers": Function(3, HOLDING_REGISTERS, reads=125),
    "read_input_registers": Function(4, INPUT_REGISTERS, reads=125),
    "write_single_coil": Function(5, COILS, writes=1),
    "write_single_register": Function(6, HOLDING_REGISTERS, writes=1),
    "write_multiple_coils": Function(15, COILS, writes=1968),
    "write_multiple_registers": Function(16, HOLDING_REGISTERS, writes=123),
    "mask_write_register": Function(22, HOLDING_REGISTERS, writes=1),
    "read_write_multiple_registers": Function(23, HOLDING_REGISTERS, reads=125, writes=121),
}
# Any other function goes by its number, and its data is the message's body.
FUNCTION_NAMES = {function.code: name for name, function in FUNCTIONS.items()}

EXCEPTIONS = {
    "illegal_function": 1,
    "illegal_address": 2,
    "illegal_value": 3,
    "device_failure": 4,
    "acknowledge": 5,
    "busy": 6,
    "memory_parity_error": 8,
    "gateway_path_unavailable": 10,
    "gateway_no_response": 11,
}
EXCEPTION_NAMES = {code: name for name, code in EXCEPTIONS.items()}
