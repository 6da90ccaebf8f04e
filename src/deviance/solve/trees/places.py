"""The order in which one tree of a forest puts each factor's levels, so that it can cut them like numbers.

In order of their plain means, the levels of a factor that has many would fit noise, and crowd out other columns.
So their effects are drawn from the posterior of a one-way random-effects model, with variances by moments.
"""

import itertools
import math

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.records import keep_small, kernel, merged

_LEAST_VARIANCE = 1e-6  # against the response's
_LEAST_ROWS = 2  # the effect of a level with one row would only memorise it


def bounds_of(levels: Array) -> Array:
    """The levels of all the unordered factors are listed together. A column's lie between two of these."""
    return np.append(0, np.cumsum(levels))


class Placer:
    """Draws each level's place within its factor."""

    def __init__(self, x: Array, levels: Array, y: Array, classes: int) -> None:
        self.x, self.bounds, self.classes = x, bounds_of(levels), classes
        self.ranks = np.arange(self.bounds[-1]) - np.repeat(self.bounds[:-1], levels)
        if classes > 2:
            self.labels = y.astype(np.intp)
            self.shares = np.bincount(self.labels, minlength=classes) / len(y)
        else:
            self.y = (y[None] - y.mean()) / (y.std() or 1)

    def draw(self, bags: Array, random: np.random.Generator) -> Array:
        """A row for each bag."""
        places = np.empty((len(bags), len(self.ranks)), np.int32)
        if places.size:
            effects, moments = random.standard_normal(places.shape), np.zeros((*places.shape, 3))
            _draw_effects(self.x, self.bounds, self._responses(len(bags), random), bags, moments, effects)
            for start, stop in itertools.pairwise(np.unique(self.bounds)):
                np.put_along_axis(places[:, start:stop], effects[:, start:stop].argsort(), self.ranks[start:stop], 1)
        return places

    def _responses(self, count: int, random: np.random.Generator) -> Array:
        """Standardised: one for all the trees, or with more than two classes each tree's own contrast of them."""
        if self.classes <= 2:
            return self.y
        contrasts = random.standard_normal((count, self.classes))
        contrasts -= (contrasts @ self.shares)[:, None]
        contrasts /= np.sqrt(contrasts**2 @ self.shares + _LEAST_VARIANCE)[:, None]
        return contrasts.take(self.labels, axis=1)


@kernel
def _draw_effects(x: Array, bounds: Array, ys: Array, bags: Array, moments: Array, effects: Array) -> None:
    """`effects` come as standard normal draws, and `moments` as zeros."""
    for tree in range(len(bags)):
        _draw_for_tree(x, bounds, ys[tree if len(ys) > 1 else 0], bags[tree], moments[tree], effects[tree])


@merged
def _draw_for_tree(x: Array, bounds: Array, y: Array, bag: Array, moments: Array, effects: Array) -> None:
    keep_small()
    for column in range(len(x)):
        start, stop = bounds[column], bounds[column + 1]
        for row in range(len(y) if start < stop else 0):
            if not math.isnan(x[column, row]):
                level, is_drawn = np.uint64(start + np.int64(x[column, row])), bag[row] > 0
                moments[level, 0] += is_drawn
                moments[level, 1] += is_drawn * y[row]
                moments[level, 2] += is_drawn * y[row] * y[row]
        rows = present = pairs = total = square = explained = 0.0
        for at in range(start, stop):
            size, amount = moments[at, 0], moments[at, 1]
            if size < _LEAST_ROWS:
                moments[at, 0] = moments[at, 1] = 0.0
                continue
            rows, present, pairs, total = rows + size, present + 1, pairs + size * size, total + amount
            square, explained = square + moments[at, 2], explained + amount * amount / size
        if present < 2:
            continue
        mean, within = total / rows, max((square - explained) / (rows - present), _LEAST_VARIANCE)
        between = max((explained - total * mean - (present - 1) * within) / (rows - pairs / rows), _LEAST_VARIANCE)
        for at in range(start, stop):
            variance = 1 / (moments[at, 0] / within + 1 / between)
            centre = variance * (moments[at, 1] - moments[at, 0] * mean) / within
            effects[at] = centre + math.sqrt(variance) * effects[at]
