"""HTTP replies under wrk, beside WireMock and pytest-httpserver: a 1 KB JSON body, every journal on."""

import json
from functools import partial

import servers
from servers import interleaved, rates, wrk

ROUNDS, SECONDS, WARM_UP_ROUNDS = 5, 3, 4
BODY = {
    "on": False,
    "level": 0,
    "sensors": [{"id": n, "name": f"sensor {n}", "value": n * 1.5} for n in range(23)],
}
DEVICE = {
    "state": {"status": BODY},
    "http": [
        {"when": "GET /status", "reply": {"json": BODY}},
        # The count makes each reply new, so none comes from a cache.
        {"when": "GET /live", "reply": {"json": {"n": "{{ count }}", "status": "{{ state.status }}"}}},
        {
            "when": "POST /live",
            "merge": {"status": "{{ request.json }}"},
            "reply": {"json": "{{ state.status }}"},
        },
    ],
}


def _templated(method: str, placeholder: str) -> dict:
    body = json.dumps(BODY).replace('"level": 0', f'"level": {placeholder} ')
    response = {
        "body": body,
        "headers": {"Content-Type": "application/json"},
        "transformers": ["response-template"],
    }
    return {"request": {"method": method, "urlPath": "/live"}, "response": response}


MAPPINGS = [
    {"request": {"method": "GET", "urlPath": "/status"}, "response": {"jsonBody": BODY}},
    _templated("GET", '"{{request.path}}"'),
    _templated("POST", "{{jsonPath request.body '$.level'}}"),
]
HTTPSERVER = f"""
import logging, sys, threading, pytest_httpserver
logging.disable()
server = pytest_httpserver.HTTPServer("127.0.0.1", int(sys.argv[1]))
server.expect_request("/status").respond_with_json({BODY!r})
server.start()
threading.Event().wait()
"""


def cycling(method: str, path: str, body: str = "nil") -> str:
    """A wrk script of 20,000 different requests. `n` is in scope."""
    return f"""
        local all, at = {{}}, 0
        function init() for n = 1, 20000 do all[n] = wrk.format("{method}", {path}, {{["X-N"] = n}}, {body}) end end
        function request() at = at % 20000 + 1 return all[at] end
    """


WORK = {
    "Static reply, every request different": ("/", cycling("GET", '"/status"')),
    "Reply rendered from state": ("/live", ""),
    "Write merged into state": ("/", cycling("POST", '"/live"', "'{\"level\": ' .. n .. '}'")),
}


def run(rounds: int = ROUNDS) -> list[dict]:
    rows = []
    with servers.fakelan(DEVICE) as ours, servers.wiremock(MAPPINGS) as wiremock:

        def theirs(path: str, lua: str) -> tuple[float, float]:
            servers.get(wiremock.port, "/__admin/requests", "DELETE")
            return wrk(wiremock, path, SECONDS, lua)

        for path, lua in [*WORK.values()] * WARM_UP_ROUNDS:
            theirs(path, lua)
        for work, (path, lua) in WORK.items():
            result = interleaved(
                rounds, ours=partial(wrk, ours, path, SECONDS, lua), peer=partial(theirs, path, lua)
            )
            rows += rates(work, result["ours"], "WireMock", result["peer"])
        with servers.script(HTTPSERVER, "/status") as peer:
            work, (path, lua) = next(iter(WORK.items()))
            result = interleaved(
                3, **{n: partial(wrk, s, path, SECONDS, lua) for n, s in {"a": ours, "b": peer}.items()}
            )
        return rows + rates(work, result["a"], "pytest-httpserver", result["b"])
