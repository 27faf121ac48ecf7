"""fakelan schema: the device format for editors."""

import click
import msgspec

from .._format.protocols import installed
from .._format.sections import Device


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of device.yaml, for an editor."""
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **msgspec.json.schema(installed().schema(Device)),
    }
    click.echo(msgspec.json.format(msgspec.json.encode(schema)).decode())
