"""A delimited file, with Arrow parsing the plain columns straight to their types.

A few rows settle most types. For the others, each block shows the narrowest that its cells allow, and later blocks are
parsed as the widest so far. A column that is not plain throughout comes out as text, to be judged cell by cell.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data import dates
from deviance.data.cells import Spelling, needs_evidence, proves_text
from deviance.data.delimited import Block, Layout, parsed, split
from deviance.data.numerals import PATTERNS, cast_or_none, fitting_marks, is_faithful, plain_numbers
from deviance.data.options import Options
from deviance.data.strings import TEXT, Cells, all_match, blank_rows, trimmed, without
from deviance.runtime.threads import ordered_map

Types = Sequence[pa.DataType]

UNKNOWN, _WHOLE, _FRACTIONS = pa.null(), pa.int64(), pa.float64()
_ZONED = pa.timestamp("us", "UTC")
_TRUE, _FALSE = ["TRUE", "True", "true"], ["FALSE", "False", "false"]
_IN_CACHE = 1 << 17  # bytes
_PLAIN = re.compile(r"-?\d+(\.\d+([eE][-+]?\d+)?)?", re.ASCII)


def columns_of(blocks: list[Block], layout: Layout, options: Options, spelling: Spelling) -> list[Cells]:
    """Trimmed text, or typed where that is sure to be right."""
    types = foreseen(layout, options, spelling)
    if len(blocks) == 1:
        return _without_blanks(as_foreseen(blocks[0], layout, types, spelling), options)

    def read(block: Block) -> list[Cells]:
        return _columns(block, layout, types, options, spelling)

    def joined() -> list[Cells]:
        stale = [at for at, part in enumerate(parts) if not _fits(part, types)]
        for at, part in zip(stale, ordered_map(read, [blocks[at] for at in stale]), strict=True):
            parts[at] = part
        return [_joined(pieces, kind) for kind, pieces in zip(types, zip(*parts, strict=True), strict=True)]

    parts = []
    for stage in (blocks[:1], blocks[1:]) if UNKNOWN in types else (blocks,):
        for part in ordered_map(read, stage):
            parts.append(part)
            types = [wider(kind, column.type) for kind, column in zip(types, part, strict=True)]
    for at, name in enumerate(layout.names):
        if name in options.demanded and types[at] not in (_WHOLE, _FRACTIONS):
            types[at] = TEXT
    columns = joined()
    doubtful = any(
        k == _FRACTIONS and name not in spelling.settled for k, name in zip(types, layout.names, strict=True)
    )
    if doubtful and any(needs_evidence(each, spelling) for each in columns if each.type == TEXT):
        types = [TEXT if kind == _FRACTIONS else kind for kind in types]
        columns = joined()
    return columns


def foreseen(layout: Layout, options: Options, spelling: Spelling) -> list[pa.DataType]:
    """The types that the layout's sample shows. It also settles the decimal mark of each column of fractions."""
    types = []
    for at, name in enumerate(layout.names):
        cells = [row[at] for row in layout.sample if row[at] and row[at] not in spelling.gaps]
        types.append(_shown_by(cells, spelling) if options.demanded.get(name, "number") == "number" else TEXT)
        if types[-1] == _FRACTIONS and name:
            spelling.settled[name] = "."
    return types


def _shown_by(cells: list[str], spelling: Spelling) -> pa.DataType:
    if not cells or not all(map(_PLAIN.fullmatch, cells)):
        return TEXT if cells and proves_text(cells[0], spelling) else UNKNOWN
    if not any("." in cell for cell in cells):
        return _WHOLE
    # 1.234 could be thousands.
    return UNKNOWN if spelling.decimal == "," or all(re.match(PATTERNS[","], cell) for cell in cells) else _FRACTIONS


def as_foreseen(block: Block, layout: Layout, types: Types, spelling: Spelling) -> list[Cells]:
    """Those of the numbers that can be parsed at once, and the rest as text."""
    return _parsed_as(block, layout, _direct(block, layout, types), spelling) or _texts(block, layout)


def wider(kind: pa.DataType, other: pa.DataType) -> pa.DataType:
    if kind == other or other == UNKNOWN:
        return kind
    return other if kind == UNKNOWN else _FRACTIONS if {kind, other} == {_WHOLE, _FRACTIONS} else TEXT


def _fits(part: list[Cells], types: Types) -> bool:
    return all(kind != TEXT or column.type == TEXT for kind, column in zip(types, part, strict=True))


def _joined(pieces: Sequence[Cells], kind: pa.DataType) -> Cells:
    final = {UNKNOWN: _FRACTIONS, _ZONED: dates.MOMENT}.get(kind, kind)
    alike = (piece if piece.type == final else piece.cast(final, safe=False) for piece in pieces)
    return pa.chunked_array([chunk for piece in alike for chunk in piece.chunks], final)


def _texts(block: Block, layout: Layout) -> list[Cells]:
    return list(map(trimmed, split(block, layout)))


def _without_blanks(columns: list[Cells], options: Options) -> list[Cells]:
    blank = None if options.every_row else blank_rows(columns)
    return columns if blank is None else [column.filter(pc.invert(blank)) for column in columns]


def _direct(block: Block, layout: Layout, types: Types) -> dict[int, pa.DataType]:
    # Arrow would read 007 as 7. A few columns are quicker to check as text than the block is to search.
    checked = 10 * types.count(_WHOLE) < len(types) or _has_leading_zero(block, layout)
    as_text = (UNKNOWN, TEXT, _WHOLE) if checked else (UNKNOWN, TEXT)
    return {at: kind for at, kind in enumerate(types) if kind not in as_text}


def _parsed_as(block: Block, layout: Layout, direct: dict[int, pa.DataType], spelling: Spelling) -> list[Cells] | None:
    """None too if a row seems blank, since it may have held marks of gaps."""
    marks = {"null_values": ["", *spelling.gaps], "true_values": _TRUE, "false_values": _FALSE}
    if not direct or (columns := parsed(block, layout, direct, **marks)) is None:
        return None
    columns = list(map(trimmed, columns))
    return columns if all(map(is_faithful, columns)) and blank_rows(columns) is None else None


def _columns(block: Block, layout: Layout, types: Types, options: Options, spelling: Spelling) -> list[Cells]:
    columns = _parsed_as(block, layout, direct := _direct(block, layout, types), spelling)
    if columns is None:
        columns, direct = _without_blanks(_texts(block, layout), options), {}
    return [
        column if at in direct or kind == TEXT else narrowest(column, kind, spelling)
        for at, (kind, column) in enumerate(zip(types, columns, strict=True))
    ]


def _has_leading_zero(block: Block, layout: Layout) -> bool:
    """Whether any cell may start with a 0 that a digit or letter follows."""
    codes, separator = np.frombuffer(block.data, np.uint8), ord(layout.separator)
    for start in range(0, len(codes), _IN_CACHE):
        stretch = codes[start : start + _IN_CACHE + 2]
        before, here, after = stretch[:-2], stretch[1:-1], stretch[2:]
        found = before < ord("-")
        if separator >= ord("-"):
            found |= before == separator
            found &= after != separator
        found &= here == ord("0")
        found &= after >= ord("0")
        if found.any():
            return True
    return len(codes) > 1 and codes[0] == ord("0") and ord("0") <= codes[1] != separator


def narrowest(cells: Cells, so_far: pa.DataType, spelling: Spelling) -> Cells:
    """The cells as numbers, logicals or dates if they are plainly so, and otherwise as they are."""
    if so_far == _WHOLE and spelling.missing is None and (whole := plain_numbers(cells, points=False)) is not None:
        return whole
    if without(cells, spelling.text_gaps).null_count == len(cells):
        return pa.chunked_array([pa.nulls(len(cells))])
    values = without(cells, spelling.gaps)
    head = values.drop_null()[:200] if values.null_count else values[:200]
    if not len(head):
        return cells if so_far == UNKNOWN else pa.chunked_array([pa.nulls(len(cells), so_far)])
    if all_match(head, dates.ISO):
        found = cast_or_none(values, _ZONED if all_match(head, r"\d(Z|:\d\d[-+][\d:]+)$") else dates.MOMENT)
    elif all_match(values, f"^({'|'.join(_TRUE + _FALSE)})$"):
        found = values.cast(pa.bool_())
    else:
        sure = so_far == _FRACTIONS or not spelling.semicolons or fitting_marks(head, spelling.decimal) == {"."}
        found = plain_numbers(values, sure and spelling.decimal != ",")
    return cells if found is None else found
