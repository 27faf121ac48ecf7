"""Modbus reads of holding registers, one at a time, beside pymodbus's server."""

import socket
import struct
import time
from functools import partial

import servers
from servers import interleaved, rates

COUNT = 10_000
# Ten named, scaled values, and after them a list of 100 plain ones.
DEVICE = {
    "state": {**{f"value{n}": n / 10 for n in range(10)}, "block": list(range(10, 110))},
    "modbus": {
        "holding_registers": [
            *({"name": f"value{n}", "scale": 0.1} for n in range(10)),
            {"name": "block", "count": 100},
        ]
    },
}
PYMODBUS = """
import asyncio, sys
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
async def main():
    device = SimDevice(1, [SimData(0, values=list(range(110)), datatype=DataType.REGISTERS)])
    await ModbusTcpServer(device, address=("127.0.0.1", int(sys.argv[1]))).serve_forever(background=True)
    print("ready")
    await asyncio.Event().wait()
asyncio.run(main())
"""


def _read(server: servers.Server, address: int, count: int) -> tuple[float, float]:
    requests = [struct.pack(">3H2B2H", n, 0, 6, 1, 3, address, count) for n in range(1, COUNT + 1)]
    values = struct.pack(f">{count}H", *range(address, address + count))
    with socket.create_connection(("127.0.0.1", server.port)) as sock:
        cpu, began = server.cpu(), time.perf_counter()
        for request in requests:
            sock.send(request)
            assert sock.recv(4096)[9:] == values
        return COUNT / (time.perf_counter() - began), (server.cpu() - cpu) / COUNT * 1e6


def run() -> list[dict]:
    rows = []
    with servers.fakelan(DEVICE, None) as ours, servers.script(PYMODBUS) as peer:
        for work, span in [("one value", (1, 1)), ("ten values", (0, 10)), ("a list of 100", (10, 100))]:
            result = interleaved(5, ours=partial(_read, ours, *span), peer=partial(_read, peer, *span))
            rows += rates(f"Modbus read of {work}", result["ours"], "pymodbus", result["peer"])
    return rows
