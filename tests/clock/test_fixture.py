"""The `clock` fixture in other people's projects, under each async plugin."""

import asyncio

import pytest

import fakelan
from support.needs import library

PLUGINS = {
    "asyncio-auto": ("-p no:anyio -o asyncio_mode=auto", "fixture = pytest.fixture"),
    "asyncio-strict": (
        "-o asyncio_mode=strict",
        "from pytest_asyncio import fixture; pytestmark = pytest.mark.asyncio",
    ),
    "anyio": (
        "-p no:asyncio",
        "fixture = pytest.fixture; pytestmark = pytest.mark.anyio\n"
        "@pytest.fixture(scope='module')\ndef anyio_backend(): return 'asyncio'",
    ),
}


@pytest.fixture(autouse=True)
def project(pytester):
    pytester.makeini(
        "[pytest]\naddopts = -p no:looptime_plugin\nasyncio_default_fixture_loop_scope = function"
    )


@pytest.fixture(params=PLUGINS)
def run(request, pytester):
    options, header = PLUGINS[request.param]

    def run(source):
        pytester.makepyfile(f"import asyncio, anyio, fakelan, pytest\n{header}\n{source}")
        return pytester.runpytest(*options.split(), "--tb=short")

    return run


def test_the_loop_is_on_the_clock_from_the_first_line_and_restored_afterwards(run):
    run("""
@fixture
async def ticks():
    loop, seen = asyncio.get_running_loop(), []
    began = loop.time()
    loop.call_later(60, lambda: seen.append(loop.time() - began))
    yield seen
    assert "time" not in vars(loop)
    await asyncio.sleep(0.001)

async def test_first_line(clock):
    assert asyncio.get_running_loop().time() == clock.monotonic()

async def test_a_fixture_named_before_the_clock(ticks, clock):
    await clock.advance(60)
    assert ticks == [60]

async def test_anyio_timeouts(clock):
    async def wait():
        with anyio.fail_after(0.1 + 0.2):
            await anyio.sleep_forever()
    with pytest.raises(TimeoutError):
        await clock.run(wait())
    assert clock.elapsed == 0.3

class TestInAClass:
    @fixture
    async def moved(self, clock):
        self.answer = await clock.run(asyncio.sleep(5, 42))

    async def test_method(self, moved, clock):
        assert (self.answer, clock.elapsed) == (42, 5)

class TestAnotherStart:
    @pytest.fixture
    def clock(self):
        return fakelan.TestClock("1970-01-02")

    async def test_it(self, clock):
        assert asyncio.get_running_loop().time() == clock.monotonic()
        assert clock.now() == 86400

class TestAnUnrelatedFixtureOfThatName:
    @pytest.fixture
    def clock(self):
        return "sundial"

    async def test_it(self, ticks, clock):
        assert "time" not in vars(asyncio.get_running_loop())
""").assert_outcomes(passed=6)


def test_a_sleep_that_nobody_advances_fails_that_test_alone(run):
    result = run("""
async def test_forgot(clock):
    clock.stall_timeout = 0.1
    await asyncio.sleep(30)

async def test_next(clock):
    await clock.run(asyncio.sleep(30))
""")
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(
        ["*the test *while the clock stands still*clock.run(*", "*timer: in 30 s, wakes test_forgot at *"]
    )


def test_hypothesis_tests_are_on_the_clock(run):
    run("""
from hypothesis import HealthCheck, given, settings, strategies

@settings(max_examples=3, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(delay=strategies.integers(0, 100))
async def test_it(clock, delay):
    began = asyncio.get_running_loop().time()
    await clock.run(asyncio.sleep(delay))
    assert clock.monotonic() - began == delay
""").assert_outcomes(passed=1)


def test_a_loop_that_tests_share_gets_real_time_back(pytester):
    pytester.makepyfile("""
        import asyncio, pytest
        pytestmark = pytest.mark.asyncio(loop_scope="module")
        loops = []

        @pytest.mark.parametrize("again", range(2))
        async def test_virtual(clock, again):
            loops.append(asyncio.get_running_loop())
            await clock.run(asyncio.sleep(3600))
            assert clock.elapsed == 3600

        async def test_real():
            assert loops == [asyncio.get_running_loop()] * 2
            assert "time" not in vars(loops[0])
            await asyncio.sleep(0.001)
    """)
    pytester.runpytest().assert_outcomes(passed=3)


@pytest.mark.parametrize(
    ("backend", "refusal"),
    [
        pytest.param("trio", "trio", marks=pytest.mark.wine_defect("Trio needs SIO_BASE_HANDLE and its kin")),
        pytest.param(
            ("asyncio", {"use_uvloop": True}), "uvloop.Loop", marks=pytest.mark.posix_only("uvloop")
        ),
    ],
)
def test_other_loops_are_refused_before_the_first_line(pytester, backend, refusal):
    library(refusal.partition(".")[0])
    pytester.makepyfile(f"""
        import pytest

        @pytest.fixture
        def anyio_backend():
            return {backend!r}

        @pytest.mark.anyio
        async def test_it(clock):
            pass
    """)
    result = pytester.runpytest_subprocess("-p", "no:asyncio", timeout=60)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"E *UsageError: the test clock can't drive {refusal}: run this test on *"])


@pytest.fixture
async def ticks_in_teardown(clock):
    ticks = []
    yield ticks
    ticks.clear()
    await asyncio.sleep(0.005)  # real time, in which the interval would be due first
    assert ticks == []


async def test_an_interval_ends_with_the_test(clock, ticks_in_teardown):
    clock.every(0.001, lambda: ticks_in_teardown.append(clock.elapsed))
    await clock.advance(0.002)
    assert ticks_in_teardown == [0.001, 0.002]


def test_a_callback_that_fails_after_the_last_advance_fails_the_test(pytester):
    pytester.makepyfile("""
        import asyncio

        async def test_it(clock):
            trigger = asyncio.Future()
            clock.after(1, lambda: trigger)
            await clock.advance(1)
            trigger.set_exception(KeyError("late"))
            await asyncio.sleep(0)
    """)
    result = pytester.runpytest_subprocess("-o", "asyncio_mode=auto", "-p", "no:hypothesispytest", timeout=60)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*KeyError: 'late'"])


def test_a_clock_that_comes_after_the_lan_is_refused(lan, request):
    with pytest.raises(fakelan.UsageError, match="ask for `clock` before it"):
        request.getfixturevalue("clock")
