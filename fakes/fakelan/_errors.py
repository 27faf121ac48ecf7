"""Every error that fakelan raises, by whose mistake it is."""


class FakelanError(Exception):
    """The base of all fakelan's errors."""


class UsageError(FakelanError, ValueError):
    """The caller asked for something that can't be done."""


class FixtureError(FakelanError):
    """A device file or a capture is wrong. The text names the file and the place."""


class TrafficError(FakelanError, AssertionError):
    """A message went unmatched, or the rule for one failed."""


class WaitTimeout(FakelanError, TimeoutError):
    """A wait ran out of real time. The text says what was still pending."""
