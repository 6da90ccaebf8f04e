"""Arrow's types, and what tables from other libraries mean by them."""

import pyarrow as pa


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def as_floats(decimals: pa.ChunkedArray) -> pa.ChunkedArray:
    """By way of text, since Arrow's direct cast can miss the nearest float."""
    return decimals.cast(pa.string()).cast(pa.float64())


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
