import asyncio
from typing import Any

import pytest
from pydantic import BaseModel

from fakelan_harness import Action, Plugin, PluginError, TestClock

NOTICE = {"kind": "notice", "tone": "ok", "text": "Paired"}


class Give(Action):
    id = "give"

    class Input(BaseModel):
        result: Any

    def run(self, input):
        self.plugin.objects.append(self)
        if input.result == "raise":
            raise ValueError("no")
        return input.result


class Update(Action):
    id, label = "update", "Firmware update"

    async def run(self, input):
        self.progress("first", -1)
        self.progress("merged away", 0.2)
        self.progress("second", 7)
        await asyncio.sleep(1)
        self.progress("third")
        self.progress("dropped")


class Sample(Plugin):
    actions = [Give, Update]

    def __init__(self):
        self.objects = []


@pytest.fixture
async def host(start_host):
    return await start_host(Sample, clock=TestClock())


def progress(host):
    return [message for message in host.sent if message["type"] == "action.progress"]


@pytest.mark.parametrize(
    ("result", "message"),
    [(None, None), ("done", "done"), ({"message": "m", "panel": NOTICE}, "m"), ({"panel": NOTICE}, None)],
)
async def test_answers(host, start_host, result, message):
    assert await host.action_answer("give", {"result": result}) == result
    assert await host.action("give", {"result": result}) == message
    older = await start_host(Sample, host_features=[], clock=host.plugin.clock)
    assert await older.action_answer("give", {"result": result}) == message


async def test_messages_are_clipped(host):
    for result in ("m" * 2001, {"message": "m" * 2001}):
        assert await host.action("give", {"result": result}) == "m" * 2000


async def test_each_run_has_a_fresh_object_that_is_disposed(host):
    await host.action("give", {"result": None})
    with pytest.raises(PluginError, match=r"^no$"):
        await host.action("give", {"result": "raise"})
    first, second = host.plugin.objects
    assert first is not second
    assert first.disposed
    assert second.disposed


@pytest.mark.parametrize(
    ("action", "input", "error"),
    [
        ("nope", {}, "unknown action 'nope'; the plugin has: give, update"),
        ("give", {}, "^invalid input: result: Field required$"),
        ("give", {"result": 5}, "an action returns text"),
        ("give", {"result": {"mesage": "typo"}}, "an action returns text"),
        ("give", {"result": {"panel": {"kind": "notice"}}}, "invalid panel"),
    ],
)
async def test_refusals(host, action, input, error):
    with pytest.raises(PluginError, match=error):
        await host.action(action, input)


async def test_one_action_runs_at_a_time(host):
    update = host.action("update")
    with pytest.raises(PluginError, match=r"^Firmware update is still running$"):
        await host.action("give", {"result": None})
    await host.plugin.clock.run(update)
    assert await host.action("give", {"result": "free"}) == "free"


async def test_progress_is_clamped_throttled_and_dropped_at_the_end(host):
    update, clock = host.action("update"), host.plugin.clock
    await clock.advance(0.249)
    assert progress(host) == [{"type": "action.progress", "request_id": 1, "text": "first", "fraction": 0}]
    await clock.advance(0.001)
    assert len(progress(host)) == 2
    await clock.advance(10)
    await update
    assert [(m["text"], m.get("fraction")) for m in progress(host)][1:] == [("second", 1), ("third", None)]


async def test_an_older_host_gets_no_progress(start_host):
    host = await start_host(Sample, host_features=[], clock=(clock := TestClock()))
    await clock.run(host.action("update"))
    assert progress(host) == []
