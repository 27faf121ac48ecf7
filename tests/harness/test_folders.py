"""The harness's folders import one way: hooks, then host, then plugin."""

import re
from pathlib import Path

import pytest

import fakelan_harness

ORDER = ["plugin", "host", "hooks"]


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_imports_only_those_before_it(folder):
    sources = list((Path(fakelan_harness.__file__).parent / folder).glob("*.py"))
    imports = re.compile(r"from (?:\.\.|fakelan_harness\.?)(?: import )?(\w+)")
    used = {name for path in sources for name in imports.findall(path.read_text())}
    assert "_errors" in used
    assert used <= {"_errors", "_report", *ORDER[: ORDER.index(folder)]}
