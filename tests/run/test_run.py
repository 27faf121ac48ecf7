import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from support.cli import COMMAND, fakelan
from support.needs import tool

LAMP = """
    http:
      - {when: GET /status, reply: {text: lit}}
    udp:
      - {when: ping, reply: {text: pong}}
    mdns: {type: _lamp._tcp}
"""
GET = """
import os, sys, http.client
connection = http.client.HTTPConnection(os.environ["FAKELAN_LAMP_HOST"], int(os.environ["FAKELAN_LAMP_HTTP_PORT"]))
connection.request("GET", sys.argv[1])
print(connection.getresponse().read().decode())
sys.exit(int(sys.argv[2]))
"""
ENVIRONMENT = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
linux = pytest.mark.linux_only("no other system lets a process adopt orphans")
signals = pytest.mark.posix_only("signals and terminals")


@pytest.fixture
def lamp(folder):
    return folder(LAMP)


@contextmanager
def running(lamp, *words, terminal=None):
    """In a session of its own, so that the test's terminal plays no part."""
    prefix = ["setsid", "--ctty"] if terminal else []
    command = [*prefix, *COMMAND, "run", str(lamp), "--", *words]
    with subprocess.Popen(
        command, stdin=terminal, stdout=subprocess.PIPE, text=True, start_new_session=not terminal
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(params=["no terminal", "terminal"])
def terminal(request):
    """The keyboard's end and the program's end."""
    if request.param == "no terminal":
        yield None, None
        return
    tool("setsid")
    ends = os.openpty()
    yield ends
    for end in ends:
        os.close(end)


def has_no_writer_left(pipe):
    return bool(select.select([pipe], [], [], 0)[0]) and pipe.read() == ""


def test_the_command_is_told_where_everything_is(lamp, folder):
    done = fakelan(
        "run", lamp, folder(files={"a.txt": "a"}, name="hall.light"), "--count", 2, "--", *ENVIRONMENT
    )
    inherited = os.environ.keys()
    told = {
        k: v for k, v in json.loads(done.stdout).items() if k.startswith("FAKELAN") and k not in inherited
    }
    assert set(told) == {
        "FAKELAN_CONTROL_URL",
        *(f"FAKELAN_{n}_{s}" for n in ("LAMP", "LAMP_2") for s in ("UDP_PORT", "MDNS_PORT")),
        *(
            f"FAKELAN_{name}_{suffix}"
            for name in ("LAMP", "LAMP_2", "HALL_LIGHT", "HALL_LIGHT_2")
            for suffix in ("URL", "HOST", "HTTP_PORT")
        ),
    }
    assert told["FAKELAN_LAMP_URL"] == f"http://127.0.0.1:{told['FAKELAN_LAMP_HTTP_PORT']}"
    assert told["FAKELAN_LAMP_URL"] != told["FAKELAN_LAMP_2_URL"]
    with socket.socket() as sock, pytest.raises(ConnectionRefusedError):
        sock.connect(("127.0.0.1", int(told["FAKELAN_LAMP_HTTP_PORT"])))


def test_it_is_told_the_token_and_the_authority(folder):
    lamp = folder("http: {tls: true}")
    code = """if True:
        import os, ssl
        ssl.create_default_context(cafile=os.environ["FAKELAN_LAMP_CA_FILE"])
        print(os.environ["FAKELAN_CONTROL_TOKEN"])"""
    done = fakelan("run", lamp, "--token", "sesame", "--", sys.executable, "-c", code)
    assert done.stdout == "sesame\n", done.stderr


def test_a_name_that_would_hide_another_variable_is_refused(folder):
    done = fakelan("run", folder(LAMP, name="control"), "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert "control and the control API would both set FAKELAN_CONTROL_URL" in done.stderr


@pytest.mark.parametrize("code", [0, 7])
def test_the_exit_code_and_output_are_the_commands(lamp, code):
    done = fakelan("run", lamp, "--", sys.executable, "-c", GET, "/status", code)
    assert (done.returncode, done.stdout) == (code, "lit\n")
    assert "GET /status -> 200 lit" in done.stderr


def test_arguments_and_input_arrive_untouched(lamp):
    words = ["--help", "--", "$HOME; *", "%PATH% & ^", ""]
    code = "import sys; print(sys.argv[1:], input())"
    done = fakelan("run", lamp, "-q", "--", sys.executable, "-c", code, *words, input="typed\n")
    assert (done.stdout, done.stderr) == (f"{words} typed\n", "")


@pytest.mark.parametrize(("own", "expected"), [(0, 1), (7, 7)])
def test_an_unmatched_message_fails_the_run_with_the_near_miss(lamp, own, expected):
    done = fakelan("run", lamp, "-q", "--", sys.executable, "-c", GET, "/stat", own)
    assert done.returncode == expected
    assert "lamp: no rule for GET /stat\n" in done.stderr
    assert "path: expected /status, got /stat" in done.stderr
    assert "pass --expect-unmatched" in done.stderr


def test_unmatched_messages_can_be_expected(lamp):
    done = fakelan("run", lamp, "-q", "--expect-unmatched", "--", sys.executable, "-c", GET, "/stat", 0)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_datagram_sent_just_before_the_end_counts(lamp):
    code = """if True:
        import os, socket
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"pang", ("127.0.0.1", int(os.environ["FAKELAN_LAMP_UDP_PORT"])))
        os._exit(0)"""
    done = fakelan("run", lamp, "-q", "--", sys.executable, "-c", code)
    assert done.returncode == 1
    assert "pang" in done.stderr


@pytest.mark.parametrize(
    ("words", "code", "text"),
    [
        ([], 2, "name a command after --"),
        (["--"], 2, "name a command after --"),
        (["echo", "hello"], 2, "name a command after --"),
        (["--", "./absent"], 127, "can't run ./absent: "),
        (["--", "./device.yaml"], 126, "can't run ./device.yaml: "),
        (["absent", "--", "echo", "ran"], 1, "no device 'absent'"),
    ],
)
def test_mistakes_are_explained(lamp, words, code, text):
    done = fakelan("run", lamp, *words, cwd=lamp)
    assert (done.returncode, done.stdout) == (code, "")
    assert text in done.stderr
    assert "Traceback" not in done.stderr


@signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_reaches_the_command_and_devices_outlast_it(lamp, terminal, name):
    number = signal.Signals[name]
    code = f"import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [{number}])\nprint(flush=True)\n"
    code += f"signal.sigwait([{number}])\n{GET}"
    with running(lamp, sys.executable, "-c", code, "/status", "9", terminal=terminal[1]) as process:
        assert process.stdout.readline() == "\n"
        process.send_signal(number)
        assert (process.wait(30), process.stdout.read()) == (9, "lit\n")


@signals
def test_death_by_a_signal_is_128_plus_its_number(lamp):
    with running(lamp, "sh", "-c", "echo; exec sleep 100") as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM


@signals
@pytest.mark.parametrize("terminal", ["terminal"], indirect=True)
def test_the_command_reads_the_keyboard_and_gets_ctrl_c_once(lamp, terminal):
    keyboard, program = terminal
    code = """if True:
        import os, signal
        both = [signal.SIGINT, signal.SIGTERM]
        signal.pthread_sigmask(signal.SIG_BLOCK, both)
        print(input(), flush=True)
        print(signal.sigwaitinfo(both).si_pid, flush=True)
        os.kill(os.getppid(), signal.SIGTERM)
        print(signal.sigwait(both).name)"""
    with running(lamp, sys.executable, "-c", code, terminal=program) as process:
        os.write(keyboard, b"typed\n")
        assert process.stdout.readline() == "typed\n"
        os.write(keyboard, b"\x03")
        assert (process.wait(30), process.stdout.read()) == (0, "0\nSIGTERM\n")


@linux
@pytest.mark.parametrize("leftover", ["sleep 100", "setsid sleep 100"])
def test_nothing_is_left_running(lamp, terminal, leftover):
    with running(lamp, "sh", "-c", f"({leftover} &); exit 3", terminal=terminal[1]) as process:
        assert process.wait(30) == 3
        assert has_no_writer_left(process.stdout)


@linux
def test_what_ignores_sigterm_is_killed(lamp):
    with running(lamp, "sh", "-c", "trap '' TERM; setsid sleep 100 &") as process:
        assert process.wait(30) == 0
        assert has_no_writer_left(process.stdout)


def test_the_command_does_not_outlive_a_killed_fakelan(lamp):
    code = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    with socket.create_server(("127.0.0.1", 0)) as server:
        held = f"import socket; socket.create_connection({server.getsockname()}).recv(1)"
        with running(lamp, sys.executable, "-c", code, held) as process, server.accept()[0] as grandchild:
            process.kill()
            grandchild.settimeout(30)
            with suppress(ConnectionResetError):
                assert grandchild.recv(1) == b""


@pytest.mark.windows_only("batch files")
def test_a_batch_file_is_found_and_its_arguments_stay_text(lamp, tmp_path):
    (tmp_path / "show.cmd").write_text(f'@"{sys.executable}" -c "import sys; print(sys.argv[1:])" %*\n')
    path = {**os.environ, "PATH": f"{tmp_path};{os.environ['PATH']}"}
    words = ["a&echo b", "c d\\", "--e=f"]
    assert fakelan("run", lamp, "--", "show", *words, env=path).stdout == f"{words}\n"
    refused = fakelan("run", lamp, "--", "show", "%PATH%", env=path)
    assert (refused.returncode, refused.stdout) == (126, "")
    assert "cmd.exe would change the argument '%PATH%'" in refused.stderr


def test_the_command_does_not_ask_a_proxy_for_the_devices(lamp):
    code = (
        "import os, urllib.request as r; print(r.urlopen(os.environ['FAKELAN_LAMP_URL'] + '/status').read())"
    )
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        proxy = {"http_proxy": f"http://127.0.0.1:{refusing.getsockname()[1]}", "NO_PROXY": "nas.lan"}
        done = fakelan(
            "run",
            lamp,
            "--",
            sys.executable,
            "-c",
            f"{code}; print(os.getenv('no_proxy'))",
            env={"SYSTEMROOT": os.environ.get("SYSTEMROOT", ""), **proxy},
        )
    assert done.stdout == "b'lit'\nnas.lan,127.0.0.1,.local\n"


def test_the_commands_code_is_kept_when_nobody_reads_the_report(lamp):
    closed, stderr = os.pipe()
    os.close(closed)
    command = [*COMMAND, "run", lamp, "--", sys.executable, "-c", GET, "/statu", "7"]
    with open(stderr, "w"):
        assert subprocess.run(command, stderr=stderr, timeout=60).returncode == 7
