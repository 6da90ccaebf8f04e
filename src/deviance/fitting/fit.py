"""A fit that has linear predictors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np
import pandas as pd

from deviance.data.columns import Array, label
from deviance.data.source import Source
from deviance.design.rows import Rows
from deviance.fitting.base import BaseFit
from deviance.runtime.errors import DevianceError
from deviance.solve.estimate import Estimates
from deviance.solve.family import Family
lazy from deviance.fitting.scored import with_warnings


@dataclass(frozen=True, eq=False)
class Net:
    """An elastic net's path. Coefficients are the user's own, with a row for every class of a multinomial."""

    penalty: float
    coefficients: Array
    penalties: Array
    path: tuple[Array, Array, Array]  # the coefficients along it that are not 0: step, position and value
    explained: Array  # the share of the null deviance
    errors: Array | None  # from cross-validation: the mean, and its standard error
    folds: int


def coefficient_cost(criterion: str, family: Family, rows: int, weight: float) -> float:
    """In "bic", nnet counts a multinomial row by its weight, while R's lm and glm count rows."""
    return math.log(weight if family.leading else rows) if criterion == "bic" else 2


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, dtype="str")


@dataclass(frozen=True, eq=False)
class Robust:
    """A sandwich covariance that stands in for the model's own."""

    kind: str
    cluster: str | None
    clusters: int
    covariance: Array  # of the basis


@dataclass(frozen=True, eq=False)
class Fit(BaseFit):
    estimates: Estimates
    net: Net | None = None
    robust: Robust | None = None

    def means(self, rows: Source[Rows], size: int, link: bool = False) -> tuple[Array, Array]:
        return with_warnings(self, rows, size, lambda part: part.link if link else part.mean)

    @property
    def chosen_terms(self) -> tuple[str, ...]:
        labels, layout = self.blueprint.terms.labels, self.blueprint.layout
        if self.net is None:
            return labels
        used = self.net.coefficients.reshape(-1, layout.width)
        return tuple(compress(labels, (used[:, span.start : span.stop].any() for span in layout.spans)))

    @property
    def is_penalised(self) -> bool:
        return self.estimates.penalty is not None

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding."""
        return self.estimates.deviance <= 1e-24 * self.estimates.null_deviance or self.estimates.null_deviance == 0

    @cached_property
    def names(self) -> tuple[str, ...]:
        columns = self.blueprint.layout.names
        if not self.family.leading:
            return columns
        return tuple(f"{label(group)}:{column}" for group in self.response.modelled for column in columns)

    @property
    def index(self) -> pd.Index:
        return _index(self.names).view()

    @property
    def rank(self) -> int:
        return self.estimates.coefficients.size

    def coefficients_of(self, terms: Iterable[int]) -> list[int]:
        """Where these terms' coefficients, for every class, stand among `names`."""
        columns, width = self.blueprint.layout.columns_of(terms), self.blueprint.layout.width
        return [start + column for start in range(0, len(self.names), width or 1) for column in columns]

    @property
    def df_residual(self) -> int:
        return self.estimates.n * math.prod(self.family.leading) - self.rank

    @property
    def df_null(self) -> int:
        return (self.estimates.n - self.blueprint.terms.intercept) * math.prod(self.family.leading)

    @property
    def dispersion(self) -> float:
        if not self.family.estimates_dispersion:
            return 1.0
        return self.estimates.pearson / self.df_residual if self.df_residual > 0 else math.nan

    @cached_property
    def aliased(self) -> Array:
        """For each of `names`."""
        mask = np.ones((*self.family.leading, self.blueprint.layout.width), bool)
        mask[..., self.estimates.basis.kept] = False
        return mask.ravel()

    @property
    def aliased_columns(self) -> list[str]:
        """The design's own names, without a class."""
        return list(compress(self.blueprint.layout.names, self.aliased))

    @cached_property
    def separated(self) -> Array:
        """For each of `names`."""
        divergence = self.estimates.divergence
        return np.zeros(len(self.names), bool) if divergence is None else divergence.limits.ravel() != 0

    @cached_property
    def coefficients(self) -> Array:
        """NaN where aliased; infinite, or NaN if the sign is open, where separated."""
        estimates = self.estimates
        values = estimates.basis.original(estimates.coefficients).ravel()
        if estimates.divergence is not None:
            values = np.where(self.separated, estimates.divergence.limits.ravel(), values)
        return values if estimates.basis.is_plain else np.where(self.aliased, np.nan, values)

    @cached_property
    def functions(self) -> Array:
        """A row for each of `names`: that coefficient as a function of the basis's."""
        return self.estimates.original(np.eye(self.rank)).T

    @cached_property
    def basis_covariance(self) -> Array:
        """NaN if the usual theory does not hold."""
        estimates = self.estimates
        if estimates.on_boundary or not estimates.converged:
            return np.full_like(estimates.covariance, np.nan)
        return estimates.covariance * self.dispersion if self.robust is None else self.robust.covariance

    @cached_property
    def covariance(self) -> Array:
        """NaN where aliased or separated."""
        estimates = self.estimates
        matrix = estimates.original(estimates.original(self.basis_covariance).T)
        if estimates.divergence is not None or not estimates.basis.is_plain:
            unknown = self.aliased | self.separated
            matrix[unknown] = matrix[:, unknown] = np.nan
        return matrix

    def criterion(self, name: str) -> float:
        """ "loglik", "aic" or "bic"."""
        if self.family.is_quasi:
            raise DevianceError(
                f"The {self.family_name} family has no likelihood, so no {name if name == 'loglik' else name.upper()}. "
                "Compare quasi models by F tests of their deviances."
            )
        loglik = self.estimates.loglik - (self.estimates.penalty or 0) / 2
        if name == "loglik":
            return loglik
        cost = coefficient_cost(name, self.family, self.estimates.n, self.estimates.weight)
        return cost * (self.rank + self.family.has_dispersion) - 2 * loglik
