"""A small project to sweep: a client with a bug, and the start of its test file."""

CLIENT = """
import json
import socket


def power(device):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(5)
        sock.sendto(b"power", (device.host, device.port))
        try:
            data = sock.recv(100)
        except TimeoutError:
            return None
    return json.loads(data.decode("latin-1"))["watts"]
"""
HEAD = """
import asyncio
import time

import pytest
from meter import power

sweep = pytest.mark.fakelan_sweep
METER = {"udp": [{"when": "power", "reply": {"json": {"watts": 5}}}]}
"""
PLAIN = """
def test_power(lan):
    meter = lan.add(METER, name="meter")
    # here
    assert power(meter) == 5
"""


def project(tests, **files):
    return {"meter.py": CLIENT, "test_meter.py": HEAD + tests, **files}
