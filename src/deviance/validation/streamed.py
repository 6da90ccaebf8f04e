"""Validating a model of a streamed table: each resample is a filter, and its scores come from sums."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Levels, as_factor
from deviance.data.folds import HashedFolds
from deviance.data.source import Source, add, not_in_memory
from deviance.data.table import MOST_GATHERED, Chunk, Table
from deviance.design.factors import Tally, recoded
from deviance.fitting.base import BaseFit
from deviance.fitting.recipes import repeatable
from deviance.metrics.confusion import confusion
from deviance.metrics.ranks import area
from deviance.metrics.scores import chance_scores, class_scores, cross_table
from deviance.metrics.tallies import ScoreTally, stacked
from deviance.runtime.errors import DevianceError, collecting_warnings, warn
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import generator
from deviance.runtime.threads import Computing
from deviance.validation.resampling import Resampling
from deviance.validation.result import Outcome, Validation
from deviance.validation.trials import Plan, strata_by_response, without_reference
from deviance.validation.truth import Truth, truth_of
from deviance.validation.validate import nothing_scored

Mask = Callable[[Table], Array]
_SHARES = 1_000_000  # into which a hashed hold-out divides the rows


def validate(fit: BaseFit, resampling: Resampling) -> Validation:
    if resampling.kind == "bootstrap":
        raise not_in_memory("The bootstrap, unlike kfold,")
    table, outcomes, counts = fit.raw_table, [], []
    with Computing(), Progress("Validation", "resamples") as progress:
        for train, test in _resamples(fit, resampling):
            outcome, sums = _outcome(without_reference(repeatable(fit)), fit, table.where(train), test)
            outcomes.append(outcome)
            counts += [sums.counts] if sums else []
            progress.advance()
        if not any(len(each.rows) for each in outcomes):
            raise nothing_scored([each.problem for each in outcomes if each.predictions is None])
        own = _sums(fit, fit, lambda part: np.ones(part.size, bool))
        truth = replace(_truth(fit, table.parts.first()), known=np.ones(1, bool))
    found = StreamedValidation(fit, resampling, truth, table, outcomes, own.scores(truth.event), np.sum(counts, axis=0))
    if found.failed:
        warn(found.notes[0])
    return found


def _truth(fit: BaseFit, part: Table) -> Truth:
    return truth_of(fit, part, fit.recipe.weights)


def _outcome(plan: Plan, parent: BaseFit, training: Table, test: Mask) -> tuple[Outcome, "_Sums | None"]:
    nothing: Any = range(0)
    try:
        with collecting_warnings() as doubts:
            fit = plan.fit(training)
    except DevianceError as error:
        return Outcome(training.size, 0, str(error), nothing), None
    sums = _sums(parent, fit, test)
    rows: Any = range(sums.scored)  # only their number is kept
    scores = sums.scores(_truth(parent, parent.raw_table.parts.first()).event) if sums.scored else {}
    return Outcome(training.size, sums.known, "".join(doubts[:1]), rows, np.zeros(0), fit.chosen_terms, scores), sums


@dataclass(frozen=True)
class _Sums:
    known: int
    scored: int
    totals: Array  # the weight, and the weighted sums of what is averaged over rows
    counts: Array  # of predicted against actual classes
    tallies: tuple[tuple[ScoreTally, ...], ...]  # for each class that has an area: of its rows, and of the others

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*add(tuple(vars(self).values()), tuple(vars(other).values())))

    def scores(self, event: int | None) -> dict[str, float]:
        means = (self.totals[1:] / self.totals[0]).tolist()
        if not self.counts.size:
            squared, absolute, level, square = means
            spread = square - level**2
            return {
                "rmse": squared**0.5,
                "mae": absolute,
                "r_squared": 1 - squared / spread if spread > 0 else math.nan,
            }
        predicted, actual = np.nonzero(self.counts)
        chances = np.eye(len(self.counts))[:, predicted]
        scores = class_scores(actual, predicted, chances, event, self.counts[predicted, actual])
        pairs = (stacked(each) for each in self.tallies if all(len(side.scores) for side in each))
        areas = [area(values, sides == 0, weights) for sides, values, weights, _ in pairs]
        return scores | {"auc": sum(areas) / len(areas) if areas else math.nan, "log_loss": means[0], "brier": means[1]}


def _sums(parent: BaseFit, fit: BaseFit, test: Mask) -> _Sums:
    head = _truth(parent, parent.raw_table.parts.first())
    origin = float(head.values[head.known][:1].sum()) if not head.classes else 0.0  # so that squares do not cancel

    def of_part(part: Table) -> _Sums:
        truth, rows = _truth(parent, part), np.flatnonzero(test(part))
        with collecting_warnings():
            predictions = truth.predictions(fit, part.taken(rows), "missing")
        scorable = truth.scorable(rows, predictions)
        actual, predictions, weights = truth.arrays(rows[scorable], predictions[..., scorable])
        weights = np.ones(len(actual)) if weights is None else weights
        sizes, weight = (int(truth.known[rows].sum()), int(scorable.sum())), float(weights.sum())
        if not head.classes:
            errors, shifted = actual - predictions, actual - origin
            totals = np.array([errors**2, np.abs(errors), shifted, shifted**2]) @ weights
            return _Sums(*sizes, np.append(weight, totals), np.zeros((0, 0)), ())
        if len(truth.classes) > len(parent.response.classes):  # a class found only in rows that the fit dropped
            truth, predictions = (
                replace(truth, classes=parent.response.classes),
                predictions[: len(parent.response.classes)],
            )
        losses = np.nan_to_num(list(chance_scores(actual, predictions, weights).values())) * weight
        ranked = range(len(truth.classes)) if truth.event is None else [truth.event]
        tallies = tuple(
            tuple(ScoreTally.of(predictions[code][side], weights[side]) for side in (actual == code, actual != code))
            for code in ranked
        )
        counts = cross_table(actual, truth.predicted(predictions), len(truth.classes), weights)
        return _Sums(*sizes, np.append(weight, losses), counts, tallies)

    return parent.raw_table.parts.reduce(of_part)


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
        tally = table.chunks.reduce(lambda chunk: Tally.of(chunk[name]))
        # Text has its levels in order of appearance, as it would in memory.
        levels = Levels(tuple(tally.values.values()), tally.ordered)
        codes = table.chunks.reduce(lambda chunk: [recoded(chunk[name], levels, name, "error").codes])
        return Factor(np.concatenate(codes), levels.values, tally.declared, tally.ordered)

    return Table(table.names, Source([Chunk(table.size, 0, column)]), table.size)


@dataclass(frozen=True, eq=False, repr=False)
class StreamedValidation(Validation):
    """It keeps no predictions, so it has the pooled `confusion` table but nothing else by row."""

    _counts: Array

    @property
    def _held_out(self) -> tuple[Array, Array]:
        raise not_in_memory("Keeping the held-out predictions")

    @property
    def _pools(self) -> bool:
        return False

    @cached_property
    def confusion(self) -> Any:
        classes, (predicted, actual) = list(self._fit.response.classes), np.nonzero(self._counts)
        if not classes:
            raise DevianceError("A confusion table is for classes, and these predictions are numbers. See scores.")
        actual_labels, labels = (pd.Categorical.from_codes(codes, classes) for codes in (actual, predicted))
        found = confusion(
            actual_labels, labels, positive=self._fit.response.event, weights=self._counts[predicted, actual]
        )
        found.n = sum(len(each.rows) for each in self._outcomes)
        return found
