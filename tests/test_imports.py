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
    {"_record", "_sandbox"},
    {"_programs"},
    {"_control"},
    {"protocol"},
    {"protocols"},
    {"_cli", "pytest_plugin"},
    {"__init__", "__main__", "devices"},
]
APART = [("_format", "_net")]
# Features that a lower part offers and a higher one provides. They load inside a function, when asked for.
ON_DEMAND = {("_format", "_recording"), ("_lan", "_record")}
NOT_YET_ON_THE_SEAM = {("_record", "protocols"), ("_recording", "protocols")}
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}


def imports(path, package):
    """(dotted name, whether it is imported as the module loads) for each import in a file."""
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) - node.level + 1]] if node.level else []
            yield from (
                (".".join([*base, *filter(None, [node.module]), a.name]), node in tree.body)
                for a in node.names
            )
        elif isinstance(node, ast.Import):
            yield from ((alias.name, node in tree.body) for alias in node.names)


def sources(root):
    return [(path, path.relative_to(root.parent).parts) for path in sorted(root.rglob("*.py"))]


def test_each_part_imports_only_what_is_below_it():
    wrong = []
    for path, parts in sources(ROOT / "fakes/fakelan"):
        own = parts[1].removesuffix(".py")
        for name, is_eager in imports(path, parts[:-1]):
            top, other, *_ = [*name.split("."), ""]
            if top == "fakelan" and other in RANK and other != own:
                is_down = RANK[other] < RANK[own] and (own, other) not in APART
                is_down |= (own, other) in NOT_YET_ON_THE_SEAM
                if not is_down and (is_eager or (own, other) not in ON_DEMAND):
                    wrong.append(f"{'/'.join(parts)} imports {name}")
            elif top == "fakelan_harness":
                wrong.append(f"{'/'.join(parts)} imports {name}")
    assert wrong == []


def test_the_engine_does_no_io():
    paths = [each for part in ("_engine",) for each in sources(ROOT / "fakes/fakelan" / part)]
    used = {
        name.split(".")[0] for path, parts in paths for name, _ in imports(path, ("fakelan", *parts[:-1]))
    }
    assert "fakelan" in used
    assert not used & {"socket", "asyncio", "ssl", "select", "selectors", "subprocess", "aiohttp"}


def test_the_harness_and_the_bundled_devices_use_only_the_public_api():
    paths = sources(ROOT / "harness/fakelan_harness") + sources(ROOT / "fakes/fakelan/devices")
    names = {
        name for path, parts in paths for name, _ in imports(path, parts[:-1]) if name.startswith("fakelan.")
    }
    assert names
    assert {name.removeprefix("fakelan.") for name in names} <= set(fakelan.__all__)
