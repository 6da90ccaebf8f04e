"""Whether events happen as often as their probabilities say."""

from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.display.document import Section
from deviance.display.figures.kinds import Drawings
from deviance.display.grids import grids, noted
from deviance.metrics.classes import Outcomes, outcomes
from deviance.metrics.line import calibration_line
from deviance.metrics.ranks import Ranked
from deviance.metrics.result import ByClass, Scored, exact_interval, listed
from deviance.metrics.scores import chance_scores, mean
from deviance.runtime.errors import whole_number
from deviance.runtime.threads import Computing
lazy from deviance.metrics.figures import of_calibration


def calibration(
    actual: Any, probability: Any, *, positive: Any = None, weights: Any = None, bins: int = 10
) -> Calibration | ByClass:
    """The calibration curve in `bins` groups of equal size, its intercept and slope, the Brier score and log loss.

    The event is `positive`, or the class that the probabilities are named after, or else the second. A table with a
    column for each class sets each against the rest. `weights` count as repeated rows.
    """
    bins = whole_number("bins", bins, 1, 10_000)
    return calibration_of(outcomes(actual, probability, "probability", positive, weights, chances=True), bins)


def calibration_of(found: Outcomes, bins: int = 10) -> Calibration | ByClass:
    if found.event is not None:
        return Calibration(found, bins)
    each = {found.classes[code]: Calibration(found.against_rest(code), bins) for code in found.occurring}
    return ByClass("Calibration", found, each, chance_scores(found.actual, found.scores, found.weights))


class Calibration(Scored):
    """`intercept` and `slope` regress the outcome on the log-odds, and are ideally 0 and 1.

    `in_the_large` is the intercept with the slope held at 1. `curve` has the observed share in each group.
    """

    def __init__(self, found: Outcomes, bins: int) -> None:
        assert found.event is not None
        happened, chances, weights = found.happened, found.scores, found.weights
        with Computing():
            line, notes = calibration_line(happened, chances, weights)
        scores = {
            **line,
            **chance_scores(happened, np.array([1 - chances, chances]), weights),
            "mean_predicted": mean(chances, weights),
            "mean_observed": mean(happened, weights),
        }
        super().__init__(scores, len(chances), found.classes[found.event], [*found.notes, *notes])
        self.curve = _curve(happened, chances, weights, bins)

    def _drawings(self) -> Drawings:
        return of_calibration(lambda: self)

    def _sections(self) -> list[Section]:
        curve = grids("Observed share by predicted probability, with 95% limits:", self.curve, rest="curve")
        return [self._heading("Calibration"), *curve, listed(self.scores.round(12)), *noted(self.notes)]


def _curve(happened: Array, chances: Array, weights: Array | None, bins: int) -> pd.DataFrame:
    """Equal probabilities stay together, in the group where the middle of their run falls."""
    ranked = Ranked.of(chances, np.ones(len(chances), bool), weights)
    places = np.floor((ranked.before[1:] + ranked.before[:-1]) * bins / (2 * ranked.total))
    groups = ranked.values[1:][places[1:] > places[:-1]].searchsorted(chances, "right")
    expected = np.bincount(groups, chances if weights is None else chances * weights)
    misses, hits = np.bincount(2 * groups + happened, weights, 2 * len(expected)).reshape(-1, 2).T
    sizes, (lower, upper) = hits + misses, exact_interval(hits, misses)
    columns = {"n": sizes, "predicted": expected / sizes, "observed": hits / sizes, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, pd.RangeIndex(1, len(sizes) + 1, name="group"))
