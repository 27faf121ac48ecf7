"""Whole suites, each in a process of its own."""

import pytest

from support.outside import OUTSIDE

pytestmark = pytest.mark.usefixtures("outside")

HEAD = f"""
import socket, pytest
from urllib.request import build_opener, ProxyHandler

get = build_opener(ProxyHandler({{}})).open

def leave():
    with socket.create_server(("{OUTSIDE}", 0)) as server, socket.socket() as client:
        return client.connect_ex(server.getsockname()) == 0
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(tests, *arguments):
        pytester.makepyfile(HEAD + tests)
        return pytester.runpytest_subprocess("-p", "fakelan", "-p", "pytest_socket", *arguments, timeout=120)

    return run


def test_a_swallowed_error_fails_the_test_in_any_of_its_phases(run):
    result = run("""
@pytest.fixture
def early():
    assert not leave()

@pytest.fixture
def late():
    yield
    assert not leave()
    with socket.socket() as sock, pytest.raises(OSError, match="fakelan blocked"):
        sock.connect(("192.0.2.60", 1))

def test_call(lan):
    assert not leave()

def test_setup(early, lan): pass
def test_teardown(late, lan): pass

def test_without_lan():
    assert leave()

@pytest.mark.fakelan(allow="192.0.2.60")
def test_allowed(lan):
    assert leave()

@pytest.mark.fakelan(reach=False)
def test_off(lan):
    assert leave()

@pytest.mark.fakelan(guard=False)
def test_misspelt(lan): pass
""")
    result.assert_outcomes(passed=4, failed=2, errors=2)
    for name in ("_ test_call _", "_ test_setup _", "teardown of test_teardown"):
        result.stdout.fnmatch_lines([f"*{name}*", f"*blocked a connection to {OUTSIDE}:*"])
    result.stdout.fnmatch_lines(["*the fakelan marker takes reach=, allow= and journal_limit=*"])
    result.stdout.no_fnmatch_line("*DID NOT RAISE*")


def test_what_session_fixtures_hold_is_guarded_in_each_test(run):
    result = run("""
import contextlib, fakelan, httpx, os

@pytest.fixture(scope="session", autouse=True)
def held():
    with socket.create_server(("192.0.2.60", 0)) as outside, socket.create_server(("127.0.0.1", 0)) as proxy:
        os.environ["http_proxy"] = "http://127.0.0.1:%d" % proxy.getsockname()[1]
        with socket.create_connection(outside.getsockname()) as sock, httpx.Client(verify=False) as client:
            with fakelan.Lan(reach=True):
                yield sock, client

def test_expected(lan, held):
    lan.expect_blocked()
    with contextlib.suppress(OSError):
        held[0].send(b"on")

def test_connection(lan, held):
    with contextlib.suppress(OSError):
        held[0].send(b"on")

def test_client(lan, held):
    with contextlib.suppress(httpx.ConnectError):
        held[1].get("http://cloud.example")
""")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        ["*_ test_connection _*", "blocked a write to an open*", "*_ test_client _*", "blocked*is the proxy*"]
    )


def test_one_setting_turns_it_all_off(run):
    tests = """
def test(lan):
    assert leave()
    assert "sendto" not in vars(socket.socket)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((lan.add("wled").host, 80))
"""
    run(tests, "-o", "fakelan_reach=false").assert_outcomes(passed=1)


def test_the_setting_allows_hosts(run):
    run("def test(lan): assert leave()", "-o", "fakelan_allow=192.0.2.0/24").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    "option", ["--disable-socket", "--allow-hosts=127.0.0.1", f"--allow-hosts={OUTSIDE}"]
)
def test_a_suite_that_uses_pytest_socket_works_and_keeps_its_limits(run, option):
    tests = """
@pytest.mark.parametrize("again", range(2))
def test_lan(lan, again):
    strip, light = lan.add("wled"), lan.add("elgato", own_address=True)
    for url in (strip.url, f"http://{strip.host}", f"http://{strip.hostname}"):
        get(f"{url}/json").close()
    get(f"http://{light.host}:9123/elgato/lights").close()

def test_without_lan():
    with pytest.raises(RuntimeError, match="A test tried to use socket"):
        socket.create_connection(("127.0.0.2", 1))

@pytest.mark.enable_socket
def test_nothing_is_left_over():
    assert socket.socket.connect is socket.socket.__base__.connect
    assert socket.getaddrinfo.__module__ == "socket"
"""
    run(tests, option).assert_outcomes(passed=4)


def test_pytest_socket_with_no_guard_to_take_over_names_the_setting(run):
    tests = """
def test_off(lan): pass

@pytest.mark.disable_socket
def test_marked(lan): pass
"""
    result = run(tests, "--disable-socket", "-o", "fakelan_reach=false")
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(
        ["E*replace --disable-socket with --allow-hosts=127.0.0.1*", "E*take disable_socket*"]
    )
