"""The columns of a user's frame or dict, safe from later edits and not yet converted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deviance.data.arrow import with_plain_factors
from deviance.runtime.errors import DevianceError, listing

Snapshot = tuple[Sequence[Any], Callable[[int], Any], int, Any]  # names, values by position, size and row labels


def column_reader(frame: pd.DataFrame) -> Callable[[int], Any]:
    """Every public way makes a Series of each column, which adds a sixth to a small fit."""
    return getattr(frame, "_get_column_array", None) or (lambda position: frame.iloc[:, position])


def of_polars(frame: Any) -> Snapshot:
    frame = frame.collect() if hasattr(frame, "collect") else frame
    columns = frame.get_columns()  # each a snapshot, which costs nothing
    return frame.columns, lambda at: _polars_values(columns[at]), frame.height, None


def _polars_values(series: Any) -> Any:
    if series.dtype.is_object():  # which Arrow would show as addresses
        return series.to_list()
    if str(series.dtype).endswith("Int128"):  # which Arrow lacks
        series = series.cast(float)
    return with_plain_factors(pa.table(series.to_frame())).column(0)


def of_mapping(data: Mapping[Any, Any]) -> Snapshot:
    columns = {key: copied(values, key) for key, values in data.items()}
    # Single values alone make one row; beside columns they repeat.
    lengths = {key: len(values) for key, values in columns.items() if not _is_single(data[key])}
    if len(set(lengths.values())) > 1:
        sizes = listing(f"{key} has {length:,}" for key, length in lengths.items())
        raise DevianceError(f"The columns differ in length: {sizes}. Give each a value for every row.")
    size = next(iter(lengths.values()), 1 if columns else 0)
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    if any(not index.equals(indexes[0]) for index in indexes):
        raise DevianceError("The Series have different indexes. Align them in a DataFrame first.")
    full = [values if key in lengths else values.repeat(size) for key, values in columns.items()]
    return list(columns), full.__getitem__, size, indexes[0] if indexes else None


def _is_single(values: Any) -> bool:
    return isinstance(values, str) or not hasattr(values, "__len__")


def copied(values: Any, key: Any) -> Any:
    if _is_single(values):
        return np.array([values], dtype=None if type(values) in (float, int, bool) else object)
    if isinstance(values, pd.Series):
        return values.copy(deep=False)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, Mapping | set) or len(getattr(values, "shape", (0,))) != 1:
        raise DevianceError(f"Column {key!r} must be a list or a one-dimensional array.")
    if hasattr(values, "__arrow_c_stream__"):
        return _polars_values(values) if hasattr(values, "to_frame") else pa.chunked_array(values)
    if isinstance(values, np.ma.MaskedArray):
        return pa.array(values.copy())
    if isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray):
        return values.copy()
    return pd.Series(values).array if isinstance(values, pd.Index) else list(values)
