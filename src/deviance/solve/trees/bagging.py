"""The trees of a forest: their bootstrap samples, and the compact form in which they score rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees import voting
from deviance.solve.trees.places import Placer, bounds_of
from deviance.solve.trees.random_cuts import DRAWN, FIRST_CLASS
from deviance.solve.trees.random_grower import BUCKETS, TASK, Limits, grow
from deviance.solve.trees.ranks import gap_rank, ranked
from deviance.solve.trees.records import RANK_SHIFT, run

_SORT_COST = 12  # of sorting a column in a node, against that of keeping it in order
_UNDIVIDED = 24  # rows, for each column to one that is tried: picking them out is then cheaper than dividing all


@dataclass(frozen=True, eq=False)
class Member:
    """A node is a cut and a link. A leaf's link is 0, and its cut is its prediction or its row of `shares`."""

    cuts: Array
    links: Array  # the left child, shifted above twice the column plus the side for gaps
    shares: Array  # of more than two classes
    places: Array  # where each level of each unordered factor stands in this tree's order

    def place(self, codes: Array, bounds: Array, x: Array) -> None:
        """Writes into `x` this tree's places for the factors' levels in `codes`."""
        if len(self.places):
            voting.place(codes, bounds, self.places, x)

    def add_to(self, totals: Array, x: Array) -> Array:
        """Adds each row's prediction to its row of totals."""
        voting.add_predictions(self.cuts, self.links, self.shares, x, totals, _walkers())
        return totals

    def shuffled_losses(self, rows: tuple[Array, Array, Array], event: int, runs: Array, order: Array) -> Array:
        """The mean loss of some x, y and weights, with each run of columns in turn put in this order."""
        losses = np.zeros(len(runs))
        room = (
            rows[0].copy(),
            np.zeros((len(order), width_for(self.shares.shape[1]))),
            _walkers(),
            np.zeros(len(rows[0]), bool),
        )
        voting.shuffled_losses((self.cuts, self.links, self.shares), rows, event, runs, order, room, losses)
        return losses


def _walkers() -> Array:
    return np.empty((2, voting.ABREAST), np.int64)


def width_for(classes: int) -> int:
    """The numbers in a prediction."""
    return classes if classes > 2 else 1


def draw_bags(count: int, size: int, chances: Array | None, random: np.random.Generator) -> Array:
    """For each of `count` trees, how often each row is drawn."""
    if chances is not None:
        return random.multinomial(size, chances, count)
    draws = random.integers(size, size=(count, size)) + size * np.arange(count)[:, None]
    return np.bincount(draws.ravel(), minlength=count * size).reshape(count, size)


class Nursery:
    """Training rows, ranked once, from which any number of threads grow trees."""

    def __init__(self, x: Array, levels: Array, y: Array, classes: int, limits: tuple[int, int, int]) -> None:
        """`limits` are the first three of `Limits`."""
        self.x, self.classes, self.bounds = x, classes, bounds_of(levels)
        is_sorted = len(x) <= _SORT_COST * limits[0]
        undivided = max(_UNDIVIDED * len(x) // limits[0], 1) * is_sorted
        span = (np.nan, np.nan) if classes else (float(y.min()), float(y.max()))
        self.limits = Limits(*limits, undivided, gap_rank(x, levels) << RANK_SHIFT, *span)
        self.entries, self.placer = ranked(x, levels, (levels == 0) & is_sorted), Placer(x, levels, y, classes)
        self.cases = np.zeros(len(y), DRAWN)
        self.cases["y"], self.cases["slot"] = y, FIRST_CLASS + y if classes > 2 else 0

    def grow(self, bags: Array, random: np.random.Generator) -> Iterator[tuple[Member, Array]]:
        """Each bag's tree, and the fall in impurity that it owes to each column."""
        (columns, rows), width = self.x.shape, width_for(self.classes)
        room = (
            self.cases.copy(),
            np.empty((columns * bool(self.limits.undivided), rows + 1), np.int64),  # the bag's entries
            np.empty((4, rows + BUCKETS), np.int64),  # two columns' entries in a node, the rows by node, and spare
            np.empty(rows, np.uint8),  # each row's side
            np.empty((2, FIRST_CLASS + width * (width > 1))),  # the tallies of a node and of its left
            np.empty(columns, np.int64),  # in the order in which they were last drawn
            np.empty(rows + 1, TASK),
        )
        cuts, links, shares = np.empty(2 * rows), np.empty(2 * rows, np.int64), np.empty((rows // 2, width))

        given = self.x, self.entries, self.bounds, tuple(self.limits)
        states, gains = random.integers(2**63, size=len(bags)).tolist(), np.empty((len(bags), columns))
        for own_gains, bag, places, state in zip(gains, bags, self.placer.draw(bags, random), states, strict=True):
            nodes, mixed = run(grow, *given, *room, cuts, links, shares, own_gains, bag, places, state)
            if self.classes == 2:  # the Gini index is twice the sum of squares
                own_gains *= 2
            yield Member(cuts[:nodes].copy(), links[:nodes].copy(), shares[:mixed].copy(), places), own_gains
