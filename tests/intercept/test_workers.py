"""Parallel workers on a machine with a second interface, whose far end is watched."""

import json
import subprocess
import sys

import pytest

from support import needs

pytestmark = pytest.mark.linux_only("it makes a second interface")

TESTS = """
import asyncio, os, pathlib, queue, socket, time
import pytest
from async_upnp_client.search import async_search
from pywizlight.discovery import find_wizlights
from zeroconf import ServiceBrowser, Zeroconf

def meet(stage):
    pathlib.Path(f"{stage}-{os.getpid()}").touch()
    deadline = time.monotonic() + 120
    while len(list(pathlib.Path().glob(f"{stage}-*"))) < 4:
        assert time.monotonic() < deadline
        time.sleep(0.01)

def test_each_sees_only_its_own(lan, worker_id):
    own = {lan.add("wled", name=f"{worker_id}-{n}").name for n in range(2)}
    lan.add("wiz", state={"system": {"result": {"mac": worker_id}}})
    lan.add({"http": [], "ssdp": {"udn": f"uuid:{worker_id}", "location": "/"}})
    seen, answers = queue.Queue(), []

    async def note(answer):
        answers.append(answer["usn"])

    async def search():
        return await asyncio.gather(find_wizlights(2), async_search(note, 2, "upnp:rootdevice"))

    with Zeroconf() as zeroconf:
        meet("ready")
        browser = ServiceBrowser(zeroconf, "_wled._tcp.local.", [lambda name, **_: seen.put(name.split(".")[0])])
        bulbs, _ = asyncio.run(search())
        names = {seen.get(timeout=10), seen.get(timeout=10)}
        meet("done")
        browser.cancel()
    assert names | set(seen.queue) == own
    assert [bulb.mac_address for bulb in bulbs] == [worker_id]
    assert set(answers) == {f"uuid:{worker_id}::upnp:rootdevice"}

    lan.expect_blocked("192.0.2.2")
    with pytest.raises(OSError, match="blocked"):
        socket.create_connection(("192.0.2.2", 80))
"""

# Runs in a namespace of its own. The control shows that the capture can see a leak.
WATCH = """
import contextlib, json, pathlib, socket, subprocess, sys

pathlib.Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")  # the kernel's own chatter
for line in [
    "link set lo up",
    "link add name near type veth peer name far",
    "address add 192.0.2.1/24 dev near",
    "address add 192.0.2.2/32 dev far",
    "link set near up",
    "link set far up",
    "route add default dev near",
]:
    subprocess.run(["ip", *line.split()], check=True)
capture = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
capture.bind(("far", 3))
capture.setblocking(False)

def packets(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, stdout=sys.stderr)
    seen = []
    with contextlib.suppress(BlockingIOError):
        while True:
            seen.append(capture.recv(2000).hex())
    return seen

plugins = ["-p", "fakelan", "-p", "xdist", "--disable-plugin-autoload"]
control = "import zeroconf; z = zeroconf.Zeroconf(); z.get_service_info('_a._tcp.local.', 'b._a._tcp.local.', 500)"
print(json.dumps([packets("-m", "pytest", *plugins, "-n4", "--dist=each"), packets("-c", control)]))
"""


@pytest.mark.slow
def test_four_workers_see_only_their_own_devices_and_no_packet_leaves(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    command = [needs.tool("unshare"), "--net", sys.executable, "-c", WATCH]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "4 passed" in done.stderr
    with_reach, without = json.loads(done.stdout)
    assert with_reach == []
    assert without
