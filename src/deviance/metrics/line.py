"""The calibration line: a logistic regression of outcomes on their predicted log-odds."""

import math

import numpy as np

from deviance.data.columns import Array
from deviance.metrics.ranks import on_threads
from deviance.metrics.scores import mean
from deviance.runtime.errors import counted

_MOST_STEPS = 200
_RUN = 1 << 15  # rows, so that temporaries stay in the cache


def calibration_line(happened: Array, chances: Array, weights: Array | None) -> tuple[dict[str, float], list[str]]:
    """The intercept and slope, the intercept with the slope held at 1, and notes."""
    line, notes = dict.fromkeys(("intercept", "slope", "in_the_large"), math.nan), []
    if (certain := (chances == 0) | (chances == 1)).any():
        notes.append(
            f"The intercept and slope leave out {counted(int(certain.sum()), 'row')} with a probability of exactly 0 "
            f"or 1, wrong in {np.count_nonzero(certain & (chances != happened)):,}."
        )
        happened, chances = happened[~certain], chances[~certain]
        weights = None if weights is None else weights[~certain]
    if happened.all() or not happened.any():
        return line, [*notes, "There is no intercept or slope without uncertain rows of both classes."]
    x = np.log(chances / (1 - chances))
    events, others = x.compress(happened), x.compress(~happened)
    low, high, centre = min(events.min(), others.min()), max(events.max(), others.max()), mean(x, weights)
    is_flat = high - low <= 1e-12 * max(-low, high, 1)
    spread = 1.0 if is_flat else float(x.std())
    rows = _Rows(happened, (x - centre) / spread, weights)
    null = math.log(mean(happened, weights)) - math.log(mean(~happened, weights))
    held = rows.fitted([null, spread], free=1)
    line["in_the_large"] = held[0] - centre
    if is_flat:
        return line, [*notes, "There is no slope, because the probabilities are all the same."]
    if (rising := events.min() >= others.max()) or events.max() <= others.min():
        line["slope"] = math.inf if rising else -math.inf
        return line, [*notes, "The slope is infinite, because the probabilities separate the classes."]
    start = held if rows.sums(held)[0] < rows.sums(np.array([null, 0]))[0] else [null, 0]
    level, slope = rows.fitted(start, free=2)
    return line | {"intercept": level - slope * centre / spread, "slope": slope / spread}, notes


class _Rows:
    """Outcomes beside one column, for a model with a level and a slope."""

    def __init__(self, happened: Array, x: Array, weights: Array | None) -> None:
        self.happened, self.x, self.weights = happened, x, weights

    def fitted(self, start: Array | list[float], free: int) -> Array:
        """Newton's method in the first `free` coefficients, for a maximum known to be finite; NaN if not reached."""
        estimates = np.array(start, float)
        sums = self.sums(estimates)
        for _ in range(_MOST_STEPS):
            step, information = np.zeros(2), sums[[[3, 4], [4, 5]]]
            step[:free] = np.linalg.lstsq(information[:free, :free], sums[1 : 1 + free], rcond=0)[0]
            if (size := np.abs(step).max() / (1 + np.abs(estimates[:free]).max())) < 1e-8:
                return estimates + step
            step /= max(size / 10, 1)  # where the likelihood is flat, a full step is astronomical
            while (trial := self.sums(estimates + step))[0] > sums[0] * (1 + 1e-12):
                step /= 2
            estimates, sums = estimates + step, trial
        return np.full(2, np.nan)

    def sums(self, estimates: Array) -> Array:
        """The loss, the two scores and the three parts of the information, from one exponential for each row."""

        def of_run(start: int) -> list[float]:
            run = slice(start, start + _RUN)
            x, signs = self.x[run], 2.0 * self.happened[run] - 1
            margins = signs * (estimates[0] + estimates[1] * x)
            odds = np.exp(-np.abs(margins))
            likelier = 1 / (1 + odds)
            loss = np.log1p(odds) - np.minimum(margins, 0)
            score, curvature = signs * likelier * np.maximum(odds, margins < 0), odds * likelier * likelier
            if self.weights is not None:
                loss, score, curvature = (each * self.weights[run] for each in (loss, score, curvature))
            return [loss.sum(), score.sum(), score @ x, curvature.sum(), curvature @ x, (curvature * x) @ x]

        return np.sum(on_threads(of_run, range(0, len(self.x), _RUN), len(self.x)), axis=0)
