"""Scores of predicted numbers."""

import math
import sys
from typing import Any

from deviance.metrics.inputs import paired
from deviance.metrics.scores import number_scores
from deviance.runtime.errors import DevianceError, warn


def rmse(actual: Any, predicted: Any, *, weights: Any = None) -> float:
    """The root mean squared error. `weights` count as repeated rows; rows with a gap are left out, with a warning."""
    return _scores(actual, predicted, weights)["rmse"]


def mae(actual: Any, predicted: Any, *, weights: Any = None) -> float:
    """The mean absolute error. `weights` count as repeated rows; rows with a gap are left out, with a warning."""
    return _scores(actual, predicted, weights)["mae"]


def r_squared(actual: Any, predicted: Any, *, weights: Any = None) -> float:
    """1 - SSE / SST, which is negative for predictions worse than the mean of `actual`.

    `weights` count as repeated rows; rows with a gap are left out, with a warning.
    """
    if math.isnan(value := _scores(actual, predicted, weights)["r_squared"]):
        raise DevianceError("actual is constant, so R squared is undefined. Use rmse or mae.")
    return value


def _scores(actual: Any, predicted: Any, weights: Any) -> dict[str, float]:
    pairs, most = paired(actual, predicted, "predicted", weights), sys.float_info.max
    rule = "it must be finite. Correct it or mark it as a gap."
    truth, guesses = (pairs.checked(name, -most, most, rule) for name in ("actual", "predicted"))
    for note in pairs.notes:  # a bare number has nowhere else to say so
        warn(note)
    return number_scores(truth, guesses, pairs.weights)
