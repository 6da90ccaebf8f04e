"""A large delimited file, with Arrow parsing the plain columns straight to their types.

Each block shows the narrowest type that its cells allow, and later blocks are parsed as the widest so far. A column
that is not plain throughout comes out as text, to be judged as in a small file, so the result is the same.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data import dates
from deviance.data.cells import Spelling, needs_evidence
from deviance.data.delimited import Block, Layout, parsed, split
from deviance.data.numerals import cast_or_none, fitting_marks, is_faithful, plain_numbers
from deviance.data.options import Options
from deviance.data.strings import TEXT, Cells, all_match, blank_rows, trimmed, without
from deviance.runtime.threads import ordered_map

Types = Sequence[pa.DataType]

UNKNOWN, _WHOLE, _FRACTIONS = pa.null(), pa.int64(), pa.float64()
_ZONED = pa.timestamp("us", "UTC")
_TRUE, _FALSE = ["TRUE", "True", "true"], ["FALSE", "False", "false"]
_IN_CACHE = 1 << 17  # bytes


def columns_of(blocks: list[Block], layout: Layout, options: Options, spelling: Spelling) -> list[Cells]:
    """Trimmed text, or typed where that is sure to be right."""
    if len(blocks) == 1:
        return _texts(blocks[0], layout, options)
    guessed = [options.demanded.get(name, "number") == "number" for name in layout.names]
    types = [UNKNOWN if each else TEXT for each in guessed]

    def read(block: Block) -> list[Cells]:
        return _columns(block, layout, types, options, spelling)

    def joined() -> list[Cells]:
        stale = [at for at, part in enumerate(parts) if not _fits(part, types)]
        for at, part in zip(stale, ordered_map(read, [blocks[at] for at in stale]), strict=True):
            parts[at] = part
        return [_joined(pieces, kind) for kind, pieces in zip(types, zip(*parts, strict=True), strict=True)]

    parts = []
    for stage in (blocks[:1], blocks[1:]):
        for part in ordered_map(read, stage):
            parts.append(part)
            types = [wider(kind, column.type) for kind, column in zip(types, part, strict=True)]
    for at, name in enumerate(layout.names):
        if name in options.demanded and types[at] not in (_WHOLE, _FRACTIONS):
            types[at] = TEXT
    columns = joined()
    if not all(faithful := list(ordered_map(is_faithful, columns))):
        types = [kind if is_right else TEXT for kind, is_right in zip(types, faithful, strict=True)]
        columns = joined()
    if _FRACTIONS in types and any(needs_evidence(each, spelling) for each in columns if each.type == TEXT):
        types = [TEXT if kind == _FRACTIONS else kind for kind in types]
        columns = joined()
    return columns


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


def _texts(block: Block, layout: Layout, options: Options) -> list[Cells]:
    columns = list(map(trimmed, split(block, layout)))
    blank = None if options.every_row else blank_rows(columns)
    return columns if blank is None else [column.filter(pc.invert(blank)) for column in columns]


def _columns(block: Block, layout: Layout, types: Types, options: Options, spelling: Spelling) -> list[Cells]:
    # Arrow would read 007 as 7. A few columns are quicker to check as text than the block is to search.
    checked = 10 * types.count(_WHOLE) < len(types) or _has_leading_zero(block, layout)
    as_text = (UNKNOWN, TEXT, _WHOLE) if checked else (UNKNOWN, TEXT)
    direct = {at: kind for at, kind in enumerate(types) if kind not in as_text}
    marks = {"null_values": ["", *spelling.gaps], "true_values": _TRUE, "false_values": _FALSE}
    columns = parsed(block, layout, direct, **marks) if direct else None
    if columns is not None:
        columns = [column if at in direct else trimmed(column) for at, column in enumerate(columns)]
    if columns is None or blank_rows(columns) is not None:
        columns, direct = _texts(block, layout, options), {}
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
