"""Background errors fail the test, or go to the plugin if the host forwards them."""

import asyncio

import pytest

from fakelan import UsageError
from fakelan_harness import (
    Plugin,
    PluginFailure,
    PluginTestHost,
    TestClock,
)
from support.plugins import starting


async def fail(text="boom"):
    raise RuntimeError(text)


STRAYS = {
    "spawned": lambda self: self.spawn(fail()),
    "task that is dropped": lambda self: asyncio.create_task(fail()) and None,
    "task that is kept": lambda self: setattr(self, "task", asyncio.create_task(fail())),
    "callback": lambda self: asyncio.get_running_loop().call_soon(fail().send, None),
    "while stopping": lambda self: self.on_dispose(lambda: asyncio.create_task(fail()) and None),
}


@pytest.mark.parametrize("stray", STRAYS)
async def test_a_background_error_fails_the_test(stray):
    host = await PluginTestHost.start(starting(STRAYS[stray]))
    with pytest.raises(PluginFailure, match=r"(?s)^Sample: unhandled error: boom\n.*in fail"):
        await host.stop()


@pytest.mark.parametrize("stray", STRAYS)
async def test_forwarded_errors_reach_the_plugin_until_stop_returns(stray):
    async with PluginTestHost.start(starting(STRAYS[stray]), forward_rejections=True) as host:
        pass
    assert [log["message"] for log in host.logs] == ["unhandled rejection: boom"]


async def test_an_error_that_the_plugin_awaits_later_is_handled(start_host):
    async def start(self):
        task = asyncio.create_task(fail())
        await asyncio.wait([task])
        self.log.info(str(task.exception()))

    host = await start_host(starting(start))
    await host.stop()
    assert host.logs[0]["message"] == "boom"


@pytest.mark.parametrize("callback", [fail, lambda: fail().send(None)], ids=["async", "plain"])
async def test_a_raising_timer_aborts_the_advance_unless_forwarded(start_host, callback):
    sample, clock = starting(lambda self: self.after(5, callback)), TestClock()
    await start_host(sample, clock=clock)
    with pytest.raises(RuntimeError, match="boom"):
        await clock.advance(60)
    assert clock.elapsed == 5

    host = await start_host(sample, clock=clock, forward_rejections=True)
    await clock.advance(60)
    assert host.logs[0]["message"] == "unhandled rejection: boom"


async def test_a_raising_timer_in_real_time_fails_the_test():
    def start(self):
        self.after(0, fail)
        self.after(0.005, lambda: self.log.info("later"))

    host = await PluginTestHost.start(starting(start))
    await host.wait_for("log")
    with pytest.raises(PluginFailure, match="unhandled error: boom"):
        await host.stop()


async def test_only_one_host_forwards(start_host):
    first = await start_host(Plugin, forward_rejections=True)
    with pytest.raises(UsageError, match="another host already forwards"):
        await start_host(Plugin, forward_rejections=True)
    await first.stop()
    await start_host(Plugin, forward_rejections=True)


async def test_unhandled_rejection_calls_the_handler(start_host):
    class Own(Plugin):
        def unhandled_rejection(self, reason):
            self.set_status("degraded", str(reason))

    default, own = await start_host(Plugin), await start_host(Own)
    with pytest.raises(RuntimeError) as raised:
        await fail()
    await default.unhandled_rejection(raised.value)
    await own.unhandled_rejection(raised.value)
    assert default.logs[0]["level"] == "error"
    assert "in fail" in default.logs[0]["data"]["stack"]
    assert (own.logs, own.status_message) == ([], "boom")


async def test_what_the_test_makes_a_plugin_start_is_the_plugins():
    host = await PluginTestHost.start(Plugin)
    host.plugin.spawn(fail())
    with pytest.raises(PluginFailure, match="unhandled error: boom"):
        await host.stop()


async def test_an_error_in_a_callback_from_a_librarys_thread_fails_the_test():
    async def start(self):
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(None, loop.call_soon_threadsafe, fail().send, None)

    host = await PluginTestHost.start(starting(start))
    with pytest.raises(PluginFailure, match="unhandled error: boom"):
        await host.stop()


async def test_the_tests_own_background_errors_go_to_its_own_handler():
    loop, seen = asyncio.get_running_loop(), []
    loop.set_exception_handler(lambda loop, report: seen.append(str(report["exception"])))
    async with PluginTestHost.start(Plugin):
        loop.call_soon(fail("the test's").send, None)
    assert seen == ["the test's"]


async def test_a_rejection_handler_that_raises_fails_the_test():
    sample = starting(STRAYS["spawned"])
    sample.unhandled_rejection = lambda self, reason: fail("again")
    host = await PluginTestHost.start(sample, forward_rejections=True)
    with pytest.raises(PluginFailure, match="unhandled_rejection failed: again"):
        await host.stop()


async def test_a_crashed_spawn_aborts_the_advance_as_a_timer_does(start_host, clock):
    async def later():
        await asyncio.sleep(5)
        await fail()

    start = clock.now()
    await start_host(starting(lambda self: self.spawn(later())))
    with pytest.raises(RuntimeError, match="boom"):
        await clock.advance(60)
    assert clock.now() - start == 5
