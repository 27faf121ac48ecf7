"""fakelan as a new user gets it: from the wheel, from git, and through `make demo`."""

import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
import requests
from packaging.requirements import Requirement

from support.needs import tool

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PIP = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
TEST = """
import fakelan, fakelan_harness, requests
from fakes import MINE

def test_it(lan):
    assert MINE and "site-packages" in fakelan.__file__ and fakelan_harness.PluginTestHost
    assert requests.get(lan.add("plug").url + "/status").json() == {"on": True}
    assert requests.get(lan.add("shelly").url + "/shelly").json()["mac"]
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def environment(tmp_path):
    """A new environment. The suite has no network, so it borrows this one's libraries, but not fakelan."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    [packages] = (tmp_path / "venv/lib").glob("*/site-packages")
    (borrowed := tmp_path / "borrowed").mkdir()
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if "fakelan" not in library.name:
            (borrowed / library.name).symlink_to(library)
    (packages / "borrowed.pth").write_text(str(borrowed))
    return tmp_path / "venv/bin"


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_in_a_new_project_that_has_its_own_fakes_module(tmp_path, environment, how):
    tool("git")
    source = f"git+{ROOT.as_uri()}"
    if how == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT)
        [source] = (tmp_path / "dist").glob("*.whl")
    run(environment / "python", *PIP, source)
    project = tmp_path / "project"
    files = {
        "tests/fakes.py": "MINE = True",
        "tests/test_it.py": TEST,
        "test/fixtures/plug/status.json": '{"on": true}',
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    assert "1 passed" in run(environment / "python", "-m", "pytest", cwd=project)
    assert "device.yaml" in run(environment / "fakelan", "new", "lamp", cwd=project)


def test_pip_refuses_a_pluggy_that_could_not_load_the_plugins():
    """The plugins' hooks use `wrapper=True`. Debian 12's pluggy 1.0 lacks it, and 1.1 was withdrawn."""
    declared = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    )
    [pluggy] = [each for each in declared if each.name == "pluggy"]
    assert list(pluggy.specifier.filter(["1.0.0", "1.1.0", "1.2.0"])) == ["1.2.0"]


def test_make_demo_prints_addresses_and_a_line_that_works():
    venv = Path(sys.prefix)
    command = [tool("make"), "--silent", "demo", f"VENV={venv}", "--assume-old", venv / ".installed"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, process_group=0) as demo:
        try:
            printed = ""
            while not (found := re.search(r"Try: +(curl .*)\n", printed)):
                line = demo.stdout.readline()
                assert line, printed
                printed += line
            assert requests.get(shlex.split(found[1])[-1]).ok
        finally:
            os.killpg(demo.pid, signal.SIGINT)
    assert all(
        re.search(rf"^{name} +\w+://127", printed, re.MULTILINE)
        for name in ("wled", "shelly", "wiz", "fronius")
    )
