"""The how-to page's examples, as tests of this module."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "home-assistant.md"

exec(compile("\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text())), PAGE.name, "exec"))
assert any(name.startswith("test_") for name in dir())
