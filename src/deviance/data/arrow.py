"""Arrow's types, and what tables from other libraries mean by them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from deviance.data.columns import column_name


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def as_floats(decimals: pa.ChunkedArray) -> pa.ChunkedArray:
    """By way of text, since Arrow's direct cast can miss the nearest float."""
    return decimals.cast(pa.string()).cast(pa.float64())


def counters_in(schema: pa.Schema, size: int) -> dict[str, range]:
    """A named index of evenly spaced whole numbers, such as ids or years, of which pandas stores only a note."""
    notes = (each for each in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(each, dict))
    found = {each["name"]: range(each["start"], each["stop"], each["step"]) for each in notes if each["name"]}
    return {column_name(name): each for name, each in found.items() if len(each) == size and name not in schema.names}


def with_counters(table: pa.Table, counters: Mapping[str, range], start: int = 0) -> pa.Table:
    """As columns, for rows that begin at `start`."""
    for name, counter in counters.items():
        table = table.append_column(name, numbers_in(counter[start : start + len(table)])).replace_schema_metadata()
    return table


def numbers_in(counter: range) -> pa.Array:
    return pa.array(np.arange(counter.start, counter.stop, counter.step))


def with_plain_factors(table: pa.Table) -> pa.Table:
    """The table, with a dictionary type only where its order was declared.

    Polars writes a Categorical in order of appearance, which is mere text, and flags
    every Enum as ordered, which would bring polynomial contrasts unasked.
    """
    for position, field in enumerate(table.schema):
        marks = b" ".join(field.metadata or ())
        if not pa.types.is_dictionary(field.type) or b"_PL_" not in marks:
            continue
        text = pa.large_string()
        column = table.column(position).cast(pa.dictionary(pa.int32(), text))
        table = table.set_column(position, field.name, column if b"_PL_ENUM" in marks else column.cast(text))
    return table
