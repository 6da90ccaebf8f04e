"""One class's scores in order, from which areas, intervals and curves follow without ranking every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.threads import ordered_map

_WORTH_THREADS = 100_000  # rows
_RUN = 8192


@dataclass(frozen=True, slots=True)
class Ranked:
    values: Array  # distinct and rising
    before: Array  # the weight below each value, and last of all the total

    @staticmethod
    def of(scores: Array, chosen: Array, weights: Array | None) -> Ranked:
        values = scores.compress(chosen)
        if weights is None:
            values.sort()  # vectorised, and several times as fast as argsort
        else:
            order = values.argsort()
            values, weights = values.take(order), weights.compress(chosen).take(order)
        edges = np.ones(len(values) + 1, bool)
        np.not_equal(values[1:], values[:-1], out=edges[1:-1])
        starts = edges.nonzero()[0]
        before = starts if weights is None else np.append(0.0, weights.cumsum()).take(starts)
        return Ranked(values if len(starts) == len(edges) else values.take(starts[:-1]), before)

    @property
    def total(self) -> float:
        return float(self.before[-1])

    @property
    def weights(self) -> Array:
        return self.before[1:] - self.before[:-1]

    @property
    def is_weighted(self) -> bool:
        """Whether any value may count other than once."""
        return self.before.dtype.kind == "f" or self.total > len(self.values)

    def below(self, scores: Array) -> Array:
        """The weight below each score."""
        return self.before.take(self.values.searchsorted(scores))

    def placements(self, rising: Array) -> Array:
        """The share of the weight below each score, a tie counting half."""
        shares = np.empty(len(rising))
        for start in range(0, len(rising), _RUN):
            # A short run of scores needs a short search, and its temporaries stay in the cache.
            run = rising[start : start + _RUN]
            low, high = self.values.searchsorted(run[[0, -1]]) if len(rising) > _RUN else (0, len(self.values))
            at = self.values[low:high].searchsorted(run) + low
            after = at + (self.values.take(at, mode="clip") == run)
            np.divide(self.before[at] + self.before[after], 2 * self.total, out=shares[start : start + _RUN])
        return shares


def in_precision_of(scores: Array, thresholds: Any) -> Array:
    """So that a single-precision score of 0.7 reaches a threshold of 0.7."""
    return np.asarray(thresholds, scores.dtype if scores.dtype.kind == "f" else np.float64)


def both_ranked(scores: Array, happened: Array, weights: Array | None) -> tuple[Ranked, Ranked]:
    """The scores of the events, and of the other rows."""
    events, others = on_threads(lambda chosen: Ranked.of(scores, chosen, weights), [happened, ~happened], len(scores))
    return events, others


def on_threads(function: Callable[[Any], Any], items: Sequence[Any], rows: int) -> list[Any]:
    return list((ordered_map if rows >= _WORTH_THREADS else map)(function, items))


def area(scores: Array, happened: Array, weights: Array | None) -> float:
    """The chance that an event outscores another row. Both kinds must have weight."""
    events, others = both_ranked(scores, happened, weights)
    return min(float((others.placements(events.values) * events.weights).sum() / events.total), 1.0)
