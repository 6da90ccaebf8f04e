"""Predictions with standard errors and intervals."""

from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, label
from deviance.data.table import GIVEN_WEIGHTS, Table, with_array
from deviance.design.blueprint import as_weights
from deviance.fitting.fit import Fit
from deviance.fitting.predict import for_every_row
from deviance.fitting.scored import Scored, with_warnings
from deviance.inference import wald
from deviance.inference.influence import dense_width
from deviance.runtime.errors import DevianceError, check_choice
from deviance.solve.multinomial import log_chance_variances, predictor_covariances

STATISTICS = ("fit", "se", "lower", "upper")


def predict_intervals(
    fit: Fit, table: Table, type: str, unseen: str, interval: str, level: float, weights: Any = None
) -> pd.DataFrame:
    check_choice("interval", interval, ("confidence", "prediction"))
    check_choice("With an interval, type", type, ("response", "link"))
    critical = wald.critical_value(fit, level)
    noise = _new_row_variance(fit, table, weights) if interval == "prediction" else None

    def statistics(part: Scored) -> Array:
        covariances = predictor_covariances(part.block, fit.basis_covariance)
        if fit.family.leading and type == "response":
            return _of_chances(part, covariances, critical)
        eta = np.atleast_2d(part.link)
        se = np.where(np.isfinite(eta), np.sqrt(np.einsum("kkn->kn", covariances)), np.nan)
        reach = critical * (se if noise is None else np.sqrt(se**2 + noise[part.rows.numbers]))
        return np.array([eta, se, eta - reach, eta + reach]) if type == "link" else _of_means(fit, eta, se, reach)

    working = dense_width(fit) * len(fit.response.classes or "1")
    values = for_every_row(fit, table, unseen, lambda rows: with_warnings(fit, rows, table.size, statistics, working))
    if values.shape[1] == 1 or len(fit.response.classes) == 2:
        return pd.DataFrame(values[:, -1].T, table.index, list(STATISTICS))
    classes = fit.response.modelled if type == "link" else list(fit.response.classes)
    values = values if type == "link" else values[:, np.argsort(fit.response.order)]
    names = [*classes, *(f"{label(each)}:{name}" for name in STATISTICS[1:] for each in classes)]
    return pd.DataFrame(values.reshape(len(names), -1).T, table.index, names)


def _of_means(fit: Fit, eta: Array, se: Array, reach: Array) -> Array:
    """Limits are taken on the link scale, so they stay within the family's range."""
    family = fit.family
    low, high = (np.minimum(family.bounds[0], eta), np.maximum(family.bounds[1], eta))
    if family.link.name == "inverse":  # the mean is unbounded once the interval reaches 0
        low, high = np.where(eta > 0, 0.0, -np.inf), np.where(eta > 0, np.inf, -0.0)
    ends = family.mean(np.clip([eta - reach, eta + reach], low, high))
    return np.array([family.mean(eta), se * np.abs(family.link.slope(eta)), ends.min(axis=0), ends.max(axis=0)])


def _of_chances(part: Scored, covariances: Array, critical: float) -> Array:
    """Limits are taken on the logit of each class's probability."""
    logs = part.log_chances
    chances, others = np.exp(logs), -np.expm1(logs)
    spread = np.sqrt(np.maximum(log_chance_variances(chances, covariances), 0))
    spread[np.isneginf(logs) | (np.isfinite(logs).sum(axis=0) == 1)] = np.nan
    logit, reach = logs - np.log(others), np.where(others > 1e-7, critical * spread / others, 0 * spread)
    return np.array(
        [chances, chances * spread, *part.fit.family.link.inverse(np.array([logit - reach, logit + reach]))]
    )


def _new_row_variance(fit: Fit, table: Table, weights: Any) -> Array:
    if not fit.family.is_least_squares:
        raise DevianceError('Prediction intervals need a linear model. Use interval="confidence" for the mean.')
    name = fit.recipe.weights if weights is None else weights
    if name is None:
        return np.full(table.size, fit.dispersion)
    if not isinstance(name, str):
        name, table = GIVEN_WEIGHTS, with_array(table, GIVEN_WEIGHTS, name if np.ndim(name) else [name] * table.size)
    elif weights is None and name not in table.names:
        raise DevianceError(
            "The model is weighted, so a prediction interval needs each new row's weight: pass weights=."
        )
    values = as_weights(table.column(name), name)
    if (values < 0).any():
        raise DevianceError("Weights cannot be negative.")
    with np.errstate(divide="ignore"):
        return fit.dispersion / values
