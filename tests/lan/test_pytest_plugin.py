import sys
from importlib.machinery import SourceFileLoader

import pytest

PRELUDE = """
import contextlib, pytest, requests, fakelan

def swallow(url):
    with contextlib.suppress(Exception):
        requests.get(url)
"""


@pytest.fixture
def run(pytester):
    pytester.makefile(".json", **{"test/fixtures/plug/status": "{}"})

    def run(body, *options):
        pytester.makepyfile(test_it=PRELUDE + body)
        return pytester.runpytest_subprocess("-p", "no:cacheprovider", *options)

    return run


def test_problems_fail_the_test_itself_and_explain_themselves(run):
    result = run("""
def test_unmatched(lan):
    swallow(lan.add("plug").url + "/stats")

def test_handler(lan):
    def broken(request):
        return 1 / 0
    plug = lan.add("plug")
    plug.on("GET /status").call(broken)
    swallow(plug.url + "/status")

def test_handler_that_fails_the_test(lan):
    plug = lan.add("plug")
    plug.on().call(lambda request: pytest.fail("not this"))
    swallow(plug.url)

def test_own_assert(lan):
    plug = lan.add("plug")
    lan.log("mine", "about to ask")
    swallow(plug.url + "/status")
    assert requests.get(plug.url + "/nope").ok

def test_expected(lan):
    lan.expect_unmatched("GET /probe")
    swallow(lan.add("plug").url + "/probe")

def test_another_than_expected(lan):
    lan.expect_unmatched("GET /probe")
    swallow(lan.add("plug").url + "/other")
""", "--fakelan-seed=7")  # fmt: skip
    result.assert_outcomes(passed=1, failed=5)
    result.stdout.fnmatch_lines(
        [
            "*plug: no rule for GET /stats",
            "*closest: test/fixtures/plug/status.json",
            "*path: expected /status, got /stats",
            "*the rule at test_it.py:* failed on GET /status",
            "*return 1 / 0",
            "*ZeroDivisionError*",
            "*not this",
            "E *assert False",
            "E *no rule for GET /nope",
            "*- fakelan traffic -*",
            "seed 7; plug at http://127.0.0.1:*",
            "* mine about to ask",
            "* plug http GET /status -> 200 {}",
            "* plug http GET /nope -> 404 *[[]UNMATCHED[]]",
        ]
    )


def test_a_message_in_teardown_counts_too(run):
    result = run("""
@pytest.fixture
def client(lan):
    plug = lan.add("plug")
    yield
    swallow(plug.url + "/logout")

def test_it(client):
    pass
""")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["E *no rule for GET /logout"])


def test_asyncio_and_anyio_alike(run):
    result = run("""
import httpx

async def poll(lan):
    plug = lan.add("plug")
    async with httpx.AsyncClient() as client:
        await client.get(plug.url + "/status")
    assert (await plug.wait_for("GET /status")).reply.json == {}

@pytest.mark.asyncio
async def test_asyncio(lan):
    await poll(lan)

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_anyio(lan, anyio_backend):
    await poll(lan)
""")
    result.assert_outcomes(passed=3)


@pytest.mark.slow
def test_eight_workers_with_a_hundred_devices_each(run):
    result = run("""
import socket, uuid

@pytest.mark.parametrize("worker", range(8))
def test_many(lan, worker):
    me = uuid.uuid4().hex
    rules = [{"reply": {"text": me + "{{ device.name }}"}}]
    for device in [lan.add({"http": rules, "udp": rules}) for _ in range(100)]:
        assert requests.get(device.url).text == me + device.name
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.sendto(b"?", (device.host, device.ports["udp"]))
            assert sock.recv(100).decode() == me + device.name
        assert len(device.journal) == 2
""", "-n8")  # fmt: skip
    result.assert_outcomes(passed=8)


def test_a_suite_that_does_not_use_it_loads_next_to_nothing(pytester, monkeypatch):
    pytester.makepyfile("""
        import pathlib, sys, threading

        def test_it():
            assert threading.active_count() == 1
            pathlib.Path("loaded").write_text(" ".join(name.partition(".")[0] for name in sys.modules))
    """)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def loaded(*options):
        pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)
        return set((pytester.path / "loaded").read_text().split())

    added = loaded("-p", "fakelan", "-p", "fakelan_harness") - loaded()
    # pytest on Python 3.14 loads the last one if it has to rewrite a plugin module anew.
    assert added - {"_ast_unparse"} == {"fakelan", "fakelan_harness"}


def test_pytest_does_not_rewrite_what_loads_on_first_use(lan):
    assert type(sys.modules[type(lan).__module__].__loader__) is SourceFileLoader


def test_what_is_left_undone_fails_the_test(run):
    result = run("""
from fakelan_harness import Plugin, PluginTestHost

async def test_advance(clock):
    clock.advance(10)

async def test_kept_in_a_variable(clock):
    moved = clock.advance(10)
    assert moved

async def test_wait(lan):
    assert lan.add("plug").wait_for("GET /status")

async def test_host():
    PluginTestHost.start(Plugin)

async def test_host_method():
    async with PluginTestHost.start(Plugin) as host:
        host.press("reset")

def test_rule(lan):
    lan.add("plug").on("GET /status")

async def test_another_library_and_a_reply_given_later(lan, clock):
    async def theirs(): ...
    theirs()
    rule = lan.add("plug").on("GET /status")
    await clock.advance(1)
    rule.reply()
""", "-o", "asyncio_mode=auto", "-W", "ignore::RuntimeWarning")  # fmt: skip
    result.assert_outcomes(passed=1, failed=6)
    result.stdout.fnmatch_lines(
        [
            "the call at test_it.py:* was never awaited, so it did nothing",
            "the wait at test_it.py:* was never awaited",
            "the on() at test_it.py:* has no .reply() or .call(), so it does nothing",
        ]
    )
