"""Pairs a column's heading with its cells, in CSV and the like. The `csv` module gives no offsets."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .layers import JSON_START, text
from .names import Fields, Pair

_CELL = rb' *+(?:"((?:[^"]|"")*+)" *+|([^%b\r\n]*+))(?:(%b)|\r\n?|\n|\Z)'
_CELLS = {sign: re.compile(_CELL % (re.escape(sign), re.escape(sign))) for sign in (b",", b";", b"\t", b"|")}
_TIGHT = rb"[\w-]++(?:[,;|\t][\w-]++)++\r?$"  # indented code has spaces, quotes or a last comma
# A cheap test for the first line that might hold headings.
_ANY_HEADINGS = re.compile(rb"(?m)^(?:(?![ \t])[^\n<>{}=:,;|\t]*+[,;|\t][^\n<>{}=]*+$| ++%b)" % _TIGHT)
_IS_TIGHT = re.compile(_TIGHT, re.M)
_MARKUP = re.compile(rb"\A\s*+<|<pre\b")
# Not a tag that may be part of a cell: one that styles text, or that opens after other text on its line.
_TAG = (
    rb"(?:</|(?<![^\s>])<|<(?=pre\b))(?!(?:a|b|i|em|strong|span|font|br)\b)[A-Za-z][^<>]*+>|<!\[CDATA\[|\]\]>"
)
_BOUNDARY = re.compile(rb"(?i)\s*+(--\S{1,70}+)\r?\nContent-")
_HEADING = re.compile(r'(?:[^\s<>{}="]{1,60}+ *+){0,8}')
_NAME = re.compile(r"(?!.* user$)(?:[\w./()#-]{1,40}+ ?){1,3}")  # "Dear user, ..." is prose
_WORDS = re.compile(r"[A-Za-z_ ()-]+")
_ONE_COLUMN = re.compile(rb"\s*+([A-Za-z_]++)(?:[\r\n]++[^\s,;|<>{}]++)++\s*")
_ONE_CELL = re.compile(rb"\S+")


class _Row(NamedTuple):
    cells: list[str]
    spans: list[tuple[int, int]]
    follows_gap: bool


def in_tables(data: bytes, fields: Fields) -> Iterator[Pair]:
    if (column := _ONE_COLUMN.fullmatch(data)) and fields.meaning(name := column[1].decode()):
        yield from ((name, *cell.span()) for cell in _ONE_CELL.finditer(data, column.end(1)))
    for offset, part in _parts(data):
        yield from ((name, offset + start, offset + end) for name, start, end in _in_part(part, fields))


def _parts(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Where tables may be, each after its offset. A table must not run on into the syntax around it."""
    if boundary := _BOUNDARY.match(data):
        border = re.escape(boundary[1]) + rb"(?:--)?"
    elif JSON_START.match(data):
        return  # its strings are read on their own
    elif _MARKUP.search(data):
        border = _TAG
    else:
        yield 0, data
        return
    start = 0
    for end in re.finditer(border + rb"|\Z", data):
        if b"\n" in (part := data[start : end.start()]) and not part.isspace():
            yield start, part
        start = end.end()


def _in_part(data: bytes, fields: Fields) -> Iterator[Pair]:
    if first := _ANY_HEADINGS.search(data):
        for sign, cell in _CELLS.items():
            rows = _rows(data, cell, first.start()) if sign in data else ()
            for is_table, table in groupby(rows, lambda row: len(row.cells) > 1 or " " not in row.cells[0]):
                if is_table:
                    yield from _secrets(data, list(table), fields)


def _rows(data: bytes, cell: re.Pattern[bytes], start: int) -> Iterator[_Row]:
    """Without empty lines and comments."""
    row = _Row([], [], False)
    for match in cell.finditer(data, start):
        at, value = (match.start(1), match[1]) if match[2] is None else (match.start(2), match[2].rstrip())
        row.cells.append(text(value))
        row.spans.append((at, at + len(value)))
        if not match[3]:
            is_gap = len(row.cells) == 1 and value[:1] in (b"", b"#")
            if not is_gap:
                yield row
            row = _Row([], [], is_gap)


def _secrets(data: bytes, rows: list[_Row], fields: Fields) -> Iterator[Pair]:
    """Titles may come before the headings, and another table after a gap."""

    def kind(cell: str) -> str:
        meaning = fields.meaning(cell) if _NAME.fullmatch(cell) else None
        return meaning.kind if meaning else ""

    filled = [row for row in rows if sum(map(bool, row.cells)) > 1]
    lists_settings = any(row.cells[0].islower() and kind(row.cells[0]) == "password" for row in filled[1:20])
    columns: dict[int, str] = {}
    width = 0
    for row in rows:
        cells, spans = row.cells, row.spans
        if row.follows_gap and len(cells) not in (1, width) and all(map(_WORDS.fullmatch, cells)):
            columns = {}
        yield from ((columns[at], *span) for at, span in enumerate(spans) if at in columns)
        start = spans[0][0]
        is_code = data[start - 2 : start] in (b"  ", b' "') and not _IS_TIGHT.match(data, start)
        if (columns and not row.follows_gap) or is_code or sum(map(bool, cells)) < 2:
            continue
        are_headings = ":" not in cells[0] and all(map(_HEADING.fullmatch, cells))
        if len(cells) == 2 and not columns and kind(cells[0]) and not kind(cells[1]):
            # This may be a name and its value. "password,name" is taken both ways, and "user, then" is prose.
            are_headings &= row is filled[0] and not lists_settings and bool(_WORDS.fullmatch(cells[1]))
            if (not are_headings or kind(cells[0]) == "password") and data[spans[1][0] - 1] != ord(" "):
                yield cells[0], *spans[1]
        if are_headings:
            columns, width = {at: cell for at, cell in enumerate(cells) if kind(cell)} | columns, len(cells)
