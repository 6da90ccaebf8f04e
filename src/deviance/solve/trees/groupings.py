"""The best way to put a factor's levels into two groups.

For numbers and two classes, it is a cut of the levels in order of their means. With more classes, every grouping
of a few levels is tried. Many are put in order of each class's share, and the best cut is improved level by level.
"""

from typing import NamedTuple

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.cuts import gain_of, tally_up
from deviance.solve.trees.records import (
    CLEARLY,
    LEFT,
    NEITHER,
    RANK_SHIFT,
    RIGHT,
    SQUARES,
    Rules,
    inner,
    integer,
    keep_small,
    merged,
)

MOST_SEARCHED = 16  # levels in a node
_MOST_ROUNDS = 20
LEVEL = np.dtype([("key", "f8"), ("code", "i4"), ("size", "i4"), ("side", "i4"), ("ordered", "i4")])


class Groups(NamedTuple):
    """Room for the levels that are in a node."""

    levels: Array
    tallies: Array


@inner
def run_end(entries: Array, start: int) -> int:
    """Where the entries of one rank stop."""
    stop = start + 1
    while stop < len(entries) and (entries[stop] ^ entries[start]) >> RANK_SHIFT == 0:
        stop += 1
    return stop


@inner
def side_of_level(listed: Array, start: int, stop: int, code: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        if listed[middle] >> 1 == code:
            return listed[middle] & 1
        if listed[middle] >> 1 < code:
            start = middle + 1
        else:
            stop = middle
    return NEITHER


@inner
def _put_in_order(levels: Array) -> None:
    """Shell's sort of the positions by key, with ties as they stand."""
    keep_small()
    for i in range(len(levels)):
        levels[i].ordered = i
    step = len(levels)
    while step > 1:
        step = step // 3 | 1
        for i in range(step, len(levels)):
            moved, at = levels[i].ordered, i
            while at >= step:
                other = levels[at - step].ordered
                if levels[other].key < levels[moved].key or (levels[other].key == levels[moved].key and other < moved):
                    break
                levels[at].ordered = other
                at -= step
            levels[at].ordered = moved


@inner
def _moved(left: Array, tally: Array, size: int, sign: int) -> int:
    """Adds a level to the left side, or takes it away, and returns the change in rows."""
    keep_small()
    for k in range(len(left)):
        left[k] += sign * tally[k]
    return sign * size


@inner
def _best_in_order(levels: Array, tallies: Array, left: Array, whole: Array, rows: int, rules: Rules) -> float:
    keep_small()
    best = 0.0
    for slot in range(1, len(whole) if rules.classes > 2 else 2):
        for i in range(len(levels)):
            of_first_class = rules.classes == 2 and rules.impurity == SQUARES
            levels[i].key = (tallies[i, 0] - tallies[i, 1] if of_first_class else tallies[i, slot]) / tallies[i, 0]
        _put_in_order(levels)
        for k in range(len(left)):
            left[k] = 0.0
        size, last = 0, -1
        for i in range(len(levels) - 1):
            size += _moved(left, tallies[levels[i].ordered], levels[levels[i].ordered].size, integer(1))
            if rules.min_bucket <= size <= rows - rules.min_bucket:
                gain = gain_of(left, whole, rules)
                if gain > best * CLEARLY:
                    best, last = gain, i
        for i in range(len(levels) if last >= 0 else 0):
            levels[levels[i].ordered].side = LEFT if i <= last else RIGHT
    return best


@inner
def _best_of_all(levels: Array, tallies: Array, left: Array, whole: Array, rows: int, rules: Rules) -> float:
    """In the order of a Gray code, so that each grouping is one move from the last."""
    keep_small()
    for k in range(len(left)):
        left[k] = 0.0
    best, chosen, size = 0.0, 0, 0
    for step in range(1, 1 << (len(levels) - 1)):
        members, i = step ^ step >> 1, 0
        while not step >> i & 1:
            i += 1
        size += _moved(left, tallies[i], levels[i].size, 2 * (members >> i & 1) - 1)
        if rules.min_bucket <= size <= rows - rules.min_bucket:
            gain = gain_of(left, whole, rules)
            if gain > best * CLEARLY:
                best, chosen = gain, members
    for i in range(len(levels)):
        levels[i].side = LEFT if chosen >> i & 1 else RIGHT
    return best


@inner
def _improved(levels: Array, tallies: Array, left: Array, whole: Array, rows: int, rules: Rules) -> float:
    """Moves single levels across while that gains."""
    keep_small()
    for k in range(len(left)):
        left[k] = 0.0
    size = 0
    for i in range(len(levels)):
        size += _moved(left, tallies[i], levels[i].size, RIGHT - levels[i].side)
    best = gain_of(left, whole, rules)
    for _ in range(_MOST_ROUNDS):
        before = best
        for i in range(len(levels)):
            sign = 2 * levels[i].side - 1
            size += _moved(left, tallies[i], levels[i].size, sign)
            gain = gain_of(left, whole, rules)
            if gain > best * CLEARLY and rules.min_bucket <= size <= rows - rules.min_bucket:
                best, levels[i].side = gain, 1 - levels[i].side
            else:
                size += _moved(left, tallies[i], levels[i].size, -sign)
        if best == before:
            break
    return best


@merged
def best_grouping(
    entries: Array, cases: Array, centre: float, sums: Array, groups: Groups, rules: Rules
) -> tuple[float, int]:
    """The gain, and how many levels there are. Their sides are left in `groups`. `sums` is as for `best_cut`."""
    count, start = 0, integer(0)
    while start < len(entries):
        stop = run_end(entries, start)
        tally_up(groups.tallies[count], entries[start:stop], cases, centre, rules.impurity)
        groups.levels[count].code, groups.levels[count].size = entries[start] >> RANK_SHIFT, stop - start
        count, start = count + 1, stop
    levels, whole, left = groups.levels[:count], sums[0], sums[1]
    if rules.classes > 2 and count <= MOST_SEARCHED:
        return _best_of_all(levels, groups.tallies, left, whole, len(entries), rules), count
    gain = _best_in_order(levels, groups.tallies, left, whole, len(entries), rules)
    if rules.classes > 2 and gain > 0:
        gain = _improved(levels, groups.tallies, left, whole, len(entries), rules)
    return gain, count
