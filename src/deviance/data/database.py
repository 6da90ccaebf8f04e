"""The result of an SQL query as Arrow tables."""

import datetime
import decimal
import json
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from deviance.data.connections import URL, fetch
from deviance.data.replay import replayed

_HANDLES = {"sqlite3": ("Connection",), "sqlalchemy.engine": ("URL", "Engine", "Connection")}
_PLAIN_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    datetime.date: pa.date32(),
    datetime.timedelta: pa.duration("us"),
}


def is_database(source: Any) -> bool:
    """Whether it is a database's URL, engine or connection, or the path of an SQLite file."""
    if not isinstance(source, str | os.PathLike):
        loaded = [(sys.modules[module], names) for module, names in _HANDLES.items() if module in sys.modules]
        return any(isinstance(source, getattr(module, name)) for module, names in loaded for name in names)
    path = os.path.expanduser(source)
    if not os.path.isfile(path):  # a pipe must not be read here
        return URL.match(path) is not None
    try:
        with open(path, "rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False


def read_query(source: Any, query: str | None, params: Any = None) -> pa.Table:
    """`params` maps each `:name` in the query to its value, or lists the values of each `?`."""
    tables = list(_fetched(source, query, params))
    types = _common_types([table.schema for table in tables])
    return pa.concat_tables(_as_types(table, types) for table in tables)


def query_batches(source: Any, query: str | None, params: Any = None) -> Iterator[pa.Table]:
    """At least one table, all with the types that `read_query` would give.

    The last row can change a column's type, so the batches wait in a nameless temporary file. The database is
    then also free again, and a query that fails late has failed, before any row is used.
    """
    schemas: dict[pa.Schema, None] = {}

    def noted(table: pa.Table) -> pa.Table:
        schemas[table.schema] = None
        return table

    for table in replayed(map(noted, _fetched(source, query, params))):
        yield _as_types(table, _common_types(list(schemas)))


def _fetched(source: Any, query: str | None, params: Any) -> Iterator[pa.Table]:
    for names, rows in fetch(source, query, params):
        cells = list(chain.from_iterable(rows))  # `zip` would make an iterator for each row
        yield pa.Table.from_arrays([_array(cells[at :: len(names)]) for at in range(len(names))], names)


def _array(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if decimal.Decimal in kinds:
        return _array([_number(value) if isinstance(value, decimal.Decimal) else value for value in values])
    try:
        if kinds == {int, float}:
            return pa.array([None if value is None else float(value) for value in values], pa.float64())
        if kinds == {datetime.datetime}:
            zoned = next(filter(None, values)).tzinfo is not None
            return pa.array(values, pa.timestamp("us", "UTC" if zoned else None))
        if len(kinds) == 1 and (kind := kinds.pop()) in _PLAIN_TYPES:
            return pa.array(values, _PLAIN_TYPES[kind])
    except OverflowError:  # whole numbers of twenty digits are codes, which rounding would merge
        pass
    return _texts(values)


def _number(value: decimal.Decimal) -> int | float:
    return int(value) if value.as_tuple().exponent == 0 else float(value)


def _texts(values: Sequence[Any]) -> pa.Array:
    return pa.array([value if value is None or isinstance(value, str) else _text(value) for value in values], "string")


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _common_types(schemas: list[pa.Schema]) -> list[pa.DataType]:
    types = []
    for found in zip(*(schema.types for schema in schemas), strict=True):
        kinds = set(found) - {pa.null()}
        if not kinds or kinds == {pa.int64(), pa.float64()}:
            kinds = {pa.float64()}
        types.append(kinds.pop() if len(kinds) == 1 else pa.string())
    return types


def _as_types(table: pa.Table, types: list[pa.DataType]) -> pa.Table:
    columns = [
        _texts(column.to_pylist()) if kind == pa.string() != column.type else column.cast(kind, safe=False)
        for column, kind in zip(table.columns, types, strict=True)
    ]
    return pa.Table.from_arrays(columns, table.column_names)
