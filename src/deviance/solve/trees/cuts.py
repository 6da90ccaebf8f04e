"""The fall in impurity that a split brings, and the best cut of a column whose values have an order."""

import math

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.records import (
    CLEARLY,
    ENTROPY,
    GINI,
    RANK_SHIFT,
    SQUARES,
    Rules,
    case_at,
    inlined,
    inner,
    keep_small,
    merged,
)

_ROUNDING = 1e-13  # a side with less of the weight than this cannot be told from an empty one


@inlined
def tally_up(tally: Array, entries: Array, cases: Array, centre: float, impurity: int) -> None:
    keep_small()
    for k in range(len(tally)):
        tally[k] = 0.0
    weight = total = 0.0
    for i in range(len(entries)):
        case = case_at(cases, entries, i)
        weight += case.weight
        if impurity == SQUARES:
            total += case.weight * (case.y - centre)
        else:
            tally[np.uint32(case.y + 1)] += case.weight
    tally[0] = weight
    tally[1] += total


@inner
def gain_of(left: Array, whole: Array, rules: Rules) -> float:
    """From the tallies of one side and of both."""
    keep_small()
    share = left[0] / whole[0]
    if not _ROUNDING < share < 1 - _ROUNDING:
        return 0.0
    gain = 0.0
    for k in range(1, len(whole)):
        expected, right = share * whole[k], whole[k] - left[k]
        if rules.impurity != ENTROPY:
            gain += (left[k] - expected) * (left[k] - expected)
        elif whole[k] > _ROUNDING * whole[0]:
            gain += left[k] * math.log(left[k] / expected) if left[k] > 0 else 0.0
            gain += right * math.log(right / (whole[k] - expected)) if right > 0 else 0.0
    if rules.impurity == ENTROPY:
        return gain
    return gain / (left[0] * (1 - share)) * (2 if rules.classes == 2 else 1)


@inlined
def _scan_sums(
    entries: Array, cases: Array, centre: float, whole: Array, bar: float, rules: Rules, split: Array
) -> None:
    """Fills in the split if a cut between the entries gains more than `bar`.

    Writing to the split in the loop keeps the test a branch. As a conditional move it would hold up the next row.
    """
    total, shift = whole[0], whole[1] / whole[0]
    weight, excess, most = 0.0, 0.0, total * (1 - _ROUNDING)
    scale = total * (2 if rules.classes else 1)
    bar /= scale
    for i in range(len(entries) - 1):
        case = case_at(cases, entries, i)
        weight += case.weight
        excess += case.weight * (case.y - centre - shift)
        spread = weight * (total - weight)
        differs = (entries[i] ^ entries[i + 1]) >> RANK_SHIFT != 0
        if (excess * excess > bar * spread) & differs and i + 1 >= rules.min_bucket and weight < most:
            best = excess * excess / spread
            split["score"], split["below"], split["above"] = best * scale, entries[i], entries[i + 1]
            bar = best * CLEARLY


@inlined
def _scan_classes(
    entries: Array, cases: Array, left: Array, whole: Array, bar: float, rules: Rules, split: Array
) -> None:
    """Likewise for the Gini index or entropy. Three running sums give the index, however many the classes."""
    keep_small()
    total = whole[0]
    weight = own = cross = square = 0.0
    for k in range(1, len(whole)):
        left[k] = 0.0
        square += whole[k] * whole[k]
    for i in range(len(entries) - 1):
        case = case_at(cases, entries, i)
        slot = np.uint32(case.y + 1)
        own += case.weight * (2 * left[slot] + case.weight)
        cross += case.weight * whole[slot]
        left[slot] += case.weight
        weight += case.weight
        promising = (entries[i] ^ entries[i + 1]) >> RANK_SHIFT != 0
        if rules.impurity == GINI:
            distance = (own * total - 2 * cross * weight) * total + square * weight * weight
            promising &= distance > bar * total * weight * (total - weight)
        if promising and i + 1 >= rules.min_bucket:
            left[0] = weight
            gain = gain_of(left, whole, rules)
            if gain > bar:
                split["score"], split["below"], split["above"] = gain, entries[i], entries[i + 1]
                bar = gain * CLEARLY


@merged
def best_cut(
    entries: Array, cases: Array, centre: float, tallies: Array, bar: float, rules: Rules, split: Array
) -> None:
    """Fills in the split if a cut gains more than `bar`. `tallies` holds that of the entries, then room for another."""
    stop = len(entries) - rules.min_bucket + 1
    if stop > 1 and rules.impurity == SQUARES:
        _scan_sums(entries[:stop], cases, centre, tallies[0], bar, rules, split)
    elif stop > 1:
        _scan_classes(entries[:stop], cases, tallies[1], tallies[0], bar, rules, split)
