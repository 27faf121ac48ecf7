"""The host runs code that was not written on `Plugin`."""

import asyncio
import logging
from contextlib import asynccontextmanager

import aiohttp
import anyio
import pytest

from fakelan_harness import Plugin, PluginError, PluginFailure, PluginTestHost

METER = {"http": [{"when": "GET /status", "reply": {"json": {"watts": 7}}}]}


async def poll(url, readings):
    async with aiohttp.ClientSession(url) as session:
        while True:
            await asyncio.sleep(60)
            async with session.get("/status") as reply:
                readings.append((await reply.json())["watts"])


class Poller:
    def __init__(self, url, readings):
        self.url, self.readings = url, readings

    def start(self):
        self.task = asyncio.create_task(poll(self.url, self.readings))

    async def stop(self):
        self.task.cancel()


@asynccontextmanager
async def polling(url, readings):
    async with anyio.create_task_group() as group:  # which must be left by the task that entered it
        group.start_soon(poll, url, readings)
        yield "entered"
        group.cancel_scope.cancel()


@pytest.mark.parametrize("built", [False, True], ids=["with a config", "built by the test"])
@pytest.mark.parametrize(("target", "kind"), [(Poller, Poller), (polling, str), (poll, type(None))])
async def test_each_kind_polls_on_the_clock_until_it_is_stopped(lan, clock, start_host, target, kind, built):
    config = {"url": lan.add(METER).url, "readings": []}
    host = await (start_host(target(**config)) if built else start_host(target, config))
    await clock.advance(180)
    await host.stop()
    await clock.advance(180)
    assert config["readings"] == [7, 7, 7]
    assert type(host.plugin) is kind


async def test_what_a_plain_object_leaves_behind_is_named_after_it():
    class Forgetful(Poller):
        def stop(self):
            pass

    with pytest.raises(PluginFailure, match="Forgetful: left behind a task: poll at"):
        async with PluginTestHost.start(Forgetful("http://127.0.0.1:1", [])):
            pass


@pytest.mark.parametrize(("method", "error"), [("start", PluginError), ("stop", PluginFailure)])
async def test_an_error_in_start_or_stop_fails(method, error):
    broken = type(
        "Broken", (), {"start": lambda self: None, "stop": lambda self: None, method: lambda self: 1 / 0}
    )
    with pytest.raises(error, match="division by zero"):
        async with PluginTestHost.start(broken):
            pass


async def test_a_daemon_that_crashes_stops_the_advance_there(clock, start_host):
    async def daemon():
        await asyncio.sleep(90)
        raise KeyError("watts")

    start = clock.now()
    await start_host(daemon)
    with pytest.raises(KeyError, match="watts"):
        await clock.advance(3600)
    assert clock.now() - start == 90


async def test_its_logging_joins_the_timeline_and_the_tests_own_does_not(lan, start_host):
    async def daemon():
        logging.getLogger("meter").warning("no answer from %s", "plug")
        await asyncio.to_thread(logging.getLogger("meter").error, "from a thread")

    host = await start_host(daemon)
    logging.getLogger("meter").warning("the test's")
    await host.wait_for("log", level="error")
    assert [log["message"] for log in host.logs] == ["no answer from plug", "from a thread"]
    assert "warn: no answer from plug" in lan.report()


@pytest.mark.parametrize(
    ("target", "config", "text"),
    [
        (42, None, "an object with start and stop, an async context manager or a coroutine function, not 42"),
        (Poller("", []), {"url": ""}, "Poller is built already"),
        (Poller, {"uri": "", "readings": []}, "unexpected keyword argument 'uri'"),
        (Plugin(), None, "pass the class, Plugin"),
    ],
)
async def test_refusals(start_host, target, config, text):
    with pytest.raises(PluginError, match=text):
        await start_host(target, config)
