"""How much a column says about classes, after cutting numbers into bins by Fayyad and Irani's (1993) rule."""

import math

import numpy as np
from scipy.special import xlogy

from deviance.data.columns import Array

_RUN = 8192  # cuts weighed at a time, so that temporaries stay in the cache


class Cutter:
    """For columns beside the same classes, which are codes without gaps."""

    def __init__(self, classes: Array) -> None:
        self._width, counts = int(classes.max()) + 1, np.arange(len(classes) + 1)
        self._classes = classes.astype(np.min_scalar_type(self._width))
        self._n_log_n = xlogy(counts, counts) / math.log(2)

    def binned(self, values: Array) -> tuple[Array, Array]:
        """The cuts that shorten the description of the classes, and the classes' counts in each bin, gaps first."""
        gaps = np.isnan(values)
        in_gaps, classes = np.bincount(self._classes[gaps], minlength=self._width), self._classes
        if gaps.any():  # which would also take the sort off its fast path
            values, classes = values[~gaps], classes[~gaps]
        if not len(values):
            return values, in_gaps[None]
        order = values.argsort()
        values, classes = values.take(order), classes.take(order)
        edges = _boundaries(values, classes)
        before = np.zeros((self._width, len(edges)), np.intp)  # each class's count
        for code, own in enumerate(before):
            np.add.reduceat(classes == code, edges[:-1], dtype=np.intp).cumsum(out=own[1:])
        chosen = self._chosen(before)
        at = edges[chosen[1:-1]]
        middles = values[at - 1] / 2 + values[at] / 2
        cuts = np.where(middles < values[at], middles, values[at - 1])  # a bin includes its upper end
        return cuts, np.vstack([in_gaps, np.diff(before[:, chosen]).T])

    def _chosen(self, before: Array) -> list[int]:
        """Places in `before`, with its two ends."""
        chosen = [0, before.shape[1] - 1]
        spans = [(0, chosen[1])]
        while spans:
            low, high = spans.pop()
            if high - low > 1 and (best := self._accepted_cut(before[:, low : high + 1])):
                chosen.append(low + best)
                spans += [(low, low + best), (low + best, high)]
        return sorted(chosen)

    def _accepted_cut(self, before: Array) -> int | None:
        """`before` has the count of each class before each possible cut, the two ends included."""
        first, last, inner = before[:, :1], before[:, -1:], before[:, 1:-1]
        runs = (inner[:, start : start + _RUN] for start in range(0, inner.shape[1], _RUN))
        after = np.concatenate([self._bits(run - first) + self._bits(last - run) for run in runs])
        n = int((last - first).sum())
        best = int((after <= after.min() + 1e-14 * self._n_log_n[n]).argmax())
        cut = inner[:, best, None]
        counts = np.hstack([last - first, cut - first, last - cut])
        bits, kinds = self._bits(counts), (counts > 0).sum(axis=0)
        whole, left, right = kinds * bits / counts.sum(axis=0)
        price = math.log2(n - 1) + math.log2(3 ** int(kinds[0]) - 2)
        return best + 1 if bits[0] - after[best] > price - whole + left + right else None

    def _bits(self, counts: Array) -> Array:
        """To describe the classes of each column of counts."""
        return self._n_log_n.take(counts.sum(axis=0)) - self._n_log_n.take(counts).sum(axis=0)


def _boundaries(values: Array, classes: Array) -> Array:
    """The two ends of ordered values, and the places between at which a cut can be best: none inside a class's run."""
    changes, switches = values[1:] != values[:-1], classes[1:] != classes[:-1]
    if changes.all():
        return np.concatenate([[0], np.flatnonzero(switches) + 1, [len(values)]])
    edges = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(values)]])
    switched = np.append(0, switches.cumsum())
    return edges[np.concatenate([[True], switched[edges[2:] - 1] > switched[edges[:-2]], [True]])]


def chi_square(counts: Array) -> tuple[float, tuple[int, ...]]:
    """Pearson's, and the shape of the table without its empty rows and columns."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)].astype(np.float64)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(((counts - expected) ** 2 / expected).sum()), counts.shape


def cramers_v(counts: Array) -> float:
    statistic, shape = chi_square(counts)
    return math.sqrt(statistic / (counts.sum() * (min(shape) - 1))) if min(shape) > 1 else 0.0


def information(counts: Array, method: str) -> float:
    """From a table with a row for each bin and a column for each class, in natural logarithms."""
    bins, classes, joint = (_entropy(each) for each in (counts.sum(axis=1), counts.sum(axis=0), counts))
    if np.count_nonzero(counts.sum(axis=1)) < 2:
        return 0.0
    scale = {"information_gain": 1, "gain_ratio": bins, "symmetrical_uncertainty": (bins + classes) / 2}[method]
    return max(bins + classes - joint, 0) / scale


def _entropy(counts: Array) -> float:
    shares = counts / counts.sum()
    return -float(xlogy(shares, shares).sum())
