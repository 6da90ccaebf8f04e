"""Wald statistics and intervals, and the overall statistics of a linear model."""

import math
import numbers

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array
from deviance.fitting.fit import Fit
from deviance.runtime.errors import DevianceError


def standard_errors(fit: Fit) -> Array:
    return np.sqrt(fit.covariance.diagonal())


def coefficient_table(fit: Fit) -> pd.DataFrame:
    se = standard_errors(fit)
    with np.errstate(all="ignore"):
        statistic = fit.coefficients / se
    tail = special.stdtr(fit.df_residual, -np.abs(statistic)) if uses_t(fit) else special.ndtr(-np.abs(statistic))
    columns = {"estimate": fit.coefficients, "se": se, "statistic": statistic, "p": 2 * tail}
    return pd.DataFrame(columns, fit.index)


def uses_t(fit: Fit) -> bool:
    return fit.family.estimates_dispersion


def check_level(level: float) -> None:
    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise DevianceError(f"The level must lie between 0 and 1, such as 0.95, not {level!r}.")


def critical_value(fit: Fit, level: float) -> float:
    """From t for `lm` and the normal otherwise, as R's `confint.lm` and `confint.default` have it."""
    check_level(level)
    tail = (1 - level) / 2
    return -float(special.stdtrit(fit.df_residual, tail) if fit.recipe.fitter == "lm" else special.ndtri(tail))


def intervals(fit: Fit, level: float) -> pd.DataFrame:
    reach = critical_value(fit, level) * standard_errors(fit)
    return pd.DataFrame({"lower": fit.coefficients - reach, "upper": fit.coefficients + reach}, fit.index)


def linear_statistics(fit: Fit) -> dict[str, float]:
    """With an offset, they describe the response less the offset."""
    if not fit.family.is_least_squares:
        raise DevianceError("Sigma, R-squared and F belong to linear models. Use the deviance or the AIC.")
    residual, total = fit.estimates.deviance, fit.estimates.null_deviance
    df_model = fit.df_null - fit.df_residual
    explained = max(total - residual, 0.0) if df_model else 0.0
    with np.errstate(all="ignore"):
        r_squared = float(np.float64(explained) / total) if df_model else 0.0
        f = float(np.float64(explained) / df_model / fit.dispersion)
        adjusted = float(1 - (1 - r_squared) * np.float64(fit.df_null) / fit.df_residual)
    return {
        "sigma": math.sqrt(fit.dispersion),
        "r_squared": r_squared,
        "adj_r_squared": adjusted if fit.df_residual else math.nan,
        "f_statistic": f,
        "f_df": df_model,
        "f_p": float(special.fdtrc(df_model, fit.df_residual, f)),
    }
