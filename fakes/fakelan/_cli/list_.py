"""fakelan list: the bundled devices."""

import click

from .._format import sources


@click.command("list")
def command() -> None:
    """List the bundled devices."""
    for name in sources.bundled():
        fixture = sources.load(sources.BUNDLED / name)[""]
        protocols = ", ".join(protocol for protocol in fixture.known if protocol in fixture.protocols)
        click.echo(f"{click.style(name.ljust(8), bold=True)} {fixture.spec.description} ({protocols})")
