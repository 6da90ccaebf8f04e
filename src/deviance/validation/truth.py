"""What really happened in a table's rows, beside what a fit predicts for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, gaps_in, label
from deviance.data.table import Table
from deviance.design.bases import Scaling
from deviance.design.blueprint import as_weights, conformed
from deviance.design.expressions import Scope, columns_in
from deviance.fitting.base import BaseFit
from deviance.fitting.predict import class_codes, for_every_row
from deviance.formula import nodes
from deviance.metrics.evaluation import Evaluation, evaluation_of_classes, evaluation_of_numbers
from deviance.metrics.line import calibration_line
from deviance.metrics.scores import class_scores, number_scores
from deviance.runtime.errors import DevianceError


@dataclass(frozen=True, eq=False)
class Truth:
    fit: BaseFit  # whose classes, event and threshold the scores use
    classes: tuple[Any, ...]  # the fit's, then any that only this table has
    values: Array  # numbers, codes of classes, or a row of counts for each class
    weights: Array | None
    known: Array  # the rows that have a response and some weight
    with_optimism: bool = False  # for the bootstrap, whose scores of two classes include the calibration line too

    @property
    def event(self) -> int | None:
        return self.fit.response.event_code if len(self.classes) == 2 else None

    def predictions(self, fit: BaseFit, table: Table, unseen: str) -> Array:
        """A number for each row, or a probability for each class and row; NaN where the fit cannot score."""
        means = for_every_row(fit, table, unseen, lambda rows: fit.means(rows, table.size))
        if not self.classes:
            return self._in_own_units(fit, means)
        position = {label(each): at for at, each in enumerate(self.classes)}
        own = [position.get(label(fit.response.classes[k]), -1) for k in fit.response.order]
        if min(own) < 0:
            raise DevianceError(f"The classes of {fit.response_name} depend on the rows. Make the response a column.")
        chances = np.zeros((len(self.classes), table.size))  # a class that its training lacked is never predicted
        chances[own] = means if means.ndim == 2 else (1 - means, means)
        chances[:, np.isnan(chances[own[-1]])] = np.nan
        return np.clip(chances, 0, 1, chances)  # a log or identity link can leave the range

    def _in_own_units(self, fit: BaseFit, means: Array) -> Array:
        """A response such as `scale(y)` has another centre and unit in each resample."""
        response = fit.blueprint.terms.response
        assert response is not None
        for part in nodes.walk(response):
            theirs, ours = (each.blueprint.states.get(part.text) for each in (fit, self.fit))
            if isinstance(theirs, Scaling) and isinstance(ours, Scaling) and theirs != ours:
                if part != response:
                    raise DevianceError(f"{fit.response_name} depends on the rows. Make the response a column.")
                return (means * theirs.scales[0] + theirs.centres[0] - ours.centres[0]) / ours.scales[0]
        return means

    def scorable(self, rows: Array, predictions: Array) -> Array:
        return self.known[rows] & ~np.isnan(np.atleast_2d(predictions)[0])

    def predicted(self, chances: Array) -> Array:
        """Codes of classes."""
        return class_codes(self.fit, chances[self.fit.response.order])

    def arrays(self, rows: Array, predictions: Array) -> tuple[Array, Array, Array | None]:
        """Actual values, predictions and weights, with a count of a class as a weighted row."""
        weights = None if self.weights is None else self.weights[rows]
        if self.values.ndim == 1:
            return self.values[rows], predictions, weights
        counts = self.values[:, rows] * (1 if weights is None else weights)
        codes, at = np.nonzero(counts)
        return codes, predictions[:, at], counts[codes, at]

    def weight_of(self, rows: Array) -> float:
        cases = np.ones(len(rows)) if self.values.ndim == 1 else self.values[:, rows].sum(axis=0)
        return float(cases.sum() if self.weights is None else cases @ self.weights[rows])

    def scores(self, rows: Array, predictions: Array) -> dict[str, float]:
        """Of scorable rows."""
        actual, predictions, weights = self.arrays(rows, predictions)
        if not self.classes:
            return number_scores(actual, predictions, weights)
        scores = class_scores(actual, self.predicted(predictions), predictions, self.event, weights)
        if self.with_optimism and self.event is not None:
            line = calibration_line(actual == self.event, predictions[self.event], weights)[0]
            scores |= {f"calibration_{k}": line[k] if np.isfinite(line[k]) else np.nan for k in ("intercept", "slope")}
        return scores

    def scores_among(self, everyone: Array, rows: Array | None = None) -> dict[str, float]:
        """Of whichever of these rows are scorable, by default all, given a prediction for each row of the table."""
        rows = np.arange(len(self.known)) if rows is None else rows
        rows = rows[self.scorable(rows, everyone[..., rows])]
        return self.scores(rows, everyone[..., rows])

    def evaluation(self, rows: Array, predictions: Array, notes: list[str], kept: Array | None = None) -> Evaluation:
        actual, predictions, weights = self.arrays(rows, predictions)
        if not self.classes:
            return evaluation_of_numbers(actual, predictions, weights, notes)
        predicted = self.predicted(predictions)
        return evaluation_of_classes(actual, predicted, predictions, self.classes, self.event, weights, notes, kept)


def truth_of(fit: BaseFit, table: Table, weights: str | None) -> Truth:
    column = _response(fit, table)
    known, classes = ~gaps_in(column), fit.response.classes
    if fit.response.kind == "classes":
        classes, values = _class_codes(fit, as_factor(column))
    else:
        assert isinstance(column, Numbers)
        values = column.floats() if classes else column.floats().reshape(-1)
        wrong = np.atleast_2d(np.isinf(values) | ((values < 0) & bool(classes))).any(axis=0)
        if wrong.any():
            place = table.row_name(int(wrong.argmax()))
            raise DevianceError(f"{fit.response_name} is impossible in {place}. Correct it or mark it as a gap.")
        known &= values.sum(axis=0) > 0 if classes else True
    if weights is None:
        return Truth(fit, classes, values, None, known)
    sizes = as_weights(table.column(weights), weights)
    if (wrong := (sizes < 0) | np.isinf(sizes)).any():
        raise DevianceError(f"The weight in {table.row_name(int(wrong.argmax()))} is negative or infinite. Correct it.")
    return Truth(fit, classes, values, sizes, known & (sizes > 0))


def _response(fit: BaseFit, table: Table) -> Column:
    blueprint, node = fit.blueprint, fit.blueprint.terms.response
    assert node is not None
    for name in columns_in(node, blueprint.kinds):
        table.require(name)

    def column(name: str) -> Column:
        return conformed(table.column(name), blueprint.kinds[name], name, "error")

    return Scope(column, blueprint.kinds, blueprint.states).variable(node)


def _class_codes(fit: BaseFit, factor: Factor) -> tuple[tuple[Any, ...], Array]:
    classes = fit.response.classes
    found = zip(factor.levels, factor.positions_in(list(map(label, classes))), factor.counts(), strict=True)
    classes += tuple({label(level): level for level, at, count in found if at < 0 and count}.values())
    return classes, factor.looked_up(factor.positions_in(list(map(label, classes))), -1, np.intp)
