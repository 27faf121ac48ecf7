"""The processes that follow the test clock, and the handshake that tells when they are idle.

They read the time from a file. Before the clock takes a step it asks each process, while the devices stand still,
and the process answers once it has nothing left to do: with its `next` timer, whether it has `acted` since its
last answer, and the processes that it has `spawned`. Whatever it sent before that answer is then in a socket that
the clock checks. A question may also tell it to `fire` its timer, or that a `signal` is on its way.
"""

import mmap
import socket
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import json

from .._clock.participant import Participant
from .._clock.virtual import TestClock

# How long the devices stand still for an answer. If it takes longer, the question is asked again afterwards.
_ANSWER_SECONDS = 0.02
_ROUNDS = 10
_TIMES = struct.Struct("dd")  # monotonic and wall time

_on_clock: WeakKeyDictionary[TestClock, list["Followers"]] = WeakKeyDictionary()


def is_followed(clock: TestClock) -> bool:
    """Whether any process has come to follow `clock`."""
    return any(each.marker.exists() for each in _on_clock.get(clock, ()))


class _Follower:
    """One process, or one worker thread of Node's."""

    def __init__(self, sock: socket.socket, hello: dict[str, Any]) -> None:
        self.id, self.parent, self.name = hello["id"], hello["parent"], hello["name"]
        self._pid, self._ppid, self._thread = hello["pid"], hello["ppid"], hello.get("thread")
        self.sock = sock
        self.answer: dict[str, Any] = {}
        self.question: dict[str, bool] = {}  # what the next one will say
        self.is_gone = self.has_acted = False
        self._is_asked = False
        self._received = b""
        sock.settimeout(_ANSWER_SECONDS)

    def is_idle(self) -> bool:
        try:
            if was_late := self._is_asked:
                self._receive()  # an answer to an earlier question, since which the devices have run
            self.sock.sendall(json.encode(self.question) + b"\n")
            self.question, self._is_asked = {}, True
            self._receive()
        except TimeoutError:
            return False
        except OSError:
            self.is_gone = True
            self.sock.close()
            return False
        self.has_acted = was_late or self.answer.get("acted", True)
        return "busy" not in self.answer

    def strangers(self, members: list["_Follower"]) -> list[str]:
        """What it has spawned that is none of `members`, and no shell that has started one of them."""
        if not self.answer.get("spawned"):
            return []
        descendants = [each for each in members if each.parent == self.id]
        known = [f"thread {each._thread}" if each._thread else f"process {each._pid}" for each in descendants]
        others = [each for each in self.answer["spawned"] if each not in known]
        behind_shells = sum(not each._thread and each._ppid != self._pid for each in descendants)
        return others if len(others) > behind_shells else []

    def _receive(self) -> None:
        while not self._received.endswith(b"\n"):
            if not (part := self.sock.recv(4096)):
                raise ConnectionResetError
            self._received += part
        self.answer, self._received, self._is_asked = json.decode(self._received), b"", False


class Followers(Participant):
    """The processes of one program, as the clock sees them.

    `awaits_first` is set while a process runs that should come to follow the clock, or start one that does.
    `awaits_end` is set while they are being killed, which takes no time on the clock.
    """

    def __init__(self, name: str, folder: Path) -> None:
        self.name = self._program = name
        self.time_file = folder / "time"
        self.marker = folder / "followed"  # a process makes this file before its own code runs
        self.awaits_first = self.awaits_end = False
        self.on_add: Callable[[], None] = lambda: None
        self.was_busy = False  # at the clock's last look, for the reason that `name` then gives
        self.collect_output: Callable[[], None] = lambda: None
        self._is_new = True
        self._members: list[_Follower] = []
        self._peers = [self]
        self.time_file.write_bytes(bytes(_TIMES.size))
        with self.time_file.open("r+b") as file:
            self._time = mmap.mmap(file.fileno(), 0)

    def join(self, clock: TestClock) -> Callable[[], None]:
        """Take part in `clock` until the returned call."""
        peers = self._peers = _on_clock.setdefault(clock, [])
        with clock._scheduler.lock:  # so that the first of `peers` is always the first that the clock asks
            peers.append(self)
            leave = clock._join(self)

        def undo() -> None:
            with clock._scheduler.lock:
                leave()
                peers.remove(self)

        return undo

    def add(self, sock: socket.socket, hello: dict[str, Any]) -> None:
        self._members = [*self._members, _Follower(sock, hello)]
        self._is_new = False
        self.on_add()

    def expect_signal(self) -> None:
        for member in self._members:
            member.question["signal"] = True

    def close(self) -> None:
        self._time.close()
        for member in self._members:
            member.sock.close()

    def busy(self) -> bool:
        self.was_busy = self._is_busy()
        self.collect_output()  # so that it is read at the time at which it was written
        return self.was_busy

    def _is_busy(self) -> bool:
        is_asking = self._peers[0] is self  # the clock comes to it first
        return (is_asking and not self._all_are_idle()) or self.awaits_end or self._has_strangers()

    def _all_are_idle(self) -> bool:
        """Ask the processes of all programs in turn, beginning with the one that has a timer to fire.

        One may send to another that has answered already, or end. So all must answer in a row without acting.
        """
        everyone = [(peer, member) for peer in self._peers for member in peer._members]
        everyone.sort(key=lambda each: not each[1].question)
        idle = 0
        for peer, member in everyone * _ROUNDS:
            if not member.is_idle():
                peer._members = [each for each in peer._members if not each.is_gone]
                self.name = f"{member.name}: {member.answer.get('busy', 'it is at work')}"
                return False
            idle = 0 if member.has_acted else idle + 1
            if len(everyone) in (1, idle):
                return True
        self.name = f"{self._program}: its processes never stop talking"
        return not everyone

    def _has_strangers(self) -> bool:
        """Whether a process runs that doesn't follow the clock. Time waits until it does, or has ended."""
        is_connecting = self._is_new and self.marker.exists()
        if is_connecting or (self.awaits_first and all(member.parent for member in self._members)):
            self.name = f"{self._program}, which runs in real time"
            return True
        for member in self._members:
            if strangers := member.strangers(self._members):
                self.name = f"{member.name}: it has started {', '.join(strangers)}, and one runs in real time"
                return True
        return False

    def next_timer(self) -> float | None:
        return first.answer["next"] if (first := self._first()) else None

    def moved(self, monotonic: float, now: float) -> None:
        self._time[:] = _TIMES.pack(monotonic, now)

    def fire(self) -> None:
        if first := self._first():
            first.question["fire"] = True

    def _first(self) -> _Follower | None:
        first = None
        for member in self._members:
            if (due := member.answer.get("next")) is not None and not (first and first.answer["next"] <= due):
                first = member
        return first
