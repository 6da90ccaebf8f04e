"""A sheet of a workbook as columns of numbers or text, which then go the way of a delimited file's."""

import datetime
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.cells import Spelling, typed_columns
from deviance.data.columns import label
from deviance.data.header import HEAD_LINES, TAIL_LINES, Row, count_notes, named, names_and_start
from deviance.data.numerals import PATTERNS, cast_or_none
from deviance.data.opening import Input
from deviance.data.options import Options
from deviance.data.strings import TEXT, Cells, blank_rows, first_row, may_hold, trimmed
from deviance.runtime.errors import DevianceError, listing, suggestion

Grid = list[list[Any]]

_MARKED = list(product(".,", PATTERNS.values()))
_WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")


def read_sheet(source: Input, options: Options) -> tuple[pa.Table, Spelling]:
    calamine, file = source.needs("python_calamine", "excel"), source.seekable()
    with source.parsing(), _within_limit(source.name):
        merges = "content.xml" not in _parts(file, source.name)  # OpenDocument does not report them
        with calamine.CalamineWorkbook.from_filelike(file) as book:
            sheet = _chosen_sheet(book, calamine, source.name, options.sheet, merges)
            name = f"{source.name} (sheet {sheet.name})"
            grid = sheet.to_python(preserve_errors=True)
            top, left = sheet.start or (0, 0)
            merged = sheet.merged_cell_ranges if merges else []
    _fill_merged(grid, merged, top, left)
    names, body = _table_in(grid, top, name, options)
    cells = list(chain.from_iterable(body))
    columns = [cells[at :: len(grid[0])] for at in range(len(grid[0]))]
    numbers = [
        _numbers(column) if options.demanded.get(title, "number") == "number" else None
        for title, column in zip(names, columns, strict=True)
    ]
    texts = {title: column for title, column, found in zip(names, columns, numbers, strict=True) if found is None}
    decimal = options.decimal or _decimal_mark(texts, options)
    read = [
        _spelled(column, decimal) if found is None else found for column, found in zip(columns, numbers, strict=True)
    ]
    if not options.every_row and (blank := blank_rows(read)) is not None:
        read = [column.filter(pc.invert(blank)) for column in read]
    return named(read, names, name), replace(Spelling.of(options), decimal=decimal)


def _numbers(column: list[Any]) -> Cells | None:
    """The usual column, of true numbers and empty cells, which need not be spelled and parsed again."""
    kinds = Counter(map(type, column))
    gaps = kinds.pop(str, 0)
    if not kinds or kinds.keys() - {int, float} or (gaps and gaps != column.count("")):
        return None
    numbers = pa.chunked_array([[None if value == "" else value for value in column] if gaps else column], pa.float64())
    whole = cast_or_none(numbers, pa.int64())
    return numbers if whole is None or pc.max(pc.abs(numbers)).as_py() >= 1e16 else whole


def _spelled(column: list[Any], decimal: str) -> Cells:
    texts = column if set(map(type, column)) == {str} else [_text(value, decimal) for value in column]
    return trimmed(pa.chunked_array([texts], TEXT))


@contextmanager
def _within_limit(name: str) -> Iterator[None]:
    """The reader refuses a vast sheet before making room for it, with an error that has no class of its own."""
    try:
        yield
    except Exception as error:
        if "Cell limit exceeded" not in str(error):
            raise
        raise DevianceError(
            f"{name} has a sheet that spans over 100 million cells. "
            "Clear any stray cell far outside the table, or save the table as CSV."
        ) from None


def _parts(file: Any, name: str) -> list[str]:
    """What the archive holds; nothing for an .xls file, which is not one."""
    parts = zipfile.ZipFile(file).namelist() if file.read(2) == b"PK" else []
    if parts and not set(parts) & set(_WORKBOOK_PARTS):
        raise DevianceError(f"{name} is a zip archive of {listing(parts, 3)}, not an Excel workbook. Unpack it first.")
    file.seek(0)
    return parts


def chosen(wanted: Any, names: list[str], name: str, noun: str) -> str:
    """By name, or by position from 1."""
    by_label = {label(each): each for each in names}
    text = label(wanted)
    if text in by_label and (isinstance(wanted, str) or not 1 <= wanted <= len(names)):
        return by_label[text]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    advice = f"They count from 1: {listing(names, 30)}." if text.isdecimal() else suggestion(text, by_label)
    raise DevianceError(f"{name} has no {noun} {wanted!r}. {advice}")


def _chosen_sheet(book: Any, calamine: Any, name: str, wanted: Any, merges: bool) -> Any:
    """By default the first visible one that has a table, and not a mere note."""
    if wanted is not None:
        return book.get_sheet_by_name(chosen(wanted, book.sheet_names, name, "sheet"), load_merged_cells=merges)
    best = None
    for each in book.sheets_metadata:
        if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(each.name, load_merged_cells=merges)
            if sheet.height and (sheet.width > 1 or any(isinstance(row[0], int | float) for row in sheet.iter_rows())):
                return sheet
            best = sheet if best is None or not best.height else best
    if best is None:
        raise DevianceError(f"{name} has no visible sheet. Name one with sheet=: {listing(book.sheet_names, 30)}.")
    return best


def _fill_merged(grid: Grid, merged: Iterable[Any], top: int, left: int) -> None:
    """A cell merged down over several rows belongs to each of them."""
    for (first, column), (last, end) in merged:
        if column == end and 0 <= first - top < len(grid) and 0 <= column - left < len(grid[0]):
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]


def _table_in(grid: Grid, top: int, name: str, options: Options) -> tuple[list[str], Grid]:
    """The names and the rows of data. `top` counts the empty rows above the grid."""
    skip = max((options.skip or 0) - top, 0)
    head = (Row(_texts(row), top + at + 1) for at, row in enumerate(grid[skip : skip + HEAD_LINES], skip))
    names, start = names_and_start([row for row in head if any(row.cells)], name, options)
    body = grid[max(start - top, 0) :]
    return names, body[: len(body) - count_notes(list(map(_texts, body[-TAIL_LINES:])), len(names))]


def _decimal_mark(columns: dict[str, list[Any]], options: Options) -> str:
    """Of the numbers that were typed as text. True numbers say nothing about those, and are spelled to match."""
    typed = {}
    for name, column in columns.items():
        if options.demanded.get(name, "number") == "number":
            cells = _spelled([value if isinstance(value, str) else "" for value in column], ".")
            marked = ((mark, each) for mark, each in _MARKED if may_hold(cells, mark.encode()))
            if any(first_row(cells.filter(pc.match_substring(cells, mark)), each) >= 0 for mark, each in marked):
                typed[name] = cells
    spelling = Spelling.of(options)
    typed_columns(pa.table(typed), options.demanded, spelling, lenient=options.scoring)
    return "," if set(spelling.settled.values()) == {","} else "."


def _texts(row: list[Any]) -> list[str]:
    return list(map(_text, row))


def _text(value: Any, decimal: str = ".") -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return label(value)
    if isinstance(value, int | datetime.date | datetime.time | datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return value.value  # an error, such as #DIV/0!
