"""R's summary of a fit, followed by what to watch out for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import label
from deviance.data.table import GIVEN_WEIGHTS
from deviance.display import numbers
from deviance.display.document import Bullets, Document, Grid, Lines, Section
from deviance.fitting.fit import Fit
from deviance.fitting.residuals import quartiles
from deviance.inference import wald
from deviance.runtime.errors import counted


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Document):
    """A model's summary. It prints as R's does; `table`, `statistics` and `notes` hold its figures."""

    table: pd.DataFrame
    statistics: dict[str, Any]
    notes: list[str]
    _fit: Fit

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain Python values."""
        fit, classes = self._fit, self._fit.response.classes
        return {
            "model": fit.recipe.fitter,
            "formula": fit.recipe.formula,
            "family": fit.family_name,
            "link": fit.link_name,
            "classes": list(classes),
            "event": fit.response.modelled[0] if len(classes) == 2 else None,
            **self.statistics,
            **self.table.rename(columns={"estimate": "coef"}).to_dict(),
            "aliased": list(self.table.index[fit.aliased]),
            "separated": list(self.table.index[fit.separated]),
            "notes": self.notes,
        }

    def _sections(self) -> list[Section]:
        fit = self._fit
        sections: list[Section] = [Lines(list(_heading(fit)))]
        if fit.recipe.fitter == "lm" and fit.df_residual > 0:
            sections.append(_residuals(fit))
        sections.append(_coefficients(fit, self.table) if len(self.table) else Lines(["No coefficients"]))
        # A model that the response chose to be linear gets both, since its user may expect either.
        if fit.recipe.fitter != "lm":
            sections.append(Lines(list(_deviance_lines(fit, self.statistics))))
        if fit.recipe.fitter == "lm" or (fit.recipe.family is None and fit.family.is_least_squares):
            sections.append(Lines(list(_linear_lines(fit, self.statistics))))
        return sections + ([Bullets("Notes:", self.notes)] if self.notes else [])


def summarise(fit: Fit) -> Summary:
    estimates = fit.estimates
    statistics: dict[str, Any] = {
        "n": estimates.n,
        "df_residual": fit.df_residual,
        "df_null": fit.df_null,
        "deviance": estimates.deviance,
        "null_deviance": estimates.null_deviance,
        "dispersion": fit.dispersion,
    }
    if not fit.family.is_quasi:
        statistics |= {name: fit.criterion(name) for name in ("loglik", "aic", "bic")}
    if fit.family.is_least_squares:
        statistics |= wald.linear_statistics(fit)
    return Summary(wald.coefficient_table(fit), statistics, list(fit.notes), fit)


def _heading(fit: Fit) -> Iterator[str]:
    if fit.recipe.fitter == "lm":
        yield "Linear regression"
    elif fit.family.leading:
        yield "Multinomial logistic regression"
    else:
        yield f"Generalised linear model: {fit.family_name} family, {fit.link_name} link"
    yield f"Formula: {fit.recipe.formula}"
    weights = {None: "", GIVEN_WEIGHTS: ", weighted"}.get(fit.recipe.weights, f", weighted by {fit.recipe.weights}")
    yield f"Data: {counted(fit.estimates.n, 'row')}{weights}"
    response = fit.response
    if response.classes:
        other, event = label(response.classes[response.reference]), label(response.modelled[0])
        if len(response.classes) > 2 or (fit.family.leading and response.kind == "counts"):
            yield f"Reference class: {other}"
        elif response.kind == "counts":
            yield f"Event: the {'first' if response.reference else 'second'} count of {fit.response_name}"
        else:
            yield f"Event: {fit.response_name} = {event}, against {other}"
    elif response.kind == "proportions":
        yield f"Event: what {fit.response_name} is the proportion of"


def _residuals(fit: Fit) -> Grid:
    values = quartiles(fit)
    decimals = 4 - int(np.floor(np.log10(max(map(abs, values)) or 1)))
    cells = numbers.column([round(value, decimals) for value in values])
    columns = [(name, [cell]) for name, cell in zip(("Min", "1Q", "Median", "3Q", "Max"), cells, strict=True)]
    return Grid("Residuals:" if fit.recipe.weights is None else "Weighted residuals:", columns)


def _coefficients(fit: Fit, table: pd.DataFrame) -> Grid:
    letter, count = "t" if wald.uses_t(fit) else "z", len(table)
    both = numbers.together([*table["estimate"], *table["se"]])
    estimates = [
        "undetermined" if flag and text == "NA" else text for text, flag in zip(both, fit.separated, strict=False)
    ]
    marks = [
        "aliased" if aliased else "separated" if separated else numbers.stars(p)
        for p, aliased, separated in zip(table["p"], fit.aliased, fit.separated, strict=True)
    ]
    columns = [
        ("", list(table.index)),
        ("Estimate", estimates),
        ("Std. Error", both[count:]),
        (f"{letter} value", numbers.column(table["statistic"].round(3))),
        (f"Pr(>|{letter}|)", numbers.p_values(table["p"])),
        ("", marks),
    ]
    return Grid("Coefficients:", columns, numbers.STAR_LEGEND if (table["p"] <= 0.1).any() else "")


def _linear_lines(fit: Fit, figures: dict[str, Any]) -> Iterator[str]:
    text = {name: numbers.number(value) for name, value in figures.items()}
    yield f"Residual standard error: {text['sigma']} on {fit.df_residual} degrees of freedom"
    if figures["f_df"]:
        yield f"Multiple R-squared: {text['r_squared']},  Adjusted R-squared: {text['adj_r_squared']}"
        p = numbers.p_values([figures["f_p"]], 4)[0]
        yield f"F-statistic: {text['f_statistic']} on {figures['f_df']} and {fit.df_residual} DF,  p-value: {p}"


def _deviance_lines(fit: Fit, figures: dict[str, Any]) -> Iterator[str]:
    if not fit.family.leading:
        yield f"(Dispersion parameter for {fit.family_name} family taken to be {numbers.number(fit.dispersion, 7)})"
    deviances = numbers.column([figures["null_deviance"], figures["deviance"]], 5)
    room, df_room = max(map(len, deviances)), len(str(fit.df_null))
    for name, text, df in zip(("    Null", "Residual"), deviances, (fit.df_null, fit.df_residual), strict=True):
        yield f"{name} deviance: {text:>{room}}  on {df:>{df_room}}  degrees of freedom"
    yield f"AIC: {numbers.number(figures.get('aic', np.nan), 5)}"
