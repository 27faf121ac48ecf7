"""Types made from the OpenAPI description, with the generator's defaults, fit what the server takes and gives."""

import json
import subprocess

import requests

from support import needs

VALID = [
    ("post", "/devices", {"source": "plug", "state": {"status": {"on": True}}}),
    ("put", "/devices/{name}/state", {"status": {"on": True}}),
    ("patch", "/devices/{name}/state", {"status": {"power": 1}}),
    ("post", "/devices/{name}/state/edit", {"before": {}, "after": {"more": [1]}}),
    ("post", "/devices/{name}/rules", {"when": "GET /a", "reply": {"status": 503}}),
    (
        "post",
        "/devices/{name}/rules",
        {"when": {"query": {"a": "1"}}, "set": {"status.on": True}, "times": 1},
    ),
    (
        "post",
        "/devices/{name}/rules",
        {"when": "GET /b", "reply": {"json": {"a": 1}, "headers": {"X-A": "b"}}},
    ),
    (
        "post",
        "/devices/{name}/overlay",
        {"state": {"b": 1}, "http": [{"when": "GET /c", "reply": {"text": "c"}}]},
    ),
    ("post", "/devices/{name}/faults", {"kind": "reset", "times": 1}),
    ("post", "/devices/{name}/push", {"to": "udp://127.0.0.1:PORT", "text": "a"}),
    ("post", "/devices/{name}/journal/wait", {"when": "GET /status"}),
    ("post", "/expect-unmatched", {}),
]
INVALID = [
    ("post", "/devices/{name}/faults", {"kind": "rest"}),
    ("post", "/devices/{name}/faults", {"times": 1}),
    ("post", "/devices/{name}/rules", {"replay": {}}),
]
PRELUDE = """
import type { components, paths } from "./api";
type Body<T> = T extends { requestBody?: { content: { "application/json": infer B } } } ? B : never;
"""


def test_valid_bodies_and_real_answers_compile_and_wrong_bodies_do_not(served, api, tmp_path):
    requests.get(f"{served.url}/status")
    port = served.ready["devices"][0]["ports"]["udp"]
    lines = [PRELUDE]
    for number, (method, path, body) in enumerate(VALID + INVALID):
        text, is_valid = json.dumps(body).replace("PORT", str(port)), number < len(VALID)
        answer = api.request(method, path.format(name="plug"), content=text)
        assert answer.is_success == is_valid, answer.text
        lines += [] if is_valid else ["// @ts-expect-error"]
        lines.append(f'const body{number}: Body<paths["/api{path}"]["{method}"]> = {text};')
    for shape, path in [("DeviceInfo", "/devices/plug"), ("Entries", "/journal"), ("Timeline", "/timeline")]:
        lines.append(f'const answer{shape}: components["schemas"]["{shape}"] = {api.get(path).text};')
    (tmp_path / "use.ts").write_text("\n".join(lines))
    (tmp_path / "api.json").write_text(api.get("/openapi.json").text)
    for command in (
        [needs.tool("openapi-typescript"), "api.json", "--output", "api.ts"],
        [needs.tool("tsc"), "--strict", "--noEmit", "--lib", "es2022", "use.ts"],
    ):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
