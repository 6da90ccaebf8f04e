"""Growing one tree of a forest, depth first and straight into its compact form.

With few columns, each is kept in order as the large nodes divide, and a small node picks its rows out of the last
stretch that was divided. With many, a node sorts the columns that it draws.
"""

from typing import NamedTuple

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.random_cuts import FIRST_CLASS, best_cut, tally_up
from deviance.solve.trees.ranks import bring_forward, copy_marked
from deviance.solve.trees.records import (
    CLEARLY,
    LEFT,
    NEGLIGIBLE,
    NEITHER,
    RANK_SHIFT,
    RIGHT,
    ROW_MASK,
    inner,
    integer,
    keep_small,
    kernel,
)

_FEW = 40  # entries, which insertion sorts faster than counting
_DIGIT = 8  # bits
BUCKETS = 2**_DIGIT
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407  # of Knuth's congruential generator
_PRESENT = 2  # marks a row of the node in hand, until it has a side
# A node to be grown: its stretch of the rows, the stretch that was last divided, and its parent's mean.
TASK = np.dtype(
    [(name, "i8") for name in ("node", "depth", "start", "stop", "outer_start", "outer_stop")] + [("above", "f8")]
)


class Limits(NamedTuple):
    tried: int  # the columns drawn at each node
    small: int  # a node of no more draws than this is a leaf
    depth: int
    undivided: int  # a node of no more rows than this leaves the columns as they are; 0 if they are not kept in order
    gap: int  # the least entry of a gap
    low: float  # the range of a numeric response; NaN for classes
    high: float


@inner
def _gather(by_row: Array, rows: Array, places: Array, gap: int, entries: Array, spare: Array) -> None:
    """The rows' entries, sorted by rank a digit at a time. A factor's ranks are its levels' `places`."""
    keep_small()
    size, ranks = len(rows), 0
    for i in range(size):
        entry = by_row[np.uint32(rows[i])]
        if len(places) and entry < gap:
            entry = integer(places[entry >> RANK_SHIFT]) << RANK_SHIFT | entry & ROW_MASK
        entries[i] = entry
        ranks |= entry
    if size <= _FEW:
        for i in range(1, size):
            entry, at = entries[i], i
            while at and entries[at - 1] > entry:
                entries[at] = entries[at - 1]
                at -= 1
            entries[at] = entry
        return
    shift = RANK_SHIFT
    while shift < 64 and ranks >> shift:
        for digit in range(BUCKETS):
            spare[digit] = 0
        for i in range(size):
            spare[entries[i] >> shift & BUCKETS - 1] += 1
        before = BUCKETS
        for digit in range(BUCKETS):
            spare[digit], before = before, before + spare[digit]
        for i in range(size):
            digit = entries[i] >> shift & BUCKETS - 1
            spare[np.uint64(spare[digit])] = entries[i]
            spare[digit] += 1
        for i in range(size):
            entries[i] = spare[BUCKETS + i]
        shift += _DIGIT


@inner
def _leaf(whole: Array, origin: float, is_pure: bool, shares: Array, count: int) -> float:
    """The mean; or of more than two classes, the only one written below 0, or else row `count` of the shares."""
    keep_small()
    if len(whole) == FIRST_CLASS:
        return origin + whole[1] / whole[0]
    if is_pure:
        return -1 - origin
    for k in range(len(whole) - FIRST_CLASS):
        shares[count, k] = whole[FIRST_CLASS + k] / whole[0]
    return count


@inner
def _blurred(y: float, above: float, noise: int, low: float, high: float) -> float:
    """A leaf of one row would give away its response. So it moves at random, by part of the way to its parent's mean.

    It is as likely to move the other way, unless that leaves the range, so that the moves cancel over the forest.
    """
    move = (above - y) * (0.05 + 0.2 * (noise >> 32 & 2**30 - 1) / 2**30)
    return y - move if noise < 0 and low < y - move < high else y + move


@inner
def _cut_between(below: int, above: int, values: Array, is_factor: bool, gap: int) -> float:
    """One that only `below` is under, even where no number lies between the two."""
    if above >= gap:
        return np.inf
    if is_factor:
        return ((below >> RANK_SHIFT) + (above >> RANK_SHIFT)) / 2
    low, high = values[np.uint32(below)], values[np.uint32(above)]
    return (low + high) / 2 if (low + high) / 2 > low else high


@kernel
def grow(
    x: Array,
    entries: Array,
    bounds: Array,
    limits: Limits,
    cases: Array,
    own: Array,
    room: Array,
    sides: Array,
    tallies: Array,
    columns: Array,
    tasks: Array,
    cuts: Array,
    links: Array,
    shares: Array,
    gains: Array,
    bag: Array,
    places: Array,
    state: int,
) -> tuple[int, int]:
    """Returns how many nodes and rows of shares there are. `Nursery` describes the arrays."""
    keep_small()
    tried, small, max_depth, undivided, gap, low, high = limits
    all_rows, spare, whole, left, size = room[2], room[3], tallies[0], tallies[1], 0
    for row in range(len(bag)):
        all_rows[size], cases[row].draws, sides[row] = row, bag[row], _PRESENT * (bag[row] > 0)
        size += bag[row] > 0
    for column in range(len(columns)):
        columns[column], gains[column], levels = column, 0.0, places[bounds[column] : bounds[column + 1]]
        if undivided and len(levels):
            _gather(entries[column], all_rows[:size], levels, gap, own[column], spare)
        elif undivided:
            copy_marked(entries[column], sides, integer(_PRESENT), own[column])
    task, waiting, node_count, share_count = tasks[0], 1, 1, integer(0)
    task.node = task.depth = task.start = task.outer_start = 0
    task.stop = task.outer_stop = size
    while waiting:
        waiting -= 1
        task = tasks[waiting]
        node, start, stop = task.node, task.start, task.stop
        rows, size = all_rows[start:stop], stop - start
        origin = cases[np.uint32(rows[0])].y  # so that equal values have exactly no risk
        squares = tally_up(whole, rows, cases, origin)
        best, chosen, last, gap_side, on_left, ordered, free = 0.0, 0, 0, 0, 0.0, rows, 0
        if squares > 0 and whole[0] > small and task.depth < max_depth:
            bar = NEGLIGIBLE * (squares - whole[1] * whole[1] / whole[0])
            is_within = size < task.outer_stop - task.outer_start
            for i in range(size):
                sides[np.uint32(rows[i])] = _PRESENT
            for i in range(tried):
                state = state * _MULTIPLIER + _INCREMENT
                other = i + ((state >> 33 & 2**31 - 1) * (len(columns) - i) >> 31)
                column = columns[other]
                columns[i], columns[other], found = column, columns[i], room[free][:size]
                if not undivided:
                    _gather(entries[column], rows, places[bounds[column] : bounds[column + 1]], gap, found, spare)
                elif is_within:
                    copy_marked(own[column][task.outer_start : task.outer_stop], sides, integer(_PRESENT), room[free])
                else:
                    found = own[column][start:stop]
                if (found[0] ^ found[size - 1]) >> RANK_SHIFT:
                    cut = best_cut(found, gap, cases, origin, whole, left, bar)
                    if cut[0]:
                        best, last, gap_side, on_left = cut
                        chosen, ordered, free, bar = column, found, 1 - free, best * CLEARLY
            for i in range(size):
                sides[np.uint32(ordered[i])] = (i > last) & ((gap_side != LEFT) | (ordered[i] < gap))
        if not best:
            cuts[node], links[node] = _leaf(whole, origin, squares == 0, shares, share_count), 0
            if size == 1 and node and low < high:
                noise = (state ^ rows[0]) * _MULTIPLIER  # the seed alone must not give it again
                cuts[node] = _blurred(origin, task.above, noise, low, high)
            share_count += len(whole) > FIRST_CLASS and squares > 0
            continue
        is_factor = bounds[chosen] < bounds[chosen + 1]
        cuts[node] = _cut_between(ordered[last], ordered[last + 1], x[chosen], is_factor, gap)
        if gap_side == NEITHER:
            gap_side = RIGHT if 2 * on_left < whole[0] else LEFT
        links[node] = node_count << RANK_SHIFT | chosen << 1 | gap_side
        gains[chosen] += best
        middle = start + bring_forward(rows, sides, integer(LEFT), spare)
        first = tasks[waiting + 1]  # the left child; the right takes its parent's place
        first.node, first.depth, first.start, first.stop = node_count, task.depth + 1, start, middle
        first.outer_start, first.outer_stop = task.outer_start, task.outer_stop
        task.node, task.depth, task.start = node_count + 1, first.depth, middle
        first.above = task.above = origin + whole[1] / whole[0]
        if size > undivided > 0:
            for column in range(len(columns)):
                bring_forward(own[column][start:stop], sides, integer(LEFT), spare)
            first.outer_stop = task.outer_start = middle
        waiting, node_count = waiting + 2, node_count + 2
    return node_count, share_count
