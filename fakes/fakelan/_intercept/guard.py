"""Decides what may leave loopback, and remembers what tried to."""

import errno
import socket
import sys
import sysconfig
from collections.abc import Callable, Collection
from pathlib import Path
from types import FrameType

from .._errors import FakelanError
from .._net.addresses import is_allowed, is_loopback

_KEPT = 20
_UNSPECIFIED = ("0.0.0.0", "::")


class Blocked(FakelanError, OSError):
    """To the client, a network error like any other."""


class BlockedLookup(FakelanError, socket.gaierror):
    pass


class Guard:
    """`lists` gives the allowed hosts of the moment. `learned` are the addresses of allowed names."""

    def __init__(self, lists: Callable[[], list[Collection[str]]]) -> None:
        self.learned: set[str] = set()
        self.expected: list[Collection[str]] = []
        self._lists = lists
        self._problems: dict[str, str | None] = {}

    @property
    def allowed(self) -> list[str]:
        return [host for hosts in self._lists() for host in tuple(hosts)]

    def allows(self, host: str) -> bool:
        return (
            host == "127.0.0.1"
            or host in _UNSPECIFIED
            or host in self.learned
            or is_allowed(host, self.allowed)
        )

    def lists(self, host: str) -> bool:
        """Whether the user has allowed it. Being on loopback is not enough."""
        return host in self.learned or _is_among(host, self.allowed)

    def block(self, what: str, host: str) -> Blocked:
        why = "is this machine's name server" if is_loopback(host) else "is outside loopback"
        return Blocked(errno.ENETUNREACH, self._note(f"blocked {what}, which {why}", host))

    def block_lookup(self, host: str, names: Collection[str] = ()) -> BlockedLookup:
        text = f"blocked a look-up of {host}, which would ask a real name server"
        if names and host.endswith(".local"):
            text += f" (the devices are {', '.join(list(names)[:10])})"
        return BlockedLookup(socket.EAI_NONAME, self._note(text, host))

    def fail(self, text: str) -> Blocked:
        """For a mistake in the test, which nothing can excuse."""
        self._problems.setdefault(text, None)
        return Blocked(errno.EHOSTUNREACH, f"fakelan: {text}")

    def _note(self, text: str, host: str) -> str:
        if len(self._problems) < _KEPT and not self._is_expected(host):
            self._problems.setdefault(text + _origin(), host)
        return f"fakelan {text}"

    def _is_expected(self, host: str) -> bool:
        return any(not hosts or _is_among(host, hosts) for hosts in self.expected)

    def take_problems(self) -> list[str]:
        taken, self._problems = self._problems, {}
        left = {text: host for text, host in taken.items() if not (host and self._is_expected(host))}
        hint = [
            f"Point the client at a device. To let it out, add {host} to fakelan_allow, or to Lan(allow=...). "
            f'To keep it blocked and pass, call lan.expect_blocked("{host}").'
            for host in left.values()
            if host
        ]
        return [*left, *hint[:1]]


def _is_among(host: str, hosts: Collection[str]) -> bool:
    return host in hosts if is_loopback(host) else is_allowed(host, hosts)


def _origin() -> str:
    """The nearest line of the user's own code, if this thread is in any."""
    libraries = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib", "scripts")), "<")
    ours = str(Path(__file__).parent)
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith((*libraries, ours)):
        frame = frame.f_back
    return f"\n  from {frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
