"""Runs `fakelan record` as a user does, and stands in for firmware whose exact bytes matter."""

import json
import re
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from .cli import COMMAND, stop


@contextmanager
def recording(url, folder, *arguments, code=0, stdin=subprocess.DEVNULL, **options):
    """Gives the proxy, shaped like a device. Afterwards its `log` is what the command wrote to standard error."""
    command = [*COMMAND, "record", url, "-o", str(folder), "--json", *map(str, arguments)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.PIPE, stderr=log, text=True, **options
        ) as process,
    ):
        proxy = SimpleNamespace(process=process)
        try:
            if line := process.stdout.readline():
                vars(proxy).update(json.loads(line)["devices"][0])
                yield proxy
        finally:
            stop(process)
            ended = process.wait(60)
            log.seek(0)
            proxy.log = log.read()
            print(proxy.log)
        assert line, proxy.log
        assert (ended, process.stdout.read()) == (code, "")
        assert "Traceback" not in proxy.log


def written(folder):
    """Every name and byte in a folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return b"\n".join(bytes(path.relative_to(folder)) + b"\n" + path.read_bytes() for path in files)


@contextmanager
def firmware(replies):
    """A server that answers each path with the bytes given for it. A final None in a list closes.

    `heard` has the bytes of each request. In a reply, ADDRESS stands for its host and port.
    """

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while request := self.rfile.readline():
                while not request.endswith((b"\n\r\n", b"\n\n")) and (line := self.rfile.readline()):
                    request += line
                if length := re.search(rb"(?i)content-length: *(\d+)", request):
                    request += self.rfile.read(int(length[1]))
                elif b"chunked" in request:
                    while not request.endswith(b"\r\n0\r\n\r\n"):
                        request += self.rfile.readline()
                device.heard.append(request)
                reply = replies[request.split()[1].decode()]
                for part in reply if isinstance(reply, list) else [reply]:
                    if part is None:
                        return
                    self.wfile.write(
                        part() if callable(part) else part.replace(b"ADDRESS", device.address.encode())
                    )

    with socketserver.ThreadingTCPServer(("127.0.0.2", 0), Handler) as server:
        server.daemon_threads = True
        host, port = server.server_address
        device = SimpleNamespace(
            host=host, ports={"http": port}, address=f"{host}:{port}", url=f"http://{host}:{port}", heard=[]
        )
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield device
        finally:
            server.shutdown()
            thread.join()


def ok(body, *headers, status=b"200 OK"):
    lines = [b"HTTP/1.1 " + status, *headers, b"Content-Length: %d" % len(body)]
    return b"\r\n".join(lines) + b"\r\n\r\n" + body
