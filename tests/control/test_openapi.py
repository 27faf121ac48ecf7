import os
import re
import subprocess
from pathlib import Path

import pytest
import requests

from support import needs


def test_the_manual_has_the_same_routes_as_the_description(api):
    paths = api.get("/openapi.json").json()["paths"]
    described = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    manual = (Path(__file__).parents[2] / "docs/control.md").read_text().replace("…", "/api/devices/{name}")
    rows = re.findall(r"^\| ([A-Z, ]+) \| `(/api/\S+)` \|", manual, re.MULTILINE)
    assert {(method, path) for methods, path in rows for method in methods.split(", ")} == described


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_answer_that_is_not_described(served, tmp_path):
    needs.isolation()
    requests.get(f"{served.url}/status")
    requests.get(f"{served.url}/statu")
    command = [
        needs.tool("schemathesis"),
        "run",
        f"{served.ready['control']}/api/openapi.json",
        "--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
        "--exclude-path=/api/journal/stream",  # it never ends
        "--phases=fuzzing",
        "--max-examples=30",
        "--generation-deterministic",
        "--suppress-health-check=all",
    ]
    env = {**os.environ, "SCHEMATHESIS_HOOKS": "fuzz_hooks", "PYTHONPATH": str(Path(__file__).parent)}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=900)
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    operations = sum(map(len, served.api.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {operations - 1}" in result.stdout
