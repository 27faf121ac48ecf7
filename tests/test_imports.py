"""Imports run one way."""

import ast
from pathlib import Path

import fakelan

ROOT = Path(__file__).parents[1]
# A part may import only from the lines above its own.
LAYERS = [
    {"_errors", "_limits", "_system", "_table"},
    {"_clock"},
    {"_engine"},
    {"_net"},
    {"_format"},
    {"_recording", "_intercept"},
    {"_lan"},
    {"_sandbox"},
    {"_programs", "_sweep"},
    {"_control"},
    {"protocol"},
    {"protocols"},
    {"_cli", "pytest_plugin"},
    {"__init__", "__main__", "devices"},
]
APART = [("_format", "_net")]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}


def imports(path, package):
    """The dotted name of each import in a file, wherever it stands."""
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) - node.level + 1]] if node.level else []
            yield from (".".join([*base, *filter(None, [node.module]), a.name]) for a in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def sources(root):
    return [(path, path.relative_to(root.parent).parts) for path in sorted(root.rglob("*.py"))]


def test_each_part_imports_only_what_is_below_it():
    wrong = []
    for path, parts in sources(ROOT / "fakes/fakelan"):
        own = parts[1].removesuffix(".py")
        for name in imports(path, parts[:-1]):
            top, other, *_ = [*name.split("."), ""]
            if top == "fakelan" and other in RANK and other != own:
                if RANK[other] >= RANK[own] or (own, other) in APART:
                    wrong.append(f"{'/'.join(parts)} imports {name}")
            elif top == "fakelan_harness":
                wrong.append(f"{'/'.join(parts)} imports {name}")
    assert wrong == []


def test_the_engine_does_no_io():
    paths = [each for part in ("_engine",) for each in sources(ROOT / "fakes/fakelan" / part)]
    used = {name.split(".")[0] for path, parts in paths for name in imports(path, ("fakelan", *parts[:-1]))}
    assert "fakelan" in used
    assert not used & {"socket", "asyncio", "ssl", "select", "selectors", "subprocess", "aiohttp"}


def test_the_harness_and_the_bundled_devices_use_only_the_public_api():
    paths = sources(ROOT / "harness/fakelan_harness") + sources(ROOT / "fakes/fakelan/devices")
    names = {
        name for path, parts in paths for name in imports(path, parts[:-1]) if name.startswith("fakelan.")
    }
    assert names
    assert {name.removeprefix("fakelan.") for name in names} <= set(fakelan.__all__)


def test_the_built_in_recorders_use_only_what_an_outside_one_could():
    """HTTP's importers of other tools' files also use the loader and its limits."""
    checked, wrong = 0, []
    for path, parts in sources(ROOT / "fakes/fakelan/protocols"):
        names = list(imports(path, ("fakelan", *parts[:-1])))
        is_recording = any(name.startswith("fakelan.protocol.recording") for name in names)
        private = "fakelan._" if is_recording and "importers" not in parts else "fakelan._recording"
        wrong += [f"{'/'.join(parts)} imports {name}" for name in names if name.startswith(private)]
        checked += is_recording
    assert checked > 10
    assert wrong == []
