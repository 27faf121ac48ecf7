import asyncio

import pytest
from pydantic import BaseModel

from fakelan import UsageError, WaitTimeout
from fakelan_harness import Actuator, Plugin, PluginError, Sensor, TestClock, Value


class Counter(Sensor):
    id, value_type = "counter", "string"

    class Params(BaseModel):
        start: int

    def start(self):
        self.plugin.last = self
        self.emit(Value.number(self.params.start))
        self.every(1, lambda: self.emit(Value.number(self.clock.elapsed)))
        if self.params.start < 0:
            raise ValueError("too low")


class Queued(Actuator):
    id = "queued"

    async def run(self, value, command):
        self.plugin.runs.append((value, command.replayed))
        await self.plugin.gate.wait()
        self.plugin.runs.append("done")
        if value == Value.string("bad"):
            raise ValueError("the relay is stuck")


class Latest(Queued):
    id, accepts, concurrency = "latest", "number", "latest"


class Echo(Actuator):
    id = "echo"

    async def run(self, value, command):
        async def in_task():
            self.log.info("task")

        self.emit(value)
        self.after(1, lambda: self.emit(value))
        await asyncio.create_task(in_task())


class Sample(Plugin):
    sensors, actuators = [Counter], [Queued, Latest, Echo]

    def __init__(self):
        self.runs, self.gate = [], asyncio.Event()


@pytest.fixture
async def host(start_host):
    return await start_host(Sample, clock=TestClock())


def numbers(*values):
    return [Value.number(value) for value in values]


async def outcomes(*calls):
    return [result and str(result) for result in await asyncio.gather(*calls, return_exceptions=True)]


async def test_ids_share_a_counter_that_failed_adds_use_too(host):
    assert await host.add_sensor("counter", {"start": 1}) == "sensor-1"
    with pytest.raises(PluginError, match=r"^unknown sensor 'queued'; the plugin has: counter$"):
        await host.add_sensor("queued")
    with pytest.raises(PluginError, match=r"^invalid params: start: Field required$"):
        await host.add_sensor("counter")
    assert await host.add_actuator("queued") == "actuator-4"


async def test_a_signal_sees_its_surroundings(host):
    await host.add_sensor("counter", {"start": "5"}, "Roof")
    sensor = host.plugin.last
    assert (sensor.plugin, sensor.clock, sensor.params.start) == (host.plugin, host.plugin.clock, 5)
    assert (sensor.signal.id, sensor.signal.label) == ("sensor-1", "Roof")
    await host.add_sensor("counter", {"start": 5})
    assert host.plugin.last.signal.label == ""


async def test_a_signal_whose_start_fails_is_disposed(host):
    with pytest.raises(PluginError, match=r"^too low$"):
        await host.add_sensor("counter", {"start": -1})
    assert host.plugin.last.disposed


async def test_values_are_the_whole_history_as_given(host):
    counter = await host.add_sensor("counter", {"start": 1})
    await host.plugin.clock.advance(2)
    assert host.values(counter) == numbers(1, 1, 2)
    assert host.sent[1] == {"type": "emit", "signal_id": counter, "value": Value.number(1)}


async def test_next_subscribes_when_called_and_sees_only_later_emits(host):
    counter = await host.add_sensor("counter", {"start": 9})
    coming = host.next(counter)
    await host.plugin.clock.advance(3)
    assert await coming == Value.number(1)
    with pytest.raises(WaitTimeout, match="within 10 ms"):
        await host.next(counter, timeout=0.01)
    assert await host.plugin.clock.run(host.next(counter)) == Value.number(4)


async def test_remove_disposes_and_later_emits_do_nothing(host):
    counter = await host.add_sensor("counter", {"start": 9})
    await host.remove(counter)
    await host.remove(counter)
    await host.remove("sensor-99")
    host.plugin.last.emit(Value.number(1))
    await host.plugin.clock.advance(3)
    assert host.values(counter) == numbers(9)


async def test_mistakes_are_named(host):
    counter = await host.add_sensor("counter", {"start": 9})
    with pytest.raises(UsageError, match="'counter' is not an id that add_sensor"):
        host.values("counter")
    with pytest.raises(UsageError, match=r"emit\(\) takes a Value"):
        host.plugin.last.emit(5)
    with pytest.raises(UsageError, match=r"actuate\(\) takes a Value"):
        host.actuate(counter, True)
    for signal_id in (counter, "actuator-9"):
        with pytest.raises(PluginError, match=f"{signal_id} is not an actuator"):
            await host.actuate(signal_id, Value.null())


async def test_a_command_is_converted_to_what_the_actuator_accepts(host):
    host.plugin.gate.set()
    await host.actuate(await host.add_actuator("queued"), Value.string("50%"))
    await host.actuate(await host.add_actuator("latest"), Value.string("50%"), replayed=True)
    assert host.plugin.runs == [(Value.string("50%"), False), "done", (Value.number(0.5), True), "done"]


async def test_queue_runs_all_in_order_without_overlap(host):
    queued = await host.add_actuator("queued")
    calls = [host.actuate(queued, Value.string(text)) for text in ("a", "bad", "c")]
    await host.plugin.clock.advance(0)
    assert len(host.plugin.runs) == 1
    host.plugin.gate.set()
    assert await outcomes(*reversed(calls)) == [None, "the relay is stuck", None]
    assert [run if run == "done" else run[0].value for run in host.plugin.runs] == [
        *("a", "done", "bad", "done", "c", "done")
    ]


async def test_latest_evicts_only_the_waiting_command(host):
    latest = await host.add_actuator("latest")
    running, evicted, newest = (host.actuate(latest, value) for value in numbers(1, 2, 3))
    assert await outcomes(evicted) == ["skipped: a newer value arrived before this one ran"]
    host.plugin.gate.set()
    assert await outcomes(running, newest) == [None, None]
    assert host.plugin.runs == [(Value.number(1), False), "done", (Value.number(3), False), "done"]


async def test_removal_fails_waiting_commands_and_lets_the_running_one_finish(host):
    queued = await host.add_actuator("queued")
    running, *waiting = (host.actuate(queued, value) for value in numbers(1, 2, 3))
    await host.remove(queued)
    assert await outcomes(*waiting) == ["the actuator was removed"] * 2
    host.plugin.gate.set()
    await running
    assert host.plugin.runs == [(Value.number(1), False), "done"]


async def test_a_cause_follows_its_run_into_tasks_and_timers(host):
    echo = await host.add_actuator("echo")
    await asyncio.gather(
        host.actuate(echo, Value.number(1), cause_id="c1"), host.actuate(echo, Value.number(2))
    )
    await host.plugin.clock.advance(1)
    causes = [(m["type"], m.get("cause_id", "absent")) for m in host.sent if m["type"] in ("emit", "log")]
    assert causes == [
        *(("emit", "c1"), ("log", "c1"), ("emit", "absent"), ("log", "absent")),
        *(("emit", "c1"), ("emit", "absent")),
    ]
