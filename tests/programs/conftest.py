import sys
from textwrap import dedent

import pytest

from support import needs


@pytest.fixture
def node(start_program):
    """Starts JavaScript as an ES module."""
    tool = needs.tool("node")
    return lambda code, **options: start_program(
        [tool, "main.mjs"], files={"main.mjs": dedent(code)}, **options
    )


@pytest.fixture
def python(start_program):
    return lambda code, **options: start_program(
        [sys.executable, "main.py"], files={"main.py": dedent(code)}, **options
    )
