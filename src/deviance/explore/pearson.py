"""Pearson's correlations, each over the rows that both of its columns have."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.explore.centred import Centred
from deviance.explore.tables import varies

Rows = Callable[[int, int], Array]  # a run of the correlation matrix's rows


def correlation_table(values: Sequence[Array], names: list[str]) -> pd.DataFrame:
    """NaN for a constant column, which is set to 0 lest the rounding of its mean pass for variation."""
    values = [each if varies(each) else np.zeros(len(each)) for each in values]
    return pd.DataFrame(correlations(values)(0, len(names)), names, names)


def correlations(values: Sequence[Array]) -> Rows:
    """Where there are gaps, a pair gets NaN unless it has three rows in which both vary."""
    centred = Centred(values)
    if centred.has_gaps:
        return lambda start, stop: _of_sums(*centred.summed(partial(_pairwise_sums, slice(start, stop))))

    return partial(_complete, centred)


def _complete(centred: Centred, start: int, stop: int) -> Array:
    products = centred.summed(lambda block: block[start:stop] @ block.T)
    is_square = len(products) == len(centred.columns)
    lengths = np.sqrt(products.diagonal()) if is_square else centred.lengths
    return products / lengths[start:stop, None] / lengths


def _pairwise_sums(run: slice, block: Array) -> Array:
    """For each pair: its rows, the sum of its products, and then each column's sum and sum of squares."""
    gaps = np.isnan(block)
    present, values = (~gaps).astype(np.float64), np.where(gaps, 0.0, block)
    powers = values, values * values
    mine = [each[run] @ present.T for each in powers]
    is_square = len(mine[0]) == len(block)
    theirs = [each.T for each in mine] if is_square else [present[run] @ each.T for each in powers]
    return np.array([present[run] @ present.T, values[run] @ values.T, *mine, *theirs])


def _of_sums(n: Array, products: Array, mine: Array, my_squares: Array, theirs: Array, their_squares: Array) -> Array:
    spreads = _spread(my_squares, mine, n) * _spread(their_squares, theirs, n)
    return np.where(n > 2, (products - mine * theirs / n) / spreads, np.nan)


def _spread(squares: Array, sums: Array, n: Array) -> Array:
    about_mean = squares - sums * sums / n
    return np.sqrt(np.where(about_mean > 1e-13 * squares, about_mean, np.nan))
