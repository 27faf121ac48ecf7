import subprocess
import sys
import textwrap

import pytest

HEAD = """
import asyncio, aiohttp, pytest
from fakelan_harness import *

stopped = []

class Sample(Plugin):
    def stop(self):
        stopped.append(self)

class Leaky(Plugin):
    def start(self):
        self.clock.after(60, print)

class Broken(Plugin):
    @hook("tool.call")
    def check(self, event, next):
        raise ValueError("typo")
"""


@pytest.fixture
def run(pytester):
    def run(source, mode="auto"):
        pytester.makeini(
            f"[pytest]\nasyncio_mode = {mode}\nasyncio_default_fixture_loop_scope = function\n"
            "fakelan_events = tool.call\nfakelan_operations = fs.read\n"
        )
        pytester.makepyfile(HEAD + textwrap.dedent(source))
        return pytester.runpytest_subprocess(
            "-p", "no:cacheprovider", "-p", "no:hypothesispytest", timeout=60
        )

    return run


def test_hosts_are_stopped_however_the_test_ends(run):
    result = run("""
        @pytest.fixture
        async def host(start_host):
            return await start_host(Sample)

        @pytest.fixture
        def broken():
            raise RuntimeError

        async def test_passes(start_host):
            await start_host(Sample)

        class TestInAClass:
            async def test_fails(self, host, clock):
                assert False

        async def test_never_runs(host, broken):
            pass

        def test_is_not_async(host):
            pass

        async def test_takes_time_to_stop(start_host, clock):
            class Slow(Sample):
                async def stop(self):
                    await asyncio.sleep(30)
                    super().stop()
            await start_host(Slow)

        def test_all_were_stopped():
            assert len(stopped) == 5
    """)
    result.assert_outcomes(passed=4, failed=1, errors=1, warnings=0)


def test_problems_fail_the_test_itself_with_a_report(run):
    result = run("""
        async def test_leak(start_host):
            host = await start_host(Leaky)
            host.plugin.log.warn("no answer", {"tries": 3})
            host.plugin.set_status("degraded", "away")

        async def test_skip(hook_chain):
            hook_chain.on("tool.call", lambda event: "ran")
            await hook_chain.load(Broken)
            assert await hook_chain.fire("tool.call") == "ran"

        async def test_never_stopped():
            host = await PluginTestHost.start(Sample)
            with pytest.raises(PluginError):
                host.plugin.log.info("text", lambda: 1)

        async def test_traffic(start_host, lan):
            plug = lan.add({"http": [{"when": "GET /status", "reply": {"text": "ok"}}]}, name="plug")
            host = await start_host(Sample)
            host.plugin.log.info("before")
            async with aiohttp.request("GET", plug.url + "/status"):
                host.plugin.set_status("degraded", "after")
            assert False
    """)
    result.assert_outcomes(failed=4)
    result.stdout.fnmatch_lines(
        [
            "E*Leaky: left behind a timer: print*",
            "*- plugin host -*",
            "*Leaky  warn: no answer  {'tries': 3}",
            "*Leaky  status degraded: away",
            "E*Broken.check was skipped on tool.call: typo",
            "*Broken.check  skipped on tool.call: typo",
            "E*Sample: a log message holds data that can't leave the process*",
            "*- fakelan traffic -*",
            "*Sample*info: before",
            "*plug*GET /status*",
            "*Sample*status degraded: after",
        ]
    )


def test_a_chain_test_has_a_limit_that_it_can_change(run):
    result = run("""
        def test_default(hook_chain):
            assert (hook_chain.timeout, hook_chain.events) == (5, ("tool.call",))

        @pytest.mark.hook_chain(timeout=0.1)
        async def test_hangs(hook_chain, clock):
            await asyncio.sleep(1)

        @pytest.mark.hook_chain(timeout=0.1)
        async def test_with_no_chain_has_no_limit(start_host):
            await asyncio.sleep(0.2)

        @pytest.mark.hook_chain(timeout=20)
        async def test_own_timeout(hook_chain):
            raise TimeoutError("mine")

        @pytest.mark.hook_chain(teir="user")
        def test_typo(hook_chain):
            pass
    """)
    result.assert_outcomes(passed=2, failed=2, errors=1)
    result.stdout.fnmatch_lines(
        ["*marker takes the keywords*", "E*the test passed its limit of 0.1 s*", "E*TimeoutError: mine"]
    )


def test_the_fixtures_work_under_anyio(run):
    source = """
        pytestmark = pytest.mark.anyio

        @pytest.fixture
        def anyio_backend():
            return "asyncio"

        @pytest.fixture
        async def host(start_host):
            return await start_host(Sample)

        async def test_clean(host, clock):
            await clock.advance(5)

        async def test_leak(start_host):
            assert stopped
            await start_host(Leaky)
    """
    run(source, mode="strict").assert_outcomes(passed=1, failed=1)


def test_the_plugin_imports_nothing_heavy():
    code = (
        "import sys, pytest; before = set(sys.modules); import fakelan_harness.pytest_plugin;"
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["fakelan_harness", "fakelan_harness._report", "fakelan_harness.pytest_plugin"]
