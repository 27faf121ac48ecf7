"""Decides what may leave loopback, and remembers what tried to. Opens no socket."""

import errno
import socket
import sys
import sysconfig
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import FrameType

from .._errors import FakelanError
from .._net.addresses import MADE_UP_ADDRESS, is_allowed, is_loopback
from .sockaddr import WILDCARDS

_KEPT = 20


class Blocked(FakelanError, OSError):
    """The error for a connection or datagram that the guard stopped. To the client, it is a network error."""


class BlockedLookup(FakelanError, socket.gaierror):
    """The error for a look-up that the guard stopped."""


class Policy:
    """The rule on which hosts this process may reach. It tells each of the open `guards` what it stops.

    `lists` has the allowed names, addresses and networks of the moment, by whoever allows them.
    """

    def __init__(self, lists: Mapping[object, Collection[str]]) -> None:
        self._lists = lists
        self.guards: list[Guard] = []
        self._names: dict[str, set[str]] = {}

    @property
    def allowed(self) -> list[str]:
        return [host for hosts in list(self._lists.values()) for host in tuple(hosts)]

    def learn(self, name: str, addresses: Collection[str]) -> None:
        """An allowed name resolved to these. They are allowed whenever it is."""
        for address in addresses:
            self._names.setdefault(address, set()).add(name.lower().removesuffix("."))

    def allows(self, host: str) -> bool:
        return host == "127.0.0.1" or host in WILDCARDS or is_loopback(host) or self.is_listed(host)

    def is_listed(self, host: str) -> bool:
        """Whether the user has allowed it. Being on loopback is not enough."""
        allowed = self.allowed
        return bool(allowed) and any(_is_among(each, allowed) for each in (host, *self._names.get(host, ())))

    def block(self, what: str, host: str, why: str = "is outside loopback") -> Blocked:
        return Blocked(errno.ENETUNREACH, self.note(f"blocked {what}, which {why}", host))

    def block_lookup(self, host: str, names: Collection[str] = ()) -> BlockedLookup:
        text = f"blocked a look-up of {host}, which would ask a real name server"
        if names:
            text += f" (the devices are {', '.join(list(names)[:10])})"
        return BlockedLookup(socket.EAI_NONAME, self.note(text, host))

    def fail(self, text: str) -> Blocked:
        """For a mistake in the test, which nothing can excuse."""
        for guard in self.guards:
            guard.problems.setdefault(text, None)
        return Blocked(errno.EHOSTUNREACH, f"fakelan: {text}")

    def note(self, text: str, host: str) -> str:
        """Fail the test for what went to a host, unless that is expected. Gives the text for the client."""
        if not any(guard.expects(host) for guard in self.guards):
            problem = text + _origin()
            for guard in self.guards:
                if len(guard.problems) < _KEPT:
                    guard.problems.setdefault(problem, host)
        return f"fakelan {text}"

    def note_attempt(self, text: str) -> None:
        """For something that led nowhere. That is no failure, but it may explain one."""
        for guard in self.guards:
            if len(guard.unanswered) < _KEPT:
                guard.unanswered[text] = None


class Guard:
    """The record of what was stopped while one test ran, or one LAN was open, and of what that expects.

    `look` finds the problems that only show afterwards.
    """

    def __init__(self, policy: Policy, look: Callable[[], None]) -> None:
        self.expected: list[Collection[str]] = []
        self.problems: dict[str, str | None] = {}
        self.unanswered: dict[str, None] = {}
        self._policy, self._look = policy, look

    def allows(self, host: str) -> bool:
        return self._policy.allows(host)

    def expects(self, host: str) -> bool:
        return any(not hosts or _is_among(host, hosts) for hosts in self.expected)

    def attempts(self) -> list[str]:
        """Lines for a report, on what clients dialled and no device has."""
        return list(self.unanswered)

    def take_problems(self) -> list[str]:
        """Each problem is given once, by the first guard that is asked."""
        if self in self._policy.guards:
            self._look()
        taken, self.problems = self.problems, {}
        for guard in self._policy.guards:
            for text in taken:
                guard.problems.pop(text, None)
        left = {text: host for text, host in taken.items() if not (host and self.expects(host))}
        host = next(filter(None, left.values()), None)
        return [*left, *([_advice(host)] if host else [])]


def _advice(host: str) -> str:
    first = "Point the client at a device"
    if host[-1].isalpha() and ":" not in host and not host.endswith(".local"):
        first += f', or give one this name: lan.add(..., hostnames=["{host}"])'
    elif not host.endswith(".local"):
        first += f". {MADE_UP_ADDRESS}"
    return (
        f"{first}. To let it out, add {host} to fakelan_allow, or to Lan(allow=...). "
        f'To keep it blocked and pass, call lan.expect_blocked("{host}").'
    )


def _is_among(host: str, hosts: Collection[str]) -> bool:
    return host in hosts if is_loopback(host) else is_allowed(host, hosts)


def _origin() -> str:
    """The nearest line of the user's own code, if this thread is in any."""
    libraries = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib", "scripts")), "<")
    ours = str(Path(__file__).parents[1] / "_")
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith((*libraries, ours)):
        frame = frame.f_back
    return f"\n  from {frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
