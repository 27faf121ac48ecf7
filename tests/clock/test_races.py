"""Workers go on while the clock checks them. Here each one acts at the worst moment of that check."""

import asyncio
import os
import socket
import subprocess
import sys
import threading

import pytest

from fakelan import _system
from fakelan._clock import real

pytestmark = pytest.mark.skipif(not _system.shows_threads(), reason="the system doesn't show who is idle")


def before_first_call(monkeypatch, owner, name, act):
    original = getattr(owner, name)

    def late(*args):
        monkeypatch.setattr(owner, name, original)
        act()
        return original(*args)

    monkeypatch.setattr(owner, name, late)


async def test_what_a_child_sends_as_it_ends_arrives_before_time_moves(clock, monkeypatch):
    def hear():
        heard.append((ours.recv(10), clock.elapsed))

    heard, loop = [], asyncio.get_running_loop()
    await clock.advance(0)  # so that the threads of other tests have been seen idle
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-S", "-c", "print(input(), end='')"]
    with ours, theirs, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=theirs) as child:

        def end():
            child.stdin.write(b"bye")
            child.stdin.close()
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)

        loop.add_reader(ours, hear)
        before_first_call(monkeypatch, clock._scheduler.workers, "look", end)
        await clock.advance(1)
        loop.remove_reader(ours)
    assert heard == [(b"bye", 0)]


async def test_a_job_that_is_woken_during_the_check_holds_time(clock, monkeypatch):
    def job():
        woken.wait()
        working.release()
        real.sleep(0.05)  # its work
        return clock.elapsed

    def wake():  # as a thread would that then ends
        woken.set()
        working.acquire()

    woken, working, workers = threading.Event(), threading.Lock(), clock._scheduler.workers
    working.acquire()
    result = asyncio.get_running_loop().run_in_executor(None, job)
    await clock.advance(0)
    before_first_call(monkeypatch, workers, "threads", wake)
    await clock.advance(1)
    assert await result == 0
