import pytest


@pytest.fixture(autouse=True)
def _not_a_worker(monkeypatch):
    """Each of these tests records into a folder of its own, so they may run in parallel."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER_COUNT", raising=False)
