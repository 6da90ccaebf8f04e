"""Validating a model of a streamed table: each resample is a filter, and its scores come from sums."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Levels, as_factor
from deviance.data.folds import HashedFolds
from deviance.data.source import Source, not_in_memory
from deviance.data.table import MOST_GATHERED, Chunk, Table
from deviance.design.factors import Tally, recoded
from deviance.fitting.base import BaseFit
from deviance.fitting.recipes import repeatable
from deviance.runtime.errors import DevianceError, collecting_warnings
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import generator
from deviance.validation.resampling import Resampling
from deviance.validation.result import Validation
from deviance.validation.sums import Mask, Sums, confusion_of, sums_of
from deviance.validation.trials import Outcome, Plan, strata_by_response, without_reference
from deviance.validation.truth import truth_of

_SHARES = 1_000_000  # into which a hashed hold-out divides the rows


def validate(fit: BaseFit, resampling: Resampling) -> Validation:
    if resampling.kind == "bootstrap":
        raise not_in_memory("The bootstrap, unlike kfold,")
    table, plan, outcomes, pooled = fit.raw_table, without_reference(repeatable(fit)), [], None
    with Progress("Validation", "resamples") as progress:
        for train, test in _resamples(fit, resampling):
            outcome, sums = _outcome(plan, fit, table.where(train), test)
            outcomes.append(outcome)
            pooled = pooled + sums if pooled and sums else pooled or sums
            progress.advance()
    own = sums_of(fit, fit, table, fit.recipe.weights)
    # Without any class that only rows dropped from the fit have.
    truth = replace(truth_of(fit, table.parts.first(), fit.recipe.weights), classes=fit.response.classes)
    return StreamedValidation(
        fit, resampling, truth, table, outcomes, own.scores(truth.event), pooled, table.size - own.known
    )


def _outcome(plan: Plan, parent: BaseFit, training: Table, test: Mask) -> tuple[Outcome, Sums | None]:
    try:
        with collecting_warnings() as doubts:
            fit = plan.fit(training)
    except DevianceError as error:
        return Outcome(training.size, str(error), failed=True), None
    sums = sums_of(parent, fit, parent.raw_table, parent.recipe.weights, test)
    scores = sums.scores(parent.response.event_code) if sums.scored else {}
    counts = sums.scored, sums.known - sums.scored
    return Outcome(training.size, "".join(doubts[:1]), False, fit.chosen_terms, *counts, scores), sums


def _resamples(fit: BaseFit, resampling: Resampling) -> Iterator[tuple[Mask, Mask]]:
    """Those that the table would get in memory, unless it is too long to draw them."""
    table = fit.raw_table
    if table.size <= MOST_GATHERED:
        narrow = _on_demand(table)
        strata = partial(strata_by_response, truth_of(fit, narrow, None))
        for each in resampling.resamples(narrow, strata, fit.response.kind == "classes"):
            yield _marking(each.train, table.size), _marking(each.test, table.size)
        return
    if resampling.kind not in ("kfold", "holdout") or not isinstance(resampling.groups, str | None):
        raise not_in_memory(f"Past {MOST_GATHERED:,} rows, this resampling, unlike kfold and holdout,")
    for repeat in range(resampling.repeats):
        salt = int(generator(resampling.seed, repeat).integers(2**62))
        held = [(fold, fold + 1) for fold in range(resampling.parts)]
        folds = HashedFolds(resampling.parts if resampling.kind == "kfold" else _SHARES, salt)
        for span in held if resampling.kind == "kfold" else [(round(resampling.train * _SHARES), _SHARES)]:
            side = partial(_hashed, folds, resampling.groups, span)
            yield partial(side, False), partial(side, True)


def _marking(rows: Array, size: int) -> Mask:
    return partial(_marked, np.packbits(np.bincount(rows, minlength=size)))


def _marked(bits: Array, part: Table) -> Array:
    rows = part.numbers
    return (bits[rows >> 3] >> (7 - (rows & 7)) & 1).astype(bool)


def _hashed(folds: HashedFolds, groups: str | None, span: tuple[int, int], inside: bool, part: Table) -> Array:
    keys = part.numbers
    if groups is not None:
        factor = as_factor(part.column(groups))
        if factor.codes.min() < 0:
            raise DevianceError(f"The group is a gap in {part.row_name(int(factor.codes.argmin()))}. Fill it in.")
        keys = pd.util.hash_array(np.array(factor.labels, object))[factor.codes]
    drawn = folds[keys]
    return ((drawn >= span[0]) & (drawn < span[1])) == inside


def _on_demand(table: Table) -> Table:
    """Gathers a column when it is asked for, as the few that decide the draws are."""

    def column(name: str) -> Column:
        if not isinstance(first := table.chunks.first()[name], Factor):
            return replace(first, values=np.concatenate(table.chunks.reduce(lambda chunk: [chunk[name].floats()])))  # type: ignore[union-attr]
        tally = Tally.over(table, name)
        # Text has its levels in order of appearance, as it would in memory.
        levels = Levels(tuple(tally.values.values()), tally.ordered)
        codes = table.chunks.reduce(lambda chunk: [recoded(chunk[name], levels, name, "error").codes])
        return Factor(np.concatenate(codes), levels.values, tally.declared, tally.ordered)

    return Table(table.names, Source([Chunk(table.size, 0, column)]), table.size)


@dataclass(frozen=True, eq=False, repr=False)
class StreamedValidation(Validation):
    """It keeps no predictions, so it has the pooled `confusion` table but nothing else by row."""

    _pooled: Any  # the `Sums` of all the resamples
    _unknown: int

    @property
    def _lacking(self) -> int:
        return self._unknown

    @property
    def _held_out(self) -> tuple[Array, Array]:
        raise not_in_memory("Keeping the held-out predictions")

    @property
    def _pooled_scores(self) -> dict[str, float]:
        return self._pooled.scores(self._truth.event)

    @cached_property
    def confusion(self) -> Any:
        return confusion_of(self._fit, self._pooled.counts, self._pooled.scored)
