import asyncio
import math

import pytest

from fakelan_harness import Plugin, PluginError, TestClock, Value, WatchedValue

LAMP = {"id": "lamp", "topic": "hall/lamp", "label": "Lamp", "value_type": "boolean"}
ON = {"signal_id": "lamp", "value": Value.boolean(True)}


class Sample(Plugin):
    watches = {"label": "Signals to publish"}

    def __init__(self):
        self.calls = []

    def watch_changed(self):
        self.calls.append([signal.topic for signal in self.watched_signals.values()])

    async def watched(self, values, dropped):
        self.calls.append((values, dropped))
        if dropped:
            await asyncio.sleep(1)
            raise ValueError("lost some")


@pytest.fixture
async def host(start_host):
    return await start_host(Sample, clock=TestClock(100))


async def test_the_list_is_replaced_before_the_plugin_is_told(host):
    assert host.plugin.watched_signals == {}
    await host.watch_signals([LAMP])
    assert host.plugin.watched_signals["lamp"].value_type == "boolean"
    await host.watch_signals([LAMP | {"id": "b", "topic": "b"}])
    assert host.plugin.calls == [["hall/lamp"], ["b"]]


async def test_values_get_their_defaults_and_are_acknowledged(host):
    await host.push_values(
        [ON, ON | {"ts": 5, "kind": "command", "value": {"type": "boolean", "value": True}}]
    )
    assert host.plugin.calls == [
        ([WatchedValue(**ON, ts=100, kind="state"), WatchedValue(**ON, ts=5, kind="command")], 0)
    ]
    assert {"type": "watch.ack", "seq": 1} in host.sent


@pytest.mark.parametrize(
    "bad",
    [{"value": {"type": "number", "value": math.nan}}, {"value": 1}, {"ts": math.nan}, {"kind": "other"}],
)
async def test_bad_values_are_refused(host, bad):
    with pytest.raises(PluginError, match=r"^invalid watched values: values\.0\."):
        await host.push_values([ON | bad])
    assert host.plugin.calls == []


async def test_callbacks_keep_their_order_and_their_errors_are_logged(host):
    calls = asyncio.gather(host.push_values([], dropped=3), host.watch_signals([]), host.push_values([]))
    await host.plugin.clock.advance(0.5)
    assert host.plugin.calls == [([], 3)]
    await host.plugin.clock.run(calls)
    assert host.plugin.calls == [([], 3), [], ([], 0)]
    assert [(log["level"], log["message"]) for log in host.logs] == [("error", "watched failed: lost some")]


async def test_a_plugin_must_declare_that_it_watches(start_host):
    with pytest.raises(PluginError, match="Plugin declares no watches"):
        await (await start_host(Plugin)).watch_signals([LAMP])
