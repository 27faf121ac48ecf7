"""Answers the test clock's one question: "have you finished, and when is your next timer?"."""

from __future__ import annotations

import _thread
import json
import os
import subprocess
import sys
import sysconfig
import threading
import time
import traceback
from typing import Any

from . import times, waits
from .channel import Channel, wraps
from .threads import THREADS, Wait

_spawned: dict[int, Any] = {}  # the Popen of each child process, or None if it has none
_awaited: set[int] = set()


def install(settings: dict[str, Any]) -> None:
    times.install(settings["time"])
    waits.install()
    _watch_children()

    def connect() -> None:
        THREADS.reset()
        _spawned.clear()
        if "channel" in settings:  # of the process that this one was forked from
            settings.pop("channel").sock.close()
        id = os.urandom(16).hex()
        family = {"id": id, "parent": settings["parent"], "pid": os.getpid(), "ppid": os.getppid()}
        channel = Channel(settings["clock"], {"token": settings["token"], **family})
        settings["parent"] = id
        os.environ["FAKELAN_RELAY"] = json.dumps(settings)
        settings["channel"] = channel
        _thread.start_new_thread(_answer, (channel,))

    open(settings["marker"], "a").close()
    connect()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=connect)


def _answer(channel: Channel) -> None:
    answered = 0
    answer: dict[str, Any]
    while True:
        question = channel.receive()
        with THREADS.lock:
            first = _first_timer() if question.get("fire") else None
        if first and first.due and first.due <= round(time.monotonic() * 1e6):
            first.expired = True
            first.wake()  # not under the lock, which is the first thing that the thread needs
        if question.get("signal"):
            with THREADS.lock:
                if main := THREADS.waits.get(threading.main_thread().ident):
                    main.wake()  # so that it counts as at work until the handler has run
        while True:
            with THREADS.lock:
                spawned = [f"process {pid}" for pid in list(_spawned) if _is_running(pid)]
                if not (thread := THREADS.at_work()):
                    due = (first := _first_timer()) and first.due
                    answer = {
                        "next": due and due / 1e6,
                        "acted": THREADS.steps != answered,
                        "spawned": spawned,
                    }
                    answered = THREADS.steps
                    break
            if not THREADS.until_changed(timeout=0.2):
                answer = {"busy": _place(thread)}
                break
        channel.send(answer)


def _first_timer() -> Wait | None:
    timers = [wait for wait in THREADS.waits.values() if wait.due and not wait.expired]
    return min(timers, key=lambda wait: wait.due or 0, default=None)


def _place(thread: threading.Thread) -> str:
    """Where a thread is, for the report of a stall: the innermost line outside the standard library."""
    frame = sys._current_frames().get(thread.ident or 0)
    paths = sysconfig.get_path("stdlib"), os.path.dirname(__file__)
    for each, line in traceback.walk_stack(frame) if frame else ():
        path = each.f_code.co_filename
        if "site-packages" in path.replace(paths[1], "") or not path.startswith(paths):
            return f"{thread.name} is at {path}:{line}"
    return f"{thread.name} is at work"


def _watch_children() -> None:
    @wraps(subprocess.Popen, "__init__")
    def start(real: Any, process: Any, *args: Any, **kwargs: Any) -> None:
        real(process, *args, **kwargs)
        if not kwargs.get("start_new_session"):
            _spawned[process.pid] = process

    # multiprocessing starts its processes with this, and not with Popen.
    @wraps(sys.modules.get("_posixsubprocess"), "fork_exec")
    def fork_exec(real: Any, command: Any, *args: Any) -> Any:
        pid = real(command, *args)
        if "--multiprocessing-fork" in command and hasattr(os, "waitid"):
            _spawned[pid] = None
        return pid

    @wraps(os, "fork")
    def fork(real: Any) -> Any:
        if (pid := real()) and hasattr(os, "waitid"):
            _spawned[pid] = None
        return pid

    @wraps(os, "waitpid")
    def waitpid(real: Any, pid: int, options: int) -> Any:
        if options or pid not in _spawned:
            return real(pid, options)
        _awaited.add(pid)  # it counts as running until this thread is back at work
        try:
            with THREADS.resting(Wait((), (), None, None)):
                return real(pid, options)
        finally:
            _awaited.discard(pid)


def _is_running(pid: int) -> bool:
    try:
        if hasattr(os, "waitid"):  # which leaves the exit status for the program
            running = pid in _awaited or not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        else:
            running = pid in _awaited or _spawned[pid].poll() is None
    except ChildProcessError:
        running = False
    if not running:
        del _spawned[pid]
    return running
