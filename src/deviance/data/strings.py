"""Quick work on Arrow text. A look at the bytes usually shows that there is nothing to do."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Cells = pa.ChunkedArray

TEXT = pa.large_string()  # as pandas holds it
_WIDE_SPACES = b"\xc2\xe1\xe2\xe3"  # how the spaces beyond ASCII start


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())


def bytes_of(part: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The cells end to end, and where each starts and the last one ends."""
    if not len(part):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = part.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(part) + 1, 8 * part.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0] if bounds[0] else bounds


def may_hold(cells: Cells, characters: bytes) -> bool:
    """Whether any of these bytes occurs, if only under a gap."""
    texts = (bytes_of(part)[0].tobytes() for part in cells.chunks)
    return any(character in text for text in texts for character in characters)


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim_whitespace(cells) if cells.type == TEXT and any(map(_may_be_padded, cells.chunks)) else cells


def _may_be_padded(part: pa.Array) -> bool:
    data, bounds = bytes_of(part)
    if data.max(initial=0) > 127 and may_hold(pa.chunked_array([part]), _WIDE_SPACES):
        return True
    if data.min(initial=255) > 32:
        return False
    return min(data.take(bounds[:-1], mode="clip").min(), data.take(bounds[1:] - 1, mode="clip").min()) <= 32


def without(cells: Cells, marks: Sequence[str]) -> Cells:
    """Empty cells and those with one of the marks become gaps."""
    if len(marks) == 1 and not any(_may_be_gap(part, marks[0]) for part in cells.chunks):
        return cells
    if len(marks) > 1:
        gaps = pc.is_in(cells, pa.array(["", *marks], TEXT))
    else:  # comparing is quicker than hashing
        gaps = reduce(pc.or_, (pc.equal(cells, pa.scalar(mark, TEXT)) for mark in ("", *marks)))
    return pc.if_else(gaps, pa.scalar(None, TEXT), cells) if pc.any(gaps).as_py() else cells


def _may_be_gap(part: pa.Array, mark: str) -> bool:
    data, bounds = bytes_of(part)
    return mark.encode() in data.tobytes() or bool((bounds[1:] == bounds[:-1]).any())


def all_match(cells: Cells, pattern: str) -> bool:
    """Looks at a few first, so that a column of another kind costs nothing.

    Arrow compiles a pattern anew for each call, so Python looks at the very first. It is never the stricter of the two.
    """
    if not all(re.search(pattern, text) for text in cells[:3].to_pylist() if text is not None):
        return False
    parts = (cells[:50], cells) if len(cells) > 1_000 else (cells,)
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts)


def first_row(cells: Cells, pattern: str, matching: bool = True) -> int:
    """-1 if there is none."""
    return pc.index(pc.match_substring_regex(cells, pattern), matching).as_py()


def blank_rows(columns: Sequence[Cells]) -> Cells | None:
    """A mask of the rows that hold nothing, or None if there are none."""
    if any(column.type != TEXT and not column.null_count for column in columns):
        return None
    blank = None
    for column in sorted(columns, key=lambda column: (column.type == TEXT, column.null_count)):
        empty = pc.equal(column, "") if column.type == TEXT else column.is_null()
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return None
    return blank


def as_text(column: Cells) -> Cells:
    """A column of any type as it would be written in a file."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.cast(kind.value_type))
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "TRUE", "FALSE").cast(TEXT)
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(column.cast(TEXT), r"( 00:00:00(\.0+)?$)|\.0+($|[-+Z])", r"\3")
    if pa.types.is_nested(kind) or pa.types.is_duration(kind) or "binary" in str(kind) or kind.id == pa.uuid().id:
        return pa.chunked_array([list(map(_spelled, column.to_pylist()))], TEXT)
    return column.cast(TEXT)


def _spelled(value: object) -> str | None:
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)
