import os
import subprocess
import sys
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


# Markers for tests that can't run everywhere, and whether they skip here. Each takes its reason.
SKIPS = {
    "linux_only": sys.platform != "linux",
    "posix_only": sys.platform == "win32",
    "windows_only": sys.platform != "win32",
    "wine_defect": sys.platform == "win32" and "WINEPREFIX" in os.environ,  # real Windows runs these
}


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith("tests/interop/"):
            item.add_marker("slow")
        for marker in item.iter_markers():
            if marker.name in SKIPS:
                [reason] = marker.args
                item.add_marker(pytest.mark.skipif(SKIPS[marker.name], reason=f"{marker.name}: {reason}"))


def pytest_configure(config):
    """Each xdist worker gets a network namespace of its own, since some tests need fixed ports and addresses."""
    if hasattr(config, "workerinput") and os.environ.get("FAKELAN_ISOLATED") and sys.platform == "linux":
        from fakelan._sandbox import linux

        linux.unshare(linux.NEW_NETWORK)
        subprocess.run(["ip", "link", "set", "lo", "up", "multicast", "on"], check=True)
        subprocess.run(["ip", "route", "add", "224.0.0.0/4", "dev", "lo", "src", "127.0.0.1"], check=True)


@pytest.fixture(autouse=True)
def _not_a_worker(monkeypatch):
    """Each test that records has a folder and a device of its own, so they may run in parallel."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER_COUNT", raising=False)


@pytest.fixture
def folder(tmp_path):
    """Writes a device folder from the text of its device.yaml, and other files by name."""

    def write(device=None, files=None, name="lamp"):
        root = tmp_path / name
        root.mkdir(parents=True, exist_ok=True)
        for file, content in {**({"device.yaml": device} if device else {}), **(files or {})}.items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_bytes(
                content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode()
            )
        return root

    return write
