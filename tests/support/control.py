"""A running `fakelan serve`, with a client for its control API."""

import json
import queue
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from .cli import COMMAND, stop

PLUG = """
    description: A plug
    state:
      status: {file: status.json}
    http:
      - when: GET /status
        reply: {json: "{{ state.status }}"}
      - when: POST /echo
        reply: {text: "{{ request.text }}"}
    websocket: {path: /ws}
    udp:
      - {when: ping, reply: {text: pong}}
    on_change:
      push: {json: "{{ state.status }}"}
"""
FILES = {"status.json": '{"on": false, "power": 5, "ratio": 1.0, "id": 9007199254740993}'}


@dataclass
class Server:
    process: subprocess.Popen
    ready: dict
    api: httpx.Client
    lines: queue.Queue

    @property
    def url(self):
        """The first device's."""
        return self.ready["devices"][0]["url"]

    def wait_for_line(self, text):
        """Gives what was printed to standard error, up to a line with this text."""
        seen = ""
        while text not in seen:
            try:
                seen += self.lines.get(timeout=20)
            except queue.Empty:
                raise AssertionError(f"no {text!r} in: {seen}") from None
        return seen


@contextmanager
def server(*arguments, **options):
    """Unlike `serving`, this allows unmatched messages. The server must exit 0 and print no traceback."""
    command = [*COMMAND, "serve", *map(str, arguments), "--json"]
    lines, log = queue.Queue(), []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    ) as process:

        def read():
            for line in process.stderr:
                log.append(line)
                lines.put(line)

        reader = threading.Thread(target=read)
        reader.start()
        try:
            if line := process.stdout.readline():
                ready = json.loads(line)
                with httpx.Client(base_url=f"{ready['control']}/api", timeout=30, trust_env=False) as api:
                    yield Server(process, ready, api, lines)
        finally:
            stop(process)
            try:
                process.wait(20)
            finally:
                process.kill()
                reader.join()
    assert line, "".join(log)
    assert process.returncode == 0
    assert "Traceback" not in "".join(log)
