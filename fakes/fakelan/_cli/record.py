"""fakelan record: a recording proxy until a signal."""

import json
import os
import re
import signal
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from .._clock.clock import Clock
from .._engine.message import Message
from .._engine.reply import Reply
from .._errors import UsageError
from .._net.loop import Loop
from .._recording.disk import locked
from .._recording.exchange import Exchange
from .._recording.folder import check_target
from .._recording.live.lasting import LastingSaver
from .._recording.live.options import Record
from .._recording.live.proxy import Proxy
from .._recording.live.recording import Frontend, Recording
from .._recording.live.target import Target
from .._recording.live.writer import Part, Writer, options_of
from .._system import STOP_SIGNALS, is_terminal
from .consent import agrees
from .protocol_options import PORT, also, own_options, shorthands
from .stop import Stop

_HOST = "127.0.0.1"


# It may be a key that has not given itself away yet.
_OPAQUE = re.compile(r"(?=[\w-]*\d)[\w-]{12,}|[\w-]{24,}")


class _Terminal(Frontend):
    """The command's front end, which saves as the recording grows and shows that traffic flows.

    Logs get shared, so a line has no content but the path, and waits for the save that redacts that.
    """

    def __init__(self, output: Path, part: Part) -> None:
        self.unshown_problems: list[str] = []
        self._lines_left = 200
        self._waiting: deque[tuple[str, str]] = deque()  # an entry, and the rest of its line
        self.saver = LastingSaver(output, part, self._show_saved, self.problem)

    def update(self, exchange: Exchange, first: int) -> None:
        self.saver.update(exchange, first)

    def save_soon(self) -> Future[None]:
        return self.saver.save_soon()

    def saw(self, entry: str, protocol: str, peer: str, request: Message | None, reply: Reply | None) -> None:
        if request and reply:
            status = "a malformed reply" if reply.raw else reply.status
            self._waiting.append((entry, f" -> {status}, {len(reply.body)} bytes"))
        elif request and request.kind == "connect":
            self._waiting.append((entry, f" -> {protocol}"))
        elif message := request or reply:
            sender = "client" if request else "device"
            # A field's value is not redacted yet, so only its name is shown.
            content = (
                f"{len(message.body)} bytes"
                if message.body or not message.fields
                else ", ".join(message.fields)
            )
            self._waiting.append((entry, f": {content} from the {sender}"))

    def _show_saved(self, writer: Writer) -> None:
        saved = {each.entry: each for part in writer.parts for each in part.exchanges}
        while self._waiting and self._waiting[0][0] in saved:
            entry, rest = self._waiting.popleft()
            if self._lines_left > 0:
                self._show(_OPAQUE.sub("...", writer.label(saved[entry]))[:150] + rest)

    def problem(self, text: str) -> None:
        if not self._show(click.style(text, fg="yellow")):
            self.unshown_problems.append(text)

    note = problem

    def _show(self, text: str) -> bool:
        """Whether it was shown. Only a terminal gets every line: a full pipe would stop the proxy."""
        if not is_terminal(sys.stderr):
            self._lines_left -= 1
        if self._lines_left >= 0:
            _say(text if self._lines_left else "(further traffic is recorded, but not shown)")
        return self._lines_left > 0


def _agrees(entries: str) -> bool:
    if is_terminal(sys.stdin):  # All else has been saved, so Ctrl-C may end the question.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
    return agrees(entries)


def _say(text: str) -> None:
    try:
        click.echo(text, err=True)
    except OSError:  # its reader has gone, which must neither end the recording nor fail the exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _announce(target: Target, proxy: Proxy, ca_file: str | None) -> None:
    if not proxy.url:
        click.echo(f"Recording {target}. Ctrl-C ends.\n")
        return
    others = "".join(f"  {name} {port}" for name, port in list(proxy.ports.items())[1:])
    click.echo(f"Recording {target}. Point the client at:\n")
    click.echo(f"  {click.style(proxy.url, bold=True)}{others}\n")
    if ca_file:
        click.echo(f"Its certificate is from the CA in {ca_file}")
    click.echo("Ctrl-C ends.\n")


@contextmanager
def _proxy(recording: Recording, port: int | None) -> Iterator[tuple[Proxy, str | None]]:
    """A running proxy, with the CA file of its certificate if it has one."""
    target = recording.target
    with ExitStack() as stack:
        loop = Loop(Clock(), lambda error: recording.frontend.problem(f"a connection failed: {error!r}"))
        stack.callback(loop.stop, lambda: None)
        tls = None
        if target.tls:
            from .._net.certificates import Authority, Tls

            stack.callback((authority := Authority()).close)
            tls = Tls(authority, [_HOST, "localhost"])
        wanted = dict.fromkeys(target.ports, port or 0)
        proxy = Proxy(recording, loop, _HOST, wanted, tls)
        stack.callback(proxy.close)
        yield proxy, tls.ca_file if tls else None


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
@click.option("--force", is_flag=True, help="Replace what was recorded there. Your own edits stay.")
@click.option("--insecure", "-k", is_flag=True, help="Accept a certificate that can't be checked.")
@also
@own_options
@shorthands()
@click.option("--port", type=PORT, metavar="PORT", help="A fixed port for the proxy.")
@click.option(
    "--origin", default=Record.origin, metavar="TEXT", help="What the device is: its model and firmware."
)
@click.option("--redact", multiple=True, metavar="FIELD", help="Also redact this field. Takes globs.")
@click.option("--keep", multiple=True, metavar="FIELD", help="Don't redact this field. Takes globs.")
@click.option("--keep-unreadable", is_flag=True, help="Write payloads that can't be searched for secrets.")
@click.option("--literal", is_flag=True, help="Play answers back in order, and learn no state.")
@click.option("--json", "as_json", is_flag=True, help="Print the addresses as one line of JSON.")
def command(output: Path, force: bool, port: int | None, as_json: bool, **options: Any) -> None:
    """Record a real device through a proxy, until interrupted.

    URL is the device's, such as http://192.168.1.50 or udp://192.168.1.50:38899. Secrets are replaced before
    anything is written.
    """
    stop = Stop()
    record = Record(**options)
    target = record._target()
    recorders = record._recorders(target)
    part = Part("", options_of(record, target), "folder")
    with ExitStack() as stack:
        stack.enter_context(locked(output))
        check_target(output, force)
        for name, number in target.ports.items():
            part.exchanges += recorders[name].ask(target, number)
        terminal = _Terminal(output, part)
        stack.callback(terminal.saver.close)
        with _proxy(Recording(target, recorders, part.exchanges, terminal), port) as (proxy, ca_file):
            if as_json:
                device = {
                    "name": output.resolve().name,
                    "host": _HOST,
                    "url": proxy.url,
                    "ports": proxy.ports,
                }
                click.echo(json.dumps({"devices": [device | ({"ca_file": ca_file} if ca_file else {})]}))
            else:
                _announce(target, proxy, ca_file)
            stop.wait()
        terminal.saver.finish()
        writer = terminal.saver.writer
        exchanges = {each.entry: each for each in part.exchanges}
        unreadable = ", ".join(writer.label(exchanges[entry]) for entry, _ in writer.report.unreadable)
        if unreadable and not record.keep_unreadable and _agrees(unreadable):
            part.options = replace(part.options, keep_unreadable=True)
            writer.save_last()
    for line in terminal.unshown_problems + writer.lines("--keep-unreadable"):
        _say(line)
    if not writer.is_written:
        raise UsageError(f"nothing was recorded, so {output} was not written")
