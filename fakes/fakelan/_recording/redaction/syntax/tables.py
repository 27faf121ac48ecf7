"""Names the cells of a table, by their column's heading or by the cell before them."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from ..layers import DOUBLED_QUOTE
from ..names import LABEL, Fields
from .value import Value, trimmed
from .words import is_prose

Row = list[Value]
_TITLE_ROWS = 8  # at most, before the headings
_HEADING = re.compile(r"[^\W\d][\w ./()#%-]{0,40}:?")
_CELL = rb' *+(?:"(?P<quoted>(?:[^"]|"")*+)" *+|(?P<bare>(?:(?!%b)[^\r\n])*+))(?:(?P<more>%b)|[\r\n]|\Z)'
# Each separator, with the pattern of a cell. Two spaces separate aligned columns.
_CELLS = {
    sign: re.compile(_CELL % (separator, separator))
    for sign, separator in {b",": b",", b";": b";", b"\t": b"\t", b"|": rb"\|", b"  ": rb"  ++(?=\S)"}.items()
}
_ONE_COLUMN = re.compile(rb"\s*+[A-Za-z_]++(?:[\r\n]++[^\s,;|<>{}]++)++\s*")


def is_heading(cell: str, fields: Fields) -> bool:
    """Whether this is the name of a secret, and not a secret that ends in such a word."""
    return len(cell) < 30 and bool(re.fullmatch(r"[A-Za-z _:-]+", cell) and _kind(cell, fields))


def _kind(cell: str, fields: Fields) -> str:
    is_name = _HEADING.fullmatch(cell) and cell.count(" ") < 3 and not is_prose(cell)
    return fields.announces(cell) if is_name else ""


def table(data: bytes, rows: list[Row], fields: Fields) -> Iterator[Value]:
    """Every cell, renamed where the table gives it a name. Titles may come before the headings."""
    texts = [[cell.read(data) for cell in row] for row in rows]
    pairs = (row for row in texts if len(row) == 2 and not is_heading(row[1], fields))
    lists_settings = sum(is_heading(name, fields) for name, _ in pairs) > 1
    headings: list[str] = []
    has_begun = False
    for number, (row, cells) in enumerate(zip(rows, texts, strict=True)):
        names = headings
        is_last = number == len(rows) - 1
        if not has_begun and not is_last and _are_headings(cells, fields, lists_settings):
            headings, names = cells, [LABEL] * len(cells)
            if len(cells) == 2 and _kind(cells[0], fields) == "password" and not _kind(cells[1], fields):
                names = [LABEL, cells[0]]  # "password,tulip" can be read both ways, so it is
        elif len(cells) > 1 and all(is_heading(cell, fields) for cell in cells):
            headings, names = cells, [LABEL] * len(cells)
        elif not headings:
            names = ["", *(name if _is_label(name, cell, fields) else "" for name, cell in pairwise(cells))]
        has_begun = bool(headings) or number >= _TITLE_ROWS
        for at, cell in enumerate(row):
            name = names[at] if at < len(names) else ""
            yield cell._replace(name=name) if name and not fields.announces(cell.name) else cell


def _is_label(name: str, cell: str, fields: Fields) -> bool:
    is_name = _HEADING.fullmatch(name) and name.count(" ") < 4 and not is_prose(name)
    return bool(is_name) and not is_heading(cell, fields)


def _are_headings(cells: list[str], fields: Fields, lists_settings: bool) -> bool:
    filled = [cell for cell in cells if cell]
    if len(filled) < 2 or not all(_HEADING.fullmatch(cell) and not cell.endswith(":") for cell in filled):
        return False
    named = [cell for cell in filled if _kind(cell, fields)]
    if len(filled) == 2 and named == filled[:1]:  # perhaps a name and its value
        name, other = filled
        is_alike = not re.search(r"\d", other) and name[0].isupper() == other[0].isupper()
        return is_alike and not lists_settings and (other.istitle() or other.islower() or other.isupper())
    return bool(named) and not (len(filled) == 2 and lists_settings and len(named) < 2)


def text_tables(data: bytes, fields: Fields) -> Iterator[Value]:
    """CSV and its kin. The `csv` module gives no offsets."""
    if _ONE_COLUMN.fullmatch(data):
        heading, *cells = (Value("", *each.span()) for each in re.finditer(rb"\S+", data))
        yield from (cell._replace(name=heading.read(data)) for cell in cells)
    for sign, cell in _CELLS.items():
        for rows in _blocks(data, cell) if sign in data else ():
            is_sentence = len(rows) == 1 and (
                sign == b"  " or sign + b" " in data[rows[0][0].start : rows[0][-1].end]
            )
            if not is_sentence:
                yield from (each for each in table(data, rows, fields) if each.name)


def _blocks(data: bytes, cell: re.Pattern[bytes]) -> Iterator[list[Row]]:
    """Runs of rows. A line of prose ends one, and so does a gap before words of another width."""
    for is_table, run in groupby(
        _rows(data, cell), lambda row: len(row) != 1 or " " not in row[0].read(data)
    ):
        block: list[Row] = []
        follows_gap = False
        for row in run if is_table else ():
            if follows_gap and block and len(row) not in (0, 1, len(block[-1])) and len(block[-1]) > 1:
                yield block
                block = []
            follows_gap = not row
            block += [row] if row else []
        if block:
            yield block


def _rows(data: bytes, cell: re.Pattern[bytes]) -> Iterator[Row]:
    """An empty line or a comment is an empty row."""
    row: Row = []
    for match in cell.finditer(data):
        if match["bare"] is None:
            row.append(Value("", *match.span("quoted"), DOUBLED_QUOTE))
        else:
            row.append(Value("", *trimmed(data, *match.span("bare"))))
        if not match["more"]:
            if data[match.start() - 1 : match.end()] != b"\r\n":
                yield [] if len(row) == 1 and row[0].read(data)[:1] in ("", "#") else row
            row = []
