"""Odds and logits of plain numbers, arrays and Series."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array
from deviance.data.table import is_dask
from deviance.runtime.errors import DevianceError


def _each(function: Callable[[Array], Array], values: Any) -> Any:
    """A frame or Series keeps its labels."""
    if is_dask(values):
        return values.map_partitions(partial(_each, function), meta=_each(function, values._meta))
    is_pandas = isinstance(values, pd.Series | pd.DataFrame)
    try:
        plain = values.values if is_pandas else np.asarray(values, float)
        plain = plain if plain.dtype == np.float64 else values.astype(float).to_numpy()  # which refuses dates
    except TypeError, ValueError:
        raise DevianceError(f"Expected numbers, not {values!r:.60}.") from None
    with np.errstate(divide="ignore"):
        found = function(plain)
    if isinstance(values, pd.DataFrame):
        return pd.DataFrame(found, values.index, values.columns)
    return pd.Series(found, values.index, name=values.name, copy=False) if is_pandas else found


def _odds(p: Array) -> Array:
    if np.count_nonzero(wrong := (p < 0) | (p > 1)):
        raise DevianceError(f"A probability lies from 0 to 1, but one is {p[wrong][0]:g}. Divide a percentage by 100.")
    return p / (1 - p)


def odds(probability: Any) -> Any:
    """p / (1 - p)."""
    return _each(_odds, probability)


def logit(probability: Any) -> Any:
    """The log of the odds."""
    return _each(lambda p: np.log(_odds(p)), probability)


def inverse_logit(log_odds: Any) -> Any:
    """The probability that has these log odds."""
    return _each(special.expit, log_odds)


def odds_ratio(probability: Any, other: Any) -> Any:
    """The odds of the first probability over the odds of the second."""
    first, second = odds(probability), odds(other)
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            return first / second
    except ValueError:
        shapes = f"{np.shape(first)} and {np.shape(second)}"
        raise DevianceError(f"The probabilities have shapes {shapes}. Give equally many, or one for all.") from None
