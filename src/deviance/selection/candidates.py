"""The deviances of models that have some of a scope's terms, by the quickest route that is exact."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from deviance.data.columns import Array, Levels
from deviance.data.source import Source
from deviance.fitting.fit import Fit, coefficient_cost
from deviance.fitting.likelihood import Setup, positions_of, precision_of, with_doubts
from deviance.fitting.recipes import with_terms
from deviance.formula.parse import parse
from deviance.formula.terms import Terms, expand
from deviance.solve.basis import learn_basis
from deviance.solve.curvature import Curvature
from deviance.solve.estimate import Estimates, design_problem
from deviance.solve.multinomial import predictor_covariances
from deviance.solve.newton import newton
from deviance.solve.problem import Point, Problem
from deviance.solve.start import NoValidStart, starting_point

Model = frozenset[int]  # positions among the scope's terms
Score = tuple[float, int]  # deviance and rank


class Candidates:
    """Fits each model from scratch, which serves whatever the data are like."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.scope = setup, setup.blueprint.terms
        self._scores: dict[Model, Score] = {}

    def terms(self, model: Iterable[int]) -> Terms:
        """In the order given, as far as R's sorting by degree allows."""
        parts = [self.scope.written[term] for term in model] + [offset.text for offset in self.scope.offsets]
        assert self.scope.response is not None
        right = (" + ".join(parts) or "1") + ("" if self.scope.intercept else " - 1")
        return expand(parse(f"{self.scope.response.text} ~ {right}"))

    def estimates(self, model: Iterable[int]) -> tuple[Setup, Estimates]:
        setup = self.setup.only(self.terms(model))
        return setup, setup.estimates()

    def score(self, model: Model) -> Score:
        if model not in self._scores:
            self._scores[model] = self._score(model)
        return self._scores[model]

    def _score(self, model: Model) -> Score:
        try:
            estimates = self.setup.only(self.terms(sorted(model))).estimates(signs=False)
        except NoValidStart:
            return math.nan, 0
        return estimates.deviance if estimates.converged else math.nan, estimates.coefficients.size

    def move_to(self, model: Model) -> None:
        """Says that the next models asked for will be one term away from this one."""

    def hope(self, model: Model) -> Score:
        """The rank, and a deviance that the model's is sure to be no less than."""
        return self.score(model)

    def misfit(self, deviance: float) -> float:
        """-2 times the log-likelihood of a model with this deviance."""
        family, outcomes = self.setup.family, self.setup.parts.view(lambda part: part[1])
        if not family.has_dispersion:
            return deviance + self._saturated
        return -2 * family.loglik(deviance, outcomes, Source([]))  # these need no fitted values

    @cached_property
    def _saturated(self) -> float:
        estimates = self.estimates([] if self.scope.intercept else range(len(self.scope.terms)))[1]
        return -2 * estimates.loglik - estimates.deviance

    def cost(self, criterion: str) -> float:
        """What AIC or BIC charges for a coefficient."""
        return coefficient_cost(criterion, self.setup.family, self.setup.rows, self._weight)

    @cached_property
    def _weight(self) -> float:
        return self.setup.parts.reduce(lambda part: part[1].weight)

    def chosen(self, model: Iterable[int], notes: list[str]) -> Fit:
        """The full fit of a model, on the scope's rows."""
        setup, estimates = self.estimates(model)
        usable: Any = None
        if estimates.n < setup.table.size and setup.table.is_streamed:
            usable = partial(self.setup.blueprint.complete, names=setup.table.names, weights=setup.recipe.weights)
        elif estimates.n < setup.table.size:
            usable = np.zeros(setup.table.size, bool)
            usable[positions_of(setup.parts)] = True
        recipe, notes = with_terms(setup.recipe, setup.blueprint.terms, setup.table), [*notes, *setup.notes]
        return with_doubts(replace(setup.fit(estimates), recipe=recipe, notes=tuple(notes), usable=usable))


class _Columns(Candidates):
    """For scopes in which every model is a subset of the widest one's columns, and those are well conditioned."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        layout = setup.blueprint.layout
        starts = np.arange(math.prod(setup.family.leading))[:, None] * layout.width
        self.own = [(starts + span).ravel() for span in layout.spans]
        self.always = starts.ravel() if layout.intercept else np.zeros(0, np.intp)
        self.current: Model = frozenset()

    def columns(self, model: Iterable[int]) -> Array:
        return np.sort(np.concatenate([self.always, *(self.own[term] for term in model)]))


def _form(vector: Array, matrix: Array, columns: Array) -> float:
    """v' inv(M) v over some columns."""
    if len(columns) == 1:
        return float(vector[columns[0]] ** 2 / matrix[columns[0], columns[0]])
    return float(vector[columns] @ np.linalg.solve(matrix[np.ix_(columns, columns)], vector[columns]))


class _LeastSquares(_Columns):
    """Everything follows from the widest fit, as sums of squares on top of its own, so nothing cancels."""

    def __init__(self, setup: Setup, widest: Estimates) -> None:
        super().__init__(setup)
        self.widest = widest

    def move_to(self, model: Model) -> None:
        coefficients, covariance = self.widest.coefficients, self.widest.covariance
        inside = self.columns(model)
        outside = np.setdiff1d(np.arange(len(coefficients)), inside)
        self.precision = Curvature(covariance, outside).inverse
        self.pull = self.precision @ coefficients
        self.coefficients = coefficients - covariance @ self.pull
        self.covariance = covariance - covariance @ self.precision @ covariance
        self.current = model
        self._scores[model] = self.widest.deviance + float(self.pull @ coefficients), len(inside)

    def _score(self, model: Model) -> Score:
        if len(model ^ self.current) != 1 or self.current not in self._scores:
            self.move_to(model)
            return self._scores[model]
        (term,), (deviance, rank) = model ^ self.current, self._scores[self.current]
        own = self.own[term]
        if term in model:
            return max(deviance - _form(self.pull, self.precision, own), self.widest.deviance), rank + len(own)
        return deviance + _form(self.coefficients, self.covariance, own), rank - len(own)


class _Likelihood(_Columns):
    """Warm starts from the current model, and bounds that spare most fits under a canonical link."""

    def __init__(self, setup: Setup, problem: Problem) -> None:
        super().__init__(setup)
        self.problem = problem
        self.found: dict[Model, Array] = {}
        self.point: Point | None = None

    @cached_property
    def plain_start(self) -> Point:
        return starting_point(self.problem)

    def move_to(self, model: Model) -> None:
        self.score(model)
        if model not in self.found:  # fitted from scratch, so it offers no start
            self.point = None
            return
        self.point = point = self.problem.at(self.found[model], "expected")
        assert point.information is not None
        self.current, self.covariance = model, Curvature(point.information, self.columns(model)).inverse
        self.left = point.information - point.information @ self.covariance @ point.information
        self.reach, whole = math.inf, Curvature(point.information)
        if self.problem.family.is_canonical and self.problem.family.can_separate and whole.inflation < 1e8:
            spread = self.problem.batches.reduce(lambda b: predictor_covariances(b.block(), whole.inverse).max(), max)
            self.reach = math.sqrt(spread) * (2 if self.problem.family.leading else 1)

    def hope(self, model: Model) -> Score:
        """A row's weight changes by at most exp of the change in its linear predictor (Bach, 2010).

        So the deviance lies within a known factor of the Wald or score statistic.
        """
        if model in self._scores or self.point is None or self.reach == math.inf or len(model ^ self.current) != 1:
            return self.score(model)
        (term,), (deviance, rank) = model ^ self.current, self._scores[self.current]
        own, slack = self.own[term], 1e-4 * self.problem.unit
        if term not in model:
            wald = _form(self.point.coefficients, self.covariance, own)
            r = max(self.reach * math.sqrt(wald), 1e-3)
            return deviance + 0.999 * wald * 2 * (math.expm1(-r) + r) / r**2 - slack, rank - len(own)
        score = _form(self.point.gradient, self.left, own)
        if (r := max(self.reach * math.sqrt(max(score, 0)), 1e-3)) >= 1:
            return self.score(model)
        return deviance - 1.001 * score * 2 * (r + (1 - r) * math.log1p(-r)) / r**2 - slack, rank + len(own)

    def _score(self, model: Model) -> Score:
        columns = self.columns(model)
        problem = replace(self.problem, free=columns)
        for start, guess in self._starts(columns):
            optimum = newton(problem, start, guess, patient=False, enough=1e-10 * min(problem.unit, 1))
            if optimum.converged:
                self.found[model] = optimum.coefficients
                return optimum.deviance, len(columns)
        return super()._score(model)

    def _starts(self, columns: Array) -> Iterable[tuple[Point, Array | None]]:
        """The optimum of the current model's quadratic over these columns, if it is any good; then a plain start."""
        start = np.zeros(len(self.plain_start.coefficients))
        if self.point is not None and self.point.information is not None:
            information = self.point.information
            warm = Curvature(information, columns).solve(information @ self.point.coefficients + self.point.gradient)
            if (point := self.problem.at(warm, None)).deviance < self.worst_start:
                yield point, information
        start[self.always] = 0 if self.problem.has_offset else self.plain_start.coefficients[self.always]
        yield self.problem.at(start, "observed"), None

    @cached_property
    def worst_start(self) -> float:
        return 1.5 * self.problem.constant_deviance


def required_margins(setup: Setup) -> list[set[int]] | None:
    """For each term, the others without which its factors would be coded differently. None if it cannot be said."""
    blueprint = setup.blueprint
    factors = {
        node
        for node, coding in zip(blueprint.terms.variables, blueprint.codings, strict=True)
        if isinstance(coding, Levels)
    }
    position = {frozenset(term): at for at, term in enumerate(blueprint.terms.terms)}
    margins = [[term - {node} for node in term & factors if len(term) > 1] for term in position]
    if (factors and not blueprint.terms.intercept) or not all(each in position for group in margins for each in group):
        return None
    return [{position[each] for each in group} for group in margins]


def candidates_for(setup: Setup, start: Model) -> Candidates:
    family, layout, needs = setup.family, setup.blueprint.layout, required_margins(setup)
    keeps_coding = needs is not None and all(needs[term] <= start for term in start)
    width = layout.width * math.prod(family.leading)
    if not keeps_coding or not 0 < width <= min(setup.rows - 1, 1_500) or setup.recipe.fitter == "firth":
        return Candidates(setup)
    if family.is_least_squares:
        widest = setup.estimates()
        sound = not len(widest.basis.aliases) and not len(widest.basis.nearly_collinear)
        return _LeastSquares(setup, _in_own_columns(widest)) if sound else Candidates(setup)
    if family.is_bounded or family.link.name in ("inverse", "cauchit"):
        return Candidates(setup)
    design, _, centres = design_problem(setup.parts, layout, family)
    is_plain = learn_basis(design, centres, precision_of(setup.blueprint, layout), 1e6)[0].is_plain
    return _Likelihood(setup, design) if is_plain else Candidates(setup)


def _in_own_columns(estimates: Estimates) -> Estimates:
    """With the coefficients and covariance of the centred columns, where the basis had recombined some."""
    centred = estimates.basis.centred
    return replace(
        estimates, coefficients=centred(estimates.coefficients), covariance=centred(centred(estimates.covariance).T)
    )
