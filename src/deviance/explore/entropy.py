"""How much a column says about classes, after cutting numbers into bins by Fayyad and Irani's (1993) rule."""

import math

import numpy as np
from scipy.special import xlogy

from deviance.data.columns import Array


def cuts_by_class(values: Array, classes: Array) -> Array:
    """The cuts that shorten the description of the classes, which are codes. Neither has gaps."""
    order = values.argsort()
    values, classes = values[order], classes[order]
    # A cut inside a run of one class is never the best, so only the ends of such runs are counted.
    places = np.flatnonzero(values[1:] != values[:-1]) + 1
    edges, switches = np.r_[0, places, len(values)], np.r_[0, (classes[1:] != classes[:-1]).cumsum()]
    places = places[switches[edges[2:] - 1] > switches[edges[:-2]]]
    width, runs = int(classes.max()) + 1, np.repeat(np.arange(len(places) + 1), np.diff(np.r_[0, places, len(values)]))
    before = np.bincount((runs + 1) * width + classes, minlength=(len(places) + 2) * width).reshape(-1, width)
    before.cumsum(axis=0, out=before)
    n_log_n = xlogy(np.arange(len(values) + 1), np.arange(len(values) + 1)) / math.log(2)
    chosen, spans = [], [(0, len(before) - 1)]
    while spans:
        low, high = spans.pop()
        if high - low > 1 and (best := _accepted_cut(before[low : high + 1], n_log_n)):
            chosen.append(places[low + best - 1])
            spans += [(low, low + best), (low + best, high)]
    at = np.array(sorted(chosen), np.intp)
    middles = values[at - 1] / 2 + values[at] / 2
    return np.where(middles < values[at], middles, values[at - 1])  # a bin includes its upper end


def _accepted_cut(before: Array, n_log_n: Array) -> int | None:
    """`before` has the count of each class before each possible cut, the two ends included."""

    def bits(counts: Array) -> Array:
        return n_log_n[counts.sum(axis=-1)] - n_log_n[counts].sum(axis=-1)

    def cost(counts: Array) -> float:
        return float(np.count_nonzero(counts) * bits(counts) / counts.sum())

    whole = before[-1] - before[0]
    after, n = bits(before[1:-1] - before[0]) + bits(before[-1] - before[1:-1]), int(whole.sum())
    best = int((after <= after.min() + 1e-14 * n_log_n[n]).argmax())
    left = before[best + 1] - before[0]
    price = math.log2(n - 1) + math.log2(3 ** int(np.count_nonzero(whole)) - 2)
    return best + 1 if bits(whole) - after[best] > price - cost(whole) + cost(left) + cost(whole - left) else None


def cramers_v(counts: Array) -> float:
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)].astype(np.float64)
    if min(counts.shape) < 2:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return math.sqrt(((counts - expected) ** 2 / expected).sum() / (counts.sum() * (min(counts.shape) - 1)))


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
