"""A recipe says how to fit; a fit is a recipe with what it learned."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, Protocol

import numpy as np
import pandas as pd

from deviance.data.columns import Array, label
from deviance.data.table import Table
from deviance.design.blueprint import Blueprint
from deviance.fitting.response import Response
from deviance.runtime.errors import DevianceError
from deviance.solve.estimate import Estimates
from deviance.solve.families import family_named
from deviance.solve.family import Family
from deviance.solve.multinomial import Multinomial


@dataclass(frozen=True)
class Penalty:
    """The options of an elastic net."""

    alpha: float
    penalty: float | None  # None cross-validates the path
    folds: int | str  # a count, or the column of labels
    rule: str
    factors: dict[str, float] | tuple[float, ...]
    seed: int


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


@dataclass(frozen=True)
class Recipe:
    """Plain data, with `.` unexpanded, so that it can be repeated on any rows."""

    fitter: str  # "lm", "glm", "multinom", "firth" or "elastic_net"
    formula: str
    family: str | None = None  # None lets the response decide
    link: str | None = None
    weights: str | None = None
    baseline: dict[str, Any] = field(default_factory=dict)
    contrasts: str = "polynomial"
    positive: Any = None
    reference: Any = None
    penalty: Penalty | None = None

    def fit(self, table: Table) -> "Fit":
        if self.penalty is not None:
            from deviance.fitting.elastic_net import fit_net

            return fit_net(self, table)
        from deviance.fitting.likelihood import fit_likelihood

        return fit_likelihood(self, table)


class Search(Protocol):
    """A recipe that wraps another and chooses its terms."""

    @property
    def start(self) -> Recipe: ...
    def with_start(self, start: Recipe) -> "Search": ...
    def fit(self, table: Table) -> "Fit": ...


def coefficient_cost(criterion: str, family: Family, rows: int, weight: float) -> float:
    """In "bic", nnet counts a multinomial row by its weight, while R's lm and glm count rows."""
    return math.log(weight if family.leading else rows) if criterion == "bic" else 2


def family_of(name: str, link: str | None, response: Response) -> Family:
    return Multinomial(len(response.classes)) if name == "multinomial" else family_named(name, link)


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
class Fit:
    recipe: Recipe
    blueprint: Blueprint
    response: Response
    family_name: str
    link_name: str
    estimates: Estimates
    notes: tuple[str, ...]
    threshold: float = 0.5
    table: Table | None = None  # a snapshot of the training table, which is never saved
    usable: Array | None = None  # a mask over the table, if gaps in columns that were not chosen ruled rows out
    search: Search | None = None  # how the terms were chosen
    net: Net | None = None
    robust: Robust | None = None
    memo: dict[str, Any] = field(default_factory=dict)  # what the summary needed the table for

    def remembered(self, name: str, compute: Callable[["Fit"], Any]) -> Any:
        if name not in self.memo:
            self.memo[name] = compute(self)
        return self.memo[name]

    @property
    def is_penalised(self) -> bool:
        return self.estimates.penalty is not None

    @cached_property
    def family(self) -> Family:
        return family_of(self.family_name, self.link_name, self.response)

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding."""
        return self.estimates.deviance <= 1e-24 * self.estimates.null_deviance or self.estimates.null_deviance == 0

    @property
    def response_name(self) -> str:
        assert self.blueprint.terms.response is not None
        return self.blueprint.terms.response.text

    @property
    def training_table(self) -> Table:
        if self.table is None:
            raise DevianceError("This needs the training rows, and the model does not hold them. Refit it on them.")
        return self.table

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
