"""Fitted values and residuals, computed on demand from the training rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.quantiles import quantiles
from deviance.fitting.fit import Fit
from deviance.fitting.predict import labelled
from deviance.fitting.scored import Scored, gathered
from deviance.fitting.training import outcome_of, scored_training
from deviance.runtime.errors import check_choice
from deviance.runtime.threads import Computing
from deviance.solve.family import x_times
from deviance.solve.multinomial import Multinomial


def by_training_row(fit: Fit, value: Callable[[Scored], Array]) -> tuple[Array, pd.Index]:
    with Computing():
        positions, values = gathered(scored_training(fit, weightless=True), value)
    return values, fit.training_table.index_at(positions)


def fitted(fit: Fit) -> pd.Series | pd.DataFrame:
    return labelled(fit, *by_training_row(fit, lambda part: part.mean))


def residuals(fit: Fit, type: str | None) -> pd.Series | pd.DataFrame:
    if type is None:
        type = "response" if fit.recipe.fitter == "lm" or fit.family.leading else "deviance"
    check_choice("type", type, ("deviance", "pearson", "response", *(() if fit.family.leading else ("working",))))
    values, index = by_training_row(fit, lambda part: residuals_of(part, type))
    result = labelled(fit, values, index)
    return result.rename(type) if isinstance(result, pd.Series) else result


def residuals_of(part: Scored, type: str) -> Array:
    family, outcome = part.fit.family, outcome_of(part)
    root_weights = 1.0 if outcome.weights is None else np.sqrt(outcome.weights)
    if isinstance(family, Multinomial):
        return _class_residuals(family.shares(outcome.values), part.log_chances, root_weights, type)
    y, eta = outcome.values, part.link
    match type:
        case "response":
            return y - family.mean(eta)
        case "pearson":
            return root_weights * family.pearson(y, eta)
        case "deviance":
            return np.sign(y - family.mean(eta)) * root_weights * np.sqrt(np.maximum(family.deviances(y, eta), 0))
    if family.link.tails is not None and family.name.endswith("binomial"):  # accurate where the mean rounds to 1
        _, _, up, down = family.link.tails(np.clip(eta, -1e8, 1e8))
        return x_times(y, 1 / down) - x_times(1 - y, 1 / up)
    eta = np.nan_to_num(eta, nan=np.nan, neginf=-700)
    return (y - family.mean(eta)) / family.link.slope(eta)


def _class_residuals(shares: Array, log_chances: Array, root_weights: Array | float, type: str) -> Array:
    differences = shares - np.exp(log_chances)
    if type == "response":
        return differences
    if type == "pearson":
        return root_weights * x_times(differences, np.exp(-log_chances / 2))
    deviances = 2 * x_times(shares, np.log(shares * 1.0) - log_chances).sum(axis=0)
    return root_weights * np.sqrt(np.maximum(deviances, 0))


def quartiles(fit: Fit) -> tuple[float, ...]:
    """Of the weighted residuals, from least to greatest, as R's summary of `lm` shows them."""
    with Computing():
        values = scored_training(fit, weightless=True).view(lambda part: [residuals_of(part, "pearson")])
        return tuple(quantiles(values, [0, 0.25, 0.5, 0.75, 1])[0].tolist())
