import asyncio
import time

import pytest
from pydantic import BaseModel

from fakelan import UsageError, WaitTimeout
from fakelan_harness import (
    Action,
    Actuator,
    Plugin,
    PluginError,
    PluginTestHost,
    Response,
    Sensor,
    TestClock,
    Value,
)
from fakelan_harness.host.runtime import Runtime
from fakelan_harness.host.scope import Scope
from support.plugins import starting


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
    runtime.start({}, None)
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


async def test_a_start_can_be_a_task(clock):
    start = asyncio.create_task(PluginTestHost.start(starting(lambda self: asyncio.sleep(5))))
    await clock.advance(5)
    host = start.result()
    await host.stop()
    assert host.sent == [{"type": "ready"}, {"type": "stopped"}]


async def test_a_plugins_private_names_are_its_own(start_host):
    class Private:
        def _send(self):
            return "sent"

        _link = _progress = _send

    class Switch(Private, Actuator):
        id = "switch"

        def run(self, value, command):
            self.emit(Value.string(self._send()))

    class Pair(Private, Action):
        id = "pair"

        def run(self, input):
            return self._progress()

    class Sample(Private, Plugin):
        actuators, actions = [Switch], [Pair]

        def start(self):
            self.set_status("degraded", self._link())

    host = await start_host(Sample)
    await host.actuate(switch := await host.add_actuator("switch"), Value.null())
    assert host.values(switch) == [Value.string("sent")]
    assert host.status_message == await host.action("pair") == "sent"


async def test_a_plugin_that_is_an_empty_collection_is_disposed():
    async with PluginTestHost.start(type("Hub", (Plugin,), {"__len__": lambda self: 0})) as host:
        pass
    assert host.plugin.disposed


@pytest.mark.parametrize("timeout", [None, "5", -1, float("nan")])
async def test_a_bad_timeout_is_refused(timeout):
    with pytest.raises(UsageError, match="timeout must be seconds or a timedelta, and not negative"):
        await PluginTestHost.start(Plugin, timeout=timeout)
