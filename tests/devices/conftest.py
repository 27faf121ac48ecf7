from contextlib import ExitStack
from types import SimpleNamespace

import aiohttp
import pytest

from support import needs
from support.cli import serving


@pytest.fixture
def serve():
    """Starts a bundled device as a user does, alone or under a real dump. Anything unmatched fails the test."""
    with ExitStack() as stack:

        def serve(name, dump=None):
            options = ["--fixtures", needs.outside_data("recordings") / dump] if dump else []
            return SimpleNamespace(**stack.enter_context(serving(name, *options))["devices"][0])

        yield serve


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as session:
        yield session
