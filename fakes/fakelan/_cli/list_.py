"""fakelan list: the bundled devices."""

import click

from .._format import sources

_ORDER = ("http", "websocket", "sse", "tcp", "udp", "mdns", "ssdp")


@click.command("list")
def command() -> None:
    """List the bundled devices."""
    for name in sources.bundled():
        fixture = sources.load(sources.BUNDLED / name)[""]
        protocols = ", ".join(protocol for protocol in _ORDER if protocol in fixture.protocols)
        click.echo(f"{click.style(name.ljust(8), bold=True)} {fixture.spec.description} ({protocols})")
