"""Columns as entries: ranked once, then kept in order as nodes divide."""

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.threads import ordered_map
from deviance.solve.trees.records import RANK_SHIFT, inner

_CELLS_A_TASK = 100_000
_LARGEST = 2**63 - 1


def gap_rank(x: Array, levels: Array) -> int:
    return max(x.shape[1], int(levels.max()))


def _sorted(columns: Array) -> tuple[Array, Array]:
    """Each column's rows in order, and their values. Gaps are last, and ties go by row, the same on any machine.

    Sorting the leading bits of each value along with its row is several times as fast as `argsort`.
    """
    bits, mask = (columns + 0.0).view(np.int64), (1 << columns.shape[1].bit_length()) - 1
    keys = bits ^ (bits >> 63 & _LARGEST)  # in the order of the values
    keys[np.isnan(columns)] = _LARGEST
    keys &= ~mask
    keys |= np.arange(columns.shape[1])
    keys.sort(axis=1)
    values = np.take_along_axis(columns, rows := keys & mask, axis=1)
    for at in np.flatnonzero((values[:, 1:] < values[:, :-1]).any(axis=1)):  # which differ only in their last bits
        order = values[at].argsort(kind="stable")
        rows[at], values[at] = rows[at, order], values[at, order]
    return rows, values


def ranked(x: Array, levels: Array, in_order: Array) -> Array:
    """The entries of each column of `x`: in order for those of a mask, else by row. A factor's ranks are its codes."""
    entries = np.empty(x.shape, np.int64)
    step = -(-_CELLS_A_TASK // x.shape[1])

    def fill(first: int) -> None:
        some = slice(first, first + step)
        rows, values = _sorted(x[some])
        ranks = np.zeros(rows.shape, np.int64)
        np.cumsum(values[:, 1:] != values[:, :-1], axis=1, out=ranks[:, 1:])
        ranks = np.where(np.isnan(values), gap_rank(x, levels), np.where(levels[some, None] > 0, values, ranks))
        made = ranks.astype(np.int64) << RANK_SHIFT | rows
        own, sorts = entries[some], in_order[some]
        own[sorts] = made[sorts]
        own[np.flatnonzero(~sorts)[:, None], rows[~sorts]] = made[~sorts]

    list(ordered_map(fill, range(0, len(x), step)))
    return entries


@inner
def copy_marked(entries: Array, marks: Array, mark: int, copies: Array) -> None:
    """Those of the rows that have this mark, without a branch. `copies` needs a slot to spare."""
    count = 0
    for i in range(len(entries)):
        entry = entries[i]
        copies[np.uint64(count)] = entry
        count += marks[np.uint32(entry)] == mark


@inner
def bring_forward(entries: Array, sides: Array, side: int, spare: Array) -> int:
    """Moves the rows of one side to the front, keeping both parts in order and without a branch. Returns how many."""
    count = 0
    for i in range(len(entries)):
        entry = entries[i]
        entries[np.uint64(count)] = entry
        spare[np.uint64(i - count)] = entry
        count += sides[np.uint32(entry)] == side
    for i in range(len(entries) - count):
        entries[np.uint64(count + i)] = spare[i]
    return count
