"""Columns of pandas, NumPy and Arrow to `Numbers` and `Factor`."""

import datetime
import decimal
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deviance.data.arrow import as_floats
from deviance.data.columns import Array, Column, Factor, Numbers
from deviance.data.strings import is_text
from deviance.runtime.errors import DevianceError

_DAY = np.timedelta64(1, "D")
_PLAIN_NUMBERS = ("floating", "integer", "mixed-integer-float")  # in pandas' words


class UnusableColumn(DevianceError):
    """It holds lists, complex numbers or the like."""

    @staticmethod
    def holding(name: str, kind: object) -> UnusableColumn:
        return UnusableColumn(f"Column {name!r} holds {kind}. Convert it to numbers, text or logicals.")


def to_column(values: Any, name: str) -> Column:
    if isinstance(values, pd.Series):
        values = values.values if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, np.ndarray):
        return _from_numpy(values, name)
    if isinstance(values, Numbers | Factor):
        return values
    if isinstance(values, list):  # as objects, so that [1, "a"] or [1.5, None] is not turned into text unseen
        return _from_objects(np.fromiter(values, object, len(values)), name)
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


def _plain_levels(levels: Sequence[Any]) -> tuple[Any, ...]:
    if set(map(type, levels)) <= {str, int, float}:
        return tuple(levels)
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
    raise UnusableColumn.holding(name, values.dtype)


def _from_objects(values: Array, name: str) -> Column:
    if len(values) == 1 and type(values[0]) is str:  # scoring one row must be quick
        return Factor(np.zeros(1, np.intp), (values[0],))
    if values.dtype == object and pd.api.types.infer_dtype(values) in _PLAIN_NUMBERS:
        return Numbers(np.where(pd.isna(values), np.nan, values).astype(np.float64))
    try:
        codes, distinct = pd.factorize(values.astype(str if values.dtype.kind == "S" else object, copy=False))
    except TypeError:
        raise UnusableColumn.holding(name, "lists or other containers") from None
    except UnicodeError:
        raise UnusableColumn.holding(name, "bytes") from None
    factor = Factor(codes, tuple(distinct.tolist()))
    kinds = set(map(type, factor.levels))
    if kinds and all(issubclass(kind, bool | np.bool_) for kind in kinds):
        return Numbers(factor.looked_up(distinct, np.nan), "logical")
    if kinds and all(issubclass(kind, datetime.timedelta | np.timedelta64) for kind in kinds):
        return Numbers(factor.looked_up(pd.to_timedelta(distinct) / _DAY, np.nan), "duration")
    if all(issubclass(kind, numbers.Real | decimal.Decimal) for kind in kinds):
        return Numbers(factor.looked_up(distinct, np.nan))
    if all(issubclass(kind, datetime.date) for kind in kinds):
        days = (pd.to_datetime(distinct, utc=True) - pd.Timestamp(0, tz="UTC")) / _DAY
        return Numbers(factor.looked_up(days, np.nan), "date")
    return factor if kinds == {str} else Factor(codes, _plain_levels(factor.levels))


def _from_arrow(values: Any, name: str) -> Column:
    kind = values.type
    if is_text(kind):
        return _from_text(values)
    if pa.types.is_dictionary(kind):
        return _from_dictionary(values)
    if pa.types.is_boolean(kind):
        return Numbers(values.cast(pa.int8()).to_numpy(zero_copy_only=False), "logical")
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        values = as_floats(values)
    elif pa.types.is_time64(kind):
        values = values.cast(pa.time64("us"), safe=False)
    elif pa.types.is_nested(kind):
        raise UnusableColumn.holding(name, kind)
    return _from_numpy(values.to_numpy(zero_copy_only=False), name)


def _from_text(values: Any) -> Factor:
    coded = values.dictionary_encode()
    parts = coded.chunks if isinstance(coded, pa.ChunkedArray) else [coded]
    if not parts:
        return Factor(np.zeros(0, np.int32), ())
    # The chunks share one dictionary, which `unify_dictionaries` would hash again for each.
    indices = parts[0].indices if len(parts) == 1 else pa.concat_arrays([part.indices for part in parts])
    return Factor(_codes(indices), tuple(parts[-1].dictionary.to_pylist()))


def _from_dictionary(values: Any) -> Factor:
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.unify_dictionaries().combine_chunks()
    levels = values.dictionary.to_pylist()
    factor = Factor(_codes(values.indices), _plain_levels(levels), True, values.type.ordered)
    if values.dictionary.null_count:
        factor.codes = factor.looked_up([-1 if v is None else i for i, v in enumerate(levels)], -1, np.int32)
    return factor


def _codes(indices: pa.Array) -> Array:
    return (indices.cast(pa.int32()).fill_null(-1) if indices.null_count else indices).to_numpy()
