"""The split of another column that best imitates a node's own, and so can stand in for it at a gap."""

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.groupings import run_end
from deviance.solve.trees.records import CLEARLY, LEFT, NEITHER, RANK_SHIFT, RIGHT, case_at, inner, integer, keep_small


@inner
def weigh_sides(entries: Array, cases: Array, sides: Array) -> tuple[float, float, int, int]:
    """The weight on the left and on the right, then the rows."""
    left = right = 0.0
    left_rows = right_rows = 0
    for i in range(len(entries)):
        row = np.uint32(entries[i])
        weight = case_at(cases, entries, i).weight
        left += weight * (sides[row] == LEFT)
        right += weight * (sides[row] == RIGHT)
        left_rows += sides[row] == LEFT
        right_rows += sides[row] == RIGHT
    return left, right, left_rows, right_rows


@inner
def imitating_cut(entries: Array, cases: Array, sides: Array, bar: float, split: Array) -> None:
    """Fills in the split if a cut, with two rows or more on each side, agrees on more weight than `bar`."""
    left, right, left_rows, right_rows = weigh_sides(entries, cases, sides)
    lead, passed = 0.0, 0
    for i in range(len(entries) - 1):
        row = np.uint32(entries[i])
        lead += case_at(cases, entries, i).weight * (integer(sides[row] == LEFT) - integer(sides[row] == RIGHT))
        passed += sides[row] != NEITHER
        agreed = max(right + lead, left - lead)
        differs = (entries[i] ^ entries[i + 1]) >> RANK_SHIFT != 0
        if (agreed > bar) & differs and 2 <= passed <= left_rows + right_rows - 2:
            split["score"], split["below"], split["above"] = agreed, entries[i], entries[i + 1]
            split["flipped"] = left - lead > right + lead
            bar = agreed * CLEARLY


@inner
def imitating_grouping(entries: Array, cases: Array, sides: Array, levels: Array) -> tuple[float, int]:
    """Each level goes where most of it went. Returns the weight that agrees, and how many `levels` were filled in.

    As in rpart, a grouping counts only if it sends two rows or more the other way.
    """
    keep_small()
    all_left, all_right, _, _ = weigh_sides(entries, cases, sides)
    agreed, strays, count, start = 0.0, 0, 0, integer(0)
    while start < len(entries):
        stop = run_end(entries, start)
        left, right, left_rows, right_rows = weigh_sides(entries[start:stop], cases, sides)
        if left_rows + right_rows:
            goes_left = left > right * CLEARLY or (left * CLEARLY >= right and all_left > all_right * CLEARLY)
            levels[count].code, levels[count].side = entries[start] >> RANK_SHIFT, LEFT if goes_left else RIGHT
            agreed += max(left, right)
            strays += right_rows if goes_left else left_rows
            count += 1
        start = stop
    return agreed if strays >= 2 else 0.0, count
