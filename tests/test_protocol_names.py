"""Outside `protocols/` and the one table, fakelan's code names no protocol."""

import ast
import re
from pathlib import Path

import pytest

from fakelan._table import BUILT_IN, ON_USE

PACKAGE = Path(__file__).parents[1] / "fakes/fakelan"
# A name as code spells it: alone, or as a word of a snake_case or CamelCase name.
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Other people's words: OpenAPI's for a bearer token, a path segment that precedes a key, and a name of Winsock's.
NO_PROTOCOL = re.compile(
    r"_control.openapi\.py:\d+: http|.*settings\.py:\d+: webhook|.*: _SIO_TCP_INITIAL_RTO"
)


def words(name):
    return {word.lower() for word in _WORDS.findall(name.replace("WebSocket", "Websocket"))}


def named_in(source):
    """The protocols in the names that this code makes or imports from fakelan, and in its literals.

    Prose is free to mention them, so a literal counts only if it has no space. Other people's names, such as
    `socket.IPPROTO_TCP`, the variable `http_proxy` or a URL's scheme, are not fakelan's choice.
    """
    tree = ast.parse(source)
    foreign = {
        (alias.asname or alias.name).partition(".")[0]
        for node in ast.walk(tree)
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level)
        for alias in node.names
    }
    found = []
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
            is_ours = " " not in text and not re.search(r"://|_proxy|^[A-Z_]+$|/proc/", text)
            names = [text] if is_ours else []
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Name) and node.id not in foreign:
            names = [node.id]
        elif isinstance(node, ast.Attribute) and ast.unparse(node).partition(".")[0] not in foreign:
            names = [node.attr]
        elif isinstance(node, ast.arg | ast.keyword):
            names = [node.arg or ""]
        elif isinstance(node, ast.ImportFrom) and node.level:
            names = [node.module or "", *(alias.name for alias in node.names)]
        found += [(node.lineno, name) for name in names if words(name) & {*BUILT_IN, *ON_USE}]
    return found


@pytest.mark.parametrize(
    "source",
    [
        'x == "udp"',
        "from ..protocols.http import a",
        "def open_tcp(): ...",
        "class MdnsPort: ...",
        "lan.ssdp",
        "f(sse=1)",
    ],
)
def test_the_search_finds_each_way_to_name_one(source):
    assert named_in(source)


def test_no_other_code_names_a_protocol():
    paths = [path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py"))]
    outside = [path for path in paths if path.parts[0] not in ("protocols", "devices", "_table.py")]
    found = [
        f"{path}:{line}: {name}" for path in outside for line, name in named_in((PACKAGE / path).read_text())
    ]
    assert len(outside) > 100
    assert [each for each in found if not NO_PROTOCOL.fullmatch(each)] == []
