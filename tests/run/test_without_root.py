"""The private network, for a user with no privileges."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import fakelan
from support import needs

NOBODY = 65534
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


def installed_with(name):
    yield (distribution := metadata.distribution(name))
    for each in map(Requirement, distribution.requires or ()):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            yield from installed_with(each.name)


def copy_python(home):
    """The interpreter and the checkout may be in root's own folders. Gives the copy, and its environment."""
    library = Path(sysconfig.get_path("stdlib"))
    unused = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
    shutil.copytree(library, home / library.relative_to(sys.base_prefix), ignore=unused)
    for shared in Path(sys.base_prefix).glob("lib/libpython*.so*"):
        shutil.copy(shared, home / "lib")
    packages = home / "packages"
    shutil.copytree(Path(fakelan.__file__).parent, packages / "fakelan")
    for distribution in {each.name: each for each in installed_with("fakelan")}.values():
        for file in distribution.files:
            if ".." not in file.parts and file.suffix != ".pth" and file.locate().exists():
                (packages / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), packages / file)
    environment = {"PYTHONHOME": home, "PYTHONPATH": packages, "LD_LIBRARY_PATH": home / "lib"}
    return shutil.copy(Path(sys.executable).resolve(), home / "python"), environment


@pytest.fixture
def as_user(example):
    """Runs fakelan without root, in a folder that has the example's packages."""
    needs.isolation()
    if Path("/proc/self/uid_map").read_text().split()[2] == "1":
        # The suite is run by such a user already, and is root only in the namespace around it.
        prefix = [needs.tool("unshare"), f"--map-user={NOBODY}", f"--map-group={NOBODY}", sys.executable]
        yield prefix, {"cwd": example}
        return
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        python, environment = copy_python(home)
        shutil.copytree(example / "node_modules", home / "node_modules")
        shutil.copy(needs.tool("node"), home)
        for path in [home, *home.rglob("*")]:
            os.chown(path, NOBODY, NOBODY)
        environment["PATH"] = f"{home}:{os.defpath}"
        yield [python], {"cwd": home, "env": environment, "user": NOBODY, "group": NOBODY, "extra_groups": []}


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
