"""fakelan diff: how the real device has drifted from a fixture."""

import asyncio
import sys
from typing import Any

import click

from .._engine.reply import header
from .._errors import FakelanError, UsageError
from .._format import sources
from .._record.drift import changes
from .._record.reads import reads
from .._record.target import Target


def _pairs(given: tuple[str, ...], mark: str, option: str) -> dict[str, str]:
    parts = [each.partition(mark) for each in given]
    if not all(name.strip() and found for name, found, _ in parts):
        raise UsageError(f"{option} takes NAME{mark}VALUE")
    return {name.strip(): value for name, _, value in parts}


class _Diff(click.Command):
    """As with diff(1), 1 means a difference, and 2 trouble."""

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
@click.option("--udp", type=click.IntRange(1, 65535), metavar="PORT", help="The UDP port, beside HTTP.")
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
    user: str | None,
    headers: tuple[str, ...],
    values: tuple[str, ...],
    insecure: bool,
    udp: int | None,
    timeout: float,
) -> None:
    """Show how the real device at URL has drifted from the fixture.

    Sends only the requests that are marked `read: true`, and compares status, fields and types.
    Exits 1 on drift, and 2 if something could not be compared.
    """
    from .._record.live import Live  # with aiohttp, which `fakelan --help` should not wait for

    target = Target.parse(url, insecure)
    sent = dict(header(name, value.strip()) for name, value in _pairs(headers, ":", "--header").items())
    fixture = sources.choose(sources.load(sources.locate(source)), None)
    ports = target.ports(udp or fixture.spec.ports.get("udp"))
    marked = reads(fixture, _pairs(values, "=", "--value"), sent)
    for read in marked:
        if not read.obstacle and read.protocol not in ports:
            read.obstacle = f"the device's {read.protocol} port was not given"
        if read.obstacle:
            click.echo(f"{read.label}: not sent: {read.obstacle}", err=True)
    if not (sendable := [read for read in marked if not read.obstacle]):
        raise UsageError(f"{source} has nothing to send: mark the rules that only read with `read: true`")

    async def compare() -> int:
        drifted = 0
        async for read, answer in Live(target, ports.get("udp"), user, sent, timeout).ask(sendable):
            if lines := changes(read, answer):
                drifted += 1
                click.echo("\n  ".join([click.style(read.label, bold=True), *lines]))
        return drifted

    drifted = asyncio.run(compare())
    unsent = len(marked) - len(sendable)
    click.echo(f"{len(sendable)} compared, {drifted} drifted" + (f", {unsent} not sent" if unsent else ""))
    sys.exit(1 if drifted else 2 if unsent else 0)
