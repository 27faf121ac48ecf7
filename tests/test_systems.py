"""All that differs between Linux, macOS and Windows is in one package."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ASKS = re.compile(
    r"""
      \b(sys\.platform|os\.name|os\.uname|platform\.(system|platform|uname|win32_ver|mac_ver)|which\.NAME)\b
    | \b(hasattr|getattr)\((asyncio|errno|os|select|selectors|signal|socket|subprocess|_NATIVE),\ ["']
    | ^\s*(import|from)\ (_overlapped|_winapi|fcntl|msvcrt|pty|pwd|resource|termios|winreg)\b
    | \b(os\.(fork|killpg|register_at_fork)(?=\()|signal\.(SIG(?!INT|_)[A-Z]+|pthread_kill)|WinDLL)\b
    | ["']/(dev|etc|proc)/\w
    """,
    re.VERBOSE | re.MULTILINE,
)
EXEMPT = (
    "fakes/fakelan/_system/",
    "fakes/fakelan/_programs/python/",  # runs in another program's Python, which can't import fakelan
)
LINUX_ALONE = "fakes/fakelan/_sandbox/"  # uses what Linux has, but must not ask either


def questions(name, text):
    found = [match[0].strip() for match in ASKS.finditer(text)]
    return [each for each in found if not (name.startswith(LINUX_ALONE) and each[0] in "\"'")]


def test_no_other_file_asks_which_system_it_is_on():
    paths = {
        path.relative_to(ROOT).as_posix(): path
        for part in ("fakes", "harness")
        for path in (ROOT / part).rglob("*.py")
    }
    asked = {name: questions(name, path.read_text("utf-8")) for name, path in paths.items()}
    assert any(found for name, found in asked.items() if name.startswith(EXEMPT))
    assert {name: found for name, found in asked.items() if found and not name.startswith(EXEMPT)} == {}


@pytest.mark.parametrize(
    "line",
    [
        'if sys.platform == "darwin":',
        'getattr(socket, "SO_REUSEPORT", None)',
        "    import fcntl",
        "signal.SIGHUP",
        'open("/proc/self/status")',
    ],
)
def test_each_way_of_asking_is_noticed(line):
    assert questions("fakes/fakelan/any.py", line)
