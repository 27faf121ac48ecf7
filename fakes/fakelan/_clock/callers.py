"""Who is asking for the time: the code under test, or a tool that must keep the real one."""

import threading
from functools import cache
from types import FrameType

# Test runners, their timeouts, and fakelan.
_TOOLS = (
    *("_pytest", "pluggy", "pytest_asyncio", "pytest_timeout", "xdist", "execnet"),
    *("hypothesis", "coverage", "fakelan"),
)
# These count down the timeout of a wait that is real.
_REAL_WAITS = ("subprocess", "multiprocessing", "selectors", "socket", "socketserver", "trio", "selenium")
# These wait on behalf of their caller.
THREADING = frozenset(("threading", "queue", "concurrent"))


def is_debugger(package: str) -> bool:
    return package in ("pdb", "bdb", "ipdb", "pudb", "debugpy") or package.startswith(("pydev", "_pydev"))


@cache
def is_tool(package: str) -> bool:
    return package in _TOOLS or is_debugger(package)


@cache
def keeps_real_time(package: str) -> bool:
    return is_tool(package) or package in _REAL_WAITS


def package_of(frame: FrameType) -> str:
    name: str = frame.f_globals.get("__name__") or ""
    return name.partition(".")[0]


def outside(frame: FrameType, packages: frozenset[str]) -> FrameType:
    """The innermost frame, from `frame` outwards, that is in none of `packages`."""
    while frame.f_back is not None and package_of(frame) in packages:
        frame = frame.f_back
    return frame


def place_of(frame: FrameType) -> str:
    return f"{frame.f_code.co_qualname} at {frame.f_code.co_filename}:{frame.f_lineno}"


def names_in(frame: FrameType) -> tuple[str, ...]:
    """The name of a frame's function and those that it uses, which hint at the call that it is blocked in."""
    return frame.f_code.co_name, *frame.f_code.co_names


def belongs_to_tool(thread: threading.Thread) -> bool:
    """A LAN's own thread, named "fakelan", does not: its work is part of the test."""
    if thread.name.startswith("fakelan"):
        return thread.name != "fakelan"
    parts = type(thread), getattr(thread, "_target", None), getattr(thread, "function", None)
    return any(is_tool((getattr(part, "__module__", None) or "").partition(".")[0]) for part in parts)
