"""A file to a pandas table."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv


def read(source: Any, *, types: dict[str, str] | None = None) -> pd.DataFrame:
    """Read a CSV file."""
    options = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(types or (), pa.string()), null_values=["", "NA"], strings_can_be_null=True
    )
    table = pyarrow.csv.read_csv(source, convert_options=options)
    return table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
