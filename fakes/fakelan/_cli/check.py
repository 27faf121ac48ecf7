"""fakelan check: finds a fixture's mistakes without serving it."""

from collections.abc import Iterator

import click

from .._errors import FakelanError
from .._fixtures import sources
from .._fixtures.check import mistakes


def _errors(name: str) -> Iterator[str]:
    try:
        for fixture in sources.load(sources.locate(name)).values():
            yield from mistakes(fixture)
    except FakelanError as error:
        yield str(error)


@click.command("check")
@click.argument("names", metavar="SOURCE...", nargs=-1, required=True)
def command(names: tuple[str, ...]) -> None:
    """Validate devices without serving them."""
    failed = False
    for name in names:
        errors = list(_errors(name))
        failed |= bool(errors)
        click.echo("\n".join(errors) or f"{name}: ok", err=bool(errors))
    raise SystemExit(int(failed))
