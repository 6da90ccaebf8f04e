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
from deviance.runtime.errors import DevianceError, collecting_warnings, warn
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import generator
from deviance.runtime.threads import Computing
from deviance.validation.resampling import Resampling
from deviance.validation.result import Outcome, Validation
from deviance.validation.sums import Mask, Sums, confusion_of, sums_of
from deviance.validation.trials import Plan, strata_by_response, without_reference
from deviance.validation.truth import Truth, truth_of
from deviance.validation.validate import nothing_scored

_SHARES = 1_000_000  # into which a hashed hold-out divides the rows


def validate(fit: BaseFit, resampling: Resampling) -> Validation:
    if resampling.kind == "bootstrap":
        raise not_in_memory("The bootstrap, unlike kfold,")
    table, outcomes, pooled = fit.raw_table, [], None
    with Computing(), Progress("Validation", "resamples") as progress:
        for train, test in _resamples(fit, resampling):
            outcome, sums = _outcome(without_reference(repeatable(fit)), fit, table.where(train), test)
            outcomes.append(outcome)
            pooled = pooled + sums if pooled and sums else pooled or sums
            progress.advance()
        if pooled is None or not pooled.scored:
            raise nothing_scored([each.problem for each in outcomes if each.predictions is None])
        own = sums_of(fit, fit, table, fit.recipe.weights)
        truth = replace(_truth(fit, table.parts.first()), known=np.ones(1, bool))
    sums_kept = pooled, table.size - own.known
    found = StreamedValidation(fit, resampling, truth, table, outcomes, own.scores(truth.event), *sums_kept)
    if found.failed:
        warn(found.notes[0])
    return found


def _truth(fit: BaseFit, part: Table) -> Truth:
    """Without any class that only rows dropped from the fit have."""
    return replace(truth_of(fit, part, fit.recipe.weights), classes=fit.response.classes)


def _outcome(plan: Plan, parent: BaseFit, training: Table, test: Mask) -> tuple[Outcome, "Sums | None"]:
    nothing: Any = range(0)
    try:
        with collecting_warnings() as doubts:
            fit = plan.fit(training)
    except DevianceError as error:
        return Outcome(training.size, 0, str(error), nothing), None
    sums = sums_of(parent, fit, parent.raw_table, parent.recipe.weights, test)
    rows: Any = range(sums.scored)  # only their number is kept
    scores = sums.scores(parent.response.event_code) if sums.scored else {}
    return Outcome(training.size, sums.known, "".join(doubts[:1]), rows, np.zeros(0), fit.chosen_terms, scores), sums


def _resamples(fit: BaseFit, resampling: Resampling) -> Iterator[tuple[Mask, Mask]]:
    """Those that the table would get in memory, unless it is too long to draw them."""
    table = fit.raw_table
    if table.size <= MOST_GATHERED:
        narrow = _on_demand(table)
        truth = truth_of(fit, narrow, None)
        for each in resampling.resamples(narrow, strata_by_response(truth), fit.response.kind == "classes"):
            yield tuple(
                partial(_marked, np.packbits(np.isin(narrow.numbers, rows))) for rows in (each.train, each.test)
            )  # type: ignore[misc]
        return
    if resampling.kind not in ("kfold", "holdout") or not isinstance(resampling.groups, str | None):
        raise not_in_memory(f"Past {MOST_GATHERED:,} rows, this resampling, unlike kfold and holdout,")
    for repeat in range(resampling.repeats):
        salt = int(generator(resampling.seed, repeat).integers(2**62))
        held = [(fold, fold + 1) for fold in range(resampling.parts)]
        folds = HashedFolds(resampling.parts if resampling.kind == "kfold" else _SHARES, salt)
        for span in held if resampling.kind == "kfold" else [(round(resampling.train * _SHARES), _SHARES)]:
            yield tuple(partial(_hashed, folds, resampling.groups, span, side) for side in (False, True))  # type: ignore[misc]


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

    _pooled: Sums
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
