"""fakelan diff: how the real device has drifted from a fixture."""

import asyncio
import sys
from typing import Any

import click

from .._engine.reply import header
from .._errors import FakelanError, UsageError
from .._format import sources
from .._lan.lan import Lan
from .._lan.slots import real_ports
from .._recording.drift.asking import Credentials, RealDevice
from .._recording.drift.compare import changes, is_refused
from .._recording.drift.consent import Consent, matching
from .._recording.drift.reads import Read, reads
from .._recording.live.target import Target
from .._recording.sources import load
from .._table import RecordShorthands
from .consent import choose_reads
from .protocol_options import also, pairs, shorthands


def _allowed(found: list[Read], consent: Consent, patterns: tuple[str, ...], ask_again: bool) -> list[Read]:
    """The requests that a person has marked or confirmed, now or earlier."""
    unmarked = [read.label for read in found if not read.is_marked]
    # Whoever marks some rules of a device that they wrote has said that the others are commands.
    is_settled = not consent.is_recorded and len(unmarked) < len(found)
    unasked = unmarked if ask_again else [e for e in unmarked if e not in consent.answers and not is_settled]
    if patterns:
        answers = dict.fromkeys(matching(patterns, [read.label for read in found]), True)
    else:
        answers = choose_reads(unasked) if unasked else {}
    if answers and (why := consent.remember(answers)):
        click.echo(f"the answer is not remembered: {why}", err=True)
    if left := sum(label not in consent.answers for label in unasked):
        click.echo(f"{left} not confirmed, and so not sent; --list shows them", err=True)
    return [read for read in found if read.is_marked or consent.answers.get(read.label)]


class _Diff(click.Command):
    """A command that exits as diff(1) does: 1 means a difference, and 2 trouble."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (FakelanError, OSError) as error:
            click.ClickException(str(error)).show()
            sys.exit(2)


@click.command("diff", cls=_Diff)
@click.argument("source", metavar="DIR")
@click.argument("url")
@click.option(
    "--confirm",
    "patterns",
    multiple=True,
    metavar="REQUEST",
    help="Confirm that this request only reads, and remember it. * stands for any text.",
)
@click.option("--ask", "ask_again", is_flag=True, help="Ask again about every request.")
@click.option("--list", "is_listing", is_flag=True, help="Show the requests and their answers; send nothing.")
@click.option(
    "--user",
    "-u",
    metavar="NAME:PASSWORD",
    envvar="FAKELAN_USER",
    show_envvar=True,
    help="For Basic or Digest.",
)
@click.option("--header", "-H", "headers", multiple=True, metavar="NAME:VALUE", help="A header to send.")
@click.option(
    "--value",
    "values",
    multiple=True,
    metavar="NAME=VALUE",
    help="The live value of a path's {NAME}, or of a query or body field.",
)
@click.option("--insecure", "-k", is_flag=True, help="Accept a certificate that can't be checked.")
@also
@shorthands(1)
@click.option(
    "--timeout",
    type=click.FloatRange(0.01, 3600),
    default=10,
    metavar="SECONDS",
    help="For each request (10).",
)
def command(
    source: str,
    url: str,
    patterns: tuple[str, ...],
    ask_again: bool,
    is_listing: bool,
    user: str | None,
    headers: tuple[str, ...],
    values: tuple[str, ...],
    insecure: bool,
    also: dict[str, int | None],
    timeout: float,
    **short: Any,
) -> None:
    """Show how the real device at URL has drifted from the fixture.

    Sends only the requests that you have confirmed or marked `read: true`, and compares status, fields and
    types. At a terminal it asks once about each, and remembers the answer in DIR.
    Exits 1 on drift, and 2 if something could not be compared.
    """
    sent = dict(header(name, value.strip()) for name, value in pairs(headers, ":", "--header").items())
    fixture = sources.choose(load(sources.locate(source)), None)
    declared = {name: ports[0] for name, ports in real_ports(fixture, None).items() if name in fixture.known}
    target = Target.parse(
        url, insecure, declared | RecordShorthands(**short).shorthand_ports() | also, fixture.known
    )
    consent = Consent(fixture)
    given = pairs(values, "=", "--value")
    with Lan() as lan:
        engine = lan._start(fixture)._server.engine
        found = lan._loop.call(lambda: reads(fixture, engine, given, sent, consent.is_marked), settle=False)
    if is_listing:
        for read in found:
            answer = {True: "yes", False: "no", None: "?"}[read.is_marked or consent.answers.get(read.label)]
            click.echo(f"{answer:4}{read.label}")
        return
    marked = _allowed(found, consent, patterns, ask_again)
    for read in marked:
        if not read.obstacle and read.recorder.name not in target.ports:
            read.obstacle = f"the device's {read.recorder.name} port was not given"
        if read.obstacle:
            click.echo(f"{read.label}: not sent: {read.obstacle}", err=True)
    if not (sendable := [read for read in marked if not read.obstacle]):
        raise UsageError(
            f"{source} has nothing to send: say which requests only read, at a terminal or with --confirm"
        )

    async def compare() -> tuple[int, int]:
        compared = drifted = 0
        async for read, answer in RealDevice(target, Credentials(target.authority, user, sent), timeout).ask(
            sendable
        ):
            if is_refused(read, answer):
                advice = "the device wants credentials, which go in --user, --header or --value"
                click.echo(f"{read.label}: could not be compared: {advice}", err=True)
                continue
            compared += 1
            if lines := changes(read, answer):
                drifted += 1
                click.echo("\n  ".join([click.style(read.label, bold=True), *lines]))
        return compared, drifted

    compared, drifted = asyncio.run(compare())
    rest = len(marked) - compared
    click.echo(
        f"{compared} compared, {drifted} drifted" + (f", {rest} could not be compared" if rest else "")
    )
    sys.exit(1 if drifted else 2 if rest else 0)
