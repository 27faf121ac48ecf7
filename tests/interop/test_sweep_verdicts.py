"""What counts as a finding, for each way in which people write tests and clients."""

import re

from support.projects import run_project

CLIENT = """
import asyncio
import json
import select
import socket
import threading
import time


class PlugError(Exception):
    pass


def parse(line):
    try:
        return json.loads(line)
    except ValueError as error:
        raise PlugError from error


def ask(address, timeout=600):
    try:
        with socket.create_connection(address, timeout) as sock, sock.makefile("rb") as file:
            sock.sendall(b"power\\n")
            return parse(file.readline())
    except OSError as error:
        raise PlugError from error


def ask_until_it_works(address):
    while True:
        try:
            return ask(address)
        except PlugError:
            time.sleep(600)


def ask_with_select(address):
    with socket.create_connection(address) as sock:
        sock.sendall(b"power\\n")
        if not select.select([sock], [], [], 600)[0]:
            raise PlugError
        return sock.recv(100)


def ask_on_a_thread(address):
    thread = threading.Thread(target=lambda: ask(address))
    thread.start()
    thread.join()


class Plug:
    writer = None

    async def power(self, address, timeout=600):
        try:
            self.reader, self.writer = await asyncio.open_connection(*address)
            self.writer.write(b"power\\n")
            return parse(await asyncio.wait_for(self.reader.readline(), timeout))
        except OSError as error:
            raise PlugError from error

    async def power_or_none(self, address):
        try:
            return await self.power(address)
        except PlugError:
            return None

    def close(self):
        if self.writer:
            self.writer.close()
"""
TESTS = """
import asyncio
import contextlib

import pytest
import requests
from plug import *

sweep = pytest.mark.fakelan_sweep


@pytest.fixture
def device(lan):
    return lan.add({"tcp": [{"when": "power", "reply": {"json": {"watts": 5}}}]}, name="plug")


@pytest.fixture
def address(device):
    return device.host, device.port


@pytest.fixture
async def plug():
    yield (plug := Plug())
    plug.close()


@pytest.fixture
async def power(plug, address):
    return await plug.power(address)


@sweep
def test_blocking(address):
    assert ask(address) == {"watts": 5}


@sweep(raises=(PlugError, OSError))
def test_select(address):
    assert ask_with_select(address)


@sweep(raises=requests.RequestException)
def test_requests_over_tls(lan):
    device = lan.add({"http": [{"when": "GET /", "reply": {"json": [1]}}]}, tls=True)
    assert requests.get(device.url, timeout=600, verify=device.tls.ca_file).json() == [1]


@sweep
def test_blocking_with_no_timeout(address):
    ask(address, None)


@sweep
def test_blocking_retries(address):
    ask_until_it_works(address)


@sweep
def test_thread(address):
    ask_on_a_thread(address)


@sweep
async def test_executor(address):
    await asyncio.to_thread(ask, address)


@sweep
async def test_executor_with_no_timeout(address):
    await asyncio.to_thread(ask, address, None)


@sweep
def test_own_loop(address):
    async def main():
        plug = Plug()
        try:
            return await plug.power(address)
        finally:
            plug.close()

    assert asyncio.run(main())


@sweep
async def test_clock_that_nobody_moves(plug, address, clock):
    assert await plug.power(address)


@sweep
async def test_clock_run_with_no_timeout(plug, address, clock):
    await clock.run(plug.power(address, None))


@sweep
async def test_gather_with_no_timeout(plug, address):
    await asyncio.gather(plug.power(address, None))


@sweep
async def test_exchange_in_a_fixture(power):
    assert power


@sweep(raises=())
async def test_nothing_is_declared(plug, address):
    await plug.power(address)


class Helper:
    async def watts(self, plug, address):
        return (await plug.power_or_none(address))["watts"]


@sweep
async def test_own_checks(plug, address):
    assert await Helper().watts(plug, address) == 5


@sweep(strict=True)
async def test_strict(plug, address):
    assert await plug.power_or_none(address)


@sweep
async def test_own_wait(plug, device, address):
    if not await plug.power_or_none(address):
        await device.wait_for(text="never", timeout=600)


@sweep
def test_own_blocking_wait(device, address):
    try:
        ask(address)
    except PlugError:
        device.wait_for(text="never", timeout=600)


@sweep
async def test_skipped_close(address):
    plug = Plug()
    await plug.power(address)
    plug.close()


def inline(address):
    with socket.create_connection(address, 600) as sock:
        sock.sendall(b"power\\n")
        return json.loads(sock.recv(100).decode("latin-1"))


@sweep(raises=OSError)
def test_inline_client(address):
    inline(address)


@sweep(raises=(ValueError, ConnectionError))
async def test_timeout_of_a_job(address):
    await asyncio.to_thread(inline, address)


@contextlib.asynccontextmanager
async def connected(plug, address):
    await plug.power(address, None)
    yield


@sweep
async def test_generator_with_no_timeout(plug, address):
    async with connected(plug, address):
        pass


@sweep
async def test_own_task(plug, address):
    await asyncio.wait([asyncio.create_task(plug.power(address))])
"""
PLUGIN = """
import pytest


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call():
    return (yield)
"""
FINDINGS = {
    "test_blocking_with_no_timeout": {"endless wait in ask"},
    "test_blocking_retries": {"endless wait in ask_until_it_works"},
    "test_thread": {"PlugError in ask", "PlugError in parse"},
    "test_executor_with_no_timeout": {"endless wait in ask"},
    "test_clock_run_with_no_timeout": {"endless wait in Plug.power"},
    "test_gather_with_no_timeout": {"endless wait in Plug.power"},
    "test_generator_with_no_timeout": {"endless wait in Plug.power"},
    "test_nothing_is_declared": {"PlugError in Plug.power", "PlugError in parse"},
    "test_inline_client": {"JSONDecodeError in inline"},
    "test_timeout_of_a_job": {"TimeoutError in inline"},
    "test_strict": {"AssertionError in test_strict"},
}


def test_findings_are_the_clients_and_no_timeout_is_waited_out():
    """Each timeout is longer than the project may take to run."""
    outcome = run_project({"plug.py": CLIENT, "test_plug.py": TESTS, "other.py": PLUGIN}, "-pother")
    assert outcome.findings == FINDINGS, outcome.output
    assert outcome.failures.keys() == set(re.findall(r"def (test_\w+)", TESTS))
    for test in outcome.failures:
        assert re.fullmatch(r"\d\d cases at 2 exchanges: .*", outcome.summary(test)), test
    for test in ("test_own_checks", "test_own_wait", "test_own_blocking_wait"):
        assert "failed only the test's own checks" in outcome.summary(test)
