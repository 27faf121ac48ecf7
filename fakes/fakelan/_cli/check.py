"""fakelan check: finds a fixture's mistakes without serving it."""

from collections.abc import Iterator
from pathlib import Path

import click

from .._errors import FakelanError
from .._format import sources
from .._format.check import mistakes
from .._format.files import scan, shown
from .._recording.definition import recorded_places
from .._recording.manifest import read_manifest
from .._recording.redaction import likely_secrets
from .._recording.sources import load


def _warnings(name: str) -> Iterator[str]:
    """Likely secrets, in every file that would be committed with the device."""
    path = sources.locate(name)
    if sources.is_definition(path):
        path = path.parent
    if path.parent == sources.BUNDLED:
        return
    for file in [path] if path.is_file() else sorted(map(Path, scan(path).values())):
        yield from likely_secrets(shown(file), file.read_bytes())


def _errors(name: str) -> Iterator[str]:
    try:
        for fixture in load(sources.locate(name)).values():
            # A recorded rule may stand behind another test's, or behind one that was edited.
            manifest = fixture.folder and read_manifest(fixture.folder)
            places = recorded_places(fixture.document, manifest) if manifest else ()
            spared = set(map(str, places))
            yield from (
                each for each in mistakes(fixture) if each.partition(": unreachable")[0] not in spared
            )
    except FakelanError as error:
        yield str(error)


@click.command("check")
@click.argument("names", metavar="SOURCE...", nargs=-1, required=True)
def command(names: tuple[str, ...]) -> None:
    """Validate devices without serving them."""
    failed = False
    for name in names:
        errors = list(_errors(name))
        for error in errors:
            failed = True
            click.echo(error, err=True)
        if not errors:
            click.echo(f"{name}: ok")
            for warning in _warnings(name):
                click.echo(f"warning: {warning}", err=True)
    raise SystemExit(int(failed))
