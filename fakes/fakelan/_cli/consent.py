"""Asks whether data that redaction can't read may be written."""

import sys

import click


def agrees(entries: str) -> bool:
    """No, unless a person at a terminal says yes. `click.confirm` would write to standard output."""
    if not sys.stdin.isatty():
        return False
    click.echo(
        f"{entries}: this data can't be searched for secrets. Write it anyway? [y/N]: ", nl=False, err=True
    )
    return sys.stdin.readline().strip().lower() in ("y", "yes")
