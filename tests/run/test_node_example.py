import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support import needs


@pytest.mark.parametrize(("script", "tests"), [("test", 5), ("test:private", 5), ("test:clock", 1)])
def test_the_example_passes(example, script, tests):
    needs.isolation()
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    command = [needs.tool("npm"), "run", "--no-update-notifier", script]
    done = subprocess.run(command, cwd=example, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(rf"\bpass {tests}\b", done.stdout)


def test_copies_of_its_files_pass_side_by_side(example, tmp_path):
    for path in example.glob("*.js*"):
        shutil.copy(path, tmp_path)
        if path.name.endswith(".test.js"):
            shutil.copy(path, tmp_path / f"copy-of-{path.name}")
    (tmp_path / "node_modules").symlink_to(example / "node_modules")
    command = [
        sys.executable,
        "-m",
        "fakelan",
        "run",
        "wled",
        "-q",
        "--",
        "node",
        "--test",
        "--test-concurrency=4",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\bpass 10\b", done.stdout)
