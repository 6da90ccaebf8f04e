"""Fitting a random forest, and what its out-of-bag rows say of it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.fitting.base import Recipe
from deviance.fitting.forest_doubts import cautions, why_no_error
from deviance.fitting.likelihood import Setup
from deviance.fitting.splittable import SplitFit, Training, level_counts, set_up_splits
from deviance.fitting.tree_options import ForestOptions
from deviance.runtime.errors import DevianceError, counted
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import Seed, generator
from deviance.runtime.threads import Computing, ordered_map
from deviance.solve.trees.bagging import Member, Nursery, draw_bag
from deviance.solve.trees.places import codes_in
from deviance.solve.trees.records import Rules, impurity_for

_ROWS_A_TASK = 4_500  # they stay in the cache beside a tree; a power of two would make the columns collide there
_GROWING, _SHUFFLING = 0, 1  # streams of random numbers


@dataclass(frozen=True, eq=False)
class ForestFit(SplitFit):
    members: tuple[Member, ...]
    mtry: int
    nodesize: int
    gains: Array  # for each predictor, the fall in impurity in an average tree
    errors: Array  # out of bag, as the trees are added
    oob: dict[str, Array]  # for classes, "confusion"; for numbers, the "variance" of the response
    oob_predictions: Array | None = field(default=None, metadata={"rows": True})

    @cached_property
    def levels(self) -> Array:
        return level_counts(self.blueprint)

    @property
    def seed(self) -> Seed:
        assert isinstance(self.recipe.learner, ForestOptions)
        return self.recipe.learner.seed

    @property
    def has_oob(self) -> bool:
        """Whether the out-of-bag rows can judge it."""
        return math.isfinite(self.errors[-1])

    @property
    def rises(self) -> Array:
        return self.remembered("rises", _permutation_rises)

    @property
    def used(self) -> Array:
        return np.flatnonzero(self.gains)

    def predictions(self, x: Array) -> Array:
        size = x.shape[1]
        totals = np.zeros((size, _width(len(self.response.classes))))

        def score(first: int) -> None:
            some = slice(first, first + _ROWS_A_TASK)
            own = x[:, some].copy()
            codes = codes_in(own, self.levels)
            for member in self.members:
                member.place(own, self.levels, codes)
                member.add_to(totals[some], own)

        list(ordered_map(score, range(0, size, _ROWS_A_TASK)))
        return totals / len(self.members)

    def in_training(self, training: Training) -> Array:
        """Out of bag. A loaded forest works them out again."""
        if self.oob_predictions is not None:
            return self.oob_predictions
        bags = _Bags(training, self.levels, len(self.response.classes), self.seed)
        votes = _Votes(training, self.response.order, bags.classes)
        with Computing():
            for number, member in enumerate(self.members):
                rows, x = bags.left_out(bags.draw(number)[0], member)
                votes.add(rows, bags.predictions(member, x))
            return votes.sums / votes.counts[:, None]


def _width(classes: int) -> int:
    return classes if classes > 2 else 1


class _Bags:
    """Each tree's sample, which its seed gives again at any time."""

    def __init__(self, training: Training, levels: Array, classes: int, seed: Seed) -> None:
        self.training, self.levels, self.classes, self.seed = training, levels, classes, seed
        self.codes = codes_in(training.x, levels)
        self.chances = None if np.ptp(training.weights) == 0 else training.weights

    def draw(self, number: int) -> tuple[Array, np.random.Generator]:
        random = generator(self.seed, _GROWING, number)
        return draw_bag(len(self.training.y), self.chances, random), random

    def left_out(self, bag: Array, member: Member) -> tuple[Array, Array]:
        """The rows that are not in the bag, and their predictors as the tree takes them."""
        rows = np.flatnonzero(bag == 0)
        x = self.training.x.take(rows, axis=1)
        member.place(x, self.levels, self.codes.take(rows, axis=1))
        return rows, x

    def predictions(self, member: Member, x: Array) -> Array:
        member.add_to(values := np.zeros((x.shape[1], _width(self.classes))), x)
        return values


def _guesses(predictions: Array, event: int) -> Array:
    """The likeliest classes. Of two, a tie goes to the event."""
    if predictions.shape[1] > 1:
        return predictions.argmax(axis=1)
    return predictions[:, 0] >= 0.5 if event else predictions[:, 0] > 0.5


def _losses(predictions: Array, y: Array, order: list[int]) -> Array:
    """Squared errors, or whether the class is wrong. `order` is the response's."""
    return _guesses(predictions, order[1]) != y if len(order) > 1 else (predictions[:, 0] - y) ** 2


def _rules(setup: Setup, options: ForestOptions, columns: int) -> Rules:
    classes = len(setup.response.classes)
    mtry = options.mtry or (math.isqrt(columns) if classes else max(columns // 3, 1))
    if mtry > columns and not setup.recipe.prepare:
        raise DevianceError(f"mtry is {mtry:,}, but it can draw from only {counted(columns, 'predictor')}.")
    rules = Rules(classes, impurity_for(classes), min(mtry, columns), places_gaps=True)
    nodesize = options.nodesize or (1 if classes else 5)
    return rules._replace(small_weight=float(nodesize), max_depth=options.maxdepth or rules.max_depth)


def fit_forest(recipe: Recipe, options: ForestOptions, table: Table) -> ForestFit:
    with Computing(), Progress("Forest", "trees") as progress:
        setup = set_up_splits(recipe, table)
        training, levels = Training.of(setup.parts, setup.response), level_counts(setup.blueprint)
        rules = _rules(setup, options, len(levels))
        nursery, bags = (
            Nursery(training.x, levels, training.y, rules),
            _Bags(training, levels, rules.classes, options.seed),
        )

        def grown(number: int) -> tuple[Member, Array, Array, Array]:
            bag, random = bags.draw(number)
            member, gains = nursery.member(bag, random)
            rows, x = bags.left_out(bag, member)
            return member, gains, rows, bags.predictions(member, x)

        members, gains, votes = [], np.zeros(len(levels)), _Votes(training, setup.response.order, rules.classes)
        for member, own_gains, rows, predictions in ordered_map(grown, range(options.trees)):
            members.append(member)
            gains += own_gains / options.trees
            votes.add(rows, predictions)
            progress.advance()
        fault = why_no_error(setup, training.weights, votes.counts == 0)
        setup.notes += [fault] if fault else cautions(recipe, votes.counts == 0)
        return ForestFit(
            **setup.shared,
            members=tuple(members),
            mtry=rules.tried,
            nodesize=int(rules.small_weight),
            gains=gains,
            errors=np.full(options.trees, np.nan) if fault else np.array(votes.errors),
            oob=votes.figures(),
            oob_predictions=votes.sums / votes.counts[:, None],
        )


class _Votes:
    """The out-of-bag predictions so far."""

    def __init__(self, training: Training, order: list[int], classes: int) -> None:
        size = len(training.y)
        self.y, self.weights, self.order, self.classes = training.y, training.weights, order, classes
        self.sums, self.counts, self.losses = np.zeros((size, _width(classes))), np.zeros(size), np.zeros(size)
        self.errors: list[float] = []

    def add(self, rows: Array, predictions: Array) -> None:
        self.sums[rows] = sums = self.sums.take(rows, axis=0) + predictions
        self.counts[rows] = counts = self.counts[rows] + 1
        self.losses[rows] = _losses(sums / counts[:, None], self.y[rows], self.order)
        self.errors.append(float(self.losses @ self.weights / ((self.counts > 0) @ self.weights)))

    def figures(self) -> dict[str, Array]:
        weights = self.weights * (self.counts > 0)
        if not self.classes:
            deviations = self.y - self.y @ weights / weights.sum()
            return {"variance": np.array([deviations**2 @ weights / weights.sum()])}
        cells = self.y.astype(np.intp) * self.classes + _guesses(self.sums / self.counts[:, None], self.order[1])
        return {"confusion": np.bincount(cells, weights, self.classes**2).reshape(self.classes, -1)}


def _permutation_rises(fit: ForestFit) -> Array:
    """For each predictor, the mean rise in a tree's out-of-bag error when it is shuffled."""
    bags = _Bags(fit.training(), fit.levels, len(fit.response.classes), fit.seed)

    def rises(number: int) -> Array:
        member, found = fit.members[number], np.zeros(len(fit.levels))
        rows, x = bags.left_out(bags.draw(number)[0], member)
        y, weights = bags.training.y[rows], bags.training.weights[rows]

        def error() -> float:
            return _losses(bags.predictions(member, x), y, fit.response.order) @ weights / weights.sum()

        before, order = error(), generator(fit.seed, _SHUFFLING, number).permutation(len(rows))
        for term, column in {terms[column]: column for column in member.columns}.items():
            own = slice(*np.searchsorted(terms, [term, term + 1]))  # a term's columns are shuffled together
            kept = x[own].copy()
            x[own] = kept[:, order]
            found[column], x[own] = error() - before, kept
        return found

    terms, total = np.array([predictor.term for predictor in fit.predictors]), np.zeros(len(fit.levels))
    with Computing(), Progress("Importance", "trees") as progress:
        for found in ordered_map(rises, range(len(fit.members))):
            total += np.nan_to_num(found)  # a tree may have drawn every row
            progress.advance()
    return total / len(fit.members)
