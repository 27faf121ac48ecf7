"""What a test needs from the machine. A missing thing skips the test, and fails it in CI."""

import importlib.util
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def tool(name):
    return shutil.which(name) or missing(name)


def outside_data(name):
    """A folder of other people's data, which is never committed."""
    root = os.environ.get("FAKELAN_SHARED")
    if not root or not Path(root, name).is_dir():
        missing(f"{name}/ in the folder that FAKELAN_SHARED names")
    return Path(root, name).resolve()


def isolation():
    """For a test that may multicast or broadcast: there must be no way out but loopback."""
    is_isolated = os.environ.get("FAKELAN_ISOLATED")
    if sys.platform != "linux" and not is_isolated:  # under Wine it is set
        pytest.skip("needs a network namespace, which only Linux has")
    if not is_isolated or len(socket.if_nameindex()) != 1:
        missing("a network namespace of its own: run it through tests/isolated.sh")


def library(name):
    return importlib.import_module(name) if importlib.util.find_spec(name) else missing(name)
