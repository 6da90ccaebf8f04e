"""Delimited text to named columns of text: the encoding, the separator and the header."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from deviance.data.cells import USUAL_GAPS, is_number
from deviance.runtime.errors import DevianceError, counted, listing
from deviance.runtime.threads import ordered_map

ROW_NAMES = ""  # the name of a first column that has none
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp949", "cp1252"]
_HEAD_LINES = 60
_SPACES = " "


def utf8(data: bytes, name: str, encoding: str | None) -> bytes:
    if encoding is None and data.isascii() and b"\0" not in data[:4096]:
        return data
    if encoding is None:
        import chardet

        encoding = chardet.detect(_telling_part(data), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise DevianceError(f"{name} is not text in a known encoding. Save it as CSV, or pass encoding=.")
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise DevianceError(f"There is no encoding {encoding!r}. Try utf-8, cp949 or cp1252.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DevianceError(f"{name} is not valid {encoding} at line {line:,}. Pass the right encoding=.") from None


def _telling_part(data: bytes) -> bytes:
    """The distinct words that are not ASCII, since a mostly numeric file would drown them."""
    if b"\0" in data[:4096]:
        return data[:4096]
    words = islice(re.finditer(rb"(?<![A-Za-z])[A-Za-z]{0,30}[\x80-\xff][A-Za-z\x80-\xff]*", data), 20_000)
    return b" ".join(dict.fromkeys(word[0] for word in words))


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    end: int  # how many lines there are up to its end


def cells_of(
    data: bytes, name: str, separator: str | None, columns: Sequence[str] | None, header: bool | None
) -> tuple[pa.Table, str]:
    """Trimmed cells, without empty rows or nameless empty columns; and the separator."""
    data = data.removesuffix(b"\x1a")
    lines = _head(data)
    if not any(line.strip() for line in lines):
        raise DevianceError(f"{name} is empty.")
    if any("\0" in line for line in lines):
        raise DevianceError(f"{name} is not a text file. Save the table as CSV or Parquet.")
    separator = _separator(lines) if separator is None else {"\\t": "\t"}.get(separator, separator)
    if not isinstance(separator, str) or len(separator.encode()) != 1 or separator in '"\r\n':
        raise DevianceError(f"The separator must be one character, such as ';', not {separator!r}.")
    try:
        bare_commas = separator == "," and not lines[-1].startswith('"')
        names, skipped = _names_and_start(list(_rows(lines, separator)), name, columns, header, bare_commas)
        body = memoryview(data)[sum(len(line.encode()) for line in lines[:skipped]) :]
        parse = _split_slowly if separator == _SPACES else _split
        cells = parse(body, separator, len(names), name, skipped)
    except csv.Error as error:
        raise DevianceError(f"{name} cannot be split into cells ({error}). Look for an unclosed quote.") from None
    if b'"' in data:
        _check_quotes(cells, separator, name)
    return _tidied(cells, names, name), separator


def _head(data: bytes) -> list[str]:
    """The first lines, with their endings."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return list(islice(stream, _HEAD_LINES))


def _separator(lines: list[str]) -> str:
    filled = [line.strip(" \r\n") for line in lines if line.strip()]
    # Spaces between words must not compete with a mark that is on most of the lines.
    marks = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in filled) > len(filled)]
    if len(marks) > 1:
        # Commas are common within cells, and the other marks are not.
        for mark in (mark for mark in marks if mark != ","):
            if len({len(row.cells) for row in _rows(filled, mark)}) == 1:
                return mark
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(line[:2_000] for line in filled), delimiters=marks)
        return dialect.delimiter if dialect is not None and dialect.delimiter else marks[-1]
    words = [row.cells for row in _rows(lines, _SPACES)]
    counts = Counter(map(len, words))
    width, rows = counts.most_common(1)[0]
    spaced = width > 1 and rows >= counts.total() - 3 and not any(mark in filled[0] for mark in marks)
    # One column of phrases is not a table of words.
    spaced = spaced and (filled[-1].startswith('"') or any(map(is_number, chain(*words))))
    return _SPACES if spaced else marks[0] if marks else next((m for m in ",;\t|" if m in filled[0]), ",")


def _rows(lines: Sequence[str] | io.TextIOBase, separator: str) -> Iterator[_Row]:
    """The rows that hold anything."""
    texts = (line.strip().replace("\t", " ") + "\n" for line in lines) if separator == _SPACES else lines
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield _Row([cell.strip() for cell in cells], reader.line_num)


def _names_and_start(
    rows: list[_Row], name: str, columns: Sequence[str] | None, header: bool | None, bare_commas: bool
) -> tuple[list[str], int]:
    """The column names, and how many lines come before the data."""
    if not rows:
        raise DevianceError(f"{name} is empty.")
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: (widths[each], each))
    filled = Counter(at for row in rows if len(row.cells) == width for at, cell in enumerate(row.cells) if cell)
    usual = sum(3 * count > widths[width] for count in filled.values())  # without notes at the side
    used = usual if usual > 1 else len(filled)
    # Titles and notes above the table fill few of its columns.
    top = next((at for at, row in enumerate(rows) if len(row.cells) >= width and _fills(row.cells, used)), 0)
    first, body = rows[top].cells, [row.cells for row in rows[top + 1 :] if len(row.cells) == width]
    above = rows[top - 1].cells if top else []
    if header is not False and len(above) == width - 1 and all(above) and top and _looks_like_data(first, body):
        names = _one_name_short(above, [first, *body], name, bare_commas)
        return _chosen(names, columns, name), rows[top - 1].end
    if header is None and columns is None and _looks_like_data(first, body):
        raise DevianceError(
            f"{name} seems to have no header: line {rows[top].end} starts {listing(first, 4)}. "
            "Name the columns with columns=, or pass header=True if those are the names."
        )
    if header is None:
        header = columns is None or list(columns) == first or _names_numbers(first, body)
    if not header:
        return _chosen([f"V{at + 1}" for at in range(width)], columns, name), rows[top - 1].end if top else 0
    while len(first) > width and not first[-1]:
        first = first[:-1]
    return _chosen(first, columns, name), rows[top].end


def _one_name_short(names: list[str], rows: list[list[str]], name: str, bare_commas: bool) -> list[str]:
    """Either the rows end in a separator, perhaps with a remark after it, or R wrote row names."""
    remarks = sum(bool(cells[-1]) for cells in rows)
    numbered = all(cells[0] == str(at + 1) for at, cells in enumerate(rows))
    if not remarks or (2 * remarks < len(rows) and not numbered):
        return [*names, ""]
    if bare_commas and is_number(rows[0][0]):
        raise DevianceError(
            f"{name} has one more cell in each row than in its header. If numbers are written with commas, "
            'pass separator=";" and decimal=; otherwise add the missing name to the header.'
        )
    return [ROW_NAMES, *names]


def _fills(cells: list[str], used: int) -> bool:
    filled = sum(map(bool, cells))
    return 2 * filled > used or (not cells[0] and filled == used - 1)


def _over_numbers(first: list[str], body: list[list[str]]) -> list[str]:
    """The cells of the first row that stand over columns of numbers."""
    columns = ([cell for cell in column if cell not in USUAL_GAPS] for column in zip(*body, strict=True))
    return [top for top, cells in zip(first, columns, strict=False) if cells and all(map(is_number, cells))]


def _names_numbers(first: list[str], body: list[list[str]]) -> bool:
    return any(cell not in USUAL_GAPS and not is_number(cell) for cell in _over_numbers(first, body))


def _looks_like_data(first: list[str], body: list[list[str]]) -> bool:
    numbers = [cell for cell in _over_numbers(first, body) if is_number(cell)]
    years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    if years and all(before < after for before, after in pairwise(numbers)):
        return False
    return bool(numbers) and not _names_numbers(first, body)


def _chosen(found: list[str], columns: Sequence[str] | None, name: str) -> list[str]:
    if columns is not None and len(columns) != len(found):
        raise DevianceError(f"columns gives {counted(len(columns), 'name')}, but {name} has {len(found):,} columns.")
    return [unicodedata.normalize("NFC", str(each)) for each in (found if columns is None else columns)]


def _split(body: memoryview, separator: str, width: int, name: str, skipped: int) -> list[pa.ChunkedArray]:
    keys = [str(at) for at in range(width)]
    if not len(body):
        return [pa.chunked_array([], pa.string()) for _ in keys]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid:
        return _split_slowly(body, separator, width, name, skipped)
    if (
        len(table)
        and re.search(r"[\r\n]", table.column(width - 1)[-1].as_py())
        and not bytes(body[-200:]).rstrip().endswith(b'"')
    ):
        raise DevianceError(f"{name} has a quote that is never closed, in row {len(table):,} of the data.")
    if any(pc.any(pc.starts_with(column[:1_000], ' "')).as_py() for column in table.columns):
        return _split_slowly(body, separator, width, name, skipped)  # Arrow misses a quote that follows a space
    return list(ordered_map(pc.utf8_trim_whitespace, table.columns))


def _split_slowly(body: memoryview, separator: str, width: int, name: str, skipped: int) -> list[pa.ChunkedArray]:
    """Row by row, which copes with spaces around cells and can say which line is at fault."""
    rows = []
    for row in _rows(io.StringIO(str(body, "utf-8"), newline=""), separator):
        if len(row.cells) < width or any(row.cells[width:]):
            raise DevianceError(
                f"{name} has {counted(len(row.cells), 'cell')} instead of {width:,} on line {skipped + row.end:,}. "
                "Look there for a stray separator or quote, a note under the table, or a file cut short."
            )
        rows.append(row.cells)
    return [pa.chunked_array([[cells[at] for cells in rows]], pa.string()) for at in range(width)]


def _check_quotes(cells: list[pa.ChunkedArray], separator: str, name: str) -> None:
    """Two stray quotes, such as ditto marks, would swallow the rows between them as one cell."""
    mark = re.escape(separator)
    broken = ordered_map(lambda column: any(b"\n" in bytes(part.buffers()[2] or b"") for part in column.chunks), cells)
    for column in compress(cells, broken):
        if (row := pc.index(pc.match_substring_regex(column, f"(?s)^{mark}.*\n|\n.*{mark}$"), True).as_py()) >= 0:
            raise DevianceError(f"{name} has a stray quote in row {row + 1:,} of the data, which swallows later rows.")


def _tidied(cells: list[pa.ChunkedArray], names: list[str], name: str) -> pa.Table:
    columns: dict[str, pa.ChunkedArray] = {}
    for at, (title, column) in enumerate(zip(names, cells, strict=True)):
        if not title and not pc.any(pc.not_equal(column, "")).as_py():
            continue
        title = title or (f"V{at + 1}" if columns else ROW_NAMES)
        if title in columns:
            raise DevianceError(f"{name} has duplicate column names: {title!r}. Rename one, or pass columns=.")
        columns[title] = column
    table = pa.table(columns)
    empty = None
    for column in table.columns:
        empty = pc.equal(column, "") if empty is None else pc.and_(empty, pc.equal(column, ""))
        if not pc.any(empty).as_py():
            return table
    return table if empty is None else table.filter(pc.invert(empty))
