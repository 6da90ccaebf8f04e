"""Where the table stands among titles and notes, and what its columns are called."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import pyarrow as pa

from deviance.data.columns import column_name
from deviance.data.numerals import USUAL_GAPS, is_number
from deviance.data.options import Options
from deviance.data.strings import TEXT, Cells, without
from deviance.runtime.errors import DevianceError, counted, listing

ROW_NAMES = ""  # the name of a first column that has none
HEAD_LINES = 100
TAIL_LINES = 12

_MEASURE = (
    r"[kmcdµμnu]?(g|m|l|s|mol|hz|w|wh|j|pa|v|cal|eq|iu)[²³23]?|%|‰|°[cf]?|℃|[㎍-㏆]|[$€£₩¥]|mmhg|ppm|ppb|bpm|ha|lbs?|oz|"
    r"ft|in|mph|usd|eur|gbp|krw|won|h|(hr|min|sec|yr|hour|minute|second|day|week|month|year|count|point|unit)s?|"
    r"percent|[천백만억]* ?(원|명|개|건|회|점|세|년|개월|일|시간|분|초|톤|평)"
)
_UNIT = re.compile(rf"(?i)[(\[].*[^\d.,].*[)\]]|({_MEASURE})(/({_MEASURE}))*|[ymd]+([-/.][ymd]+)+|단위|:?--+:?")
_SURE_DESCRIPTIONS = 4  # different words in place of a row's numbers; with fewer, it may be a row with stray words
_NOTE = re.compile(r"(?i)(sources?|notes?|출처|자료|주|참고) ?\d*[:)：]|※|[*#]+ |```|\(\d+ rows?")


@dataclass(slots=True)
class Row:
    cells: list[str]
    end: int  # how many lines there are up to its end


def names_and_start(rows: list[Row], name: str, options: Options, bare_commas: bool = False) -> tuple[list[str], int]:
    """The column names, and how many lines come before the data. `rows` are the first that hold anything."""
    if not rows:
        raise DevianceError(f"{name} is empty{' after the skipped lines' if options.skip else ''}.")
    columns, header = options.columns, options.header
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: (widths[each], each))
    top = _top(rows, width, options)
    first, body = rows[top].cells, [row.cells for row in rows[top + 1 :] if len(row.cells) == width]
    above = rows[top - 1].cells if top else []
    if header is not False and top and _is_one_short(above, first, body, options):
        return _chosen(_one_name_short(above, [first, *body], name, bare_commas), columns, name), rows[top - 1].end
    if header is None and columns is None and _looks_like_data(first, body) and not _has_wanted(first, options):
        raise DevianceError(
            f"{name} seems to have no header: line {rows[top].end} starts {listing(first, 4)}. "
            "Name the columns with columns=, or pass header=True if those are the names."
        )
    if header is None:
        header = columns is None or list(columns) == first or _names_numbers(first, body)
    if not header:
        while top and len(rows[top - 1].cells) == width and not _names_numbers(rows[top - 1].cells, [first, *body]):
            top -= 1  # a row with many gaps is no title
        start = rows[top - 1].end if top else options.skip or 0
        return _chosen([f"V{at + 1}" for at in range(width)], columns, name), start
    while len(first) > width and not first[-1]:
        first = first[:-1]
    if options.header is None and len(first) == width:
        first, top = _over_two_rows(first, rows, top, body, options)
    return _chosen(first, columns, name), rows[top].end


def _top(rows: list[Row], width: int, options: Options) -> int:
    """The first row of the table itself. Titles and notes above it fill few of its columns."""
    full = [at for at, row in enumerate(rows) if len(row.cells) >= width]
    if options.skip is not None:
        return 1 if full[0] == 1 and len(rows[0].cells) == width - 1 else 0
    columns = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    filled = [len(cells) - cells.count("") for cells in columns]
    usual = sum(3 * count > len(full) for count in filled)  # without notes at the side
    used = usual if usual > 1 else sum(map(bool, filled))
    top = next((at for at in full if _fills(rows[at].cells, used)), 0)
    # Details such as "Exported:,2024-01-31" can fill a narrow table.
    return top + _count_details(rows[top:])


def _count_details(rows: list[Row]) -> int:
    """How many rows are keys with their values, which an empty line parts from a header."""
    count = next((at + 1 for at, (upper, lower) in enumerate(pairwise(rows[:12])) if lower.end > upper.end + 1), 0)
    details, names = [row.cells for row in rows[:count]], rows[count].cells
    if not count or not all(_is_word(cells[0]) and not any(cells[2:]) for cells in details):
        return 0
    body = [row.cells for row in rows[count + 1 :] if len(row.cells) == len(names)]
    is_header = all(map(_is_word, names)) and not _repeats(names) and _names_numbers(names, body)
    is_table = all(map(_is_word, details[0])) and all(is_number(cell) for cells in details[1:] for cell in cells[1:2])
    return count if is_header and not is_table else 0


def _fills(cells: list[str], used: int) -> bool:
    filled = sum(map(bool, cells))
    return 2 * filled > used or (not cells[0] and filled == used - 1)


def _has_wanted(cells: list[str], options: Options) -> bool:
    return bool(options.kinds) and set(options.kinds or ()) <= set(map(column_name, cells))


def _is_one_short(above: list[str], first: list[str], body: list[list[str]], options: Options) -> bool:
    if len(above) != len(first) - 1 or not all(above):
        return False
    return _has_wanted(above, options) or _looks_like_data(first, body) or (first[0] == "1" and not body)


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


def _over_two_rows(
    first: list[str], rows: list[Row], top: int, body: list[list[str]], options: Options
) -> tuple[list[str], int]:
    """The names and the header's last row, with any row of units below or of groups above."""
    if len(body) > 1 and rows[top + 1].cells is body[0] and (names := _with_second_row(first, body, options)):
        return names, top + 1
    above = rows[top - 1].cells if top and rows[top - 1].end + 1 == rows[top].end else []
    holes = any(upper and not lower for upper, lower in zip(above, first, strict=False))
    if len(above) == len(first) and any(above[1:]) and (holes or _repeats(first)):
        return _joined(above, first), top
    return first, top


def _with_second_row(first: list[str], body: list[list[str]], options: Options) -> list[str] | None:
    """The names, if the body's first row belongs to the header. In doubt it is data, whose words a fit refuses."""
    second, below = body[0], body[1:]
    over = _over_numbers_alone(second, below)
    words = [cell for cell in over if cell not in USUAL_GAPS]
    if not words:
        return first if over and not options.every_row and set(second) <= {"", "-"} else None
    if set(words) & set(options.missing or ()):
        return None
    units = words if len(set(words)) > 1 else [cell for cell in second if cell not in USUAL_GAPS]
    if all(map(_UNIT.fullmatch, units)):
        return first
    if not all(map(_is_word, words)):
        return None
    either = [upper or lower for upper, lower in zip(first, second, strict=True)]
    is_grouped = _repeats(first) or "" in _over_numbers(first[1:], [cells[1:] for cells in below])
    if is_grouped and all(_over_numbers(either[1:], [cells[1:] for cells in below])):
        return _joined(first, second)
    if not options.every_row and len(set(words)) == len(over) >= _SURE_DESCRIPTIONS:
        return first if all(first[1:]) else _joined(first, second)
    return None


def _over_numbers_alone(cells: list[str], body: list[list[str]]) -> list[str]:
    """As `_over_numbers`, but none if anything in the row resembles the data under it."""
    filled = ((at, cell) for at, cell in enumerate(cells) if cell not in USUAL_GAPS)
    is_data = any(cell[0].isdigit() or is_number(cell) or any(row[at] == cell for row in body) for at, cell in filled)
    return [] if is_data else _over_numbers(cells, body)


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """The lower names, led by their group's where they would otherwise repeat."""
    groups, counts = accumulate(upper, _later), Counter(lower)
    return [
        own if cell in ("", own) else f"{group}_{cell}" if counts[cell] > 1 and group else cell
        for own, group, cell in zip(upper, groups, lower, strict=True)
    ]


def _later(group: str, cell: str) -> str:
    return cell or group


def _repeats(names: list[str]) -> bool:
    return len(set(filter(None, names))) < sum(map(bool, names))


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and cell not in USUAL_GAPS and not is_number(cell)


def _over_numbers(first: list[str], body: list[list[str]]) -> list[str]:
    """The cells of the first row that stand over columns of numbers."""
    columns = ([cell for cell in column if cell not in USUAL_GAPS] for column in zip(*body, strict=True))
    return [top for top, cells in zip(first, columns, strict=False) if cells and all(map(is_number, cells))]


def _names_numbers(first: list[str], body: list[list[str]]) -> bool:
    return any(cell not in USUAL_GAPS and not is_number(cell) for cell in _over_numbers(first, body))


def _looks_like_data(first: list[str], body: list[list[str]]) -> bool:
    numbers = list(filter(is_number, _over_numbers(first, body))) if any(map(is_number, first)) else []
    years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    if years and all(before < after for before, after in pairwise(numbers)):
        return False
    return bool(numbers) and not _names_numbers(first, body)


def _chosen(found: list[str], columns: Sequence[str] | None, name: str) -> list[str]:
    if columns is not None and len(columns) != len(found):
        raise DevianceError(f"columns gives {counted(len(columns), 'name')}, but {name} has {len(found):,} columns.")
    return list(map(column_name, found if columns is None else columns))


def count_notes(last: Sequence[list[str]], width: int) -> int:
    """How many of the last lines, given as cells and with the empty ones, are notes under the table."""
    count = 0
    for at in range(len(last) - 1, -1, -1) if width > 1 else ():
        first, *others = last[at] or [""]
        if any(others) or is_number(first):
            break
        if _NOTE.match(first) or (" " in first and at and not any(last[at - 1])):
            count = len(last) - at
    return count


def named(columns: Sequence[Cells], names: Sequence[str], name: str, whole: bool = True) -> pa.Table:
    """If these are the `whole` columns, the nameless empty ones are dropped."""
    kept: dict[str, Cells] = {}
    for at, (title, column) in enumerate(zip(names, columns, strict=True)):
        if whole and not title and (without(column, ()) if column.type == TEXT else column).null_count == len(column):
            continue
        title = title or (f"V{at + 1}" if kept else ROW_NAMES)
        if title in kept:
            raise DevianceError(f"{name} has duplicate column names: {title!r}. Rename one, or pass columns=.")
        kept[title] = column
    return pa.table(kept)


def renamed(table: pa.Table, columns: Sequence[str] | None, name: str) -> pa.Table:
    """For a format that has names of its own."""
    names = _chosen(table.column_names, columns, name)
    if _repeats(names):
        named(table.columns, names, name)
    if names == table.column_names:
        return table
    notes, new = table.schema.pandas_metadata, dict(zip(table.column_names, names, strict=True))
    table = table.rename_columns(names)
    if notes is None:
        return table
    # Arrow drops pandas' notes here, which would turn row labels into a column.
    notes["index_columns"] = [new.get(each, each) if isinstance(each, str) else each for each in notes["index_columns"]]
    notes["column_indexes"] = []
    for column in notes["columns"]:
        field = new.get(column["field_name"])
        column.update(field_name=field, name=None if column["name"] is None else field)
    return table.replace_schema_metadata({"pandas": json.dumps(notes)})
