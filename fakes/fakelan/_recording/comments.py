"""Carries a user's comments over to a device file that has been written anew."""

import re
from bisect import bisect_left
from itertools import pairwise

import yaml

from .._engine.data import Path
from .._format.yaml import parse


def with_comments(old: bytes, new: bytes) -> bytes:
    """The new file with the comments of the old.

    Each comment goes above the value that it was above or beside, or if that has gone, to the top.
    """
    before, after = old.decode("utf-8-sig"), new.decode()
    paths: dict[int, Path] = {}
    for path, line in parse(before)[1].items():
        paths.setdefault(line, path)
    numbers, new_lines = sorted(paths), parse(after)[1]
    lines = after.split("\n")
    above: dict[int, list[str]] = {}
    for left, right in pairwise(yaml.scan(before)):
        assert left.end_mark
        assert right.start_mark
        gap = before[left.end_mark.index : right.start_mark.index].split("\n")
        for line, text in enumerate(gap, left.end_mark.line + 1):
            if comment := re.search(r"#[^\r]*", text):
                at = bisect_left(numbers, line)
                place = new_lines.get(paths[numbers[at]], 1) if at < len(numbers) else len(lines)
                above.setdefault(place, []).append(comment[0])
    for place, comments in above.items():
        indent = re.sub(r"\S.*", "", lines[place - 1])
        lines[place - 1] = "".join(f"{indent}{comment}\n" for comment in comments) + lines[place - 1]
    return "\n".join(lines).encode()
