"""The trees of a forest: their bootstrap samples, their own orders of levels, and a compact form that scores fast."""

from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.cart import cases_of, halfway, values_of
from deviance.solve.trees.grower import Grown, grow
from deviance.solve.trees.places import codes_in, drawn_places
from deviance.solve.trees.ranks import gap_rank, of_rows, ranked
from deviance.solve.trees.records import NEITHER, RANK_SHIFT, ROW_MASK, Rules, Sample, kernel

_SORT_COST = 12  # of sorting a column in a node, against that of keeping it in order
_ABREAST = 256  # rows that go down a tree together


@dataclass(frozen=True, eq=False)
class Member:
    """A node is a cut and a link. A leaf's link is 0, and its cut is its prediction or its row of `shares`."""

    cuts: Array
    links: Array  # the left child, shifted above twice the column plus the side for gaps
    shares: Array  # of more than two classes
    places: Array  # where each level of each unordered factor stands in this tree's order

    @property
    def columns(self) -> Array:
        """Those that it splits on."""
        return np.unique((self.links[self.links > 0] & ROW_MASK) >> 1)

    def place(self, x: Array, levels: Array, codes: Array) -> None:
        """Writes into `x` the places of the factors' `codes`, as `codes_in` gives them."""
        if len(codes):
            x[levels > 0] = np.append(self.places, np.nan)[codes]

    def add_to(self, totals: Array, x: Array) -> None:
        """Adds each row's prediction to its row of totals."""
        _add_predictions(self.cuts, self.links, self.shares, x, totals, np.empty((2, _ABREAST), np.int64))


def draw_bag(size: int, weights: Array | None, random: np.random.Generator) -> Array:
    """How often each row is drawn."""
    if weights is None:
        return np.bincount(random.integers(size, size=size), minlength=size)
    return random.multinomial(size, weights / weights.sum())


class Nursery:
    """Training rows, ranked once, from which any number of threads grow trees."""

    def __init__(self, x: Array, levels: Array, y: Array, rules: Rules) -> None:
        self.x, self.levels, self.y, self.rules = x, levels, y, rules
        self.is_sorted = len(x) <= _SORT_COST * rules.tried
        self.entries, self.gap = ranked(x, levels, self.is_sorted), gap_rank(x, levels)
        self.factors, self.codes = np.flatnonzero(levels), codes_in(x, levels)

    def member(self, bag: Array, random: np.random.Generator) -> tuple[Member, Array]:
        """A tree, and the fall in impurity that it owes to each column."""
        rows = np.flatnonzero(bag > 0)
        places, made = np.zeros(0, np.int32), np.zeros((0, len(rows)), np.int64)
        if len(self.factors):
            codes, y = self.codes.take(rows, axis=1), self.y[rows]
            if self.rules.classes > 2:  # each tree looks at its own contrast of the classes
                y = random.standard_normal(self.rules.classes)[y.astype(np.intp)]
            places = drawn_places(codes, self.levels[self.factors], y, random)
            made = np.append(places, self.gap)[codes] << RANK_SHIFT | rows
        grown = grow(lambda: self._sample(bag, rows, made), rows, self.rules, int(random.integers(2**63)))
        return self._packed(grown, places), np.bincount(grown.splits["column"], grown.splits["score"], len(self.x))

    def _sample(self, bag: Array, rows: Array, of_factors: Array) -> Sample:
        entries = self.entries
        if self.is_sorted:
            entries = of_rows(entries, bag > 0)
            entries[self.factors, : len(rows)] = np.sort(of_factors)
        elif len(of_factors):
            entries = entries.copy()
            entries[self.factors[:, None], rows] = of_factors
        all_ordered = np.zeros(len(entries), np.int64)
        return Sample(entries, self.is_sorted, self.gap << RANK_SHIFT, all_ordered, cases_of(self.y, bag))

    def _packed(self, grown: Grown, places: Array) -> Member:
        nodes, values = grown.nodes, values_of(grown, self.rules)
        inner = np.flatnonzero(nodes["left"])
        splits, left = grown.splits.take(nodes["split"][inner]), nodes["left"][inner].astype(np.int64)
        cuts, links, shares = values[:, -1].copy(), np.zeros(len(nodes), np.int64), np.zeros((0, values.shape[1]))
        if self.rules.classes > 2:  # a pure leaf needs only its class, which is written below 0
            mixed = (nodes["left"] == 0) & (nodes["risk"] > 0)
            cuts, shares = np.where(mixed, np.cumsum(mixed) - 1.0, -1.0 - values.argmax(axis=1)), values[mixed]
        columns = splits["column"]
        below, above = (
            np.where(self.levels[columns] > 0, ends >> RANK_SHIFT, self.x[columns, ends & ROW_MASK])
            for ends in (splits["below"], splits["above"])
        )
        cuts[inner] = np.where(splits["above"] >> RANK_SHIFT == self.gap, np.inf, halfway(below, above))
        heavier = nodes["weight"][left + 1] > nodes["weight"][left]
        gap_sides = np.where(splits["gap_side"] == NEITHER, heavier, splits["gap_side"])
        links[inner] = left << RANK_SHIFT | columns << 1 | gap_sides
        return Member(cuts, links, shares, places)


@kernel
def _add_predictions(cuts: Array, links: Array, shares: Array, x: Array, totals: Array, room: Array) -> None:
    """Many rows take a step each in turn, without a branch, so that none waits for another's memory."""
    walkers, leaves = room[0], room[1]
    for first in range(0, len(totals), _ABREAST):
        size = count = min(_ABREAST, len(totals) - first)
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
                totals[first + i, int(-1 - found)] += 1
            else:
                for k in range(totals.shape[1]):
                    totals[first + i, k] += shares[int(found), k]
