"""fakelan discover: browses mDNS."""

import asyncio
import json
from dataclasses import asdict

import click

from ..._net.addresses import is_loopback, join
from .adverts import GROUP, PORT
from .discover import Service, browse, service_types


async def _browse_all(address: str, port: int, timeout: float) -> list[Service]:
    kinds = await service_types(address, port, timeout)
    found = await asyncio.gather(*(browse(kind, address, port, timeout) for kind in kinds))
    return [service for services in found for service in services]


@click.command("discover")
@click.argument("kind", metavar="[TYPE]", required=False)
@click.option("--address", default=GROUP, show_default=True, help="A responder's address, or the mDNS group.")
@click.option("--port", default=PORT, show_default=True, type=click.IntRange(1, 65535))
@click.option(
    "--timeout", type=click.FloatRange(0, 3600), help="Seconds to listen.  [default: 3, or 1 on loopback]"
)
@click.option("--json", "as_json", is_flag=True, help="Print the services as a JSON list.")
def command(kind: str | None, address: str, port: int, timeout: float | None, as_json: bool) -> None:
    """Browse mDNS for a TYPE such as _wled._tcp, or for every type."""
    timeout = (1 if is_loopback(address) else 3) if timeout is None else timeout
    services = asyncio.run(
        browse(kind, address, port, timeout) if kind else _browse_all(address, port, timeout)
    )
    if as_json:
        click.echo(json.dumps([asdict(service) for service in services]))
        return
    for service in services:
        where = join(service.addresses[0] if service.addresses else service.host, service.port)
        txt = " ".join(f"{key}={value}" for key, value in service.txt.items())
        line = f"{service.name}  {service.type}  {service.host}  {where}  {txt}".rstrip()
        click.echo(line if line.isprintable() else ascii(line))
    if not services:
        click.echo(f"No service answered within {timeout:g} s.", err=True)
