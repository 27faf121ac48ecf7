"""Calls a plugin's class methods, for which it is never built."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

import fakelan

from .._errors import PluginError, error_text, failure, raise_problems, unhandled
from ..plugin.classes import Plugin
from ..plugin.messages import Message, present
from ..plugin.owner import resolved
from .channel import Pending, timed_out
from .declarations import check, model_of, validated
from .lifecycle import chosen_clock
from .scope import Scope

T = TypeVar("T")

CHOICES = 100


async def connection_test(plugin: type[Plugin], config: object, timeout: float) -> str | None:
    return await _run(plugin, lambda: _connection_test(plugin, config), "the test", timeout)


async def discover(plugin: type[Plugin], field: str, config: object, timeout: float) -> list[Message]:
    return await _run(plugin, lambda: _choices(plugin, field, config), "discover", timeout)


async def _connection_test(plugin: Any, config: object) -> str | None:
    check(plugin)
    if not hasattr(plugin, "test_connection"):
        raise PluginError(f"{plugin.__name__} has no connection test: add the class method test_connection")
    text = await resolved(plugin.test_connection(validated(model_of(plugin, "Config"), config, "config")))
    return text if isinstance(text, str) else None


async def _choices(plugin: Any, field: str, config: object) -> list[Message]:
    check(plugin)
    if not hasattr(plugin, "discover"):
        raise PluginError(f"{plugin.__name__} has no discover method")
    if field not in plugin.discoverable:
        raise PluginError(f"the field {field!r} is not in {plugin.__name__}.discoverable")
    found = await resolved(plugin.discover(field, config))
    if not isinstance(found, list):
        raise PluginError(f"{plugin.__name__}.discover must return a list, not {type(found).__name__}")
    kept = []
    for entry in found:
        match entry:
            case {"label": str(label), "value": str(value)} if len(value) <= 2000:
                detail = entry["detail"][:500] if isinstance(entry.get("detail"), str) else None
                kept.append(present(label=label[:200], value=value, detail=detail))
    return kept[:CHOICES]


async def _run(plugin: type[Plugin], call: Callable[[], Pending[T]], what: str, timeout: float) -> T:
    """Run one of a plugin's class methods as its host would, and hold it to the same rules."""
    problems: list[str] = []
    scope = Scope(chosen_clock(None), lambda error: problems.append(unhandled(error)))
    task = scope.start(call())
    try:
        async with fakelan.real_timeout(timeout):
            await asyncio.wait([task])
    except TimeoutError:
        raise timed_out(timeout, what, scope.pending(), scope.clock) from None
    finally:
        error = task.exception() if task.done() and not task.cancelled() else None
        task.cancel()
        problems += await scope.close(timeout)
    problems = [f"{plugin.__name__}: {problem}" for problem in problems]
    if error:
        failed = failure(error_text(error), error)
        for problem in problems:
            failed.add_note(problem)
        raise failed
    raise_problems(problems)
    return task.result()
