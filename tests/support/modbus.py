"""A Modbus device with a point of each kind, and frames for it."""

HEAT_PUMP = {
    "ports": {"modbus": 502},
    "state": {
        "running": False,
        "relays": [False] * 10,
        "alarm": True,
        "outside": -3.5,
        "energy": 70000,
        "setpoint": 21.5,
        "mode": "heat",
        "curve": 0.3,
        "label": "Cellar",
        "flags": 0x12,
    },
    "modbus": {
        "unit": 1,
        "coils": [{"name": "running"}, {"name": "relays", "count": 10}],
        "discrete_inputs": [{"name": "alarm", "address": 4}],
        "input_registers": [
            {"name": "outside", "type": "int16", "scale": 0.1},
            {"name": "energy", "type": "uint32"},
        ],
        "holding_registers": [
            {"name": "setpoint", "address": 100, "scale": 0.1, "min": 5, "max": 30},
            {"name": "mode", "choices": {"idle": 0, "heat": 1, "cool": 2}},
            {"name": "curve", "type": "float32"},
            {"name": "label", "type": "string", "count": 4},
            {"name": "flags"},
            {"name": "version", "value": 3},
        ],
    },
}


def frame(pdu, transaction=1):
    """A frame for unit 1. `pdu` is its function code and data, in hex."""
    data = b"\1" + bytes.fromhex(pdu)
    return transaction.to_bytes(2) + len(data).to_bytes(4) + data
