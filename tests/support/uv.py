"""Runs a client on uvloop."""

import pytest

needs_uvloop = pytest.mark.posix_only("uvloop")


def on_uvloop(main):
    import uvloop

    return uvloop.run(main)
