"""The order in which one tree of a forest puts each factor's levels, so that it can cut them like numbers.

In order of their plain means, the levels of a factor that has many would fit noise, and crowd out other columns.
So their effects are drawn from the posterior of a one-way random-effects model, with variances by moments.
"""

import numpy as np

from deviance.data.columns import Array

_LEAST_VARIANCE = 1e-6  # against the response's
_LEAST_ROWS = 2  # the effect of a level with one row would only memorise it


def codes_in(x: Array, levels: Array) -> Array:
    """The codes of the unordered factors, numbered on from one factor to the next, with -1 for a gap."""
    counts = levels[levels > 0]
    return np.nan_to_num(x[levels > 0] + (np.cumsum(counts) - counts)[:, None], nan=-1).astype(np.intp)


def drawn_places(codes: Array, counts: Array, y: Array, random: np.random.Generator) -> Array:
    """Each level's place within its factor. `codes` are as `codes_in` gives them, for factors of `counts` levels."""
    owners, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
    slots, values = codes.ravel() + 1, np.tile((y - y.mean()) / (y.std() or 1), len(codes))
    sizes, sums, squares = (np.bincount(slots, each, len(owners) + 1)[1:] for each in (None, values, values**2))
    sizes, sums, squares = np.array([sizes, sums, squares]) * (sizes >= _LEAST_ROWS)

    parts = [sizes, sizes > 0, sizes**2, sums, squares, sums**2 / np.maximum(sizes, 1)]
    rows, present, pairs, total, square, explained = np.add.reduceat(parts, starts, axis=1)
    mean = total / np.maximum(rows, 1)
    within = np.maximum((square - explained) / np.maximum(rows - present, 1), _LEAST_VARIANCE)
    excess = (explained - total * mean - (present - 1) * within) * (present > 1)
    between = np.maximum(excess / np.maximum(rows - pairs / np.maximum(rows, 1), 1), _LEAST_VARIANCE)

    variances = 1 / (sizes / within[owners] + 1 / between[owners])
    effects = variances * (sums - sizes * mean[owners]) / within[owners]
    effects += np.sqrt(variances) * random.standard_normal(len(owners))
    return (np.argsort(np.lexsort((effects, owners))) - starts[owners]).astype(np.int32)
