"""Any command starts, is waited for, stops, and leaves nothing behind."""

import json
import os
import re
import select
import signal
import subprocess
import sys

import pytest

from fakelan import Program, ProgramError, UsageError, WaitTimeout
from support.processes import end_of

pytestmark = pytest.mark.linux_only("sh, setsid and /proc")

WAITS = "echo ready; exec sleep 60"
# The daemon leaves the process group, and writes its pid once it has.
LEAVES_A_DAEMON = "setsid sh -c 'echo daemon $$; exec sleep 60' & exec sleep 60"


def sh(script):
    return ["sh", "-c", script]


def exists(pid):
    return os.path.exists(f"/proc/{pid}")


def test_it_gets_its_variables_and_files_in_a_folder_of_its_own(start_program, tmp_path, monkeypatch):
    monkeypatch.setenv("UNWANTED", "1")
    (tmp_path / "copied").write_text("copy")
    files = {"a/config.json": {"port": 1}, "text": "küche", "raw": b"\xff", "copied": tmp_path / "copied"}
    script = 'echo "$PORT ${UNWANTED-gone}"; cat text copied; printf "\\n\\033[32mup\\033[0m and ready"; exec sleep 60'
    program = start_program(
        sh(script), env={"PORT": 80, "UNWANTED": None}, files=files, ready=re.compile("^up and")
    )
    assert program.output == ["80 gone", "küchecopy", "up and ready"]
    assert json.loads((program.folder / "a/config.json").read_text()) == {"port": 1}
    assert (program.folder / "raw").read_bytes() == b"\xff"


async def test_it_stops_and_starts_again_with_what_it_saved(start_program):
    program = await start_program(sh(f"echo run >> runs; wc -l < runs; {WAITS}"), ready="ready")
    first = program.pid
    with pytest.raises(UsageError, match="sh is running already"):
        await program.start()
    assert await program.stop() == -signal.SIGTERM
    assert not program.running
    assert not exists(first)
    await program.start()
    assert program.running
    assert [line.strip() for line in program.output] == ["2", "ready"]


def test_a_word_that_names_a_file_beside_the_test_is_found(start_program):
    program = start_program(["head", "-n1", "test_lifecycle.py"])
    assert program.wait() == 0
    assert program.output == [f'"""{__doc__}"""']


def test_its_output_stands_among_the_traffic(lan, python):
    device = lan.add({"http": [{"when": "GET /", "reply": {"text": "answered"}}]})
    program = python(
        f"print('asking'); from urllib.request import urlopen; print(urlopen('{device.url}').read())"
    )
    program.wait()
    assert re.search(r"(?s)asking.*GET /.*b'answered'", lan.report())


@pytest.mark.parametrize(
    ("command", "options", "error", "text"),
    [
        (
            sh("echo no config; exit 3"),
            {"ready": "up"},
            ProgramError,
            "(?s)code 3 before it was ready.*no config",
        ),
        (
            sh(WAITS),
            {"ready": "up", "timeout": 0.2},
            WaitTimeout,
            "sh did not print 'up': 0.2 s of real time",
        ),
        (["no-such-program"], {}, ProgramError, "can't run no-such-program: No such file"),
        ("node bridge.js", {}, UsageError, "a command is a list of words"),
        (["true"], {"files": {"../x": ""}}, UsageError, "outside the program's folder"),
        (["true"], {"files": {"x": {1}}}, UsageError, "can't write the file 'x'"),
        (["true"], {"ready": 8080}, UsageError, "ready is text that the program prints"),
    ],
)
def test_a_start_that_fails_says_why(start_program, command, options, error, text):
    with pytest.raises(error, match=text):
        start_program(command, **options)
    assert not any(program.running for program in start_program.programs)


def test_a_wait_for_a_line_ends_when_the_program_does(start_program):
    program = start_program(sh("echo one; echo two"))
    assert program.wait_for("tw") == "two"
    with pytest.raises(ProgramError, match="exited with code 0 before it printed 'three'"):
        program.wait_for("three")


def test_a_daemon_that_it_started_ends_with_it():
    with Program(sh(LEAVES_A_DAEMON)) as program:
        daemon = program.start().wait_for("daemon").split()[1]
        assert exists(daemon)
    assert not exists(daemon)
    assert not program.folder.exists()


def test_nothing_is_left_when_the_test_is_killed(tmp_path):
    code = (
        f"import fakelan, sys; p = fakelan.Program({sh(LEAVES_A_DAEMON)!r}, folder=sys.argv[1]).start();"
        "print(p.pid, p.wait_for('daemon').split()[1], flush=True); input()"
    )
    command, pipe = [sys.executable, "-c", code, tmp_path], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env={**os.environ, "TMPDIR": str(tmp_path)}
    ) as test:
        handles = [end_of(pid) for pid in test.stdout.readline().split()]
        test.kill()
    assert len(handles) == 2
    for handle in handles:
        assert select.select([handle], [], [], 30)[0]
        os.close(handle)


async def test_another_language_is_refused_the_clock_and_runs_beside_it(clock, start_program):
    with pytest.raises(
        UsageError, match=r"sh can't follow the test clock: only Node and Python.*clock=False"
    ):
        await start_program(sh(WAITS), ready="ready")
    program = await start_program(sh(WAITS), ready="ready", clock=False)
    await clock.advance(3600)
    assert program.running
