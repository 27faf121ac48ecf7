"""Fixtures for the tests of the control port."""

from textwrap import dedent

import pytest

from .control import FILES, PLUG, server


@pytest.fixture(scope="module")
def plug_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("served") / "plug"
    root.mkdir()
    for name, text in {"device.yaml": dedent(PLUG), **FILES}.items():
        (root / name).write_text(text)
    return root


@pytest.fixture(scope="module")
def shared_server(plug_folder):
    with server(plug_folder, "--quiet") as running:
        yield running


@pytest.fixture
def served(shared_server):
    """A server whose only device is a new plug, and which has seen no problem."""
    api = shared_server.api
    api.post("/expect-unmatched").raise_for_status()
    api.delete("/expect-unmatched").raise_for_status()
    for device in api.get("/devices").json():
        api.delete(f"/devices/{device['name']}").raise_for_status()
    shared_server.ready["devices"] = [api.post("/devices", json={"source": "plug", "name": "plug"}).json()]
    return shared_server


@pytest.fixture
def api(served):
    return served.api
