"""Loaded through PYTHONPATH before a Python program's own code. It only relays: see ../../relay.py.

This package runs in the program's Python, from 3.9 on, and may import nothing but the standard library.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys


def _follow(text: str) -> None:
    settings = json.loads(text)
    if settings["clock"]:
        from . import clock

        clock.install(settings)
    if settings["network"]:
        from . import network

        network.install(settings)


def _is_resource_tracker() -> bool:
    """Whether this is the helper of multiprocessing, which blocks for its whole life where the clock can't see."""
    return "multiprocessing.resource_tracker" in " ".join(getattr(sys, "orig_argv", ()))


def _run_the_hidden_sitecustomize() -> None:
    ours = os.path.dirname(os.path.dirname(__file__))
    spec = importlib.machinery.PathFinder.find_spec(
        "sitecustomize", [each for each in sys.path if each != ours]
    )
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if "FAKELAN_RELAY" in os.environ and not _is_resource_tracker():
        _follow(os.environ["FAKELAN_RELAY"])
    _run_the_hidden_sitecustomize()
