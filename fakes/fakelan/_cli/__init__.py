"""The command line. Each command is a module, imported only when it is run."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from .._errors import FakelanError
from .._format.bulk import no_collection
from ..protocols import COMMANDS

# Each command's module, which has a function `command`.
_COMMANDS = {
    "serve": "serve",
    "run": "run",
    "record": "record",
    "diff": "diff",
    "import": "import_",
    "check": "check",
    "list": "list_",
    "new": "new",
    "schema": "schema",
}
_MODULES = {name: f"_cli.{module}" for name, module in _COMMANDS.items()} | COMMANDS


class _Commands(click.Group):
    """The group of commands, which imports each on demand and turns fakelan's errors into click's."""

    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows click expands variables and wildcards. It must leave alone what is for another command.
        return super().main(*args, **{"windows_expand_args": "--" not in sys.argv, **options})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        with no_collection():
            return import_module(f"fakelan.{_MODULES[cmd_name]}").command if cmd_name in _MODULES else None

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.errors == "strict":
            # On Windows, a pipe has a code page of 256 characters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this
        except (FakelanError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fakelan")
def main() -> None:
    """A LAN of fake devices on loopback. Try: fakelan serve wled"""
