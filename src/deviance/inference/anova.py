"""Tables of tests: `anova` and `drop1`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from deviance.data.columns import Array
from deviance.fitting.fit import Fit
from deviance.inference import nesting
from deviance.inference.printing import TestTable
from deviance.inference.tests import tested_rise, uses_f, without


def _labelled(columns: dict[str, Any], index: Sequence[Any], use_f: bool) -> pd.DataFrame:
    table = TestTable(columns, list(index))
    table.columns.name = "F test" if use_f else "Chi-square test"
    return table


def sequential(fit: Fit, test: str | None) -> pd.DataFrame:
    """Each term added to those before it."""
    use_f, labels = uses_f(fit, test), fit.blueprint.terms.labels
    if fit.family.is_least_squares and fit.rank:
        gains, df = _sums_of_squares(fit)
        rises, dfs = (np.append(np.cumsum(each[::-1])[::-1], 0) for each in (gains, df))
    else:
        rises, dfs = np.array([*without(fit, [range(t, len(labels)) for t in range(len(labels))]), (0.0, 0)]).T
        with np.errstate(invalid="ignore"):
            gains, df = np.maximum(-np.diff(rises), 0), -np.diff(dfs)
    statistic, p = tested_rise(fit, gains, df, use_f)
    deviance = fit.estimates.deviance
    if fit.recipe.fitter == "lm":
        squares, df = np.append(gains, deviance), np.append(df, fit.df_residual)
        columns = {"df": df.astype(int), "sum_sq": squares, "mean_sq": squares / np.where(df > 0, df, np.nan)}
        columns |= {"statistic": np.append(statistic, np.nan), "p": np.append(p, np.nan)}
        return _labelled(columns, [*labels, "Residuals"], use_f)
    changes = np.pad([df, gains, statistic, p], [(0, 0), (1, 0)], constant_values=np.nan)
    return _deviance_table(changes, fit.df_residual + dfs, deviance + rises, ["NULL", *labels], use_f)


def _sums_of_squares(fit: Fit) -> tuple[Array, Array]:
    """What each term adds, and its rank. One triangular factor gives all, as the basis keeps the columns' order."""
    estimates, layout = fit.estimates, fit.blueprint.layout
    root = np.linalg.cholesky(estimates.covariance[::-1, ::-1])
    squares = solve_triangular(root, estimates.coefficients[::-1], lower=True)[::-1] ** 2
    terms = np.searchsorted([span.start for span in layout.spans], estimates.basis.kept, "right")  # 0 is the intercept
    count = len(layout.spans) + 1
    return np.bincount(terms, squares, count)[1:], np.bincount(terms, minlength=count)[1:].astype(float)


def _deviance_table(changes: Any, df_residual: Any, deviances: Any, index: Sequence[Any], use_f: bool) -> pd.DataFrame:
    df, deviance, statistic, p = changes
    columns = {
        "df": df,
        "deviance": deviance,
        "df_residual": np.array(df_residual, int),
        "residual_deviance": deviances,
    }
    return _labelled(columns | {"statistic": statistic, "p": p}, index, use_f)


def anova(fits: Sequence[Fit], test: str | None) -> pd.DataFrame:
    if len(fits) == 1:
        return sequential(fits[0], test)
    largest = max(fits, key=lambda fit: fit.rank)
    use_f = max(uses_f(fit, test) for fit in fits)
    for first, second in pairwise(fits):
        nesting.check(*sorted((first, second), key=lambda fit: fit.rank))
    deviances = np.array([fit.estimates.deviance for fit in fits])
    if largest.is_penalised:
        dropped = [nesting.extra_terms(fit, largest) for fit in fits]
        rises = [without(largest, [terms])[0][0] if terms else 0.0 for terms in dropped]
        deviances = largest.estimates.deviance + np.array(rises)
    df_residual = [fit.df_residual for fit in fits]
    df, gains = -np.diff(df_residual), -np.diff(deviances)
    changes = np.pad([df, gains, *tested_rise(largest, gains, df, use_f)], [(0, 0), (1, 0)], constant_values=np.nan)
    return _deviance_table(changes, df_residual, deviances, [fit.recipe.formula for fit in fits], use_f)


def droppable(fit: Fit) -> list[int]:
    """The terms that no other contains."""
    terms = [frozenset(term) for term in fit.blueprint.terms.terms]
    interactions = [term for term in terms if len(term) > 1]
    return [at for at, term in enumerate(terms) if not any(term < other for other in interactions)]


def drop1(fit: Fit, test: str | None) -> pd.DataFrame:
    use_f, terms, deviance = uses_f(fit, test), droppable(fit), fit.estimates.deviance
    rises, df = np.array([(0.0, 0), *without(fit, [[term] for term in terms])]).T
    # R's drop1 scales F by the mean deviance, where its anova uses the Pearson dispersion.
    scale = deviance / fit.df_residual if use_f and fit.df_residual else None
    statistic, p = tested_rise(fit, rises, df, use_f, scale)
    columns = {"df": np.append(np.nan, df[1:]), "deviance": deviance + rises}
    if not fit.family.is_quasi and not fit.is_penalised:
        columns["aic"] = _aic_without(fit, rises, df)
    index = ["<none>", *(fit.blueprint.terms.labels[term] for term in terms)]
    return _labelled(columns | {"statistic": statistic, "p": p}, index, use_f)


def _aic_without(fit: Fit, rises: Any, df: Any) -> Any:
    """As R's drop1 has it, which for `lm` is on the scale of extractAIC."""
    n, deviance = fit.estimates.n, np.float64(fit.estimates.deviance)
    with np.errstate(all="ignore"):
        full = n * np.log(deviance / n) + 2 * fit.rank if fit.recipe.fitter == "lm" else fit.criterion("aic")
        return (
            full
            - 2 * df
            + (n * np.log1p(rises / deviance) if fit.family_name == "gaussian" else rises / fit.dispersion)
        )
