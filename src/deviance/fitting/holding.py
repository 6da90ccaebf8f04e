"""Holding out each fold in turn, for the learners that judge themselves by cross-validation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from deviance.data.columns import Array
from deviance.data.table import Table, with_array
from deviance.fitting.base import Recipe
from deviance.fitting.folds import fold_codes
from deviance.fitting.likelihood import Setup, positions_of
from deviance.fitting.notes import OPTIMISM
from deviance.fitting.preparing import prepared
from deviance.fitting.tallies import is_tally
from deviance.prepare.preparation import Preparation, PreparedTable
from deviance.runtime.errors import whole_number
from deviance.runtime.seeds import Seed, generator
from deviance.solve.whole import whole_outcome

_DEALING = 4  # a stream of random numbers


def saw_response(preparation: Preparation | None) -> bool:
    """Whether a step chose columns by the response, so that no row is new to the model."""
    return preparation is not None and any(OPTIMISM in note for note in preparation.notes)


def cannot_repeat_choice(setup: Setup) -> bool:
    """Whether it did, and an update has since fixed the chosen columns in the formula."""
    return not setup.recipe.prepare and saw_response(setup.shared["preparation"])


def _dealt_cases(setup: Setup, folds: int, seed: Seed) -> Array | None:
    """For each fold that gets any, how many of each row's cases; or None if the table is no tally."""
    if not is_tally(setup):
        return None
    counts, folds = np.asarray(whole_outcome(setup.parts).weights, np.int64), whole_number("folds", folds, 2, 1_000)
    dealt = generator(seed, _DEALING).multinomial(counts, np.full(folds, 1 / folds)).T
    return filled if len(filled := dealt[dealt.any(axis=1)]) > 1 else None


class Folds:
    """Of rows; or for a count of folds on a tally, of the cases that the rows count."""

    def __init__(self, setup: Setup, folds: int | str, seed: Seed) -> None:
        self._setup, self._counts = setup, _dealt_cases(setup, folds, seed) if isinstance(folds, int) else None
        self.of_cases = self._counts is not None
        if self._counts is None:
            self._codes = fold_codes(setup, folds if isinstance(folds, str) else min(folds, setup.rows), seed)
            self.count = int(self._codes.max()) + 1
        else:
            self._totals, self.count = self._counts.sum(axis=0), len(self._counts)

    def held(self, fold: int) -> Array:
        """For each row of the table, the share of its weight that is in the fold."""
        if self._counts is None:
            return (self._codes == fold) * 1.0
        return self._by_row(self._counts[fold] / self._totals)

    def setup_without(self, fold: int, set_up: Callable[[Recipe, Table], Setup]) -> Setup:
        """All the rows, after steps that have not seen the fold."""
        setup, table = self._setup, self._setup.table
        if not (setup.recipe.prepare and isinstance(table, PreparedTable)):
            return setup
        if self._counts is None:
            return set_up(*setup.prepared_by((self._codes != fold).__getitem__))
        recipe = replace(setup.recipe, family=setup.family.name)
        assert recipe.weights is not None
        learned = prepared(
            recipe, with_array(table.raw, recipe.weights, self._by_row(self._totals - self._counts[fold]))
        )
        assert isinstance(learned, PreparedTable)
        return set_up(recipe, learned.preparation.apply(table.raw))

    def _by_row(self, values: Array) -> Array:
        by_row = np.zeros(self._setup.table.size)
        by_row[positions_of(self._setup.parts)] = values
        return by_row
