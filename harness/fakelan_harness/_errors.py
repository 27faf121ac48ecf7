"""The harness's errors, and how a plugin's own reach the test."""

import traceback
from collections.abc import Awaitable

from fakelan import FakelanError

TEXT_CHARS = 10_000


class PluginError(FakelanError):
    """The plugin failed to start, or failed a request. The text is the plugin's own."""


class PluginFailure(FakelanError, AssertionError):
    """The plugin did something that fails the test, though no call of the test raised."""


class Denied(FakelanError):
    """A hook or a stub denied a host operation. The text is its reason."""


def error_text(error: BaseException) -> str:
    """The message of `error`, or the name of its class if it has none, as with a timeout."""
    return (str(error) or type(error).__name__)[:TEXT_CHARS]


def unhandled(error: BaseException) -> str:
    """The report of an error that nothing caught, with its traceback."""
    stack = "".join(traceback.format_exception(error)).rstrip()
    return f"unhandled error: {error_text(error)}\n{stack}"


def raise_problems(problems: list[str]) -> None:
    if problems:
        raise PluginFailure("\n".join(problems))


async def stop_after(stop: Awaitable[None], error: BaseException | None) -> None:
    """Await `stop` without hiding `error`, which is on its way up."""
    try:
        await stop
    except FakelanError as later:
        if error is None:
            raise
        error.add_note(f"and on stopping: {later}")


def failure(text: str, cause: BaseException | None) -> PluginError:
    """The plugin's error as the test meets it, above the traceback of the plugin's own code."""
    error = PluginError(text)
    error.__cause__ = cause if isinstance(cause, Exception) and not isinstance(cause, PluginError) else None
    return error
