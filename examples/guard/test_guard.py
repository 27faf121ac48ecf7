import pytest

from fakelan_harness import answer, deny

from .plugin import Guard

pytestmark = pytest.mark.hook_chain(events=["tool.call"], operations=["fs.read"])


@pytest.fixture
async def chain(hook_chain):
    hook_chain.on("fs.read", lambda event: answer(".env\nprod.yaml\n"), path=".protected")
    hook_chain.on("tool.call", lambda event: answer("written"))
    await hook_chain.load(Guard)
    return hook_chain


# A guard that crashed would let this write through too. Its skip would fail the test.
async def test_an_ordinary_write_passes(chain):
    assert await chain.fire("tool.call", tool="Write", path="notes.md") == answer("written")


async def test_a_protected_file_is_refused(chain):
    assert await chain.fire("tool.call", tool="Write", path=".env") == deny(".env is protected")
