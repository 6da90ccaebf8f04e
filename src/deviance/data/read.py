"""A file or a query to a pandas table."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.columns import column_name
from deviance.data.database import is_database, read_query
from deviance.data.formats import contents_of, with_own_types
from deviance.data.header import ROW_NAMES
from deviance.data.levels import declared
from deviance.data.opening import opened
from deviance.data.options import Options
from deviance.data.table import DATE_FORMATS
from deviance.runtime.threads import thread_count

QUERY = "The query's result"


def read(
    source: Any,
    *,
    query: str | None = None,
    params: Any = None,
    sheet: str | int | None = None,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
    skip: int | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
    missing: str | Sequence[Any] | None = None,
    merge_case: bool = False,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table from a path, an open file, "-" for standard input, or a database with `query` and `params`.

    A file may be delimited text, Excel, Parquet, Feather, SPSS, Stata, SAS, .rds or .RData. Its format, encoding,
    separator, header and column types are found from its contents; each option overrides a guess.

    - `query` is one SELECT, and `params` gives a value for each `:name` or `?` in it.
    - `sheet` is a name or a position from 1, and also picks a data frame in an .RData file.
    - `columns` names the columns of a file without a header, `header` says whether it has one, and `skip` counts
      the lines above the table.
    - `types` maps a column to "number", "text", "logical", "date", "factor" or a date format such as "%d/%m/%Y".
    - `levels` declares a factor's levels in order.
    - `missing` lists what marks a gap besides an empty cell. By default that is only `NA` in a text column, so
      `None` stays a level.
    - `merge_case` merges levels that differ only in letter case.
    - `decimal` is "." or ",", `separator` is one character, and `encoding` is a name such as "cp949".

    A model fitted to the result remembers whether its dates had the day or the month first.
    """
    where = {"query": query, "params": params, "sheet": sheet, "columns": columns, "header": header, "skip": skip}
    what = {"types": types, "levels": levels, "missing": missing, "merge_case": merge_case}
    return frame_of(source, Options.checked(**where, **what, decimal=decimal, separator=separator, encoding=encoding))


def frame_of(source: Any, options: Options, read_only: bool = False) -> pd.DataFrame:
    """A `read_only` frame shares Arrow's memory, so its unused columns cost no copy."""
    if is_database(source):
        options.allow("a database", "query", "params")
        contents = with_own_types(read_query(source, options.query, options.params), QUERY, options)
    else:
        with opened(source) as file:
            contents = contents_of(file, options)
    frame = _with_factors(_frame(contents.typed(options), read_only), options)
    for level, name in enumerate(map(column_name, frame.index.names)):
        if name in (options.kinds or ()) and name not in frame:  # a model's column, stored as pandas' index
            frame[name] = frame.index.get_level_values(level)
    if formats := contents.spelling.orders | options.given_formats:
        frame.attrs[DATE_FORMATS] = formats
    return frame


def _factors(options: Options) -> list[str]:
    return list(dict.fromkeys([*options.levels, *(name for name, kind in options.types.items() if kind == "factor")]))


def _with_factors(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    for name in _factors(options):
        if name in frame:
            frame[name] = declared(frame[name], options.levels.get(name), options.missing is None)
    return frame


def with_declared(table: pa.Table, options: Options) -> pa.Table:
    """The table with the factors that the options declare."""
    for name, values in _with_factors(_frame(table.select(_factors(options))), options).items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    return table


def _frame(table: pa.Table, read_only: bool = False) -> pd.DataFrame:
    gappy = any(column.null_count and column.type == pa.bool_() for column in table.columns)
    mapper = {pa.bool_(): pd.BooleanDtype()}.get if gappy else None
    frame = table.to_pandas(
        date_as_object=False, types_mapper=mapper, split_blocks=read_only, use_threads=thread_count() > 1
    )
    for name, column in zip(table.column_names, table.columns, strict=True):
        if _floats_would_round(column) and name in frame:
            frame[name] = column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).array
    if ROW_NAMES not in table.column_names or ROW_NAMES not in frame:
        return frame
    if frame[ROW_NAMES].is_unique:
        return frame.set_index(ROW_NAMES).rename_axis(None)
    return frame.rename(columns={ROW_NAMES: "V1"})


def _floats_would_round(column: pa.ChunkedArray) -> bool:
    """pandas makes floats of whole numbers with gaps, which would merge long codes."""
    if not column.null_count or column.type != pa.int64():
        return False
    return any(abs(end or 0) > 2**53 for end in pc.min_max(column).as_py().values())
