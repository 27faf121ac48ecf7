"""The questions that only a person can answer: what may be written, and what may be sent."""

import re
import sys
from collections.abc import Sequence

import click

from .._system import is_terminal


def agrees(entries: str) -> bool:
    """Whether a person at a terminal agrees to write these entries. `click.confirm` would write to standard output."""
    if not is_terminal(sys.stdin):
        return False
    click.echo(
        f"{entries}: this data can't be searched for secrets. Write it anyway? [y/N]: ", nl=False, err=True
    )
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def choose_reads(labels: Sequence[str]) -> dict[str, bool]:
    """Whether each request may be sent, as a person at a terminal says. Empty if there is no answer."""
    if not is_terminal(sys.stdin):
        return {}
    for number, label in enumerate(labels, 1):
        click.echo(f"{number:4}  {label}", err=True)
    while True:
        question = (
            "Which of these only read, and may be sent to the real device? (such as 1 3-5, all, none): "
        )
        click.echo(question, nl=False, err=True)
        if not (answer := sys.stdin.readline().strip().lower()):
            return {}
        if (chosen := _numbers(answer, len(labels))) is not None:
            return {label: number in chosen for number, label in enumerate(labels, 1)}


def _numbers(answer: str, last: int) -> set[int] | None:
    """The numbers that an answer chooses, or None if any of it is unclear."""
    chosen: set[int] = set()
    for word in {"all": f"1-{last}", "none": ""}.get(answer, answer).replace(",", " ").split():
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", word)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= last:
            return None
        chosen.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return chosen
