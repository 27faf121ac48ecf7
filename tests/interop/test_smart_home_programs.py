"""The examples with real Homebridge and Node-RED pass for a user who is not root."""

import subprocess

import pytest

from support import needs
from support.unprivileged import without_root


@pytest.mark.parametrize("name", ["homebridge", "node-red"])
def test_the_example_passes_without_root(pytestconfig, name):
    example = pytestconfig.rootpath / "examples" / name
    if not (example / "node_modules" / name).is_dir():
        needs.missing(f"`npm install` in examples/{name}")
    with without_root(example, "pytest", "pytest-asyncio") as (python, options):
        command = [
            *python,
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            *(path.name for path in example.glob("test_*.py")),
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed" in done.stdout
