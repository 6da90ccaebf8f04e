"""The public functions that choose terms."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from deviance.display import numbers
from deviance.display.document import Document, Grid, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.fitting.recipes import recipe_from, with_rows
from deviance.models.fitters import Baseline, Steps
from deviance.models.likelihood import LikelihoodModel, fits_of
from deviance.models.model import Model
from deviance.runtime.errors import DevianceError
from deviance.selection import stepwise
from deviance.selection.subsets import BestSubset, Subsets
lazy from deviance.selection.figures import of_subsets


def step(
    model: LikelihoodModel,
    scope: str | Sequence[str | None] | None = None,
    direction: str | None = None,
    criterion: str | None = None,
    *,
    enter: float = 0.05,
    stay: float = 0.10,
) -> LikelihoodModel:
    """Stepwise selection from this model, as R's `step`. The result has a `trace`, and `refit` searches again.

    `scope` is the widest formula or a `(lower, upper)` pair. `direction` is "both", "forward", or "backward",
    the default without a scope. `criterion` is "aic", "bic", or "p", which adds a term whose p-value is under
    `enter` and drops one whose p-value is over `stay`.
    """
    if isinstance(model, Model) and not isinstance(model, LikelihoodModel):
        raise DevianceError(
            "step needs a model from lm, glm, multinom or firth: this kind has no likelihood to compare terms by. "
            "Choose its columns with tune or KeepBest."
        )
    return LikelihoodModel(stepwise.step(fits_of([model])[0], scope, direction, criterion, enter, stay))


class BestSubsets(Document, Plottable):
    """The best subsets of each size."""

    def __init__(self, subsets: Subsets) -> None:
        self._subsets = subsets

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each subset: its `size` in terms, the `terms`, and its statistics."""
        return self._subsets.table(self._subsets.found)

    def best(self, criterion: str = "bic") -> LikelihoodModel:
        """The model that is best by "bic" or "aic", or for linear models "cp" or "adj_r_squared"."""
        return LikelihoodModel(self._subsets.best(criterion))

    def _drawings(self) -> Drawings:
        return of_subsets(self.table)

    def _sections(self) -> list[Section]:
        figures = [(name, numbers.column(values, 5)) for name, values in self.table.drop(columns="terms").items()]
        return [Grid("Best subsets:", [*figures, ("", [" + ".join(terms) for terms in self.table["terms"]])])]


def best_subsets(
    formula: str,
    data: Any,
    *,
    keep: int = 1,
    force: str | Sequence[str] = (),
    max_size: int | None = None,
    family: str | None = None,
    link: str | None = None,
    weights: Any = None,
    prepare: Steps = (),
    positive: Any = None,
    baseline: Baseline = None,
    contrasts: str = "polynomial",
) -> BestSubsets:
    """The `keep` best subsets of each size, exactly, as `leaps::regsubsets`. Factors stay whole.

    `force` names terms that every subset has, and `max_size` limits the number of terms.
    Other arguments are as in `glm`.
    """
    force = [force] if isinstance(force, str) else force
    if not isinstance(force, Collection) or not all(isinstance(term, str) for term in force):
        raise DevianceError(f'force must name terms, as in force=["age", "region"], not {force!r}.')
    options = {"link": link, "positive": positive, "contrasts": contrasts, "prepare": prepare}
    recipe, table = with_rows(recipe_from("glm", formula, family, baseline, **options), data, weights)
    search = BestSubset(recipe, tuple(force), max_size)
    return BestSubsets(Subsets(search, table, keep))
