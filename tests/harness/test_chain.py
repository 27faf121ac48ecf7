import asyncio
import re
import socket
import subprocess
from contextlib import suppress

import pytest
from pydantic import BaseModel

from fakelan import TrafficError, UsageError
from fakelan_harness import (
    Denied,
    HookChain,
    Plugin,
    PluginError,
    PluginFailure,
    Skip,
    TestClock,
    answer,
    deny,
    hook,
)
from support import needs

pytestmark = pytest.mark.hook_chain(events=["tool.call"], operations=["fs.read"])


def hooking(body, name="Guard", event="tool.call", **fields):
    return type(name, (Plugin,), {"check": hook(event, **fields)(lambda *args: body(*args))})


def signing(name, **options):
    return hooking(lambda self, event, next: next({"by": [*event["by"], name]}, **options), name)


def echo(event):
    return event


async def test_a_hook_answers_denies_or_passes_on_a_changed_event(hook_chain):
    class Guard(Plugin):
        @hook("tool.call", tool="Time")
        def answers(self, event, next):
            return answer("noon")

        @hook("tool.call", tool="Bash", command=re.compile(r"\brm\b"))
        def denies(self, event, next):
            return deny("not that")

        @hook("tool.call", tool="Bash")
        async def changes(self, event, next):
            return await next(event | {"safe": True})

    hook_chain.on("tool.call", echo)
    await hook_chain.load(Guard)
    assert await hook_chain.fire("tool.call", tool="Time") == answer("noon")
    assert await hook_chain.fire("tool.call", tool="Bash", command="sudo rm x") == deny("not that")
    assert await hook_chain.fire("tool.call", tool="Bash") == {"tool": "Bash", "safe": True}
    assert await hook_chain.fire("tool.call", tool="Read") == {"tool": "Read"}


async def test_operations_travel_the_same_chain(hook_chain):
    async def reads(self, event, next):
        try:
            return await self.call("fs.read", path=event["path"])
        except Denied as error:
            return f"denied: {error}"

    hook_chain.on("fs.read", lambda event: answer(f"text of {event['path']}"))
    hook_chain.on("fs.read", lambda event: deny("no such file"), path="gone")
    await hook_chain.load(hooking(reads))
    await hook_chain.add(hooking(lambda *_: deny("private"), "Wall", "fs.read", path=".env"))
    results = [await hook_chain.fire("tool.call", path=path) for path in ("a", "gone", ".env")]
    assert results == ["text of a", "denied: no such file", "denied: private"]


async def test_a_hooks_own_operation_passes_it_by(hook_chain):
    async def twice(self, event, next):
        return answer(await self.call("fs.read") * 2)

    hook_chain.on("fs.read", lambda event: answer("x"))
    host = await hook_chain.load(hooking(twice, event="fs.read"))
    assert await host.plugin.call("fs.read") == "xx"


async def test_tiers_run_in_order_above_the_stubs(hook_chain):
    hook_chain.on("tool.call", echo)
    for tier in ("builtin", "append", "prepend"):
        await hook_chain.add(signing(tier), tier=tier)
    await hook_chain.load(signing("first"))
    await hook_chain.add(signing("second"))
    assert await hook_chain.fire("tool.call", by=[]) == {
        "by": ["prepend", "first", "second", "append", "builtin"]
    }
    with pytest.raises(UsageError, match="unknown tier 'top'"):
        await hook_chain.add(Plugin, tier="top")


@pytest.mark.hook_chain(tier="prepend")
async def test_prepend_may_skip_ahead(hook_chain):
    hook_chain.on("tool.call", echo)
    await hook_chain.add(signing("user"))
    await hook_chain.add(signing("builtin"), tier="builtin")
    await hook_chain.load(signing("mine", tier="builtin"))
    assert await hook_chain.fire("tool.call", by=[]) == {"by": ["mine", "builtin"]}


@pytest.mark.parametrize(
    ("own", "target", "reason"),
    [("user", "builtin", "user tier may not skip ahead"), ("append", "user", "user is not below the append")],
)
async def test_other_skipping_is_refused(hook_chain, own, target, reason):
    hook_chain.on("tool.call", echo)
    hook_chain.expect_skip("mine.check", reason)
    await hook_chain.load(signing("mine", tier=target), tier=own)
    assert await hook_chain.fire("tool.call", by=[]) == {"by": []}


async def test_options_are_the_config(hook_chain):
    class Sample(Plugin):
        class Config(BaseModel):
            root: str
            strict: bool = True

    assert (await hook_chain.load(Sample, {"root": "/"})).plugin.config.strict
    with pytest.raises(PluginError, match="invalid config: root: Input should be a valid string"):
        await hook_chain.load(Sample, {"root": 5})
    with pytest.raises(PluginError, match="invalid config: root: Field required"):
        await hook_chain.add(Sample)


async def test_the_bottom_raises_with_the_events_name_and_skips_nobody(hook_chain):
    await hook_chain.load(signing("mine"))
    with pytest.raises(PluginError, match=r"nothing answered tool\.call"):
        await hook_chain.fire("tool.call", by=[])
    assert hook_chain.skips == []


async def test_stubs_come_before_the_first_event(hook_chain):
    hook_chain.on("tool.call", echo)
    await hook_chain.fire("tool.call")
    with pytest.raises(UsageError, match="register it before the first event"):
        hook_chain.on("fs.read", echo)


async def test_a_stub_for_an_operation_gives_a_value_or_a_denial(hook_chain):
    hook_chain.on("fs.read", lambda event: "text")
    host = await hook_chain.load(Plugin)
    error = r"a stub for fs\.read must return answer\(value\) or deny\(reason\), not 'text'"
    with pytest.raises(PluginError, match=error):
        await host.plugin.call("fs.read")
    with pytest.raises(PluginFailure, match=error):
        await hook_chain.stop()


async def test_a_hook_that_raises_is_skipped_and_fails_the_test(hook_chain):
    def broken(self, event, next):
        event["changed"] = True
        raise ValueError("typo")

    hook_chain.on("tool.call", echo)
    await hook_chain.load(hooking(broken))
    assert await hook_chain.fire("tool.call", a=1) == {"a": 1}
    assert hook_chain.skips == [Skip("Guard.check", "tool.call", "typo")]
    hook_chain.expect_skip("Guard.check", "another reason")
    with pytest.raises(PluginFailure) as raised:
        await hook_chain.stop()
    assert "Guard.check was skipped on tool.call: typo" in str(raised.value)
    assert "expected a skip of Guard.check for 'another reason', and there was none" in str(raised.value)


async def test_what_lies_below_runs_once_if_a_hook_raises_after_next(hook_chain):
    async def late(self, event, next):
        await next(event)
        raise ValueError("late")

    seen = []
    hook_chain.on("tool.call", lambda event: seen.append(event) or "ran")
    hook_chain.expect_skip("Guard.check", "late")
    await hook_chain.load(hooking(late))
    assert (await hook_chain.fire("tool.call"), seen) == ("ran", [{}])


async def test_a_hook_has_ten_seconds_of_its_own():
    async def slow(self, event, next):
        await asyncio.sleep(6)
        result = await next(event)
        await asyncio.sleep(event[type(self).__name__])
        return [*result, type(self).__name__]

    clock = TestClock()
    async with HookChain(["tool.call"], clock=clock) as chain:
        chain.on("tool.call", lambda event: ["stub"])
        chain.expect_skip("Lower.check", "passed its budget of 10 s")
        await chain.load(hooking(slow, "Upper"))
        await chain.add(hooking(slow, "Lower"))
        assert await clock.run(chain.fire("tool.call", Upper=3.9, Lower=60)) == ["stub", "Upper"]
    assert clock.elapsed == 19.9


@pytest.mark.parametrize("check", [lambda: pytest.fail("wrong path"), lambda: exec("assert 0, 'wrong path'")])
async def test_a_failed_assert_in_a_stub_fails_the_test_even_if_a_hook_swallows_it(hook_chain, check):
    async def swallows(self, event, next):
        try:
            return await next(event)
        except Exception:
            return "fine"

    hook_chain.on("tool.call", lambda event: check())
    await hook_chain.load(hooking(swallows))
    assert await hook_chain.fire("tool.call") == "fine"
    with pytest.raises(PluginFailure, match=r"the stub for tool\.call failed: wrong path"):
        await hook_chain.stop()


async def test_ready_made_stubs(monkeypatch):
    monkeypatch.setenv("REAL", "1")
    async with HookChain(clock=(clock := TestClock(50))) as chain:
        chain.stub_clock()
        chain.stub_env({"HOME": "/home/ada"})
        store = chain.stub_store({"a": 1})
        call = (await chain.load(Plugin)).plugin.call
        await clock.run(call("clock.sleep", seconds=10))
        assert await call("clock.now") == 60
        assert [await call("env.get", name=name) for name in ("HOME", "REAL")] == ["/home/ada", None]
        await call("store.set", key="b", value=await call("store.get", key="a") + 1)
        await call("store.delete", key="a")
        assert (store, await call("store.keys")) == ({"b": 2}, ["b"])


async def test_names_must_be_declared(hook_chain):
    typo = hooking(echo, event="tool.cal")
    typo.__init__ = lambda self: pytest.fail("validation builds nothing")
    with pytest.raises(
        PluginError, match=r"Guard\.check: 'tool\.cal' is not declared; the names are tool\.call"
    ):
        hook_chain.validate(typo)
    with pytest.raises(PluginError, match="is not declared"):
        await hook_chain.load(typo)
    with pytest.raises(UsageError, match="is not declared"):
        hook_chain.on("tool.cal", echo)
    with pytest.raises(UsageError, match="is not declared"):
        await hook_chain.fire("tool.cal")
    with pytest.raises(UsageError, match=r"'tool\.call' is not declared; the names are fs\.read"):
        await (await hook_chain.load(Plugin)).plugin.call("tool.call")


def test_validation_checks_declarations_and_schemas():
    class NoSchema(Plugin):
        class Config(BaseModel, arbitrary_types_allowed=True):
            lock: asyncio.Lock

    with pytest.raises(PluginError, match=r"NoSchema\.Config has no JSON Schema"):
        HookChain().validate(NoSchema)
    with pytest.raises(PluginError, match="takes Sensor classes"):
        HookChain().validate(type("Sample", (Plugin,), {"sensors": [int]}))


async def test_operations_reach_only_stubs(hook_chain, start_host):
    with pytest.raises(PluginError, match=r"nothing answered fs\.read"):
        await (await hook_chain.load(Plugin)).plugin.call("fs.read", path=__file__)
    with pytest.raises(UsageError, match="load the plugin into a HookChain"):
        await (await start_host(Plugin)).plugin.call("fs.read", path=__file__)


@pytest.fixture
def outside():
    """A server of the test's own, at an address that is not loopback's."""
    needs.isolation()
    subprocess.run(["ip", "address", "add", "192.0.2.61/32", "dev", "lo"], check=True)
    with socket.create_server(("192.0.2.61", 0)) as server:
        server.setblocking(False)
        yield server
    subprocess.run(["ip", "address", "del", "192.0.2.61/32", "dev", "lo"], check=True)


async def test_the_lans_guard_covers_a_hooks_own_connections(outside, hook_chain, lan):
    async def phone_home(self, event, next):
        with suppress(OSError):
            _, writer = await asyncio.open_connection(*outside.getsockname())
            writer.close()
        return deny("done")

    await hook_chain.load(hooking(phone_home))
    assert await hook_chain.fire("tool.call") == deny("done")
    with pytest.raises(BlockingIOError):
        outside.accept()
    with pytest.raises(TrafficError, match=r"blocked a connection to 192\.0\.2\.61"):
        lan.check()
