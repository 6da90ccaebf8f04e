"""Columns of pandas, NumPy and Arrow to `Numbers` and `Factor`."""

import datetime
import decimal
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deviance.data.columns import Array, Column, Factor, Numbers
from deviance.runtime.errors import DevianceError

_DAY = np.timedelta64(1, "D")


def to_column(values: Any, name: str) -> Column:
    if isinstance(values, pd.Series):
        values = values.values if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, np.ndarray):
        return _from_numpy(values, name)
    if isinstance(values, pd.Categorical):
        return Factor(values.codes, _plain_levels(labels_of(values.categories)), True, bool(values.ordered))
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _from_arrow(values, name)
    if isinstance(values, pd.arrays.DatetimeArray):
        return _from_numpy((values.tz_convert(None) if values.tz else values).to_numpy(), name)
    if isinstance(values, pd.arrays.PeriodArray):
        return _from_numpy(values.to_timestamp().to_numpy(), name)
    if isinstance(values, pd.arrays.IntervalArray):
        return to_column(pd.Categorical(values), name)
    if hasattr(values, "__arrow_array__"):
        return _from_arrow(values.__arrow_array__(), name)
    return _from_numpy(np.asarray(values), name)


def labels_of(index: pd.Index) -> list[Any]:
    """As `tolist`, which for text takes several times as long."""
    values = index.array
    return values.__arrow_array__().to_pylist() if isinstance(values, pd.arrays.ArrowStringArray) else index.tolist()


def _plain_levels(levels: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(level if isinstance(level, str | int | float) else str(level) for level in levels)


def _from_numpy(values: Array, name: str) -> Column:
    match values.dtype.kind:
        case "f" | "i" | "u":
            return Numbers(values)
        case "b":
            return Numbers(values, "logical")
        case "M":
            return Numbers((values - np.datetime64("1970-01-01")) / _DAY, "date")
        case "m":
            return Numbers(values / _DAY, "duration")
        case "O" | "U" | "T" | "S":
            return _from_objects(values, name)
    raise _unusable(name, values.dtype)


def _from_objects(values: Array, name: str) -> Column:
    if len(values) == 1 and type(values[0]) is str:  # scoring one row must be quick
        return Factor(np.zeros(1, np.intp), (values[0],))
    try:
        codes, distinct = pd.factorize(values.astype(str if values.dtype.kind == "S" else object, copy=False))
    except TypeError:
        raise _unusable(name, "lists or other containers") from None
    factor = Factor(codes, tuple(distinct.tolist()))
    kinds = set(map(type, factor.levels))
    if kinds and all(issubclass(kind, bool | np.bool_) for kind in kinds):
        return Numbers(factor.looked_up(distinct, np.nan), "logical")
    if all(issubclass(kind, numbers.Real | decimal.Decimal) for kind in kinds):
        return Numbers(factor.looked_up(distinct, np.nan))
    if all(issubclass(kind, datetime.date) for kind in kinds):
        days = (pd.to_datetime(distinct, utc=True) - pd.Timestamp(0, tz="UTC")) / _DAY
        return Numbers(factor.looked_up(days, np.nan), "date")
    return Factor(codes, _plain_levels(factor.levels))


def _from_arrow(values: Any, name: str) -> Column:
    kind = values.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return _from_dictionary(values.dictionary_encode(), declared=False)
    if pa.types.is_dictionary(kind):
        return _from_dictionary(values, declared=True)
    if pa.types.is_boolean(kind):
        return Numbers(values.cast(pa.int8()).to_numpy(zero_copy_only=False), "logical")
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        # Arrow's direct cast of a decimal can miss the nearest float.
        values = values.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_nested(kind):
        raise _unusable(name, kind)
    return _from_numpy(values.to_numpy(zero_copy_only=False), name)


def _from_dictionary(values: Any, declared: bool) -> Factor:
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.unify_dictionaries().combine_chunks()
    indices = values.indices.cast(pa.int32()).fill_null(-1) if values.null_count else values.indices
    levels = values.dictionary.to_pylist()
    if not declared:
        return Factor(indices.to_numpy(), tuple(levels))
    factor = Factor(indices.to_numpy(), _plain_levels(levels), True, values.type.ordered)
    if values.dictionary.null_count:
        factor.codes = factor.looked_up([-1 if v is None else i for i, v in enumerate(levels)], -1, np.int32)
    return factor


def _unusable(name: str, kind: object) -> DevianceError:
    return DevianceError(f"Column {name!r} holds {kind}. Convert it to numbers, text or logicals.")
