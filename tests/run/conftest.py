import subprocess
import sys
from contextlib import ExitStack
from textwrap import dedent

import pytest

from support import needs
from support.cli import fakelan


@pytest.fixture
def example(pytestconfig):
    """The Node example's folder, with its packages installed."""
    needs.tool("node")
    path = pytestconfig.rootpath / "examples/node"
    if not (path / "node_modules/bonjour-service").is_dir():
        needs.missing("`npm install` in examples/node")
    return path


@pytest.fixture
def private():
    """Runs Python code in a private network, and gives the lines that it printed. It must succeed."""
    needs.isolation()

    def run(*arguments, code):
        done = fakelan("run", *arguments, "--private-network", "--", sys.executable, "-c", dedent(code))
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


@pytest.fixture
def hosts():
    """Makes two network namespaces with these addresses, joined by a veth pair. Gives a command prefix for each."""
    needs.isolation()
    for name in ("ip", "unshare", "nsenter"):
        needs.tool(name)
    with ExitStack() as stack:

        def make(*addresses):
            holders = []
            for _ in addresses:
                hold = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
                holder = subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                assert stack.enter_context(holder).stdout.readline()
                holders.append(holder.pid)
            prefixes = [["nsenter", "--target", str(pid), "--net"] for pid in holders]
            cable = f"ip link add lan0 index 7 type veth peer name lan0 netns {holders[1]}"
            subprocess.run([*prefixes[0], *cable.split()], check=True)
            for prefix, address in zip(prefixes, addresses, strict=True):
                script = f"ip link set lo up && ip address add {address}/24 dev lan0 && ip link set lan0 up"
                subprocess.run([*prefix, "sh", "-c", script], check=True)
            for prefix in prefixes:
                wait = "until ip link show lan0 | grep -q 'state UP'; do :; done"
                subprocess.run([*prefix, "timeout", "10", "sh", "-c", wait], check=True)
            return prefixes

        yield make
