"""A stop reports and ends what the plugin left behind."""

import asyncio
import socket
import subprocess
import sys

import httpx
import pytest

from fakelan import UsageError
from fakelan_harness import (
    Plugin,
    PluginFailure,
    PluginTestHost,
    TestClock,
    no_leaks,
)
from fakelan_harness.plugin.owner import resolved
from support import needs
from support.plugins import starting


@pytest.mark.parametrize("virtual", [False, True])
async def test_stop_reports_and_ends_what_was_left_behind(virtual):
    async def forgotten():
        await asyncio.sleep(100)

    def tick():
        pass

    async def start(self):
        self.task = asyncio.create_task(forgotten())
        self.clock.every(60, tick)
        _, self.writer = await asyncio.open_connection(*server.getsockname())

    with socket.create_server(("127.0.0.1", 0)) as server:
        host = await PluginTestHost.start(starting(start), clock=TestClock() if virtual else None)
        tests_own = asyncio.create_task(asyncio.sleep(100))
        with pytest.raises(PluginFailure) as raised:
            await host.stop()
        task, timer, connection = str(raised.value).splitlines()
        assert connection == f"Sample: left behind a connection to 127.0.0.1:{server.getsockname()[1]}"
    assert "left behind a task: " in task
    assert f"forgotten at {__file__}" in task
    assert "left behind a timer: " in timer
    assert "tick, due in" in timer
    assert host.plugin.task.cancelled()
    assert host.plugin.writer.is_closing()
    assert tests_own.cancel()


async def test_a_task_that_was_cancelled_but_not_awaited_is_no_leak():
    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.to_thread(int)

    async def start(self):
        self.task = asyncio.create_task(work())
        self.on_dispose(self.task.cancel)

    async with PluginTestHost.start(starting(start)) as host:
        pass
    assert host.plugin.task.cancelled()


async def test_two_hosts_answer_for_their_own_and_restore_the_loop():
    loop = asyncio.get_running_loop()
    before = loop.get_task_factory(), loop.get_exception_handler()
    clean = await PluginTestHost.start(Plugin)
    leaky = await PluginTestHost.start(starting(lambda self: self.clock.after(5, print)))
    await clean.stop()
    with pytest.raises(PluginFailure, match="left behind a timer: print"):
        await leaky.stop()
    assert (loop.get_task_factory(), loop.get_exception_handler()) == before


async def test_a_problem_does_not_hide_the_tests_own_error():
    with pytest.raises(KeyError) as raised:
        async with PluginTestHost.start(starting(lambda self: self.clock.after(5, print))):
            raise KeyError
    assert "left behind a timer" in raised.value.__notes__[0]


async def test_a_server_that_was_left_listening_is_reported():
    async def start(self):
        self.server = await asyncio.start_server(print, "127.0.0.1", 0)

    host = await PluginTestHost.start(starting(start))
    with pytest.raises(PluginFailure, match="left behind a socket that is listening"):
        await host.stop()
    host.plugin.server.close()


SLEEPER = [sys.executable, "-Sc", "import time; time.sleep(60)"]


@pytest.mark.parametrize("with_asyncio", [False, True])
async def test_a_child_process_that_was_left_is_reported_and_killed(with_asyncio):
    async def start(self):
        self.child = (
            await asyncio.create_subprocess_exec(*SLEEPER) if with_asyncio else subprocess.Popen(SLEEPER)
        )

    host = await PluginTestHost.start(starting(start), timeout=0.5)
    with subprocess.Popen(SLEEPER) as tests_own:
        with pytest.raises(
            PluginFailure, match=f"^Sample: left behind a child process: .*pid {host.plugin.child.pid}"
        ):
            await host.stop()
        assert tests_own.poll() is None
        tests_own.kill()
    assert await resolved(host.plugin.child.wait())


async def test_a_child_process_that_was_told_to_end_is_no_leak():
    async with no_leaks(timeout=30):
        child = subprocess.Popen(SLEEPER)
        child.terminate()
    assert child.returncode


@pytest.mark.parametrize(
    ("leak", "text"),
    [
        (lambda: asyncio.create_task(asyncio.Event().wait()), "left behind a task"),
        (lambda: asyncio.get_running_loop().call_later(60, print), "left behind a timer: print"),
        (lambda: asyncio.get_running_loop().call_soon(int, "x"), "unhandled error: invalid literal"),
        (lambda: subprocess.Popen(SLEEPER), "left behind a child process"),
    ],
)
async def test_any_block_can_be_checked(clock, leak, text):
    before = asyncio.get_running_loop().call_later(60, print)
    with pytest.raises(PluginFailure, match=f"^{text}"):
        async with no_leaks(timeout=0.05):
            leak()
    assert not before.cancelled()


async def test_a_client_that_is_not_closed_is_a_leak(lan):
    device = lan.add({"http": [{"when": "GET /", "reply": {"text": "ok"}}]})
    async with no_leaks(), httpx.AsyncClient() as client:
        await client.get(device.url)
    with pytest.raises(PluginFailure, match="left behind a connection to"):
        async with no_leaks():
            await httpx.AsyncClient().get(device.url)


async def test_the_check_refuses_to_run_blind(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(asyncio.get_running_loop(), "_transports")
        with pytest.raises(UsageError, match=r"the leak check relies on asyncio's loop\._transports"):
            await PluginTestHost.start(Plugin)


def test_the_check_says_what_it_misses_on_another_loop():
    async def main():
        async with no_leaks():
            pass

    with pytest.warns(UserWarning, match="leaked timers and connections .* not on uvloop"):
        needs.library("uvloop").run(main())
