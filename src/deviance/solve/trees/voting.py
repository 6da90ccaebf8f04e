"""Rows sent down the trees of a forest: their predictions, and the errors of those."""

import math

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.records import RANK_SHIFT, ROW_MASK, inner, keep_small, kernel

ABREAST = 256  # rows that go down a tree together
NUMBERS = -1  # in place of the event's class


@kernel
def place(codes: Array, bounds: Array, places: Array, x: Array) -> None:
    """Writes into `x` the places of the factors' levels. `codes` may be `x` itself."""
    keep_small()
    for column in range(len(x)):
        for row in range(x.shape[1] if bounds[column] < bounds[column + 1] else 0):
            if not math.isnan(codes[column, row]):
                x[column, row] = places[np.uint64(bounds[column] + np.int64(codes[column, row]))]


@kernel
def add_predictions(cuts: Array, links: Array, shares: Array, x: Array, totals: Array, room: Array) -> None:
    """Many rows take a step each in turn, without a branch, so that none waits for another's memory."""
    keep_small()
    walkers, leaves = room[0], room[1]
    for first in range(0, len(totals), ABREAST):
        size = count = ABREAST if first + ABREAST < len(totals) else len(totals) - first
        for i in range(size):
            walkers[i] = i
        while count:
            walking, count = count, 0
            for i in range(walking):
                row, node = walkers[i] & ROW_MASK, np.uint64(walkers[i] >> RANK_SHIFT)
                link = links[node]
                value = x[(link & ROW_MASK) >> 1, np.uint64(first + row)]
                side = (value >= cuts[node]) | ((value != value) & link)
                leaves[row] = node
                walkers[np.uint64(count)] = ((link >> RANK_SHIFT) + side) << RANK_SHIFT | row
                count += link != 0
        for i in range(size):
            found = cuts[np.uint64(leaves[i])]
            if totals.shape[1] == 1:
                totals[first + i, 0] += found
            elif found < 0:
                totals[first + i, np.int64(-1 - found)] += 1
            else:
                for k in range(totals.shape[1]):
                    totals[first + i, k] += shares[np.int64(found), k]


@inner
def _guess(sums: Array, count: float, event: int) -> float:
    """The mean, or the likeliest class. Of two, a tie goes to the event."""
    keep_small()
    if event == NUMBERS:
        return sums[0] / count
    if len(sums) == 1:
        return event if sums[0] / count == 0.5 else sums[0] / count > 0.5
    best, most = 0, sums[0]
    for k in range(1, len(sums)):
        best, most = k if sums[k] > most else best, sums[k] if sums[k] > most else most
    return best


@inner
def _loss(guess: float, y: float, event: int) -> float:
    return (guess - y) * (guess - y) if event == NUMBERS else guess != y


@kernel
def add_votes(rows: Array, predictions: Array, y: Array, weights: Array, event: int, sums: Array, seen: Array) -> float:
    """Returns the error of the rows that have votes. `seen` has each row's count of them, its guess and its loss."""
    keep_small()
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for k in range(sums.shape[1]):
            sums[row, k] += predictions[i, k]
        seen[0, row] += 1
        seen[1, row] = _guess(sums[row], seen[0, row], event)
        seen[2, row] = _loss(seen[1, row], y[row], event)
    loss = weight = 0.0
    for at in range(len(y)):
        loss += weights[at] * seen[2, at]
        weight += weights[at] * (seen[0, at] > 0)
    return loss / weight


@kernel
def shuffled_losses(tree: tuple, rows: tuple, event: int, runs: Array, order: Array, room: tuple, means: Array) -> None:
    """The rows' mean loss with each run of columns, in turn, put in this order. The first run is of no columns.

    `room` has a copy of `x`, totals of 0, the room for `add_predictions`, and a mask of no columns.
    """
    keep_small()
    (cuts, links, shares), (x, y, weights), (shuffled, totals, walkers, is_used) = tree, rows, room
    for node in range(len(links)):
        is_used[(links[node] & ROW_MASK) >> 1] |= links[node] != 0
    for run in range(len(runs) if len(y) else 0):
        matters = run == 0
        for column in range(runs[run, 0], runs[run, 1]):
            matters |= is_used[column]
        if not matters:
            means[run] = means[0]
            continue
        for column in range(runs[run, 0], runs[run, 1]):
            for row in range(len(y)):
                shuffled[column, row] = x[column, np.uint64(order[row])]
        add_predictions(cuts, links, shares, shuffled, totals, walkers)
        loss = weight = 0.0
        for row in range(len(y)):
            loss += weights[row] * _loss(_guess(totals[row], 1.0, event), y[row], event)
            weight += weights[row]
            for k in range(totals.shape[1]):
                totals[row, k] = 0.0
        means[run] = loss / weight
        for column in range(runs[run, 0], runs[run, 1]):
            for row in range(len(y)):
                shuffled[column, row] = x[column, row]
