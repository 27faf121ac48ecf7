"""examples/heatpump, installed as a user would install it. It goes into a folder that no other test sees."""

import os
import subprocess
import sys
from pathlib import Path

from support import needs

EXAMPLE = Path(__file__).parents[2] / "examples" / "heatpump"


def python(*arguments, **options):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True, **options)


def test_the_example_passes_its_own_tests_once_it_is_installed(tmp_path):
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    pip = python("pip", "install", *offline, "--target", tmp_path / "packages", EXAMPLE)
    assert pip.returncode == 0, pip.stderr

    path = filter(None, [str(tmp_path / "packages"), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    options = ["-p", "fakelan.pytest_plugin", "-p", "no:cacheprovider", "--basetemp", tmp_path / "temp"]
    tests = python("pytest", *options, EXAMPLE, cwd=tmp_path, env=environment)
    assert tests.returncode == 0, tests.stdout + tests.stderr
    if " skipped" in tests.stdout:
        needs.missing("dumpcap and a network namespace, to import a packet capture")
