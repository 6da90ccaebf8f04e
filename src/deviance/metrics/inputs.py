"""What a user hands to a score, as arrays without gaps."""

import sys
from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Numbers, gaps_in, taken
from deviance.data.source import not_in_memory
from deviance.data.table import as_table, is_dask
from deviance.design.blueprint import as_weights
from deviance.design.text import not_numbers
from deviance.runtime.errors import DevianceError, counted, listing

_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Paired:
    """Outcomes beside predictions, on the rows that have both and some weight."""

    actual: Column
    given: dict[str, Column]  # the one column of predictions, or one for each class
    weights: Array | None
    kept: Array  # whether each of the user's rows is here
    index: pd.Index | None
    notes: list[str]

    def row_name(self, row: int) -> str:
        return f"row {np.flatnonzero(self.kept)[row] + 1:,}"

    def numbers(self, name: str) -> Array:
        column = self.actual if name == "actual" else self.given[name]
        if isinstance(column, Factor):
            raise not_numbers(column, name)
        return column.values if column.values.dtype.kind in "fiu" else column.floats()

    def checked(self, name: str, low: float, high: float, rule: str) -> Array:
        values = self.numbers(name).astype(np.float64, copy=False)
        if values.min() < low or values.max() > high:
            row = int(((values < low) | (values > high)).argmax())
            raise DevianceError(f"{name} is {values[row].item()!r} in {self.row_name(row)}, but {rule}")
        return values

    def finite(self, name: str) -> Array:
        if (values := self.numbers(name)).dtype.kind != "f":
            return values
        return self.checked(name, -_LARGEST, _LARGEST, "it must be finite. Correct it or mark it as a gap.")

    def chances(self, name: str) -> Array:
        return self.checked(name, 0, 1, 'probabilities lie from 0 to 1. Use those of predict(type="response").')


def has_columns(values: Any) -> bool:
    return isinstance(values, Mapping) or len(getattr(values, "shape", ())) == 2


def paired(actual: Any, values: Any, noun: str, weights: Any, by_class: bool = False) -> Paired:
    """`noun` is the name of the argument that holds the predictions. With `by_class` they are a table."""
    truth = _column(actual, "actual")
    given = _columns(values) if by_class else {noun: _column(values, noun)}
    counts = None if weights is None else _weights(weights)
    others = {noun: next(iter(given.values()))} | ({} if counts is None else {"weights": Numbers(counts)})
    size = _length(truth)
    for name, column in others.items():
        if _length(column) != size:
            raise DevianceError(
                f"actual has {counted(size, 'value')} and {name} has {_length(column):,}. "
                "Their lengths must be equal, with a value for each row."
            )
    index = _shared_index({"actual": actual, noun: values, "weights": weights})
    kept, notes = _usable({"actual": [truth], noun: list(given.values())}, counts)
    if not kept.all():
        truth, given = taken(truth, kept), {name: taken(column, kept) for name, column in given.items()}
        counts = None if counts is None else counts[kept]
    return Paired(truth, given, counts, kept, index, notes)


def _column(values: Any, noun: str) -> Column:
    if is_dask(values):
        raise not_in_memory("This score")
    if (
        isinstance(values, str | bytes | Set)
        or getattr(values, "ndim", 1) == 0
        or not hasattr(values, "__len__")
        or has_columns(values)
    ):
        raise DevianceError(
            f"{noun} must be one column with a value for each row, such as a list, array or Series, "
            f"not a {type(values).__name__}{' with columns' * has_columns(values)}."
        )
    return as_table({noun: values}).column(noun)


def _columns(values: Any) -> dict[str, Column]:
    table = as_table(pd.DataFrame(values) if isinstance(values, np.ndarray) else values)
    if len(table.names) < 2:
        raise DevianceError("A table of predictions needs a column for each class. Pass a single column on its own.")
    return {name: table.column(name) for name in table.names}


def _length(column: Column) -> int:
    return len(column.codes if isinstance(column, Factor) else column.values)


def _weights(given: Any) -> Array:
    weights = as_weights(_column(given, "weights"), "weights")
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        row = int(wrong.argmax())
        raise DevianceError(f"The weight in row {row + 1:,} is {weights[row]:g}. Weights must be finite, from 0 up.")
    return weights


def _shared_index(given: dict[str, Any]) -> pd.Index | None:
    indexes = {name: each.index for name, each in given.items() if isinstance(each, pd.Series | pd.DataFrame)}
    first = next(iter(indexes.values()), None)
    if any(not index.equals(first) for index in indexes.values()):
        raise DevianceError(
            f"The indexes of {listing(indexes)} disagree, so their rows may not correspond. "
            "Align them, or use to_numpy() to go by position."
        )
    return first


def _usable(columns: dict[str, list[Column]], weights: Array | None) -> tuple[Array, list[str]]:
    columns = columns | ({} if weights is None else {"weights": [Numbers(weights)]})
    gaps = {name: reduce(np.logical_or, map(gaps_in, group)) for name, group in columns.items()}
    lost = reduce(np.logical_or, gaps.values())
    if not len(lost):
        raise DevianceError("There are no rows to score.")
    causes = listing(f"{np.count_nonzero(mask):,} in {name}" for name, mask in gaps.items() if mask.any())
    if lost.all():
        raise DevianceError(f"No rows are left to score: every one has a gap ({causes}). Fill or correct them.")
    kept = ~lost if weights is None else ~lost & (weights > 0)
    if not kept.any():
        raise DevianceError("No rows are left to score: no weight is above 0. Give some rows a weight above 0.")
    return kept, [f"Left out {counted(int(lost.sum()), 'row')} with gaps: {causes}."] if causes else []
