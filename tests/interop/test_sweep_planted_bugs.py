"""The sweep finds each bug that is planted in a sturdy client, at its line, and nothing in the client itself."""

import re
from pathlib import Path

from support.projects import run_project

STURDY = (Path(__file__).parents[1] / "support/sturdy_client.py").read_text()
# Each is: the text to replace, its replacement, and the start of the finding's name.
BUGS = {
    "no_timeout": ("total=10", "total=None", "endless wait in Lamp.get"),
    "retries_for_ever": ("for _ in range(2):", "while True:", "endless wait in Lamp.get"),
    "timeout_escapes": (
        "(aiohttp.ClientError, TimeoutError)",
        "aiohttp.ClientError",
        "TimeoutError in Lamp.get",
    ),
    "cut_reply_escapes": (
        "aiohttp.ClientError,",
        "aiohttp.ClientConnectionError, aiohttp.ClientResponseError,",
        "ClientPayloadError in Lamp.get",
    ),
    "asserts_the_status": (
        "if response.status == 200:",
        "assert response.status == 200\n                    if body:",
        "AssertionError in Lamp.get",
    ),
    "trusts_json": ("except ValueError as", "except UnicodeError as", "JSONDecodeError in Lamp.parse"),
    "trusts_fields": ("document.get(key)", "document[key]", "KeyError in Lamp.parse"),
    "reconnect_dies": (
        "suppress(OSError,",
        "suppress(ConnectionResetError,",
        "ConnectionRefusedError in Lamp.read_levels",
    ),
    "spins_at_the_end": ("return  # the lamp has closed", "continue", "busy loop in Lamp.read_levels"),
    "leaks_a_task": ("await self.stop_following()  # after a failed start", "", "leaked task in Lamp.__aenter__"),
    "leaks_a_socket": ("await self.session.close()  # after a failed start", "", "leaked socket in Lamp.get"),
}  # fmt: skip
TEST = """
import importlib

import pytest

LAMP = {
    "http": [{"when": "GET /info", "reply": {"json": {"name": "Desk"}}}],
    "tcp": {"on_connect": {"reply": {"json": {"level": 7}}}},
}


def swept(name):
    error = importlib.import_module(name).LampError
    return pytest.param(name, marks=pytest.mark.fakelan_sweep(raises=error, fields=True))


@pytest.mark.parametrize("module", [swept(name) for name in NAMES])
async def test_lamp(lan, clock, module):
    lamp = lan.add(LAMP, name="lamp")
    async with importlib.import_module(module).Lamp(lamp.url, lamp.host, lamp.ports["tcp"]) as client:
        await clock.advance(400)
    assert (client.name, client.level) == ("Desk", 7)
"""


def test_each_bug_is_found_and_nothing_else():
    clients = {name: STURDY.replace(old, new) for name, (old, new, _) in BUGS.items()} | {"sturdy": STURDY}
    assert len(set(clients.values())) == len(clients)
    files = {f"{name}.py": text for name, text in clients.items()}
    outcome = run_project({**files, "test_lamp.py": TEST.replace("NAMES", repr(list(clients)))})
    expected = {f"test_lamp[{bug}]": {name} for bug, (_, _, name) in BUGS.items()}
    assert outcome.findings == expected, outcome.output
    assert outcome.failures["test_lamp[sturdy]"] == ""
    assert re.fullmatch(
        r"\d\d cases at 4 exchanges: \d+ passed, \d+ raised a declared error, \d+ failed only the test's own checks",
        outcome.summary("test_lamp[sturdy]"),
    )
