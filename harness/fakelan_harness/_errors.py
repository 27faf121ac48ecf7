"""The harness's errors, and how any error becomes the text that a plugin's process would send."""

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
