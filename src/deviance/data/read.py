"""A file to a pandas table."""

import gzip
import os
import sys
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from deviance.data.arrow import with_plain_factors
from deviance.data.cells import Spelling, typed_columns
from deviance.data.columns import label, sorted_levels
from deviance.data.delimited import ROW_NAMES, cells_of, utf8
from deviance.data.totals import check_no_bare_total, without_labelled_total
from deviance.runtime.errors import DevianceError, check_choice, listing, suggestion

_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"$FL2": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"ARROW1": "a Feather file",
    b"SQLite format": "an SQLite database",
    b"%PDF": "a PDF",
}


def read(
    source: Any,
    *,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
    missing: str | Sequence[Any] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read delimited text or Parquet, from a path or an open file.

    The encoding, separator, header and column types are found from the file; each option overrides a guess.
    `columns` names the columns of a file without a header. `types` maps a column to "number", "text",
    "logical", "date", "factor" or a date format. `levels` declares a factor's levels in order. `missing`
    lists what marks a gap besides an empty cell; by default that is only `NA` in a text column, so `None`
    stays a level.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if not isinstance(types, Mapping | None) or not isinstance(levels, Mapping | None) or isinstance(columns, str):
        raise DevianceError(
            'Write the options as in columns=["x", "g"], types={"x": "text"}, levels={"g": ["a", "b"]}.'
        )
    types, levels = dict(types or {}), dict(levels or {})
    marks = (
        None if missing is None else [label(m) for m in (missing if pd.api.types.is_list_like(missing) else [missing])]
    )
    name, data = _contents(source)
    if data.startswith(b"PAR1"):
        options = (columns, header, marks, decimal, separator, encoding)
        frame = _parquet(data, name, types, any(option is not None for option in options))
    else:
        table, separator = cells_of(utf8(data, name, encoding), name, separator, columns, header)
        _check_named([*types, *levels], table.column_names)
        spelling = Spelling(marks, decimal, separator == ";")
        table = without_labelled_total(table, name, spelling)
        table = typed_columns(table, dict.fromkeys(levels, "text") | types, spelling)
        check_no_bare_total(table, name)
        frame = _frame(table)
    _check_named(list(levels), list(frame.columns))
    for column in dict.fromkeys([*levels, *(column for column, kind in types.items() if kind == "factor")]):
        frame[column] = _declared(frame[column], levels.get(column))
    return frame


def _contents(source: Any) -> tuple[str, bytes]:
    source = sys.stdin.buffer if isinstance(source, str) and source == "-" else source
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not hasattr(source, "read"):
        raise DevianceError(f"read needs a path or an open file, not a {type(source).__name__}.")
    name = os.fspath(source) if is_path else "The input"
    try:
        data = Path(name).expanduser().read_bytes() if is_path else source.read()
        data = data.encode() if isinstance(data, str) else data
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise DevianceError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    for start, kind in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise DevianceError(f"{name} is {kind}, which cannot be read. Save the table as CSV or Parquet.")
    return name, data


def _parquet(data: bytes, name: str, types: dict[str, str], text_options: bool) -> pd.DataFrame:
    import pyarrow.parquet

    if text_options or set(types.values()) - {"factor"}:
        raise DevianceError(f'{name} is Parquet, which has its own names and types. Only levels and "factor" apply.')
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise DevianceError(f"{name} is a damaged Parquet file: {error}") from None
    _check_named(list(types), table.column_names)
    return _frame(with_plain_factors(table))


def _frame(table: pa.Table) -> pd.DataFrame:
    gappy = any(column.type == pa.bool_() and column.null_count for column in table.columns)
    frame = table.to_pandas(date_as_object=False, types_mapper={pa.bool_(): pd.BooleanDtype()}.get if gappy else None)
    if ROW_NAMES not in table.column_names:
        return frame
    if frame[ROW_NAMES].is_unique:
        return frame.set_index(ROW_NAMES).rename_axis(None)
    return frame.rename(columns={ROW_NAMES: "V1"})


def _check_named(wanted: list[str], names: list[str]) -> None:
    for name in wanted:
        if name not in names:
            raise DevianceError(f"The file has no column {name!r}. {suggestion(str(name), names)}")


def _declared(column: pd.Series, levels: Sequence[Any] | None) -> pd.Categorical:
    codes, found = pd.factorize(column)
    levels = sorted_levels(found) if levels is None else list(levels)
    position = {label(level): index for index, level in enumerate(levels)}
    if len(position) < len(levels):
        raise DevianceError(f"The levels of {column.name} list one twice.")
    if strangers := [repr(value) for value in found if label(value) not in position]:
        raise DevianceError(f"Column {column.name} holds {listing(strangers)}, which its levels do not list.")
    lookup = pd.Index([*(position[label(value)] for value in found), -1])
    return pd.Categorical.from_codes(lookup.take(codes), levels)
