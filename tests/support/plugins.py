"""Small plugins for the tests of the host."""

from fakelan_harness import Plugin


def starting(start):
    """A plugin named Sample, with this start method."""
    return type("Sample", (Plugin,), {"start": start})
