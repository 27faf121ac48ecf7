import asyncio
import socket
import time

import pytest
from pydantic import BaseModel

from fakelan import UsageError, WaitTimeout
from fakelan_harness import (
    Action,
    Actuator,
    Plugin,
    PluginError,
    PluginFailure,
    PluginTestHost,
    Response,
    Sensor,
    TestClock,
    Value,
)
from fakelan_harness._runtime import Runtime
from fakelan_harness._scope import Scope


def starting(start):
    return type("Sample", (Plugin,), {"start": start})


async def fail(text="boom"):
    raise RuntimeError(text)


async def test_the_constructor_finds_everything_in_place():
    class Sample(Plugin):
        class Config(BaseModel):
            port: int = 80

        def __init__(self):
            self.log.info(f"port {self.config.port} at {self.clock.now():g}")
            self.store.set("key", 1)
            self.set_status("degraded")
            self.route("GET", "/", lambda request: Response(body="here"))

    async with PluginTestHost.start(Sample, clock=TestClock(7)) as host:
        assert isinstance(host.plugin, Sample)
        assert (await host.http("/", "GET")).body == "here"
    assert host.sent[0] == {"type": "log", "level": "info", "message": "port 80 at 7"}
    assert [m["type"] for m in host.sent] == ["log", "store.set", "status", "ready", "response", "stopped"]


async def test_bad_config_never_builds_the_plugin_and_is_not_quoted():
    built = []

    class Sample(Plugin):
        class Config(BaseModel):
            host: str
            pin: int

        def __init__(self):
            built.append(self)

    with pytest.raises(PluginError, match=r"^invalid config: host: Field required; pin: ") as raised:
        await PluginTestHost.start(Sample, config={"pin": "hunter2"})
    assert not built
    assert "hunter2" not in str(raised.value)


async def test_a_failed_start_disposes_then_sends_failed():
    sent = []

    async def start(self):
        self.on_dispose(lambda: self.log.info("disposed"))
        raise RuntimeError("no route to host")

    with pytest.raises(PluginError, match=r"^no route to host$") as raised:
        await PluginTestHost.start(starting(start))
    assert isinstance(raised.value.__cause__, RuntimeError)

    scope = Scope(clock := TestClock(), print)
    runtime = Runtime(starting(start), scope, lambda message, error=None: sent.append(message), (), None)
    runtime.receive({"type": "start", "config": {}, "webhook_url": None})
    await clock.advance(0)
    assert await scope.close(1) == []
    assert [m.get("message") or m for m in sent] == [
        "disposed",
        {"type": "failed", "error": "no route to host"},
    ]


async def test_stop_takes_its_steps_in_order():
    steps, gate = [], asyncio.Event()

    class Slow(Action):
        id = "slow"

        async def run(self, input):
            self.on_dispose(lambda: steps.append("action"))
            await asyncio.Event().wait()

    class Stuck(Actuator):
        id = "stuck"

        def stop(self):
            steps.append("signal")
            raise RuntimeError("swallowed")

        async def run(self, value, command):
            await asyncio.Event().wait()

    class Sample(Plugin):
        actions, actuators, watches = [Slow], [Stuck], {"label": "All"}

        async def watched(self, values, dropped):
            await gate.wait()
            steps.append("batch")

        def stop(self):
            steps.append("plugin")
            raise RuntimeError("only logged")

    host = await PluginTestHost.start(Sample)
    stuck = await host.add_actuator("stuck")
    cut_off = [host.action("slow"), host.actuate(stuck, Value.null()), host.actuate(stuck, Value.null())]
    batches = [host.push_values([]), host.push_values([])]
    stopping = host.stop()
    cut_off.append(host.catalog())
    gate.set()
    await asyncio.gather(stopping, *batches)
    assert steps == ["batch", "batch", "action", "signal", "plugin"]
    assert [str(e) for e in await asyncio.gather(*cut_off, return_exceptions=True)] == [
        "the plugin stopped"
    ] * 4
    assert [log["message"] for log in host.logs] == ["disposing the plugin failed: only logged"]
    assert host.sent[-1] == {"type": "stopped"}
    await host.stop()


async def test_a_shutdown_timer_needs_the_clock_to_advance():
    class Sample(Plugin):
        async def stop(self):
            await asyncio.sleep(3)

    host = await PluginTestHost.start(Sample, clock=(clock := TestClock()))
    stopping = host.stop()
    await clock.advance(2)
    assert host.sent[-1] == {"type": "ready"}
    await clock.advance(1)
    await stopping
    assert host.sent[-1] == {"type": "stopped"}


async def test_a_wait_ends_after_2000_real_ms_on_a_frozen_clock():
    class Sample(Plugin):
        async def catalog(self):
            await asyncio.sleep(1)

    async with PluginTestHost.start(Sample, clock=TestClock()) as host:
        with pytest.raises(WaitTimeout) as raised:
            await host.catalog()
    assert str(raised.value) == "no matching message from the plugin within 2000 ms"
    assert "Sample.catalog at" in raised.value.__notes__[0]
    assert "clock.run" in raised.value.__notes__[1]


@pytest.mark.parametrize("method", ["start", "stop"])
async def test_a_start_or_stop_that_hangs_is_cut_off_and_still_cleans_up(method):
    closed = []

    class Sample(Plugin):
        def __init__(self):
            self.on_dispose(lambda: closed.append(True))

    setattr(Sample, method, lambda self: asyncio.Event().wait())
    before = asyncio.all_tasks()
    with pytest.raises(WaitTimeout, match="within 200 ms"):
        async with PluginTestHost.start(Sample, timeout=0.2):
            pass
    assert closed
    assert asyncio.all_tasks() == before


async def test_with_no_test_clock_the_host_follows_the_system(start_host, monkeypatch):
    host = await start_host(starting(lambda self: self.after(0.001, lambda: self.log.info("fired"))))
    await host.wait_for("log", message="fired")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1234.0)
        assert host.plugin.clock.now() == 1234


async def test_an_unknown_feature_is_refused():
    with pytest.raises(UsageError, match=r"unknown host feature 'panel\.v3'"):
        await PluginTestHost.start(Plugin, host_features=["panel.v3"])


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
    assert clock.now() == 5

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


async def test_a_sensors_timer_ends_with_the_host():
    class Ticks(Sensor):
        id = "ticks"

        def start(self):
            self.every(1, lambda: self.emit(Value.null()))

    clock = TestClock()
    async with PluginTestHost.start(type("Sample", (Plugin,), {"sensors": [Ticks]}), clock=clock) as host:
        ticks = await host.add_sensor("ticks")
        await clock.advance(2)
    await clock.advance(2)
    assert len(host.values(ticks)) == 2


async def test_a_server_that_was_left_listening_is_reported():
    async def start(self):
        self.server = await asyncio.start_server(print, "127.0.0.1", 0)

    host = await PluginTestHost.start(starting(start))
    with pytest.raises(PluginFailure, match="left behind a socket that is listening"):
        await host.stop()
    host.plugin.server.close()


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


async def test_a_start_can_be_a_task(clock):
    start = asyncio.create_task(PluginTestHost.start(starting(lambda self: asyncio.sleep(5))))
    await clock.advance(5)
    host = start.result()
    await host.stop()
    assert host.sent == [{"type": "ready"}, {"type": "stopped"}]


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
