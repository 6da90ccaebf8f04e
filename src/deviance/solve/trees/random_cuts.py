"""The best cut of one column in a node of a forest's tree, whose weights are counts of draws.

A tally here is the draws, the sum of the response about an origin, and with over two classes the draws of each.
"""

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.records import CLEARLY, LEFT, NEITHER, RANK_SHIFT, RIGHT, inlined, keep_small

DRAWN = np.dtype([("y", "f8"), ("draws", "f4"), ("slot", "u4")])  # `slot` is its class's place in a tally
FIRST_CLASS = 2


@inlined
def tally_up(tally: Array, entries: Array, cases: Array, origin: float) -> float:
    """Returns the sum of squares about the origin."""
    keep_small()
    for k in range(len(tally)):
        tally[k] = 0.0
    draws = total = squares = 0.0
    for i in range(len(entries)):
        case = cases[np.uint32(entries[i])]
        draws += case.draws
        total += case.draws * (case.y - origin)
        squares += case.draws * (case.y - origin) * (case.y - origin)
        if len(tally) > FIRST_CLASS:
            tally[case.slot] += case.draws
    tally[0], tally[1] = draws, total
    return squares


@inlined
def best_cut(
    entries: Array, gap: int, cases: Array, origin: float, whole: Array, left: Array, bar: float
) -> tuple[float, int, int, float]:
    """The gain, the last entry under the cut, the side for gaps, and the draws on the left.

    The gain is 0 unless it is over `bar`. `left` is room for a tally.
    """
    keep_small()
    size = known = len(entries)
    while known and entries[known - 1] >= gap:
        known -= 1
    total, shift, square = whole[0], whole[1] / whole[0], 0.0
    for k in range(FIRST_CLASS, len(whole)):
        square += whole[k] * whole[k]
    scale = 1 / total if square else total
    gain, last, gap_side, on_left, bar = 0.0, 0, NEITHER, 0.0, bar / scale
    for attempt in range(1 + (known < size)):
        moved = (size - known) * attempt  # the gaps go right, where they may be all that there is, and then left
        tally_up(left, entries[size - moved :], cases, origin)
        draws, excess, own, cross = left[0], left[1] - left[0] * shift, 0.0, 0.0
        for k in range(FIRST_CLASS, len(whole)):
            own += left[k] * left[k]
            cross += left[k] * whole[k]
        for i in range(known - (known + moved == size)):
            case = cases[np.uint32(entries[i])]
            draws += case.draws
            if square:  # three running sums give the Gini index, however many the classes
                own += case.draws * (2 * left[case.slot] + case.draws)
                cross += case.draws * whole[case.slot]
                left[case.slot] += case.draws
                distance = (own * total - 2 * cross * draws) * total + square * draws * draws
            else:
                excess += case.draws * (case.y - origin - shift)
                distance = excess * excess
            spread = draws * (total - draws)
            differs = (entries[i] ^ entries[i + 1]) >> RANK_SHIFT != 0
            if (distance > bar * spread) & differs:
                left[0] = distance / spread  # a store keeps the test a branch, which does not hold up the next row
                gain, last, on_left, bar = left[0] * scale, i, draws, left[0] * CLEARLY
                gap_side = NEITHER if known == size else LEFT if attempt else RIGHT
    return gain, last, gap_side, on_left
