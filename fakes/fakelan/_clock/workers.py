"""Watches the work that runs beside the attached loops: executor jobs, other threads and child processes.

A thread is idle when it is blocked. Linux says so, and marks a thread as runnable inside the call that wakes
it. A thread that waits for the GIL is blocked too, but each look at it releases the GIL, which wakes some thread
that waits for it. So the workers are idle once two looks in a row find every Python thread blocked, and none
blocked anew. Other systems don't say, so there a thread is idle if it stays at one line that calls something by
the name of a blocking function.
"""

import asyncio
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakSet, ref

from .. import _system
from . import real
from .callers import THREADING, belongs_to_tool, names_in, outside, package_of, place_of
from .sleeper import Sleeper

if TYPE_CHECKING:
    from .attached_loop import AttachedLoop
    from .scheduler import Scheduler

Found = Literal["busy", "idle", "unchanged"]

_BLOCKING = frozenset(
    (
        *("acquire", "get", "wait", "join", "sleep", "select", "poll", "control", "_accept", "waitpid"),
        *("recv", "recv_into", "recvfrom", "read", "readline", "GetQueuedCompletionStatus"),
    )
)
_OVERTAKEN = "the clock moved while a process that keeps real time was running"
_WAKING_SECONDS = 0.002  # what a thread gets to wake up, where the system doesn't say
_PLUMBING = THREADING | {"fakelan", "selectors", "socket", "ssl"}
# A thread that is blocked in one of these waits for the scheduler's lock, which whoever looks at it holds.
_LOCKING = {f"{__package__}.{name}" for name in ("attached_loop", "scheduler", "virtual", "waits")}
_pool_threads: WeakSet[threading.Thread] = WeakSet()  # of loops' own executors, which run nothing but jobs


@dataclass(eq=False)
class Job:
    """One call of `run_in_executor`. It holds the clock, except while it sleeps on it."""

    function: Callable[..., Any]
    loop: "AttachedLoop"
    future: asyncio.Future[Any] | None = None
    thread: int | None = None  # while it runs

    def is_over(self) -> bool:
        return self.thread is None and self.future is not None and self.future.done()

    def wrapped(self, is_own_pool: bool) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            self.thread = threading.get_ident()
            if is_own_pool:
                _pool_threads.add(threading.current_thread())
            try:
                return self.function(*args)
            finally:
                self.thread = None

        return run


class Child:
    """A process that was started on the clock. It doesn't keep the `Popen` alive, so a leak still shows."""

    def __init__(self, popen: subprocess.Popen[Any]) -> None:
        self.pid, self.name = popen.pid, f"{popen.args!r:.200} (pid {popen.pid})"
        self._popen = ref(popen)

    def has_ended(self) -> bool:
        popen = self._popen()
        return popen is None or _system.has_ended(popen)


class Workers:
    """The jobs, threads and child processes of one clock."""

    def __init__(self, scheduler: "Scheduler") -> None:
        self.jobs: list[Job] = []
        self.sleepers: dict[int, Sleeper] = {}
        self.followers: WeakSet[threading.Thread] = WeakSet()  # started by the code under test
        self.children: list[Child] = []
        self.driver: int | None = None  # the thread that is inside a blocking advance
        self.busy: list[object] = []  # as of the last look
        self.cost = 0.0  # the processor time of all looks
        self.unseen: dict[object, str] = {}
        self._restless: list[object] = []
        self._older = _multiprocessing_children()
        self._scheduler = scheduler
        self._is_exact = _system.shows_threads()
        self._alive: list[threading.Thread] = []
        self._known: list[int] = []  # the threads of the running loops, and the driver
        self._watched: list[threading.Thread] = []  # the others, if they belong to no tool
        self._marks: dict[object, object] = {}  # as of the last look that found all idle
        self._real_waits: dict[threading.Thread, tuple[float, float, str]] = {}  # since, timeout, place

    def add_job(self, job: Job) -> None:
        self.jobs = [*(each for each in self.jobs if not each.is_over()), job]

    def runs_job(self) -> bool:
        ident = threading.get_ident()
        return any(job.thread == ident for job in self.jobs)

    def has_busy_job(self) -> bool:
        """Each check asks this before it looks, so it also forgets what was busy before."""
        self.busy = [job for job in self.jobs if self._is_working(job)] if self.jobs else []
        return bool(self.busy)

    def threads(self, running: Sequence["AttachedLoop"]) -> list[threading.Thread]:
        """Those to watch: all but the threads of tools, of `running` loops and of their executors."""
        alive, known = threading.enumerate(), [self.driver or 0]
        for each in running:
            known.append(each.loop._thread_id)
        if alive != self._alive or known != self._known:
            self._alive, self._known = alive, known
            self._watched = [each for each in alive if each.ident not in known and not belongs_to_tool(each)]
        return self._watched and [
            each for each in self._watched if each.ident in self.sleepers or each not in _pool_threads
        ]

    def look(self, threads: list[threading.Thread], running: Sequence["AttachedLoop"]) -> Found:
        """How `threads` and the children are. "unchanged" if none has run since all were last found idle."""
        if not (threads or self.children):
            return "unchanged"
        began = time.thread_time()
        found = self._look(threads, running)
        self.cost += time.thread_time() - began
        # A look can't tell which thread only waits for the GIL, so the last ones that were seen at work stay named.
        self.busy = self._restless = (self.busy or self._restless) if found == "busy" else []
        return found

    def _look(self, threads: list[threading.Thread], running: Sequence["AttachedLoop"]) -> Found:
        children = len(self.children)
        marks = self._observe(threads)
        is_same = marks == self._marks and len(self.children) == children  # one that has ended leaves no mark
        if is_same and self._is_exact:
            return "unchanged"
        self.busy = [each for each, mark in marks.items() if mark is None]
        if self.busy:
            return "busy"
        if all(map(self._is_asleep, threads)):
            if is_same:
                return "unchanged"
        elif not self._stay_blocked(marks):
            return "busy"
        again = self._observe(self.threads(running))
        if again != marks:
            self.busy = [each for each, mark in again.items() if marks.get(each) != mark]
            return "busy"
        self._note_real_waits([each for each, mark in marks.items() if self._marks.get(each) != mark])
        self._marks = marks
        return "idle"

    def _stay_blocked(self, marks: dict[object, object]) -> bool:
        """False if a thread that looks blocked may only be waiting for the GIL.

        Those whose mark is the system's count are left to the look that follows.
        """
        if not self._is_exact:
            real.sleep(_WAKING_SECONDS)
            return True
        own = threading.get_native_id()
        others = [
            thread.native_id
            for thread in self._alive
            if thread.native_id and thread.native_id != own and not isinstance(marks.get(thread), int)
        ]
        first = list(map(_system.times_blocked, others))
        return None not in first and first == list(map(_system.times_blocked, others))

    def may_wake(self) -> bool:
        """Whether some thread might go on by itself."""
        running = [each for each in self._scheduler.loops if each.is_running()]
        for thread in self.threads(running):
            if not self._is_asleep(thread) or self.sleepers[thread.ident or 0].when() != float("inf"):
                return True
        names = {thread.name for thread in threading.enumerate()} - {"fakelan", "fakelan-stall"}
        return any(name.startswith("fakelan") for name in names)

    def note_unseen(self) -> None:
        """Time has moved: note whatever has timers of its own that did not move with it."""
        for thread, (since, timeout, place) in self._real_waits.items():
            if self._scheduler.seconds - since > timeout and thread in self._marks and thread.is_alive():
                self.unseen.setdefault(
                    thread,
                    f"the clock passed the end of a wait of {timeout:g} s that counts real time: "
                    f"thread {thread.name!r}, in {place}",
                )
        for child in self._live_children():
            self.unseen.setdefault(child, f"{_OVERTAKEN}: {name_of(child)}")

    def note_multiprocessing(self) -> None:
        """Time has moved: note the children of `multiprocessing` that are younger than the clock."""
        for child in _multiprocessing_children():
            if child not in self._older:
                self.unseen.setdefault(child.pid, f"{_OVERTAKEN}: {child.name} (pid {child.pid})")

    def _is_working(self, job: Job) -> bool:
        if (thread := job.thread) is not None:
            return thread not in self.sleepers or self.sleepers[thread].is_awake
        return not job.is_over() and job.loop.is_running()

    def _is_asleep(self, thread: threading.Thread) -> bool:
        sleeper = self.sleepers.get(thread.ident or 0)
        return sleeper is not None and not sleeper.is_awake

    def _live_children(self) -> list[Child]:
        if not self.children:
            return []
        for child in [child for child in self.children if child.has_ended()]:
            self.children.remove(child)
        following = {participant.pid for participant in self._scheduler.participants}
        return [child for child in self.children if child.pid not in following]

    def _observe(self, threads: list[threading.Thread]) -> dict[object, object]:
        """Each worker with a mark that changes when it runs, or with None if it is running."""
        marks: dict[object, object] = {}
        blocked, own = [], threading.get_ident()
        for thread in threads:
            if sleeper := self.sleepers.get(thread.ident or 0):
                marks[thread] = None if sleeper.is_awake else sleeper
            elif thread.native_id is None or thread.ident == own:
                marks[thread] = None
            else:
                marks[thread] = _system.times_blocked(thread.native_id) if self._is_exact else 0
                blocked.append(thread)
        frames = sys._current_frames() if blocked else {}
        for thread in blocked:
            if frame := frames.get(thread.ident or 0):
                if frame.f_globals.get("__name__") in _LOCKING:
                    marks[thread] = None
                elif not self._is_exact:
                    marks[thread] = None if _BLOCKING.isdisjoint(names_in(frame)) else (frame, frame.f_lasti)
        frames.clear()  # it has this frame, which would make a cycle
        if self._is_exact:
            for child in self._live_children():
                counts = tuple(_marks_of_process(child.pid))
                marks[child] = None if None in counts else counts
        return marks

    def _note_real_waits(self, changed: list[object]) -> None:
        for thread in changed:
            if isinstance(thread, threading.Thread):
                self._real_waits.pop(thread, None)
                if (thread in self.followers or thread.name == "fakelan") and not self._is_asleep(thread):
                    frame = sys._current_frames().get(thread.ident or 0)
                    if frame and (timeout := _timeout_of(frame)):
                        caller = outside(frame, _PLUMBING)
                        if package_of(caller) != "socketserver":  # it only looks whether to shut down
                            self._real_waits[thread] = self._scheduler.seconds, timeout, place_of(caller)


def _multiprocessing_children() -> list[Any]:
    module = sys.modules.get("multiprocessing")
    return module.active_children() if module else []


def name_of(worker: object) -> str:
    """A thread with the line it is at, or a process with its command."""
    if isinstance(worker, Child):
        return worker.name
    assert isinstance(worker, threading.Thread)
    frame = sys._current_frames().get(worker.ident or 0)
    return repr(worker.name) + (f", in {place_of(outside(frame, _PLUMBING))}" if frame else "")


def _marks_of_process(pid: int) -> Iterator[int | None]:
    for thread in _system.threads_of(pid):
        yield _system.times_blocked(thread)
        for child in _system.children_of(thread):
            yield from _marks_of_process(child)


def _timeout_of(frame: FrameType) -> float | None:
    """The timeout of the `select` or the socket read that a blocked thread is in, as its variables show."""
    values, names = dict(frame.f_locals), names_in(frame)
    if not {"select", "poll", "control"}.isdisjoint(names):
        timeout = values.get("timeout")
        return timeout if isinstance(timeout, int | float) and timeout > 0 else None
    if not {"recv", "recv_into", "recvfrom"}.isdisjoint(names):
        for value in *values.values(), *getattr(values.get("self"), "__dict__", {}).values():
            if isinstance(value, socket.SocketType):
                return value.gettimeout()
    return None
