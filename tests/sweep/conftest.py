import subprocess
import sys
from textwrap import dedent
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

SETTINGS = """
[pytest]
asyncio_mode = auto
asyncio_default_fixture_loop_scope = function
filterwarnings = error
"""
PLUGINS = ["fakelan.pytest_plugin", "fakelan_harness.pytest_plugin", "pytest_asyncio.plugin"]


class Outcome(NamedTuple):
    """`failures` has each test by name, with the text of its failure or "" if it has none."""

    failures: dict
    output: str

    def summary(self, test):
        section = self.output.partition(" fakelan sweep ")[2]
        return section.partition(f"::{test}: ")[2].partition("\ntest_")[0].partition("\n=")[0]


@pytest.fixture(scope="session")
def run_project(tmp_path_factory):
    """Runs pytest on a new project with these files, in a process of its own."""

    def run(files, *arguments, plugins=()):
        root = tmp_path_factory.mktemp("project")
        for name, text in {"pytest.ini": SETTINGS, **files}.items():
            (root / name).write_text(dedent(text))
        command = [sys.executable, "-m", "pytest", "-q", "--junitxml=report.xml", *arguments]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            patch.setenv("PYTEST_PLUGINS", ",".join([*PLUGINS, *plugins]))
            done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
        output = done.stdout + done.stderr
        assert done.returncode in (0, 1), output
        failures = {}
        for case in ElementTree.parse(root / "report.xml").iter("testcase"):
            texts = [each.text for each in case if each.tag in ("failure", "error")]
            failures[case.get("name")] = failures.get(case.get("name"), "") + "".join(texts)
        return Outcome(failures, output)

    return run
