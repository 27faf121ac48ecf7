"""One implementation of each wait, a coroutine, behind a front that suits the caller."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from .._clock.timeout import real_timeout
from .._engine.journal import Entry
from .._errors import WaitTimeout
from .device_server import DeviceServer
from .lan_server import LanServer

T = TypeVar("T")


def block_or_await(work: Coroutine[Any, Any, T], network: LanServer | None, place: str) -> Any:
    """In async code, something to await, which `network` keeps an eye on. Anywhere else, the result itself."""
    trio = sys.modules.get("trio")
    if trio and trio.lowlevel.in_trio_task():
        work = trio.to_thread.run_sync(_block, work)
    elif not asyncio._get_running_loop():
        return _block(work)
    if network:
        unstarted = {each: at for each, at in network.waits.items() if _is_unstarted(each)}
        network.waits = {**unstarted, work: place}
    return work


def _is_unstarted(work: Coroutine[Any, Any, Any]) -> bool:
    return inspect.getcoroutinestate(work) == inspect.CORO_CREATED


def forgotten(network: LanServer) -> list[str]:
    """What a test began and left undone: a rule with no reply, a trouble, and a wait, which `assert` takes for true."""
    waits, network.waits = network.waits, {}
    rules, network.unanswered = network.unanswered, {}
    troubles, network.troubles_due = network.troubles_due, {}
    unstarted = {work: at for work, at in waits.items() if _is_unstarted(work)}
    for work in unstarted:
        work.close()  # or Python would report it again
    return [
        *(f"the wait at {at} was never awaited" for at in unstarted.values()),
        *(f"the on() at {rule.place} has no .reply() or .call(), so it does nothing" for rule in rules),
        *troubles.values(),
    ]


def _block(work: Coroutine[Any, Any, T]) -> T:
    # With a factory, the runner leaves the thread's current loop alone.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(work)


async def until(
    server: DeviceServer, look: Callable[[Entry | None], T | None], timeout: float, pending: Callable[[], str]
) -> T:
    """Call `look` now with None, then with each new entry, until it gives a result. `timeout` is real time."""
    loop = asyncio.get_running_loop()
    arrived, results = asyncio.Event(), list[T]()
    listeners = server.engine.log.listeners

    def listen(entry: Entry | None) -> None:
        if not results and (result := look(entry)) is not None:
            results.append(result)
            loop.call_soon_threadsafe(arrived.set)

    def begin() -> None:
        listen(None)
        listeners.append(listen)

    call = server.lan.loop.call
    call(begin)
    try:
        if not results:
            async with real_timeout(timeout):
                await arrived.wait()
    except TimeoutError:
        pass
    finally:
        call(lambda: listeners.remove(listen))
    if results:
        return results[0]
    recent = call(lambda: list(server.engine.log.entries)[-10:])
    traffic = "".join(f"\n  {entry}" for entry in recent) or " none"
    raise WaitTimeout(f"{server.name}: waited {timeout:g} s for {pending()}\nrecent traffic:{traffic}")
