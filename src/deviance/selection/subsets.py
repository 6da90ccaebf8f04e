"""The best subsets of each size, exactly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.fitting.base import Recipe
from deviance.fitting.fit import Fit
from deviance.fitting.likelihood import set_up
from deviance.fitting.notes import OPTIMISM
from deviance.inference.tests import term_positions
from deviance.runtime.errors import DevianceError, check_choice, whole_number
from deviance.runtime.progress import Progress, run_stoppable
from deviance.runtime.threads import Computing
from deviance.selection.candidates import Candidates, Model, Score, candidates_for, required_margins
from deviance.selection.vectors import Vectors
lazy from deviance.solve.subsets import search

# Bounds cope with this many free terms. Beyond it, the subsets must be few enough to try them all.
_MOST_TERMS = {True: 50, False: 22}  # by whether it is least squares
_MOST_SUBSETS = {True: 3e8, False: 5e4}
_MOST_NUMBERS = 100_000_000


@dataclass(frozen=True)
class BestSubset:
    start: Recipe
    force: tuple[str, ...]
    max_size: int | None
    criterion: str = "bic"

    def with_start(self, start: Recipe) -> BestSubset:
        return replace(self, start=start)

    def fit(self, table: Table) -> Fit:
        return Subsets(self, table, 1).best(self.criterion)


class Subsets:
    """One search on one table."""

    def __init__(self, search: BestSubset, table: Table, keep: int) -> None:
        whole_number("keep", keep, 1, 10_000)
        whole_number("max_size", 1 if search.max_size is None else search.max_size, 1, 10_000)
        self.search, self.keep = search, keep
        with Computing():
            self.setup = setup = set_up(search.start, table)
            if setup.family.is_least_squares:
                setup.recipe = replace(setup.recipe, fitter="lm", family="gaussian", link=None)
            terms, self.is_linear = setup.blueprint.terms, setup.family.is_least_squares
            if setup.family.is_quasi:
                raise DevianceError('A quasi family has no likelihood to rank subsets by. Use step(criterion="p").')
            if (needs := required_margins(setup)) is None:
                raise DevianceError(
                    "Best subsets with factors need an intercept, and the terms within each interaction. Write a * b."
                )
            self.needs = needs
            self.forced = frozenset(term_positions(terms, search.force) if search.force else ())
            while extra := {other for term in self.forced for other in needs[term]} - self.forced:
                self.forced |= extra
            self.free = [term for term in range(len(terms.terms)) if term not in self.forced]
            self.most = min(search.max_size or len(terms.terms), len(terms.terms)) - len(self.forced)
            self.rows = setup.rows
            self._check_effort()
            everything = frozenset(range(len(terms.terms)))
            # A linear search scores its own subsets, and needs only the final fit.
            self.candidates = Candidates(setup) if self.is_linear else candidates_for(setup, everything)
            self.widths = [len(span) for span in setup.blueprint.layout.spans]
            self.found = self._searched([1] * len(self.widths), self.most, keep)

    def _check_effort(self) -> None:
        if self.most < 0:
            raise DevianceError(f"max_size is less than the {len(self.forced)} forced terms.")
        count, width = len(self.free), self.setup.blueprint.layout.width
        bounded = count <= (_MOST_TERMS[self.is_linear] if width < self.rows else 24)
        subsets = sum(math.comb(count, size) for size in range(min(self.most, 30) + 1))
        largest = max(map(len, self.setup.blueprint.layout.spans), default=0)
        searched = min(width, 2 * (width - largest) + 50) if self.is_linear else width
        too_wide = (self.most + 1) * (searched + 1) ** 2 > _MOST_NUMBERS
        if too_wide or (not bounded and subsets > _MOST_SUBSETS[self.is_linear]):
            raise DevianceError(
                f"An exact search over subsets of up to {self.most + len(self.forced)} of {count:,} terms could take "
                "hours. Pass a smaller max_size, or use lasso."
            )

    def _searched(self, sizes: Sequence[int], most: int, keep: int) -> list[Model]:
        """The best subsets of each size from 1 up, where a term counts for its entry in `sizes`."""
        found = (self._least_squares if self.is_linear else self._likelihood)(sizes, most, keep) if most else []
        return [self.forced] * bool(self.forced) + [self.forced | each for each in found]

    @cached_property
    def _vectors(self) -> Vectors:
        return Vectors.of(self.setup).condensed()

    def score(self, model: Model) -> Score:
        if not self.is_linear:
            return self.candidates.score(model)
        left, rank = self._vectors.left_by(model, self._vectors.response)
        return float(left @ left), rank

    def _least_squares(self, sizes: Sequence[int], most: int, keep: int) -> list[Model]:
        whole = self._vectors
        is_free = np.isin(whole.owners, self.free)
        vectors = np.ascontiguousarray(
            whole.left_by(self.forced, np.vstack([whole.columns[is_free], whole.response]))[0]
        )
        vectors[-1] /= np.linalg.norm(vectors[-1]) or 1
        owners = np.searchsorted(self.free, whole.owners[is_free])
        pairs = [
            (at, self.free.index(other))
            for at, term in enumerate(self.free)
            for other in self.needs[term] - self.forced
        ]
        best, members = np.full((most + 1, keep), np.inf), np.zeros((most + 1, keep, len(self.free) + 1), bool)
        signals = np.zeros(2, np.int64)
        counts, needs = np.array([sizes[term] for term in self.free]), np.array(pairs, np.int64).reshape(-1, 2)
        with Progress("Best subsets", "branches") as progress:
            run_stoppable(
                lambda: search(vectors, owners, counts, needs, self.most, best, members, signals), signals, progress
            )
        return [frozenset(np.array(self.free)[mask[:-1]].tolist()) for mask in members[members[..., -1]]]

    def _likelihood(self, sizes: Sequence[int], most: int, keep: int) -> list[Model]:
        """The tree of `solve.subsets`, with a fit wherever that has a sweep. Compiled code could not call a fit."""
        best: list[list[tuple[float, list[int]]]] = [[] for _ in range(most + 1)]
        candidates = self.candidates

        def bar(size: int) -> float:
            """A smaller subset that fits better stands in for a size that the terms cannot make."""
            smaller = [each[0][0] * (1 + 1e-9) + 1e-6 for each in best[:size] if each and keep == 1]
            return min([best[size][-1][0] if len(best[size]) == keep else math.inf, *smaller])

        def visit(fixed: Model, size: int, free: list[int], limit: int) -> None:
            for at, term in enumerate(free):
                model, reached = fixed | {term}, size + sizes[term]
                promise = min(size + sum(sizes[each] for each in free[at:]), limit)
                if promise > reached + 1 or len(free) <= _MOST_TERMS[False]:
                    bound = candidates.score(fixed | set(free[at:]))[0] if promise > reached else 0
                    while promise >= reached and bound >= bar(promise):
                        promise -= 1
                if promise < reached:
                    continue
                if all(self.needs[each] <= model for each in model) and candidates.score(model)[0] < bar(reached):
                    best[reached] = sorted([*best[reached], (candidates.score(model)[0], sorted(model))])[:keep]
                progress.advance()
                if promise > reached and len(model) < len(self.forced) + self.most:
                    visit(model, reached, free[at + 1 :], promise)

        everything = self.forced | set(self.free)
        candidates.move_to(everything)
        with Progress("Best subsets", "branches") as progress:
            order = sorted(self.free, key=lambda term: -candidates.hope(everything - {term})[0])
            visit(self.forced, 0, order, most)
        return [frozenset(terms) - self.forced for each in best for _, terms in each]

    @cached_property
    def _null(self) -> Score:
        return self.score(frozenset())

    def table(self, models: Sequence[Model]) -> pd.DataFrame:
        """With leaps' statistics for a linear model, and the likelihood's otherwise."""
        labels, n = self.setup.blueprint.terms.labels, self.rows
        with Computing():
            deviance, rank = np.array([self.score(model) for model in models]).reshape(-1, 2).T
            table = {"size": list(map(len, models)), "terms": [[labels[t] for t in sorted(model)] for model in models]}
            if not self.is_linear:
                return pd.DataFrame(table | {"deviance": deviance} | self._criteria(deviance, rank))
            share, df = deviance / self._null[0], np.where(n > rank, n - rank, np.nan)
            figures = {"rss": deviance, "r_squared": 1 - share, "adj_r_squared": 1 - share * (n - self._null[1]) / df}
            cp, fit = deviance / self._vectors.mean_square - n + 2 * rank, np.where(n > rank, n * np.log(share), np.nan)
            return pd.DataFrame(table | figures | {"cp": cp, "aic": fit + 2 * rank, "bic": fit + rank * math.log(n)})

    def _criteria(self, deviance: Array, rank: Array) -> dict[str, Array]:
        misfit = np.array(list(map(self.candidates.misfit, deviance)))
        return {
            name: misfit + self.candidates.cost(name) * (rank + self.setup.family.has_dispersion)
            for name in ("aic", "bic")
        }

    def best(self, criterion: str) -> Fit:
        criterion = str(criterion).lower()
        check_choice("criterion", criterion, ("bic", "aic", *(("cp", "adj_r_squared") if self.is_linear else ())))
        with Computing():
            models = [*self.found, *([self.forced] if self.forced or self.setup.blueprint.terms.intercept else [])]
            if max(self.widths, default=1) > 1:
                models += self._by_coefficients
            values = self.table(models)[criterion] * (-1 if criterion == "adj_r_squared" else 1)
            if values.isna().all():
                raise DevianceError(f'{criterion} needs residual degrees of freedom in the widest model. Use "bic".')
            note = f"The terms are the best subset by {criterion}: {OPTIMISM}."
            fit = self.candidates.chosen(sorted(models[values.idxmin()]), [note])
            return replace(fit, search=replace(self.search, criterion=criterion))

    @cached_property
    def _by_coefficients(self) -> list[Model]:
        """Criteria count coefficients, so with factors the best of some number of terms need not be the best."""
        return self._searched(self.widths, sum(sorted(self.widths[term] for term in self.free)[::-1][: self.most]), 1)
