"""The private network, for a user with no privileges."""

import json
import subprocess

import pytest

from support import needs
from support.unprivileged import NOBODY, without_root

pytestmark = pytest.mark.linux_only("namespaces")

BROWSE = """
import { Bonjour } from "bonjour-service";
const bonjour = new Bonjour();
const found = [];
bonjour.find({ type: "wled" }, ({ host, port, addresses, referer }) => {
  if (found.push([host, port, addresses, referer.address]) < 2) return;
  console.log(JSON.stringify(found.sort()));
  bonjour.destroy();
});
"""


@pytest.fixture
def as_user(example):
    with without_root(example) as python_and_options:
        yield python_and_options


def test_bonjour_service_finds_devices_and_curl_reaches_them_on_port_80(as_user):
    needs.tool("curl")
    python, options = as_user
    script = """
        id -u; grep CapEff /proc/self/status
        node --input-type=module -e "$1"
        curl -sS -w '\\n%{remote_ip} %{remote_port}\\n' "http://$FAKELAN_WLED_HOST/json/info" http://wled-2.local/json/info
    """
    run = ["-m", "fakelan", "run", "wled", "--count", "2", "--private-network"]
    command = [*python, *run, "--", "timeout", "60", "sh", "-ec", script, "sh", BROWSE]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    user, capabilities, found, *fetched = done.stdout.splitlines()
    assert (int(user), int(capabilities.split()[1], 16)) == (NOBODY, 0)
    assert json.loads(found) == [
        ["wled-2.local", 80, ["192.168.77.11"], "192.168.77.11"],
        ["wled.local", 80, ["192.168.77.10"], "192.168.77.10"],
    ]
    assert [json.loads(body)["ip"] for body in fetched[::2]] == ["192.168.77.10", "192.168.77.11"]
    assert fetched[1::2] == ["192.168.77.10 80", "192.168.77.11 80"]
