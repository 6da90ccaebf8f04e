"""Scores of a streamed table, from sums over its parts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.source import add
from deviance.data.table import Table
from deviance.fitting.base import BaseFit
from deviance.metrics.confusion import Confusion, confusion
from deviance.metrics.ranks import area
from deviance.metrics.scores import chance_scores, class_scores, cross_table
from deviance.metrics.tallies import ScoreTally, stacked
from deviance.runtime.errors import DevianceError, collecting_warnings, listing
from deviance.validation.truth import truth_of

Mask = Callable[[Table], Array]


@dataclass(frozen=True)
class Sums:
    known: int
    scored: int
    totals: Array  # the weight, and the weighted sums of what is averaged over rows
    counts: Array  # of predicted against actual classes
    tallies: tuple[tuple[ScoreTally, ...], ...]  # for each class that has an area: of its rows, and of the others

    def __add__(self, other: Sums) -> Sums:
        return Sums(*add(tuple(vars(self).values()), tuple(vars(other).values())))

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


def sums_of(
    parent: BaseFit,
    fit: BaseFit,
    table: Table,
    weighted_by: str | None,
    test: Mask | None = None,
    unseen: str = "missing",
) -> Sums:
    """The fit's predictions for the rows that `test` marks, against the classes and threshold of its parent."""
    classes = parent.response.classes
    origin = 0.0 if classes else _first_value(parent, table)  # so that squares do not cancel

    def of_part(part: Table) -> Sums:
        truth, rows = truth_of(parent, part, weighted_by), np.flatnonzero(test(part)) if test else np.arange(part.size)
        with collecting_warnings():
            predictions = truth.predictions(fit, part.taken(rows) if test else part, unseen)
        scorable = truth.scorable(rows, predictions)
        actual, predictions, weights = truth.arrays(rows[scorable], predictions[..., scorable])
        weights = np.ones(len(actual)) if weights is None else weights
        sizes, weight = (int(truth.known[rows].sum()), int(scorable.sum())), float(weights.sum())
        if not classes:
            errors, shifted = actual - predictions, actual - origin
            totals = np.array([errors**2, np.abs(errors), shifted, shifted**2]) @ weights
            return Sums(*sizes, np.append(weight, totals), np.zeros((0, 0)), ())
        if strangers := [repr(truth.classes[code]) for code in np.unique(actual[actual >= len(classes)])]:
            raise DevianceError(
                f"{parent.response_name} holds {listing(strangers)}, and the model knows only "
                f"{listing(map(repr, classes), 10)}. Spell the classes as in training, or leave those rows out."
            )
        # Rows that are not scored may have other classes.
        truth, predictions = replace(truth, classes=classes), predictions[: len(classes)]
        losses = np.nan_to_num(list(chance_scores(actual, predictions, weights).values())) * weight
        ranked = range(len(truth.classes)) if truth.event is None else [truth.event]
        tallies = tuple(
            tuple(ScoreTally.of(predictions[code][side], weights[side]) for side in (actual == code, actual != code))
            for code in ranked
        )
        counts = cross_table(actual, truth.predicted(predictions), len(truth.classes), weights)
        return Sums(*sizes, np.append(weight, losses), counts, tallies)

    return table.parts.reduce(of_part)


def _first_value(fit: BaseFit, table: Table) -> float:
    def first_known(part: Table) -> list[float]:
        truth = truth_of(fit, part, None)
        return truth.values[truth.known][:1].tolist()

    found = table.parts.split(first_known)
    return 0.0 if found.is_empty else found.first()


def confusion_of(fit: BaseFit, counts: Array, rows: int) -> Confusion:
    classes, (predicted, actual) = list(fit.response.classes), np.nonzero(counts)
    if not classes:
        raise DevianceError("A confusion table is for classes, and these predictions are numbers. See scores.")
    actual_labels, labels = (pd.Categorical.from_codes(codes, classes) for codes in (actual, predicted))
    found = confusion(actual_labels, labels, positive=fit.response.event, weights=counts[predicted, actual])
    found.n = rows
    return found
