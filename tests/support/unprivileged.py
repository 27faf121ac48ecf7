"""Runs Python and Node as a user who is not root."""

import os
import shutil
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

import fakelan
import fakelan_harness
from support import needs

NOBODY = 65534


def installed_with(name):
    yield (distribution := metadata.distribution(name))
    for each in map(Requirement, distribution.requires or ()):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            yield from installed_with(each.name)


def copy_python(home, distributions):
    """The interpreter and the checkout may be in root's own folders. Gives the copy, and its environment."""
    library = Path(sysconfig.get_path("stdlib"))
    unused = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
    shutil.copytree(library, home / library.relative_to(sys.base_prefix), ignore=unused)
    # A Python from conda finds its own OpenSSL beside its library. Other programs must not get that one.
    (home / "libpython").mkdir()
    for shared in Path(sys.base_prefix).glob("lib/lib*.so*"):
        folder = "libpython" if shared.name.startswith("libpython") else "lib"
        shutil.copy(shared, home / folder, follow_symlinks=False)
    packages = home / "packages"
    for package in (fakelan, fakelan_harness):
        shutil.copytree(Path(package.__file__).parent, packages / package.__name__)
    needed = {each.name: each for name in ("fakelan", *distributions) for each in installed_with(name)}
    for distribution in needed.values():
        for file in distribution.files:
            if ".." not in file.parts and file.suffix != ".pth" and file.locate().exists():
                (packages / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), packages / file)
    environment = {"PYTHONHOME": home, "PYTHONPATH": packages, "LD_LIBRARY_PATH": home / "libpython"}
    return shutil.copy(Path(sys.executable).resolve(), home / "python"), environment


@contextmanager
def without_root(example, *distributions):
    """Gives a Python command and the options of `subprocess.run` that run it without root, in an example."""
    needs.isolation()
    if Path("/proc/self/uid_map").read_text().split()[2] == "1":
        # The suite is run by such a user already, and is root only in the namespace around it.
        prefix = [needs.tool("unshare"), f"--map-user={NOBODY}", f"--map-group={NOBODY}", sys.executable]
        yield prefix, {"cwd": example}
        return
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        python, environment = copy_python(home, distributions)
        for path in example.iterdir():
            shutil.copytree(
                path.resolve(), home / path.name, symlinks=True
            ) if path.is_dir() else shutil.copy(path, home)
        shutil.copy(needs.tool("node"), home)
        for path in [home, *home.rglob("*")]:
            os.lchown(path, NOBODY, NOBODY)
        environment["PATH"] = f"{home}:{os.defpath}"
        yield [python], {"cwd": home, "env": environment, "user": NOBODY, "group": NOBODY, "extra_groups": []}
