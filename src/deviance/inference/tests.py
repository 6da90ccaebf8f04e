"""Whether terms matter: Wald and likelihood-ratio tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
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
from deviance.inference import wald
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
        """The statistic as a chi-square: an F times its `df`."""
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
    use_f = uses_f(fit, method)
    ((rise, df),) = without(fit, [terms])
    statistic, p = tested_rise(fit, rise, df, use_f)
    name = "F" if use_f else "Penalised likelihood-ratio" if fit.is_penalised else "Likelihood-ratio"
    return Test(name, labels, float(statistic), int(df), fit.df_residual if use_f else None, float(p))


def uses_f(fit: Fit, test: str | None) -> bool:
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


def tested_rise(fit: Fit, rise: Any, df: Any, use_f: bool, dispersion: float | None = None) -> tuple[Any, Any]:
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
    is_clear = not len(estimates.basis.aliases) and not len(estimates.basis.nearly_collinear)
    if fit.family.is_least_squares and is_clear and fit.dispersion > 0:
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
