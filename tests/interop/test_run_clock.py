"""`fakelan run` with a clock, reach, templates and addresses of their own."""

import sys
from textwrap import dedent

import pytest

from support import needs
from support.cli import fakelan

ADVANCE = 'curl -sS -d \'{"seconds": 600}\' "$FAKELAN_CONTROL_URL/api/clock/advance"'


def run(*arguments):
    needs.isolation()
    return fakelan("run", "--quiet", *arguments)


@pytest.mark.parametrize("options", [[], ["--private-network"]])
def test_a_script_moves_the_time_of_a_daemon(options):
    daemon = dedent("""
        import time, urllib.request
        print(flush=True)
        for minute in range(1, 11):
            time.sleep(60)
            urllib.request.urlopen("http://wled.local/json/info").close()
            print(time.strftime("%M:%S", time.gmtime()), flush=True)
    """)
    script = f'"$0" -c "$1" | (read _; {ADVANCE}; echo; cat)'
    done = run("wled", "--clock", *options, "--", "sh", "-c", script, sys.executable, daemon)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        '{"now":1767226200.0,"virtual":true}',
        *(f"{minute:02}:00" for minute in range(1, 11)),
    ]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (["--clock"], "only Node and Python programs can follow the clock"),
        ([], "start it with fakelan run --clock"),
    ],
)
def test_time_is_not_moved_for_a_command_that_would_not_follow(options, text):
    needs.tool("curl")
    assert text in run("wled", *options, "--", "sh", "-c", ADVANCE).stdout


def test_with_reach_a_call_home_fails_the_run():
    code = "fetch('http://wled.local/json/info').then((r) => console.log(r.status));"
    code += "fetch('http://192.0.2.1').catch(() => {})"
    done = run("wled", "--reach", "--", needs.tool("node"), "-e", code)
    assert (done.returncode, done.stdout) == (1, "200\n")
    assert "blocked a connection to 192.0.2.1:80" in done.stderr
    assert "--allow" in done.stderr


def test_a_template_gets_the_addresses_of_devices_on_their_real_ports(tmp_path):
    template, config = tmp_path / "config.j2", tmp_path / "new/config"
    template.write_text("{% for name in devices %}{{ devices[name].url }} {% endfor %}")
    done = run("kasa", "--count", "2", "--own-addresses", "--template", template, config, "--", "cat", config)
    first, second = done.stdout.split()
    assert first != second
    assert {first[-5:], second[-5:]} == {":9999"}
    assert not config.exists()


@pytest.mark.parametrize(
    ("text", "exists", "error"), [("{{ devices.wlde.url }}", False, "wlde"), ("", True, "replaces no file")]
)
def test_a_template_that_cant_be_rendered_runs_nothing_and_loses_nothing(tmp_path, text, exists, error):
    template, config = tmp_path / "config.j2", tmp_path / "config"
    template.write_text(text)
    if exists:
        config.write_text("mine")
    done = run("wled", "--template", template, config, "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert error in done.stderr
    assert config.read_text() == "mine" if exists else not config.exists()
