"""A forest's bags: the trees that grow from them, and the votes on the rows that they leave out."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import Array
from deviance.fitting.response import Response
from deviance.fitting.splittable import Training
from deviance.runtime.seeds import Seed, generator
from deviance.runtime.threads import ordered_map
from deviance.solve.trees import voting
from deviance.solve.trees.bagging import Member, draw_bags, width_for
from deviance.solve.trees.places import bounds_of

_CELLS_A_LOT, _MOST_A_LOT = 50_000, 50  # rows and levels over all its trees; trees
_FEW_CELLS = 5_000  # for which threads would only wait for each other
_MOST_CASES, _CASES_A_ROW = 100_000, 20  # past both, a row of a tally's cases stands for several


def as_cases(tally: Training) -> Training:
    """Each row as often as its count."""
    counts = tally.weights.round()
    share = min(max(_MOST_CASES, _CASES_A_ROW * len(counts)) / counts.sum(), 1)
    pieces = np.ceil(counts * share).astype(np.intp)
    return replace(tally, weights=counts / pieces).taken(np.repeat(np.arange(len(counts)), pieces))


def event_of(response: Response) -> int:
    return int(response.order[1]) if response.classes else voting.NUMBERS


class Bags:
    """The trees' samples, which the seed gives again at any time. A lot of small trees shares a generator."""

    def __init__(self, training: Training, levels: Array, seed: Seed, lot: int = 0, stream: tuple = (0,)) -> None:
        self.training, self.bounds, self.seed, self.stream = training, bounds_of(levels), seed, stream
        self.lot = lot or min(-(-_CELLS_A_LOT // (len(training.y) + int(self.bounds[-1]))), _MOST_A_LOT)
        self.chances = None if np.ptp(training.weights) == 0 else training.weights / training.weights.sum()

    def each[T](self, trees: int, work: Callable[[int, Array, np.random.Generator], Iterable[T]]) -> Iterator[T]:
        """The results for each tree in order. `work` takes the number of a lot's first tree, its bags and generator."""

        def of_lot(first: int) -> list[T]:
            random = generator(self.seed, *self.stream, first // self.lot)
            bags = draw_bags(self.lot, len(self.training.y), self.chances, random)
            return list(itertools.islice(work(first, bags, random), trees - first))

        mapped = ordered_map if self.training.x.size > _FEW_CELLS else map
        return itertools.chain.from_iterable(mapped(of_lot, range(0, trees, self.lot)))

    def left_out(self, bag: Array, member: Member) -> tuple[Array, Array]:
        """The rows that are not in the bag, and their predictors as the tree takes them."""
        (rows,) = (bag == 0).nonzero()
        x = self.training.x.take(rows, axis=1)
        member.place(x, self.bounds, x)
        return rows, x


@dataclass(frozen=True)
class Verdict:
    """What trees that had not seen them made of some rows. A row of the table can come more than once."""

    positions: Array
    y: Array
    weights: Array  # 0 for a row without a vote
    predictions: Array
    guesses: Array  # means, or the likeliest classes
    errors: Array  # as the trees are added

    def __add__(self, other: Verdict) -> Verdict:
        names = ("positions", "y", "weights", "predictions", "guesses")
        errors = np.average([self.errors, other.errors], axis=0, weights=[self.weights.sum(), other.weights.sum()])
        joined = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        return Verdict(**joined, errors=errors)

    def by_row(self, positions: Array) -> Array:
        """The mean prediction for each of these rows of the table."""
        if np.array_equal(positions, self.positions):
            return self.predictions
        size = positions.max() + 1
        sums = [np.bincount(self.positions, np.nan_to_num(each) * self.weights, size) for each in self.predictions.T]
        return (np.array(sums) / np.bincount(self.positions, self.weights, size)).T[positions]

    def figures(self, classes: int) -> dict[str, Array]:
        if not classes:
            deviations = self.y - self.y @ self.weights / self.weights.sum()
            return {"variance": np.array([deviations**2 @ self.weights / self.weights.sum()])}
        cells = (self.y * classes + self.guesses).astype(np.intp)
        return {"confusion": np.bincount(cells, self.weights, classes**2).reshape(classes, -1)}


class Votes:
    """The predictions so far for some rows, each from the trees that have not seen it."""

    def __init__(self, rows: Training, response: Response) -> None:
        self._rows, self._event, self._errors = rows, event_of(response), list[float]()
        self._sums, self._seen = np.zeros((len(rows.y), width_for(len(response.classes)))), np.zeros((3, len(rows.y)))

    def cast(self, member: Member, x: Array) -> Array:
        """One tree's predictions. Any thread may ask for them."""
        return member.add_to(np.zeros((x.shape[1], self._sums.shape[1])), x)

    def add(self, rows: Array, predictions: Array) -> None:
        y, weights = self._rows.y, self._rows.weights
        self._errors.append(voting.add_votes(rows, predictions, y, weights, self._event, self._sums, self._seen))

    @property
    def verdict(self) -> Verdict:
        (counts, guesses, _), rows = self._seen, self._rows
        predictions = self._sums / counts[:, None]
        return Verdict(
            rows.positions, rows.y, rows.weights * (counts > 0), predictions, guesses, np.array(self._errors)
        )
