"""Arrow tables as CSV that a spreadsheet opens safely."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.arrow import is_numeric
from deviance.data.numerals import PATTERNS, cast_or_none
from deviance.data.strings import TEXT, Cells, as_text, bytes_of, may_hold

_FORMULA = r"^([\t\r]|[\s\pZ]*([=@＝＠]|[-+－＋]\s*\S))"
_NUMBER = "|".join(rf"^\s*{pattern[1:-1]} ?%?\s*$" for pattern in PATTERNS.values())
# The first bytes of the cells that `_FORMULA` may match.
_RISKY = np.isin(np.arange(256), [*range(33), *b"=@-+\xc2\xe1\xe2\xe3\xef"])
_QUOTED = b'",;\t\r\n'  # some spreadsheets split at any of the usual separators


def csv_header(names: list[str], separator: str) -> bytes:
    return (separator.join(_field(pa.chunked_array([names], TEXT)).to_pylist()) + "\n").encode()


def csv_rows(table: pa.Table, separator: str) -> memoryview:
    *fields, last = map(_field, table.columns)
    gaps = pc.JoinOptions("replace", "")
    last = pc.binary_join_element_wise(last, _text("\n"), _text(""), options=gaps)
    lines = pc.binary_join_element_wise(*fields, last, _text(separator), options=gaps)
    return bytes_of(lines.chunk(0) if lines.num_chunks == 1 else lines.combine_chunks())[0].data


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)


def _field(column: Cells) -> Cells:
    if is_numeric(column.type):
        return as_text(column)
    cells = _inert(as_text(column))
    if not may_hold(cells, _QUOTED):
        return cells
    quoted = pc.binary_join_element_wise(_text('"'), pc.replace_substring(cells, '"', '""'), _text('"'), _text(""))
    return pc.if_else(pc.match_substring_regex(cells, f"[{_QUOTED.decode()}]"), quoted, cells)


def _inert(cells: Cells) -> Cells:
    """With an apostrophe before text that a spreadsheet would run as a formula. Signed numbers are left alone."""
    if not len(cells):
        return cells
    suspects = cells.filter(pa.array(np.concatenate([_may_be_formula(part) for part in cells.chunks])))
    if not len(suspects) or cast_or_none(suspects, pa.float64()) is not None:
        return cells
    formulas = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(formulas, pc.binary_join_element_wise(_text("'"), cells, _text("")), cells)


def _may_be_formula(part: pa.Array) -> np.ndarray:
    data, bounds = bytes_of(part)
    filled = bounds[1:] > bounds[:-1]
    return filled & _RISKY.take(data.take(bounds[:-1], mode="clip")) if len(data) else filled
