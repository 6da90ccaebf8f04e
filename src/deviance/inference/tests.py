"""Whether terms matter: Wald and likelihood-ratio tests, `anova` and `drop1`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.display import numbers
from deviance.display.document import Document, Lines, Section
from deviance.fitting.fit import Fit
from deviance.fitting.training import training_parts, with_only
from deviance.formula.parse import parse
from deviance.formula.terms import Terms, expand
from deviance.inference import nesting, wald
from deviance.inference.profile import penalised_rises
from deviance.runtime.errors import DevianceError, check_choice, listing, suggestion
from deviance.runtime.threads import Computing
from deviance.solve.start import NoValidStart


@dataclass(frozen=True, repr=False)
class Test(Document):
    """A test that some terms add nothing. `statistic` is F if there is a `df_residual`, else chi-square."""

    __test__ = False

    method: str
    terms: list[str]
    statistic: float
    df: int
    df_residual: int | None
    p: float

    @property
    def chisq(self) -> float:
        return self.statistic * (1 if self.df_residual is None else self.df)

    def _sections(self) -> list[Section]:
        name, df = ("Chi-square", self.df) if self.df_residual is None else ("F", f"{self.df} and {self.df_residual}")
        result = (
            f"{name} = {numbers.number(self.statistic, 6)} on {df} df,  p-value: {numbers.p_values([self.p], 4)[0]}"
        )
        return [Lines([f"{self.method} test for {', '.join(self.terms)}", result])]


def term_positions(terms: Terms, wanted: str | Sequence[str]) -> list[int]:
    """From labels, or from text such as "x1 + x2", with interactions in any order."""
    known = {frozenset(term): position for position, term in enumerate(terms.terms)}
    found: dict[int, None] = {}
    for text in map(str, wanted if pd.api.types.is_list_like(wanted) else [wanted]):
        text = f"`{text}`" if f"`{text}`" in terms.labels else text
        for term in expand(parse(f"~ {text.strip().removeprefix('~')}")).terms:
            if frozenset(term) not in known:
                label = ":".join(node.text for node in term)
                raise DevianceError(f"The model has no term {label!r}. {suggestion(label, terms.labels)}")
            found[known[frozenset(term)]] = None
    if not found:
        raise DevianceError(f"Name at least one term. The model has: {listing(terms.labels, 30)}.")
    return list(found)


def test(fit: Fit, wanted: str | Sequence[str], method: str) -> Test:
    check_choice("method", method, ("wald", "lr", "f"))
    terms = term_positions(fit.blueprint.terms, wanted)
    labels = [fit.blueprint.terms.labels[term] for term in terms]
    if method == "wald":
        chisq, df = wald.joint(fit, fit.coefficients_of(terms))
        return Test(
            "Wald", labels, chisq / df, df, fit.df_residual, float(special.fdtrc(df, fit.df_residual, chisq / df))
        )
    use_f = _uses_f(fit, method)
    ((rise, df),) = without(fit, [terms])
    statistic, p = _tested(fit, rise, df, use_f)
    name = "F" if use_f else "Penalised likelihood-ratio" if fit.is_penalised else "Likelihood-ratio"
    return Test(name, labels, float(statistic), int(df), fit.df_residual if use_f else None, float(p))


def _uses_f(fit: Fit, test: str | None) -> bool:
    if test is not None:
        test = {"chisq": "lr", "lrt": "lr"}.get(str(test).lower(), str(test).lower())
        check_choice("test", test, ("lr", "f"))
    if fit.robust is not None:
        raise DevianceError("Tests of the deviance ignore robust standard errors. Use model.test(terms), a Wald test.")
    if not fit.estimates.converged:
        raise DevianceError("The fit did not converge, so its deviance cannot be tested.")
    if test == "lr" and fit.family.is_quasi:
        raise DevianceError(f'The {fit.family_name} family has no likelihood to test. Use "f" for an F test.')
    if test == "f" and not fit.family.estimates_dispersion:
        raise DevianceError(
            f'An F test needs an estimated dispersion, and the {fit.family_name} family has none. Use "lr".'
        )
    return fit.family.estimates_dispersion if test is None else test == "f"


def _tested(fit: Fit, rise: Any, df: Any, use_f: bool, dispersion: float | None = None) -> tuple[Any, Any]:
    """The statistic and p-value of a rise in deviance; NaN where no degree of freedom goes with it."""
    df = np.where(np.abs(df) > 0, np.abs(df), np.nan)
    with np.errstate(all="ignore"):
        chisq = np.abs(rise) / (fit.dispersion if dispersion is None else dispersion) + 0 * df
    return (chisq / df, special.fdtrc(df, fit.df_residual, chisq / df)) if use_f else (chisq, special.chdtrc(df, chisq))


def without(fit: Fit, groups: Sequence[Sequence[int]]) -> list[tuple[float, int]]:
    """For each group of terms, how much the deviance rises and the rank falls when it is dropped."""
    indices = [fit.coefficients_of(group) for group in groups]
    if fit.is_penalised:
        counts = [int((~fit.aliased[each]).sum()) for each in indices]
        return list(zip(penalised_rises(fit, indices).tolist(), counts, strict=True))
    estimates = fit.estimates
    if fit.family.is_least_squares and estimates.basis.is_plain and fit.dispersion > 0:
        return [(chisq * fit.dispersion, df) for chisq, df in (wald.joint(fit, each) for each in indices)]

    def refitted(group: Sequence[int]) -> tuple[float, int]:
        try:
            smaller = with_only(
                fit, parts, [term for term in range(len(fit.blueprint.terms.terms)) if term not in group]
            )
        except NoValidStart:
            return math.inf, len(fit.coefficients_of(group))
        rise = max(smaller.deviance - estimates.deviance, 0.0) if smaller.converged else math.nan
        return rise, fit.rank - smaller.coefficients.size

    with Computing():
        parts = training_parts(fit)
        return list(map(refitted, groups))


def _labelled(columns: dict[str, Any], index: Sequence[Any], use_f: bool) -> pd.DataFrame:
    return pd.DataFrame(columns, list(index)).rename_axis(columns="F test" if use_f else "Chi-square test")


def sequential(fit: Fit, test: str | None) -> pd.DataFrame:
    """Each term added to those before it."""
    use_f, labels = _uses_f(fit, test), fit.blueprint.terms.labels
    rises, dfs = np.array([*without(fit, [range(t, len(labels)) for t in range(len(labels))]), (0.0, 0)]).T
    with np.errstate(invalid="ignore"):
        gains, df = np.maximum(-np.diff(rises), 0), -np.diff(dfs)
    statistic, p = _tested(fit, gains, df, use_f)
    deviance = fit.estimates.deviance
    if fit.recipe.fitter == "lm":
        squares, df = np.append(gains, deviance), np.append(df, fit.df_residual)
        columns = {"df": df.astype(int), "sum_sq": squares, "mean_sq": squares / np.where(df > 0, df, np.nan)}
        columns |= {"statistic": np.append(statistic, np.nan), "p": np.append(p, np.nan)}
        return _labelled(columns, [*labels, "Residuals"], use_f)
    changes = np.pad([df, gains, statistic, p], [(0, 0), (1, 0)], constant_values=np.nan)
    return _deviance_table(changes, fit.df_residual + dfs, deviance + rises, ["NULL", *labels], use_f)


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
    use_f = max(_uses_f(fit, test) for fit in fits)
    for first, second in pairwise(fits):
        nesting.check(*sorted((first, second), key=lambda fit: fit.rank))
    deviances = np.array([fit.estimates.deviance for fit in fits])
    if largest.is_penalised:
        dropped = [nesting.extra_terms(fit, largest) for fit in fits]
        rises = [without(largest, [terms])[0][0] if terms else 0.0 for terms in dropped]
        deviances = largest.estimates.deviance + np.array(rises)
    df_residual = [fit.df_residual for fit in fits]
    df, gains = -np.diff(df_residual), -np.diff(deviances)
    changes = np.pad([df, gains, *_tested(largest, gains, df, use_f)], [(0, 0), (1, 0)], constant_values=np.nan)
    return _deviance_table(changes, df_residual, deviances, [fit.recipe.formula for fit in fits], use_f)


def droppable(fit: Fit) -> list[int]:
    """The terms that no other contains."""
    terms = [frozenset(term) for term in fit.blueprint.terms.terms]
    interactions = [term for term in terms if len(term) > 1]
    return [at for at, term in enumerate(terms) if not any(term < other for other in interactions)]


def drop1(fit: Fit, test: str | None) -> pd.DataFrame:
    use_f, terms, deviance = _uses_f(fit, test), droppable(fit), fit.estimates.deviance
    rises, df = np.array([(0.0, 0), *without(fit, [[term] for term in terms])]).T
    # R's drop1 scales F by the mean deviance, where its anova uses the Pearson dispersion.
    scale = deviance / fit.df_residual if use_f and fit.df_residual else None
    statistic, p = _tested(fit, rises, df, use_f, scale)
    columns = {"df": np.append(np.nan, df[1:]), "deviance": deviance + rises}
    if not fit.family.is_quasi and not fit.is_penalised:
        columns["aic"] = _aicwithout(fit, rises, df)
    index = ["<none>", *(fit.blueprint.terms.labels[term] for term in terms)]
    return _labelled(columns | {"statistic": statistic, "p": p}, index, use_f)


def _aicwithout(fit: Fit, rises: Any, df: Any) -> Any:
    """As R's drop1 has it, which for `lm` is on the scale of extractAIC."""
    n, deviance = fit.estimates.n, np.float64(fit.estimates.deviance)
    with np.errstate(all="ignore"):
        full = n * np.log(deviance / n) + 2 * fit.rank if fit.recipe.fitter == "lm" else fit.criterion("aic")
        return (
            full
            - 2 * df
            + (n * np.log1p(rises / deviance) if fit.family_name == "gaussian" else rises / fit.dispersion)
        )
