"""One verdict on each assumption of a model.

A test speaks only if it is significant and the departure is large enough to matter, so that a million rows
do not turn every trifle into an alarm.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from deviance.display import numbers
from deviance.display.document import Bullets, Document, Grid, Lines, Section
from deviance.fitting.fit import Fit
from deviance.inference import influence
from deviance.inference.assumptions import Finding, Residuals
from deviance.runtime.errors import counted, listing
from deviance.runtime.threads import Computing

SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Verdict:
    check: str
    verdict: str  # "ok", "warning" or "serious"
    test: str
    statistic: float
    p: float
    effect: float
    measure: str  # what the effect is
    advice: str


@dataclass(frozen=True, repr=False)
class Checks(Document):
    """A verdict on each assumption of a model: "ok", "warning" or "serious"."""

    verdicts: tuple[Verdict, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each check: `verdict`, `test`, `statistic`, `p`, `effect` and its `measure`, and `advice`."""
        return pd.DataFrame(map(asdict, self.verdicts), columns=list(Verdict.__annotations__)).set_index("check")

    @property
    def problems(self) -> list[str]:
        """The names of the checks that did not pass."""
        return [each.check for each in self.verdicts if each.verdict != "ok"]

    def _sections(self) -> list[Section]:
        rows = [(each.check, each.verdict, _evidence(each)) for each in self.verdicts]
        grid = Grid("Checks:", [("", cells) for cells in zip(*rows, strict=True)])
        steps = [f"{each.check.capitalize()}: {each.advice}" for each in self.verdicts if each.advice]
        return [grid, Bullets("Next steps:", steps) if steps else Lines(["No check found a problem."])]


def _evidence(verdict: Verdict) -> str:
    text = f"{verdict.test} {numbers.number(verdict.statistic, 3)}"
    if not math.isnan(verdict.p):
        p = numbers.p_values([verdict.p], 2)[0]
        text += f", p {'' if p[0] == '<' else '= '}{p}; {verdict.measure} {numbers.number(verdict.effect, 2)}"
    return text


def _tested(
    check: str, test: str, finding: Finding | None, measure: str, least: float, advice: str
) -> Iterator[Verdict]:
    if finding is not None and math.isfinite(finding.statistic):
        failed = finding.p < SIGNIFICANCE and abs(finding.effect) > least
        verdict, advice = ("warning", advice.format(finding.subject)) if failed else ("ok", "")
        yield Verdict(
            check, verdict, test.format(finding.subject), finding.statistic, finding.p, finding.effect, measure, advice
        )


def _measured(check: str, test: str, value: float, gravity: int, advice: str) -> Verdict:
    return Verdict(
        check, ("ok", "warning", "serious")[gravity], test, value, math.nan, value, test, advice * bool(gravity)
    )


def check(fit: Fit) -> Checks:
    verdicts = list(_of_the_fit(fit))
    estimates = fit.estimates
    # A perfect or failed fit leaves no residuals worth reading.
    if fit.rank and fit.df_residual > 1 and estimates.converged and not fit.is_exact:
        with Computing():
            verdicts += _of_residuals(fit, Residuals(fit))
        verdicts += _influential_rows(fit)
    if fit.recipe.weights is not None:
        verdicts = list(map(_with_weights_in_mind, verdicts))
    return Checks((*verdicts, *_collinearity(fit), *_events(fit)))


def _with_weights_in_mind(verdict: Verdict) -> Verdict:
    if not verdict.advice or verdict.check not in ("overdispersion", "influential rows", "goodness of fit"):
        return verdict
    doubt = "This takes each row as one case. If the weights count identical rows, it does not apply. Otherwise: "
    return replace(verdict, advice=doubt + verdict.advice)


def _of_the_fit(fit: Fit) -> Iterator[Verdict]:
    estimates = fit.estimates
    if not estimates.converged or estimates.on_boundary or estimates.divergence is not None:
        yield _measured(
            "estimates",
            "coefficients without standard errors",
            np.isnan(fit.covariance.diagonal()).sum(),
            2,
            fit.notes[0],
        )
    elif fit.family.estimates_dispersion and (fit.df_residual < 2 or fit.is_exact):
        yield _measured(
            "estimates", "residual df", fit.df_residual, 1, "The fit is exact, so its residuals cannot be checked."
        )


def _of_residuals(fit: Fit, residuals: Residuals) -> Iterator[Verdict]:
    advice = "The residuals curve with {}. Try a spline such as ns(x, 3), a transform, or an interaction."
    yield from _tested(
        "linearity", "curvature in {}: chi-square", residuals.curvature(), "share of residual", 0.002, advice
    )
    if fit.family_name == "gaussian":
        advice = "The spread of the residuals changes. Use robust(), weights, or a transform of the response."
        yield from _tested("constant variance", "Breusch-Pagan", residuals.breusch_pagan(), "R-squared", 0.005, advice)
        advice = "The residuals are skewed or have odd tails, which mainly harms prediction intervals. Try a log."
        yield from _tested(
            "normality", "{}", residuals.normality(), "skewness or half the excess kurtosis", 0.5, advice
        )
        advice = "Neighbouring rows have related residuals. If their order matters, model it or use robust(cluster=)."
        yield from _tested(
            "serial correlation", "Durbin-Watson", residuals.durbin_watson(), "lag-1 correlation", 0.1, advice
        )
    if fit.family.estimates_dispersion:
        return
    if fit.family_name == "poisson" or residuals.is_grouped:
        remedy = "robust()" if fit.family.leading else f'family="quasi{fit.family_name}" or robust()'
        advice = f"The counts vary more than the family allows, so the standard errors are too small. Use {remedy}."
        yield from _tested("overdispersion", "Pearson chi-square", residuals.dispersion(), "dispersion", 1.1, advice)
    if residuals.is_grouped:
        advice = "The model does not reproduce the groups' counts. Look for a missing term, or another link."
        yield from _tested("goodness of fit", "deviance", residuals.deviance_fit(), "deviance per df", 1.25, advice)
    elif fit.response.kind == "classes":
        advice = (
            "Fitted probabilities differ from observed rates. Look for a missing curve or interaction, or another link."
        )
        yield from _tested(
            "calibration", "Hosmer-Lemeshow", residuals.hosmer_lemeshow(), "relative error", 0.05, advice
        )


def _influential_rows(fit: Fit) -> Iterator[Verdict]:
    cooks = influence.influence(fit, dfbetas=False)["cooks_distance"].dropna()
    if len(cooks):
        rows = cooks[cooks > 1].sort_values(ascending=False).index
        advice = f"The fit leans on {counted(len(rows), 'row')} (index {listing(rows)}). Check them."
        yield _measured("influential rows", "largest Cook's distance", float(cooks.max()), len(rows) > 0, advice)


def inflation_per_df(fit: Fit) -> pd.Series:
    """Each term's variance inflation, comparable between terms and whatever the origin of the columns."""
    return influence.vif(fit, essential=True) ** [1 / len(span) for span in fit.blueprint.layout.spans]


def _collinearity(fit: Fit) -> Iterator[Verdict]:
    if len(fit.estimates.basis.aliases):
        yield _measured(
            "collinearity", "largest VIF", math.inf, 2, "Some columns are aliased. Drop them; see the notes."
        )
    elif len(fit.blueprint.layout.spans) > 1:
        inflation = inflation_per_df(fit).sort_values(ascending=False)
        largest = float(inflation.iloc[0])
        advice = (
            f"{listing(inflation.index[inflation > 4])} overlap with other terms, which widens their intervals. "
            "Drop or combine some."
        )
        yield _measured(
            "collinearity",
            f"largest VIF^(1/df), for {inflation.index[0]}:",
            largest,
            (largest > 4) + (largest > 10),
            advice,
        )


def _events(fit: Fit) -> Iterator[Verdict]:
    slopes = len(fit.estimates.basis.kept) - fit.blueprint.layout.intercept
    if fit.family_name.endswith("nomial") and slopes > 0:
        with Computing():
            rate = float(Residuals(fit).class_totals.min()) / slopes
        advice = (
            "The rarest class has under 10 rows for each coefficient, so the fit may be overfitted. Use fewer terms"
        )
        yield _measured(
            "events per coefficient",
            "rarest class per coefficient",
            rate,
            rate < 10,
            advice + ("." if fit.is_penalised else ", or firth()."),
        )
