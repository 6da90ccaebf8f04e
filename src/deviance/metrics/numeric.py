"""Scores of predicted numbers."""

import math
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.metrics.inputs import paired
from deviance.metrics.scores import explained, mean_loss
from deviance.runtime.errors import DevianceError, warn


def rmse(actual: Any, predicted: Any, *, weights: Any = None) -> float:
    """The root mean squared error. `weights` count as repeated rows; rows with a gap are left out, with a warning."""
    return mean_loss(np.square, *_checked(actual, predicted, weights)) ** 0.5


def mae(actual: Any, predicted: Any, *, weights: Any = None) -> float:
    """The mean absolute error. `weights` count as repeated rows; rows with a gap are left out, with a warning."""
    return mean_loss(np.abs, *_checked(actual, predicted, weights))


def r_squared(actual: Any, predicted: Any, *, weights: Any = None) -> float:
    """1 - SSE / SST, which is negative for predictions worse than the mean of `actual`.

    `weights` count as repeated rows; rows with a gap are left out, with a warning.
    """
    truth, guesses, counts = _checked(actual, predicted, weights)
    if math.isnan(value := explained(mean_loss(np.square, truth, guesses, counts), truth, counts)):
        raise DevianceError("actual is constant, so R squared is undefined. Use rmse or mae.")
    return value


def _checked(actual: Any, predicted: Any, weights: Any) -> tuple[Array, Array, Array | None]:
    pairs = paired(actual, predicted, "predicted", weights)
    truth, guesses = pairs.finite("actual"), pairs.finite("predicted")
    for note in pairs.notes:  # a bare number has nowhere else to say so
        warn(note)
    return truth, guesses, pairs.weights
