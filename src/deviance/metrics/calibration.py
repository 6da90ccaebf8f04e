"""Whether events happen as often as their probabilities say."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array
from deviance.display.document import Section
from deviance.display.figures.kinds import Drawings
from deviance.display.grids import grids, noted
from deviance.metrics.classes import Outcomes, outcomes
from deviance.metrics.ranks import Ranked
from deviance.metrics.result import ByClass, Scored, exact_interval, listed
from deviance.metrics.scores import chance_scores, mean
from deviance.runtime.errors import counted, whole_number
from deviance.runtime.threads import Computing

_MOST_STEPS = 200


def calibration(
    actual: Any, probability: Any, *, positive: Any = None, weights: Any = None, bins: int = 10
) -> "Calibration | ByClass":
    """The calibration curve in `bins` groups of equal size, its intercept and slope, the Brier score and log loss.

    The event is `positive`, or the class that the probabilities are named after, or else the second. A table with a
    column for each class sets each against the rest. `weights` count as repeated rows.
    """
    bins = whole_number("bins", bins, 1, 10_000)
    return calibration_of(outcomes(actual, probability, "probability", positive, weights, chances=True), bins)


def calibration_of(found: Outcomes, bins: int = 10) -> "Calibration | ByClass":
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
        counts = np.ones(len(chances)) if weights is None else weights
        with Computing():
            line, notes = calibration_line(happened, chances, counts)
        scores = {
            **line,
            **chance_scores(happened, np.array([1 - chances, chances]), weights),
            "mean_predicted": mean(chances, weights),
            "mean_observed": mean(happened, weights),
        }
        super().__init__(scores, len(chances), found.classes[found.event], [*found.notes, *notes])
        self.curve = _curve(happened, chances, weights, bins)

    def _drawings(self) -> Drawings:
        from deviance.metrics.figures import of_calibration

        return of_calibration(lambda: self)

    def _sections(self) -> list[Section]:
        curve = grids("Observed share by predicted probability, with 95% limits:", self.curve, rest="curve")
        return [self._heading("Calibration"), *curve, listed(self.scores.round(12)), *noted(self.notes)]


def _curve(happened: Array, chances: Array, weights: Array | None, bins: int) -> pd.DataFrame:
    """Equal probabilities stay together, in the group where the middle of their run falls."""
    ranked = Ranked.of(chances, np.ones(len(chances), bool), weights)
    places = np.floor((ranked.before[1:] + ranked.before[:-1]) * bins / (2 * ranked.total))
    groups = ranked.values[1:][places[1:] > places[:-1]].searchsorted(chances, "right")
    counts = 1.0 if weights is None else weights
    hits, misses, expected = (np.bincount(groups, each * counts) for each in (happened, ~happened, chances))
    sizes, (lower, upper) = np.bincount(groups, weights), exact_interval(hits, misses)
    columns = {"n": sizes, "predicted": expected / sizes, "observed": hits / sizes, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, pd.RangeIndex(1, len(sizes) + 1, name="group"))


def calibration_line(happened: Array, chances: Array, weights: Array) -> tuple[dict[str, float], list[str]]:
    line, notes = dict.fromkeys(("intercept", "slope", "in_the_large"), math.nan), []
    if (certain := (chances == 0) | (chances == 1)).any():
        notes.append(
            f"The intercept and slope leave out {counted(int(certain.sum()), 'row')} with a probability of exactly 0 "
            f"or 1, wrong in {np.count_nonzero(certain & (chances != happened)):,}."
        )
    y, x, weights = happened[~certain], special.logit(chances[~certain]), weights[~certain]
    if y.all() or not y.any():
        return line, [*notes, "There is no intercept or slope without uncertain rows of both classes."]
    ones, start = np.ones(len(x)), special.logit(mean(y, weights))
    line["in_the_large"] = _logistic(y, ones[None], x, weights, [start - mean(x, weights)])[0]
    if np.ptp(x) <= 1e-12 * max(np.abs(x).max(), 1):
        return line, [*notes, "There is no slope, because the probabilities are all the same."]
    if (rising := x[y].min() >= x[~y].max()) or x[y].max() <= x[~y].min():
        line["slope"] = math.inf if rising else -math.inf
        return line, [*notes, "The slope is infinite, because the probabilities separate the classes."]
    centre, spread = x.mean(), x.std()
    level, slope = _logistic(y, np.array([ones, (x - centre) / spread]), 0, weights, [start, 0])
    return line | {"intercept": level - slope * centre / spread, "slope": slope / spread}, notes


def _logistic(y: Array, columns: Array, offset: Any, weights: Array, start: list[float]) -> Array:
    """Newton's method for a maximum that is known to be finite; NaN if it is not reached."""
    signs, estimates = np.where(y, 1.0, -1.0), np.array(start, float)

    def margins_and_loss(coefficients: Array) -> tuple[Array, float]:
        margins = signs * (coefficients @ columns + offset)
        return margins, -float(weights @ special.log_expit(margins))

    margins, loss = margins_and_loss(estimates)
    for _ in range(_MOST_STEPS):
        wrong = special.expit(-margins)
        information = (columns * (weights * wrong * special.expit(margins))) @ columns.T
        step = np.linalg.lstsq(information, columns @ (weights * signs * wrong), rcond=0)[0]
        if (size := np.abs(step).max() / (1 + np.abs(estimates).max())) < 1e-8:
            return estimates + step
        step /= max(size / 10, 1)  # where the likelihood is flat, a full step is astronomical
        while (trial := margins_and_loss(estimates + step))[1] > loss * (1 + 1e-12):
            step /= 2
        estimates, (margins, loss) = estimates + step, trial
    return np.full(len(start), np.nan)
