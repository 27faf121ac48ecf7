"""The options with which `record`, `diff` and `import` are told of a device's protocols."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from .._errors import UsageError
from .._table import SHORTHAND_OPTIONS

F = TypeVar("F", bound=Callable[..., Any])
PORT: Any = click.IntRange(1, 65535)


def pairs(given: tuple[str, ...], mark: str, option: str) -> dict[str, str]:
    parts = [each.partition(mark) for each in given]
    if not all(name.strip() and found for name, found, _ in parts):
        raise UsageError(f"{option} takes NAME{mark}VALUE")
    return {name.strip(): value for name, _, value in parts}


def _ports(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, int | None]:
    parts = (each.partition("=") for each in given)
    return {name: PORT.convert(port, option, context) if sign else None for name, sign, port in parts}


also = click.option(
    "--also",
    multiple=True,
    metavar="PROTOCOL[=PORT]",
    callback=_ports,
    help="Another protocol of the device, by default on its usual port.",
)
own_options = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=lambda context, option, given: pairs(given, "=", "--option"),
    help="A protocol's own option, such as framing=line or push_port=38900.",
)


def shorthands(count: int | None = None) -> Callable[[F], F]:
    """The first so many of the options that are short for an --also, or all."""

    def add(command: F) -> F:
        for flag, is_port, default, text in reversed(SHORTHAND_OPTIONS[:count]):
            kind: dict[str, Any] = {"type": PORT, "metavar": "PORT"} if is_port else {"is_flag": True}
            command = click.option(flag, default=default, help=text, **kind)(command)
        return command

    return add
