"""What Arrow tables from other libraries mean by their types."""

import pyarrow as pa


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
