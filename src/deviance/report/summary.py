"""R's summary of a fit, followed by what to watch out for."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.display import numbers
from deviance.display.document import Grid, Lines, Section
from deviance.fitting.fit import Fit
from deviance.fitting.residuals import quartiles
from deviance.inference import profile, wald
from deviance.inference.hauck_donner import hauck_donner
from deviance.inference.profile import penalised_rises
from deviance.report.base import ModelSummary
from deviance.runtime.errors import listing


class Summary(ModelSummary[Fit]):
    """A model's summary. It prints as R's does; `table`, `statistics` and `notes` hold its figures."""

    has_reference = True

    def _title(self) -> str:
        fit = self._fit
        if fit.recipe.fitter == "lm":
            return "Linear regression"
        if fit.is_penalised:
            return f"Firth's penalised {'multinomial ' if fit.family.leading else ''}logistic regression"
        if fit.family.leading:
            return "Multinomial logistic regression"
        return f"Generalised linear model: {fit.family_name} family, {fit.link_name} link"

    def _particulars(self) -> Iterator[str]:
        if (robust := self._fit.robust) is not None:
            clusters = f", in {robust.clusters:,} clusters of {robust.cluster}" if robust.cluster else ""
            yield f"Standard errors: robust ({robust.kind}){clusters}"

    def _flagged(self) -> dict[str, list[str]]:
        names = self.table.index
        return {"aliased": list(names[self._fit.aliased]), "separated": list(names[self._fit.separated])}

    def _body(self) -> list[Section]:
        fit = self._fit
        sections: list[Section] = []
        if fit.recipe.fitter == "lm" and fit.df_residual > 0:
            sections.append(_residuals(fit))
        sections.append(_coefficients(fit, self.table) if len(self.table) else Lines(["No coefficients"]))
        if fit.is_penalised:
            sections.append(Lines(list(_penalised_lines(self.statistics))))
        elif fit.recipe.fitter != "lm":
            sections.append(Lines(list(_deviance_lines(fit, self.statistics))))
        # A model that the response chose to be linear gets both, since its user may expect either.
        if fit.recipe.fitter == "lm" or (fit.recipe.family is None and fit.family.is_least_squares):
            sections.append(Lines(list(_linear_lines(fit, self.statistics))))
        return sections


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
    if not fit.family.estimates_dispersion:
        statistics |= wald.pseudo_r_squared(fit)
    table = profile.coefficient_table(fit)
    if _shows_profiles(fit):
        table = pd.concat([table, profile.intervals(fit, 0.95, "profile")], axis=1)
        statistics |= _overall_tests(fit)
    return Summary(table, statistics, [*fit.notes, *_hauck_donner_note(fit)], fit)


def _shows_profiles(fit: Fit) -> bool:
    return fit.is_penalised and fit.robust is None and fit.estimates.converged


def _overall_tests(fit: Fit) -> dict[str, Any]:
    slopes = fit.coefficients_of(range(len(fit.blueprint.terms.terms)))
    if fit.aliased[slopes].all():
        return {}
    ratio = fit.remembered("overall rise", lambda fit: float(penalised_rises(fit, [slopes])[0]))
    chisq, df = wald.joint(fit, slopes)
    p = special.chdtrc(df, [ratio, chisq]).tolist()
    return {"lr_chisq": ratio, "lr_p": p[0], "wald_chisq": chisq, "wald_p": p[1], "test_df": df}


def _hauck_donner_note(fit: Fit) -> list[str]:
    estimates = fit.estimates
    ordinary = estimates.converged and not estimates.on_boundary and estimates.divergence is None
    if fit.family.estimates_dispersion or fit.is_penalised or fit.robust is not None or not ordinary or not fit.rank:
        return []
    flagged = list(compress(fit.names, fit.remembered("hauck donner", hauck_donner)))
    return [
        f"Hauck-Donner effect in {listing(flagged, 8)}: the estimate is so large that its Wald p-value understates "
        "the evidence. Trust confint() and drop1() instead."
    ] * bool(flagged)


def _residuals(fit: Fit) -> Grid:
    values = fit.remembered("quartiles", quartiles)
    decimals = 4 - int(np.floor(np.log10(max(map(abs, values)) or 1)))
    cells = numbers.column([round(value, decimals) for value in values])
    columns = [(name, [cell]) for name, cell in zip(("Min", "1Q", "Median", "3Q", "Max"), cells, strict=True)]
    return Grid("Residuals:" if fit.recipe.weights is None else "Weighted residuals:", columns)


def _coefficients(fit: Fit, table: pd.DataFrame) -> Grid:
    letter, count = "t" if wald.uses_t(fit) else "z", len(table)
    both = numbers.together(
        np.concatenate([table[name] for name in ("estimate", "se", "lower", "upper") if name in table])
    )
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
        ("Std. Error", both[count : 2 * count]),
        (f"{letter} value", numbers.column(table["statistic"].round(3))),
        (f"Pr(>|{letter}|)", numbers.p_values(table["p"])),
        ("", marks),
    ]
    if "lower" in table:
        limits = [(f"{end} 95%", both[k * count : (k + 1) * count]) for k, end in ((2, "lower"), (3, "upper"))]
        columns[3:5] = [*limits, ("Chisq", columns[3][1]), ("p", columns[4][1])]
    title = "Coefficients, with profile limits and likelihood-ratio tests:" if "lower" in table else "Coefficients:"
    return Grid(title, columns, numbers.STAR_LEGEND if (table["p"] <= 0.1).any() else "")


def _linear_lines(fit: Fit, figures: dict[str, Any]) -> Iterator[str]:
    text = {name: numbers.number(value) for name, value in figures.items()}
    yield f"Residual standard error: {text['sigma']} on {fit.df_residual} degrees of freedom"
    if figures["f_df"]:
        yield f"Multiple R-squared: {text['r_squared']},  Adjusted R-squared: {text['adj_r_squared']}"
        p = numbers.p_values([figures["f_p"]], 4)[0]
        yield f"F-statistic: {text['f_statistic']} on {figures['f_df']} and {fit.df_residual} DF,  p-value: {p}"


def _penalised_lines(figures: dict[str, Any]) -> Iterator[str]:
    yield f"Penalised log-likelihood: {numbers.number(figures['loglik'], 7)}"
    for name, key in (("Likelihood ratio", "lr"), ("Wald", "wald")) if "test_df" in figures else ():
        chisq, p = numbers.number(figures[f"{key}_chisq"], 7), numbers.p_values([figures[f"{key}_p"]], 4)[0]
        yield f"{name} test: {chisq} on {figures['test_df']} df,  p-value: {p}"


def _deviance_lines(fit: Fit, figures: dict[str, Any]) -> Iterator[str]:
    if not fit.family.leading:
        yield f"(Dispersion parameter for {fit.family_name} family taken to be {numbers.number(fit.dispersion, 7)})"
    deviances = numbers.column([figures["null_deviance"], figures["deviance"]], 5)
    room, df_room = max(map(len, deviances)), len(str(fit.df_null))
    for name, text, df in zip(("    Null", "Residual"), deviances, (fit.df_null, fit.df_residual), strict=True):
        yield f"{name} deviance: {text:>{room}}  on {df:>{df_room}}  degrees of freedom"
    yield f"AIC: {numbers.number(figures.get('aic', np.nan), 5)}"
