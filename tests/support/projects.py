"""Runs pytest on a new project, in a process of its own, and gives what each test came to."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple
from xml.etree import ElementTree

SETTINGS = """
[pytest]
asyncio_mode = auto
asyncio_default_fixture_loop_scope = function
filterwarnings = error
"""
PLUGINS = ["fakelan.pytest_plugin", "fakelan_harness.pytest_plugin"]


class Outcome(NamedTuple):
    """`failures` has each test by name, with the text of its failure or "" if it has none."""

    failures: dict
    output: str

    def summary(self, test):
        section = self.output.partition(" fakelan sweep ")[2]
        return (
            section.partition(f"::{test}: ")[2]
            .partition("\ntest_")[0]
            .partition("\n=")[0]
            .partition("\n\n")[0]
        )

    @property
    def findings(self):
        """The names of each failed test's findings, less their hashes, or its text if it has none."""
        return {
            test: set(re.findall(r'accept:  "(.*) \w{4}"', text)) or text
            for test, text in self.failures.items()
            if text
        }


def run_project(files, *arguments, plugins=("pytest_asyncio.plugin",)):
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": ",".join([*PLUGINS, *plugins])}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    with tempfile.TemporaryDirectory() as root:
        for name, text in {"pytest.ini": SETTINGS, **files}.items():
            Path(root, name).write_text(dedent(text))
        command = [sys.executable, "-m", "pytest", "-q", "--junitxml=report.xml", *arguments]
        done = subprocess.run(
            command, cwd=root, env=inherited | variables, capture_output=True, text=True, timeout=300
        )
        output = done.stdout + done.stderr
        assert done.returncode in (0, 1), output
        failures = {}
        for case in ElementTree.parse(Path(root, "report.xml")).iter("testcase"):
            texts = [each.text for each in case if each.tag in ("failure", "error")]
            failures[case.get("name")] = failures.get(case.get("name"), "") + "".join(texts)
    return Outcome(failures, output)
