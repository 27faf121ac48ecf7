"""With little memory and little time, input far past each limit is refused, and large input is served."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

PRELUDE = """
import contextlib, gzip, struct, fakelan
from pathlib import Path
from support.wire import HANDSHAKE, read_all, tcp, udp

lan = fakelan.Lan()
device = lan.add({
    "state": {"doc": {}},
    "http": [{"when": {"json": {}}}, {"when": {"xml": {"a": "1"}}}],
    "websocket": {"path": "/ws"},
    "tcp": [{}],
})

def send(start, endless=b"", protocol="http"):
    with tcp(device, protocol) as sock:
        sock.sendall(start)
        while endless and not any(entry.problem for entry in device.journal.recent()):
            sock.sendall(endless * (2**20 // len(endless)))
        sock.recv(1)

def post(body, headers=b""):
    send(b"POST / HTTP/1.1\\r\\n%bContent-Length: %d\\r\\n\\r\\n%b" % (headers, len(body), body))

def render(template):
    device.overlay(http=[{"reply": {"text": template}}])
    post(b"x")

def load(text):
    Path("device.yaml").write_text(text)
    lan.add(".")
"""
LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
DOUBLING = (
    "{% set n = namespace(s=1) %}{% for _ in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}{{ n.s }}"
)
CASES = {
    "headers": (r"send(b'GET / HTTP/1.1\r\n', b'a: b\r\n')", "over the limit of 65536"),
    "chunks": (
        r"send(b'PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n', b'ffff\r\n' + bytes(65535) + b'\r\n')",
        "body is over the limit",
    ),
    "trailers": (
        r"send(b'PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n', b'a: b\r\n')",
        "over the limit of 65536",
    ),
    "gzip": (
        r"post(gzip.compress(bytes(2**20)) * 20_000, b'Content-Encoding: gzip\r\n')",
        "body is over the limit",
    ),
    "json nesting": ("post(b'{\"a\":' * 10**6)", "no rule for POST"),
    "xml entities": (f"post(b'<!DOCTYPE a [<!ENTITY e0 \"x\">{LAUGHS}]><a>&e11;</a>')", "no rule for POST"),
    "fragments": (
        r"send(HANDSHAKE + b'\2\x80\0\0\0\0', b'\0\xfe\xff\xff' + bytes(65539))",
        "exceeds limit of 16777216",
    ),
    "line": ("send(b'', b'x', 'tcp')", "over the limit of 16777216"),
    "datagram": (
        "device.push('udp://127.0.0.1:%d' % device.port, bytes=bytes(70_000))",
        "at most 65507 bytes",
    ),
    "yaml nesting": ("load('a: ' + '[' * 10**6)", "nest"),
    "yaml aliases": (
        r"load('a0: &a0 []\n' + ''.join('a%d: &a%d [%s]\n' % (n, n, '*a%d,' % (n - 1) * 9) for n in range(1, 40)))",
        "aliases add more than",
    ),
    "repeated text": ("render('{{ \"x\" * 10**11 }}')", "failed on POST"),
    "doubled text": (
        f"render({DOUBLING!r})",
        "failed on POST",
    ),
    "endless output": (
        "render('{% for a in range(9999) %}{% for b in range(9999) %}' + 'x' * 9999 + '{% endfor %}' * 2)",
        "failed on POST",
    ),
    "repeated list": ("render('{{ [0] * 10**8 }}')", "over the limit"),
    "repeated lists in lists": ("render('{{ [[[0] * 999] * 999] * 999 }}')", "over the limit"),
    "indent": ("render('{{ [[1]] | tojson(indent=10**10) }}')", "over the limit"),
    "doubled list": (f"render({DOUBLING.replace('n.s ~ n.s', '[n.s, n.s]')!r})", "over the limit"),
    "padded bytes": ("render('{{ request.body.ljust(10**11) }}')", "limit"),
}


# Each of these would take minutes if its cost grew as the square of its size.
LARGE = {
    "merged list": """
        device.overlay(http=[{"merge": {"doc": "{{ request.json }}"}, "lists": {"a": "id"}}])
        device.state["doc"]["a"] = []
        post(b'{"a": [%b]}' % b",".join(b'{"id": %d}' % (n // 2) for n in range(100_000)))
        assert len(device.state["doc"]["a"]) == 50_000
    """,
    "digest": r"""
        device.overlay(http={"auth": {"scheme": "digest", "user": "a"}})
        for _ in range(5):
            post(b"", b"Authorization: Digest %b\r\n" % (b"a" * 60_000))
        assert [entry.reply.status for entry in device.journal] == [401] * 5
    """,
    "txt record": r"""
        device.overlay(mdns={"type": "_a._tcp"})
        query = struct.pack("!6H", 1, 0, 1, 1, 0, 0) + b"\2_a\4_tcp\5local\0\0\x0c\0\1"
        with udp(device, "mdns") as sock:
            for _ in range(20):
                sock.send(query + struct.pack("!3HIH", 0xC00C, 16, 1, 9, 60_000) + bytes(60_000))
                assert b"device" in sock.recv(1000)
    """,
    "overlays": """
        for number in range(10_000):
            device.overlay(http=[{"when": f"POST /{number}"}])
        send(b"POST /7 HTTP/1.1\\r\\n\\r\\n")
    """,
}


pytestmark = [pytest.mark.slow, pytest.mark.linux_only("no other system enforces RLIMIT_DATA")]


def cap():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


@pytest.fixture
def capped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))

    def run(script):
        command = [sys.executable, "-c", PRELUDE + script]
        result = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[-2000:]
        return result.stdout

    return run


@pytest.mark.parametrize("case", CASES)
def test_refused_within_a_gigabyte_and_fifteen_processor_seconds(case, capped):
    action, cause = CASES[case]
    output = capped(
        f"try:\n    {action}\n    lan.check()\nexcept fakelan.FakelanError as error:\n    print(error)"
    )
    assert cause in output
    assert "MemoryError" not in output


@pytest.mark.parametrize("case", LARGE)
def test_large_input_is_served_within_the_same_cap(case, capped):
    assert capped(f"{dedent(LARGE[case])}\nlan.check()\nprint('served')") == "served\n"
