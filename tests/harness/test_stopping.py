"""Each step of a stop is finished before the next begins."""

import asyncio

import aiohttp
import pytest

from fakelan import UsageError
from fakelan_harness import Actuator, Emitter, Plugin, PluginError, Sensor, Value


class Slow(Sensor):
    id = "slow"

    async def stop(self):
        await asyncio.sleep(5)
        self.log.info(f"{self.signal.id} stopped")


class Lock(Actuator):
    id = "lock"

    async def run(self, value, command):
        await asyncio.sleep(1)
        self.log.info(f"ran {value.value}")


class Sample(Plugin):
    sensors, actuators, watches = [Slow], [Lock], {"label": "All"}

    async def watched(self, values, dropped):
        await asyncio.sleep(20)
        self.log.info("batch")

    def stop(self):
        self.log.info("plugin stopped")


@pytest.fixture
async def host(start_host, clock):
    return await start_host(Sample)


def logged(host):
    return [log["message"] for log in host.logs]


async def test_batches_come_first_and_then_the_signals_newest_first(host, clock):
    await host.add_sensor("slow")
    await host.add_sensor("slow")
    await clock.run(asyncio.gather(host.push_values([]), host.push_values([]), host.stop()))
    assert logged(host) == ["batch", "batch", "sensor-2 stopped", "sensor-1 stopped", "plugin stopped"]


async def test_no_panel_push_or_waiting_command_goes_out_while_a_signal_stops(host, clock):
    lock = await host.add_actuator("lock")
    await host.add_sensor("slow")
    host.plugin.panel_changed()
    host.plugin.panel_changed()
    running, waiting = host.actuate(lock, Value.number(1)), host.actuate(lock, Value.number(2))
    await clock.run(host.stop())
    await running
    with pytest.raises(PluginError, match="the plugin stopped"):
        await waiting
    assert logged(host) == ["ran 1", "sensor-2 stopped", "plugin stopped"]
    assert host.sent.count({"type": "panel.changed"}) == 1


async def test_a_removal_finishes_before_the_plugin_is_disposed(host, clock):
    removal = host.remove(await host.add_sensor("slow"))
    await clock.run(host.stop())
    await removal
    assert logged(host) == ["sensor-1 stopped", "plugin stopped"]


async def test_a_command_whose_turn_has_just_come_does_not_run_on_a_removed_actuator(start_host):
    gate, ran = asyncio.Event(), []

    class Gated(Actuator):
        id = "gated"

        async def run(self, value, command):
            ran.append(value)
            await gate.wait()

    host = await start_host(type("Sample", (Plugin,), {"actuators": [Gated]}))
    gated = await host.add_actuator("gated")
    running, waiting = host.actuate(gated, Value.number(1)), host.actuate(gated, Value.number(2))
    await host.catalog()
    gate.set()
    await asyncio.gather(host.remove(gated), running)
    with pytest.raises(PluginError, match="the actuator was removed"):
        await waiting
    assert ran == [Value.number(1)]


async def test_a_plugin_that_is_stopping_hears_nothing_and_takes_no_route(host):
    news, heard = Emitter(), []
    host.plugin.listen(news, heard.append)
    host.plugin.on_dispose(lambda: news.emit("late"))
    await host.stop()
    assert heard == []
    with pytest.raises(UsageError, match="Sample is disposed"):
        host.plugin.route("POST", "/", print)


async def test_a_webhook_during_the_stop_gets_503_and_is_no_failure(start_host, clock):
    host = await start_host(Sample, listen=True)
    await host.add_sensor("slow")
    stopping = host.stop()
    async with aiohttp.request("POST", host.url) as answer:
        assert answer.status == 503
    await clock.run(stopping)
