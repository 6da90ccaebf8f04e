"""Odds and logits of plain numbers, arrays and Series."""

from typing import Any

import numpy as np
from scipy import special

from deviance.runtime.errors import DevianceError


def _numbers(values: Any) -> Any:
    try:
        return values.astype(float) if hasattr(values, "iloc") else np.asarray(values, float)
    except (TypeError, ValueError):
        raise DevianceError(f"Expected numbers, not {values!r:.60}.") from None


def _probabilities(values: Any) -> Any:
    p = _numbers(values)
    plain = np.asarray(p)
    if (wrong := plain[(plain < 0) | (plain > 1)]).size:
        raise DevianceError(f"A probability lies from 0 to 1, but one is {wrong[0]:g}. Divide a percentage by 100.")
    return p


def odds(probability: Any) -> Any:
    """p / (1 - p)."""
    p = _probabilities(probability)
    with np.errstate(divide="ignore"):
        return p / (1 - p)


def logit(probability: Any) -> Any:
    """The log of the odds."""
    return special.logit(_probabilities(probability))


def inverse_logit(log_odds: Any) -> Any:
    """The probability that has these log odds."""
    return special.expit(_numbers(log_odds))


def odds_ratio(probability: Any, other: Any) -> Any:
    """The odds of the first probability over the odds of the second."""
    first, second = odds(probability), odds(other)
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            return first / second
    except ValueError:
        shapes = f"{np.shape(first)} and {np.shape(second)}"
        raise DevianceError(f"The probabilities have shapes {shapes}. Give equally many, or one for all.") from None
