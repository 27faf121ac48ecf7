"""fakelan new: starts a device folder."""

import shutil
from pathlib import Path

import click

from .._errors import UsageError
from .._format import sources
from .._system import shell_line

_STARTER = Path(__file__).parent / "starter"


@click.command("new")
@click.argument("name")
@click.option("--from", "model", type=click.Choice(sources.bundled()), help="Copy a bundled device.")
def command(name: str, model: str | None) -> None:
    """Start a device folder at NAME.

    Under test/fixtures, `lan.add` finds it by its name: fakelan new test/fixtures/plug
    """
    folder = Path(name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists already; choose another name")
    source = sources.BUNDLED / model if model else _STARTER
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)
    # A bare name would mean the bundled device of that name.
    target = f"./{folder}" if str(folder) in sources.bundled() else str(folder)
    click.echo(f"Wrote {folder}: {', '.join(sorted(path.name for path in folder.iterdir()))}")
    click.echo(f"Try:  fakelan serve {shell_line([target])}")
