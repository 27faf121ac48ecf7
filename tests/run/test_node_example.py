import os
import re
import subprocess
import sysconfig

import pytest

from support import needs


@pytest.mark.parametrize("script", ["test", "test:private"])
def test_the_example_passes(example, script):
    needs.isolation()
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    command = [needs.tool("npm"), "run", "--no-update-notifier", script]
    done = subprocess.run(command, cwd=example, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\bpass 5\b", done.stdout)
