"""A stop reports and ends what the plugin left behind."""

import asyncio
import socket

import pytest

from fakelan_harness import (
    Plugin,
    PluginFailure,
    PluginTestHost,
    TestClock,
)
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
