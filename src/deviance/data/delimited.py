"""Delimited text to columns of text: the separator, the header's place, and the cells of a block of rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from deviance.data.decoding import strictly
from deviance.data.header import HEAD_LINES, TAIL_LINES, Row, names_and_start
from deviance.data.numerals import is_number
from deviance.data.opening import Bytes
from deviance.data.options import Options
from deviance.data.strings import TEXT, Cells, first_row, may_hold
from deviance.runtime.errors import DevianceError, counted

SPACES = " "
_NO_SEPARATOR = "\x1f"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Layout:
    name: str  # the file's
    separator: str
    names: list[str]
    start: int  # how many bytes come before the data
    sample: list[list[str]]  # a few rows, from where no total or note can stand; none if the table is short


@dataclass(frozen=True)
class Block:
    """Whole rows."""

    data: bytes | memoryview
    lines_before: Callable[[], int]  # counted only for a message


def layout_of(data: Bytes, name: str, options: Options) -> Layout:
    """`data` is UTF-8, and need only be the start of the file."""
    start, skip = 3 * (data[:3] == _BYTE_ORDER_MARK), options.skip or 0
    ends = [line.end() for line in islice(_LINE.finditer(data, start), skip + HEAD_LINES)]
    with strictly(name, "utf-8"):
        lines = list(io.StringIO(data[start : ends[-1] if ends else 0].decode(), newline=""))
    if any("\0" in line for line in lines[:2]):
        raise DevianceError(f"{name} holds NUL bytes, so it is not a text file. Save the table as CSV or Parquet.")
    lines[:skip] = ["\n"] * len(lines[:skip])
    separator = options.separator
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # Excel's convention
        separator, lines[0] = separator or stated[1], "\n"
    with _splitting(name):
        separator = _separator(lines, options) if separator is None else "\t" if separator == "\\t" else separator
        if not isinstance(separator, str) or len(separator.encode()) != 1 or separator in '"\r\n':
            raise DevianceError(f"The separator must be one character, such as ';', not {separator!r}.")
        rows = list(_rows(lines, separator))
    bare_commas = separator == "," and not any(line.startswith('"') for line in lines[-1:])
    names, skipped = names_and_start(rows, name, options, bare_commas)
    skipped = max(skipped, next(at for at, line in enumerate(lines) if line.strip()))
    body = [row.cells for row in rows if row.end > skipped and len(row.cells) == len(names)]
    return Layout(name, separator, names, ends[skipped - 1] if skipped else start, body[1:-TAIL_LINES][:5])


@contextmanager
def _splitting(name: str) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise DevianceError(f"{name} cannot be split into cells ({error}). Look for an unclosed quote.") from None


def _separator(lines: list[str], options: Options) -> str:
    filled = [line.strip(" \r\n") for line in lines if line.strip()]
    if not filled:
        return ","
    if list(options.kinds or ()) == filled[:1] and not any(re.search(r'[;\t|"]|,$', line) for line in filled):
        return _NO_SEPARATOR  # the model's one column, whose commas and spaces are its own
    # Spaces between words must not compete with a mark that is on most of the lines.
    text = "".join(filled)
    marks = [mark for mark in ",;\t|" if mark in text and 2 * sum(mark in line for line in filled) > len(filled)]
    if len(marks) > 1:
        return _likeliest(marks, filled)
    if marks and (marks[0] in filled[0] or marks[0] != ","):
        return marks[0]
    words = [row.cells for row in _rows(lines, SPACES)]
    counts = Counter(map(len, words))
    width, rows = counts.most_common(1)[0] if counts else (0, 0)
    spaced = width > 1 and rows >= counts.total() - 3
    # One column of phrases is not a table of words, and nor is one with a space after each mark.
    spaced = spaced and (filled[-1].startswith('"') or any(map(is_number, chain(*words))))
    spaced = spaced and not (marks and all(f"{marks[0]} " in line for line in filled[-rows:]))
    return SPACES if spaced else marks[0] if marks else next((m for m in ",;\t|" if m in filled[0]), ",")


def _likeliest(marks: list[str], lines: list[str]) -> str:
    """Commas are common within cells, and the other marks are not."""
    for mark in (mark for mark in marks if mark != ","):
        marked = [at for at, line in enumerate(lines) if mark in line]
        if marked[0] and _is_comma_table(lines[marked[0] - 1 : marked[-1] + 1]):
            continue
        widths = [len(row.cells) for row in _rows(lines[: marked[-1] + 1], mark)]
        if len(set(widths[min(len(widths) // 3, 5) :])) == 1 and widths[-1] > 1 and widths.count(widths[-1]) > 1:
            return mark
    return max(marks, key=lambda mark: _agreement(lines, mark))


def _is_comma_table(lines: list[str]) -> bool:
    """Whether commas split the first line as they do the others. A title's are followed by a space."""
    is_prose = ", " in lines[0] and not all(", " in line for line in lines)
    return "," in lines[0] and not is_prose and len({len(row.cells) for row in _rows(lines, ",")}) == 1


def _agreement(lines: list[str], mark: str) -> tuple[int, int, bool]:
    """The longest run of rows that a mark splits alike, and then how few quotes it leaves inside cells."""
    rows = [row.cells for row in _rows(lines, mark)]
    runs = [len(list(run)) for width, run in groupby(map(len, rows)) if width > 1]
    stray_quotes = sum(any('"' in cell for cell in cells) for cells in rows)
    return max(runs, default=0), -stray_quotes, mark != ","


def cells_in(line: str, separator: str) -> list[str]:
    return next((row.cells for row in _rows([line], separator)), [])


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that hold anything."""
    return (row for row in _all_rows(lines, separator) if any(row.cells))


def _all_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    texts = (line.strip().replace("\t", " ") + "\n" for line in lines) if separator == SPACES else lines
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    return (Row(list(map(str.strip, cells)), reader.line_num) for cells in reader)


def parsed(block: Block, layout: Layout, types: Mapping[int, pa.DataType], **convert: Any) -> list[Cells] | None:
    """The columns, as text but for those with `types`; None if Arrow cannot read the block so."""
    if layout.separator == SPACES or block.data[:3] == _BYTE_ORDER_MARK:  # which Arrow would drop, even in mid-file
        return None
    keys = [str(at) for at in range(len(layout.names))]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(block.data)),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=len(block.data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(column_types={key: types.get(int(key), TEXT) for key in keys}, **convert),
        ).columns
    except pa.ArrowInvalid:
        return None
    quoting = (column for column in columns if column.type == TEXT and may_hold(column, b'"'))
    # Arrow misses a quote that follows a space.
    return None if any(first_row(column, '^ +"') >= 0 for column in quoting) else columns


def split(block: Block, layout: Layout) -> list[Cells]:
    """The columns as text."""
    return parsed(block, layout, {}) or _split_slowly(block, layout)


def _split_slowly(block: Block, layout: Layout) -> list[Cells]:
    """Row by row, which copes with spaces around cells and can say which line is at fault."""
    try:
        text = str(block.data, "utf-8")
    except UnicodeError:
        with strictly(layout.name, "utf-8", block.lines_before()):
            raise
    rows, width = [], len(layout.names)
    with _splitting(layout.name):
        for row in _all_rows(io.StringIO(text, newline=""), layout.separator):
            if len(row.cells) >= width and not any(row.cells[width:]):
                rows.append(row.cells)
            elif any(row.cells):
                raise DevianceError(
                    f"{layout.name} has {counted(len(row.cells), 'cell')} instead of {width:,} on line "
                    f"{block.lines_before() + row.end:,}. "
                    "Look there for a stray separator or quote, a note under the table, or a file cut short."
                )
    return [pa.chunked_array([[cells[at] for cells in rows]], TEXT) for at in range(width)]


def check_cells(columns: Sequence[Cells], layout: Layout, rows_before: int = 0) -> None:
    """Two stray quotes, such as ditto marks, would swallow the rows between them as one cell."""
    mark = f"\\x{ord(layout.separator):02x}"
    for column in (column for column in columns if column.type == TEXT and may_hold(column, b"\n\r\0")):
        if (row := first_row(column, f"(?s)^{mark}.*[\r\n]|[\r\n].*{mark}$")) >= 0:
            raise DevianceError(
                f"{layout.name} has a stray quote in row {rows_before + row + 1:,} of the data, "
                "which swallows later rows."
            )
        if (row := pc.index(pc.match_substring(column, "\0"), True).as_py()) >= 0:
            raise DevianceError(
                f"{layout.name} has a NUL byte in row {rows_before + row + 1:,} of the data. "
                "It is damaged or not text; save the table again."
            )
