"""fakelan record: a recording proxy until a signal."""

import json
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from .._clock.clock import Clock
from .._engine.message import Message
from .._engine.reply import Reply
from .._errors import UsageError
from .._net.loop import Loop
from .._record.options import Record
from .._record.proxy import Proxy
from .._record.recording import Recording
from .._record.tape import Frontend
from .._record.target import Target
from .._recording.folder import check_target
from .consent import agrees
from .stop import SIGNALS, Stop

_HOST = "127.0.0.1"
_PORT = click.IntRange(1, 65535)


class _Terminal(Frontend):
    """Shows that traffic flows, and none of its content, since logs get shared."""

    def __init__(self) -> None:
        self.unshown_problems: list[str] = []
        self._lines_left = 200

    def saw(self, entry: str, protocol: str, peer: str, request: Message | None, reply: Reply | None) -> None:
        if protocol == "http" and reply:
            self._show(
                f"{entry} -> {'a malformed reply' if reply.raw else reply.status}, {len(reply.body)} bytes"
            )
        elif request and request.kind == "connect":
            self._show(f"{entry} -> {protocol}")
        elif message := request or reply:
            self._show(f"{entry}: {len(message.body)} bytes from the {'client' if request else 'device'}")

    def problem(self, text: str) -> None:
        if not self._show(click.style(text, fg="yellow")):
            self.unshown_problems.append(text)

    cannot_save = problem

    def _show(self, text: str) -> bool:
        """Whether it was shown. Only a terminal gets every line: a full pipe would stop the proxy."""
        if not sys.stderr.isatty():
            self._lines_left -= 1
        if self._lines_left >= 0:
            _say(text if self._lines_left else "(further traffic is recorded, but not shown)")
        return self._lines_left > 0


def _agrees(entries: str) -> bool:
    if sys.stdin.isatty():  # All else has been saved, so Ctrl-C may end the question.
        for number in SIGNALS:
            signal.signal(number, signal.SIG_DFL)
    return agrees(entries)


def _say(text: str) -> None:
    click.echo(text, err=True)


def _announce(target: Target, proxy: Proxy, ca_file: str | None) -> None:
    others = "".join(f"  {name} {port}" for name, port in list(proxy.ports.items())[1:])
    click.echo(f"Recording {target}. Point the client at:\n")
    click.echo(f"  {click.style(proxy.url, bold=True)}{others}\n")
    if ca_file:
        click.echo(f"Its certificate is from the CA in {ca_file}")
    click.echo("Ctrl-C ends.\n")


@click.command("record")
@click.argument("url")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder to write.",
)
@click.option("--force", is_flag=True, help="Replace the recording that is there.")
@click.option("--insecure", "-k", is_flag=True, help="Accept a certificate that can't be checked.")
@click.option("--udp", type=_PORT, metavar="PORT", help="Also record this UDP port of the device.")
@click.option("--mdns", is_flag=True, help="Also ask the device for its mDNS services.")
@click.option("--mdns-port", type=_PORT, default=5353, metavar="PORT", help="Where to ask for them (5353).")
@click.option("--port", type=_PORT, metavar="PORT", help="A fixed port for the proxy.")
@click.option(
    "--origin", default=Record.origin, metavar="TEXT", help="What the device is: its model and firmware."
)
@click.option("--redact", multiple=True, metavar="FIELD", help="Also redact this field. Takes globs.")
@click.option("--keep", multiple=True, metavar="FIELD", help="Don't redact this field. Takes globs.")
@click.option("--keep-unreadable", is_flag=True, help="Write payloads that can't be searched for secrets.")
@click.option("--json", "as_json", is_flag=True, help="Print the addresses as one line of JSON.")
def command(output: Path, force: bool, port: int | None, as_json: bool, **options: Any) -> None:
    """Record a real device through a proxy, until interrupted.

    URL is the device's, such as http://192.168.1.50 or udp://192.168.1.50:38899. Secrets are replaced before
    anything is written.
    """
    stop = Stop()
    record, terminal = Record(**options), _Terminal()
    target = Target.parse(record.url, record.insecure)
    check_target(output, force)
    wanted = dict.fromkeys(target.ports(record.udp), port or 0)
    with ExitStack() as stack:
        loop = Loop(Clock(), lambda error: terminal.problem(f"a connection failed: {error!r}"))
        stack.callback(loop.stop, lambda: None)
        tls = None
        if target.tls:
            from .._net.certificates import Authority, Tls

            stack.callback((authority := Authority()).close)
            tls = Tls(authority, [_HOST, "localhost"])
        recording = Recording(record, target, output, terminal)
        stack.push(lambda failure, *_: recording.abandon() if failure else None)
        proxy = Proxy(recording.tape, loop, _HOST, wanted, record.udp, tls)
        stack.callback(proxy.close)
        if as_json:
            device = {"name": output.resolve().name, "host": _HOST, "url": proxy.url, "ports": proxy.ports}
            click.echo(json.dumps({"devices": [device | ({"ca_file": tls.ca_file} if tls else {})]}))
        else:
            _announce(target, proxy, tls.ca_file if tls else None)
        stop.wait()
    for line in terminal.unshown_problems + recording.finish(_agrees):
        _say(line)
    if not recording.is_written:
        raise UsageError(f"nothing was recorded, so {output} was not written")
