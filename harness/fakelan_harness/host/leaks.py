"""Finds the timers and sockets that a plugin left on a loop.

asyncio has no public list of either, so this reads private names, which `require_private_names` checks first.
"""

import asyncio
import platform
import warnings
from asyncio import sslproto
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import fakelan

Ours = Callable[[object], bool]  # whether a timer, a handle or a transport is the plugin's
Leak = tuple[str, Callable[[], object]]  # what it is, and the call that ends it


def require_private_names(loop: asyncio.AbstractEventLoop) -> None:
    """Raise if asyncio has changed under the check, which would then pass everything."""
    if not isinstance(loop, asyncio.selector_events.BaseSelectorEventLoop):
        missed = "connections" if isinstance(loop, asyncio.BaseEventLoop) else "timers and connections"
        kind = f"{type(loop).__module__}.{type(loop).__qualname__}"
        warnings.warn(
            f"leaked {missed} are found on asyncio's selector loop, and not on {kind}", stacklevel=1
        )
        return
    needs: list[tuple[str, object, tuple[str, ...]]] = [
        ("loop", loop, ("_scheduled", "_selector", "_transports")),
        ("Handle", asyncio.Handle, ("_callback", "_context")),
        ("Future", asyncio.Future, ("_log_traceback",)),
        ("sslproto", sslproto, ("SSLProtocolState",)),
    ]
    if gone := [
        f"{label}.{name}" for label, owner, names in needs for name in names if not hasattr(owner, name)
    ]:
        raise fakelan.UsageError(
            f"the leak check relies on asyncio's {', '.join(gone)}, which this Python "
            f"({platform.python_version()}) lacks: upgrade fakelan, or use a Python release that it lists"
        )


def leaks(loop: Any, ours: Ours) -> list[Leak]:
    return [*_timers(loop, ours), *(_socket(loop, *found) for found in _sockets(loop, ours).items())]


async def let_connections_close(loop: Any, ours: Ours, timeout: float) -> None:
    """Wait for the connections that the plugin has closed, which may still be flushing or ending TLS."""

    def closing() -> bool:
        return any(map(_closing, _sockets(loop, ours).values()))

    if closing():
        with suppress(TimeoutError):  # what remains is a leak
            async with fakelan.real_timeout(timeout):
                while closing():
                    await asyncio.sleep(0)  # a timed sleep would never end on a test clock


def _timers(loop: Any, ours: Ours) -> Iterator[Leak]:
    for timer in getattr(loop, "_scheduled", ()):
        if not timer.cancelled() and ours(timer):
            callback = getattr(timer._callback, "callback", timer._callback)  # inside a clock's timer
            name = getattr(callback, "__qualname__", callback)
            yield f"a timer: {name}, due in {timer.when() - loop.time():.6g} s", timer.cancel


def _sockets(loop: Any, ours: Ours) -> dict[int, Any]:
    """The plugin's open descriptors, each with its transport if it has one."""
    selector = getattr(loop, "_selector", None)
    transports = dict(getattr(loop, "_transports", {}))
    watched = {
        key.fd: transports.get(key.fd)
        for key in (selector.get_map().values() if selector else ())
        if any(map(ours, key.data))
    }
    # The loop does not watch a transport that has paused reading, as httpx's idle ones have.
    idle = {fd: t for fd, t in transports.items() if ours(t) and not t.is_closing()}
    return watched | idle


def _socket(loop: Any, fd: int, transport: Any) -> Leak:
    if transport is None:

        def forget() -> None:
            loop.remove_reader(fd)
            loop.remove_writer(fd)

        return f"a socket that is listening or being read: descriptor {fd}", forget
    peer = transport.get_extra_info("peername")
    where = f" to {peer[0]}:{peer[1]}" if isinstance(peer, tuple) else ""
    return f"a connection{where}", getattr(transport, "abort", transport.close)


def _closing(transport: Any) -> bool:
    if transport is None:
        return False
    tls_state = getattr(transport.get_protocol(), "_state", None)
    return bool(transport.is_closing()) or getattr(tls_state, "name", None) in ("FLUSHING", "SHUTDOWN")
