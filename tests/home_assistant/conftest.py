"""These tests need Home Assistant's own environment, which .ci/home-assistant makes."""

import threading
from importlib.util import find_spec

import pytest

from support import needs

collect_ignore_glob = [] if find_spec("homeassistant") else ["test_*.py"]


@pytest.fixture(autouse=True)
def _isolated():
    needs.isolation()
    yield
    # Home Assistant's plugin checks for tasks, timers and threads too.
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("fakelan")]
