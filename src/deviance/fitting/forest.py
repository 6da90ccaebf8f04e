"""Fitting a random forest, and what the rows that its trees have not seen say of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.fitting.base import Recipe
from deviance.fitting.forest_bags import Bags, Verdict, Votes, as_cases, event_of
from deviance.fitting.holding import Folds, cannot_repeat_choice, saw_response
from deviance.fitting.likelihood import Setup
from deviance.fitting.splittable import SplitFit, Training, level_counts, set_up_splits
from deviance.fitting.tallies import is_tally
from deviance.fitting.tree_options import ForestOptions
from deviance.runtime.errors import DevianceError, counted
from deviance.runtime.progress import Progress
from deviance.runtime.threads import Computing, ordered_map
from deviance.solve.trees.bagging import Member, Nursery, width_for
from deviance.solve.trees.places import bounds_of

_ROWS_A_TASK = 4_500  # they stay in the cache beside a tree; a power of two would make the columns collide there
_MOST_CELLS = 4_000_000  # that a task copies
_FOLDS, _IN_FOLD = 5, 2  # the latter is a stream of random numbers
_HEAVY = 3  # times the mean weight, so that under one tree in twenty leaves the row out
_MOST_LOST = 0.2  # of the weight


@dataclass(frozen=True, eq=False)
class ForestFit(SplitFit):
    members: tuple[Member, ...]
    mtry: int
    nodesize: int
    gains: Array  # for each predictor, the fall in impurity in an average tree
    errors: Array  # out of bag, as the trees are added
    oob: dict[str, Array]  # the "confusion" or the response's "variance"; the trees in a "lot"; a tally's "cases"
    oob_predictions: Array | None = field(default=None, metadata={"rows": True})

    @cached_property
    def levels(self) -> Array:
        return level_counts(self.blueprint)

    @property
    def options(self) -> ForestOptions:
        assert isinstance(self.recipe.learner, ForestOptions)
        return self.recipe.learner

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
        size, bounds = x.shape[1], bounds_of(self.levels)
        totals = np.zeros((size, width_for(len(self.response.classes))))
        # A large tree repays its fetching into the cache only over about as many rows as it has nodes.
        step = _ROWS_A_TASK * max(min(len(self.members[0].cuts), size // 8, _MOST_CELLS // len(x)) // _ROWS_A_TASK, 1)

        def score(first: int) -> None:
            codes, own_totals = x[:, first : first + step].copy(), totals[first : first + step]
            own = codes.copy() if bounds[-1] else codes
            for member in self.members:
                member.place(codes, bounds, own)
                member.add_to(own_totals, own)

        list(ordered_map(score, range(0, size, step)))
        return totals / len(self.members)

    def bags(self, training: Training) -> Bags:
        lot = int(self.oob["lot"][0]) if "lot" in self.oob else 1
        return Bags(as_cases(training) if "cases" in self.oob else training, self.levels, self.options.seed, lot)

    def out_of_bag[T](self, bags: Bags, work: Callable[[Member, Array, Array, np.random.Generator], T]) -> Iterator[T]:
        """The work on each tree with the rows that it left out, their predictors, and a generator."""

        def some(first: int, drawn: Array, random: np.random.Generator) -> Iterator[T]:
            for member, bag in zip(self.members[first : first + len(drawn)], drawn, strict=False):
                yield work(member, *bags.left_out(bag, member), random)

        return bags.each(len(self.members), some)

    def in_training(self, training: Training) -> Array:
        """Out of bag. A loaded forest works them out again."""
        if self.oob_predictions is not None:
            return self.oob_predictions
        with Computing():
            if self.recipe.prepare and saw_response(self.preparation) and self.n > 1:
                setup = set_up_splits(self.recipe, self.training_table)
                return _cross_validated(setup, self.options, lambda: None).by_row(training.positions)
            bags = self.bags(training)
            votes = Votes(bags.training, self.response)
            for cast in self.out_of_bag(bags, lambda member, rows, x, _: (rows, votes.cast(member, x))):
                votes.add(*cast)
            return votes.verdict.by_row(training.positions)


def _limits(setup: Setup, options: ForestOptions) -> tuple[int, int, int]:
    """`mtry`, `nodesize` and the greatest depth."""
    classes, columns = len(setup.response.classes), len(level_counts(setup.blueprint))
    mtry = options.mtry or (math.isqrt(columns) if classes else max(columns // 3, 1))
    if mtry > columns and not setup.recipe.prepare:
        raise DevianceError(f"mtry is {mtry:,}, but it can draw from only {counted(columns, 'predictor')}.")
    nodesize = options.nodesize or (1 if classes else 5)
    return min(mtry, columns), nodesize, options.maxdepth or 2**31


def _grown(
    setup: Setup, options: ForestOptions, bags: Bags, votes: Votes, unseen: Callable[[Array, Member], tuple]
) -> Iterator[tuple[Member, Array]]:
    """Each tree with its gains, once it has voted on the rows and predictors that are `unseen` by its bag."""
    training, classes = bags.training, len(setup.response.classes)
    nursery = Nursery(training.x, level_counts(setup.blueprint), training.y, classes, _limits(setup, options))

    def some(_: int, drawn: Array, random: np.random.Generator) -> Iterator[tuple[Member, Array, Array, Array]]:
        for bag, (member, gains) in zip(drawn, nursery.grow(drawn, random), strict=True):
            rows, x = unseen(bag, member)
            yield member, gains, rows, votes.cast(member, x)

    for member, gains, rows, predictions in bags.each(options.trees, some):
        votes.add(rows, predictions)
        yield member, gains


def fit_forest(recipe: Recipe, options: ForestOptions, table: Table) -> ForestFit:
    with Computing(), Progress("Forest", "trees") as progress:
        setup = set_up_splits(recipe, table)
        training, levels, tally = (
            Training.of(setup.parts, setup.response),
            level_counts(setup.blueprint),
            is_tally(setup),
        )
        bags = Bags(as_cases(training) if tally else training, levels, options.seed)
        members, gains, votes = [], np.zeros(len(levels)), Votes(bags.training, setup.response)
        for member, own_gains in _grown(setup, options, bags, votes, bags.left_out):
            members.append(member)
            gains += own_gains
            progress.advance()
        if tally:
            setup.notes.append("The weights count cases, so each tree draws from those and not from the rows.")
        verdict = _fair(setup, options, votes.verdict, bags.training.weights, progress.advance)
        mtry, nodesize, _ = _limits(setup, options)
        drawing = {"lot": np.array([bags.lot])} | ({"cases": training.weights.sum(keepdims=True)} if tally else {})
        return ForestFit(
            **setup.shared,
            members=tuple(members),
            mtry=mtry,
            nodesize=nodesize,
            gains=gains / options.trees,
            errors=verdict.errors,
            oob=verdict.figures(len(setup.response.classes)) | drawing,
            oob_predictions=verdict.by_row(training.positions),
        )


def _fair(
    setup: Setup, options: ForestOptions, verdict: Verdict, weights: Array, tick: Callable[[], object]
) -> Verdict:
    """The out-of-bag verdict if it stands for new rows. Otherwise one that does, or one without errors; and a note."""
    notes, withheld = setup.notes, replace(verdict, errors=np.full(options.trees, np.nan))
    if cannot_repeat_choice(setup):
        notes.append(
            "KeepBest saw every row before the update, so there is no out-of-bag error, and the fitted values "
            "flatter the forest. Use validate() for the error."
        )
        return withheld
    if saw_response(setup.shared["preparation"]) and setup.rows > 1:
        notes.append(
            "KeepBest saw every row, so the out-of-bag error and predictions come from cross-validation that "
            "repeats the steps. importance() does not, and flatters the columns that were kept."
        )
        return _cross_validated(setup, options, tick)
    never_out = verdict.weights == 0
    lost = never_out & (weights > _HEAVY * weights.mean())
    if (share := weights[lost].sum() / weights.sum()) > _MOST_LOST:
        notes.append(
            f"Every tree drew {counted(int(lost.sum()), 'heavy row')} with {share:.0%} of the weight. So there is no "
            "out-of-bag error, and importance() shuffles the training rows. Use validate() for the error."
        )
        return withheld
    if never := int(never_out.sum()):
        notes.append(
            f"The out-of-bag error leaves out {counted(never, 'row')} that every tree drew. More trees would help."
        )
    return verdict


def _cross_validated(setup: Setup, options: ForestOptions, tick: Callable[[], object]) -> Verdict:
    """Each fold is judged, after steps that have not seen it, by as many trees as would leave a row out of bag."""
    folds, fewer = Folds(setup, _FOLDS, options.seed), replace(options, trees=math.ceil(options.trees / math.e))

    def judged(fold: int) -> Verdict:
        own = folds.setup_without(fold, set_up_splits)
        rows = Training.of(own.parts, own.response)
        share = folds.held(fold)[rows.positions]
        kept, held = rows.part(1 - share), rows.part(share)
        bags = Bags(
            as_cases(kept) if folds.of_cases else kept, level_counts(own.blueprint), fewer.seed, stream=(_IN_FOLD, fold)
        )

        def unseen(_: Array, member: Member) -> tuple[Array, Array]:
            member.place(held.x, bags.bounds, x := held.x.copy())
            return np.arange(len(held.y)), x

        votes = Votes(held, own.response)
        for _ in _grown(own, fewer, bags, votes, unseen):
            tick()
        return votes.verdict

    verdict = reduce(add, map(judged, range(folds.count)))
    return replace(verdict, errors=verdict.errors[np.arange(options.trees) * fewer.trees // options.trees])


def _permutation_rises(fit: ForestFit) -> Array:
    """The mean rise in a tree's out-of-bag error when a term is shuffled, in the place of its first predictor."""
    bags, event = fit.bags(fit.training()), event_of(fit.response)
    terms = np.array([predictor.term for predictor in fit.predictors])
    starts = np.searchsorted(terms, np.arange(terms[-1] + 2))
    runs = np.column_stack([np.append(0, starts[:-1]), starts])  # no columns, then those of each term

    def rises(member: Member, rows: Array, x: Array, random: np.random.Generator) -> Array:
        known = x, bags.training.y[rows], bags.training.weights[rows]
        losses = member.shuffled_losses(known, event, runs, random.permutation(len(rows)))
        return losses[1:] - losses[0]

    total = np.zeros(len(runs) - 1)
    with Computing(), Progress("Importance", "trees") as progress:
        for found in fit.out_of_bag(bags, rises):
            total += found
            progress.advance()
    return np.bincount(starts[:-1], total / len(fit.members), len(terms)).astype(float)
