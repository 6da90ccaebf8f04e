"""Wald statistics and intervals, and the overall statistics of a linear model."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array
from deviance.fitting.fit import Fit
from deviance.runtime.errors import DevianceError, check_level, listing


def standard_errors(fit: Fit) -> Array:
    return np.sqrt(np.maximum(fit.covariance.diagonal(), 0))


def coefficient_table(fit: Fit) -> pd.DataFrame:
    return pd.DataFrame(tested(fit, fit.coefficients, standard_errors(fit)), fit.index)


def tested(fit: Fit, estimate: Array, se: Array) -> dict[str, Array]:
    with np.errstate(all="ignore"):
        statistic = estimate / se
    tail = special.stdtr(fit.df_residual, -np.abs(statistic)) if uses_t(fit) else special.ndtr(-np.abs(statistic))
    return {"estimate": estimate, "se": se, "statistic": statistic, "p": 2 * tail}


def joint(fit: Fit, indices: Sequence[int]) -> tuple[float, int]:
    """Wald's chi-square that these coefficients are all 0, and how many of them are not aliased."""
    if separated := [fit.names[index] for index in indices if fit.separated[index]]:
        raise DevianceError(
            f'A Wald test needs finite estimates, but {listing(separated)} is separated. Use method="lr".'
        )
    if not (chosen := [index for index in indices if not fit.aliased[index]]):
        raise DevianceError(f"There is nothing to test: {listing(fit.names[index] for index in indices)} is aliased.")
    if not np.isfinite(fit.basis_covariance).all():
        raise DevianceError("A Wald test needs standard errors, and the model has none. See its notes.")
    # An orthonormal basis for the hypothesis keeps the digits of nearly collinear coefficients.
    scales = np.sqrt(fit.estimates.covariance.diagonal())
    scales[scales == 0] = 1
    span = np.linalg.qr((fit.functions[chosen] * scales).T)[0].T / scales
    sizes, directions = np.linalg.eigh(span @ fit.basis_covariance @ span.T)
    if sizes[0] <= 1e-13 * sizes[-1]:
        raise DevianceError(
            f"The covariance is too poor to test {len(chosen)} coefficients at once, as with too few clusters."
        )
    return float(((span @ fit.estimates.coefficients.ravel() @ directions) ** 2 / sizes).sum()), len(chosen)


def uses_t(fit: Fit) -> bool:
    return fit.family.estimates_dispersion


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
    if fit.robust is not None and df_model:
        try:
            f = joint(fit, range(fit.blueprint.layout.intercept, len(fit.names)))[0] / df_model
        except DevianceError:  # too few clusters
            f = math.nan
    return {
        "sigma": math.sqrt(fit.dispersion),
        "r_squared": r_squared,
        "adj_r_squared": adjusted if fit.df_residual else math.nan,
        "f_statistic": f,
        "f_df": df_model,
        "f_p": float(special.fdtrc(df_model, fit.df_residual, f)),
    }


def pseudo_r_squared(fit: Fit) -> dict[str, float]:
    """McFadden's and Nagelkerke's, from the likelihood without any penalty."""
    if fit.family.estimates_dispersion:
        raise DevianceError("McFadden's and Nagelkerke's R-squared need a binomial, multinomial or Poisson likelihood.")
    estimates = fit.estimates
    gain = np.float64(estimates.null_deviance - estimates.deviance) / 2
    null = estimates.loglik - gain
    with np.errstate(all="ignore"):
        nagelkerke = np.expm1(-2 * gain / estimates.weight) / np.expm1(2 * null / estimates.weight)
        figures = {"mcfadden_r_squared": float(-gain / null), "nagelkerke_r_squared": float(nagelkerke)}
    return figures if math.isfinite(null) else dict.fromkeys(figures, math.nan)
