"""Stepwise selection, as R's `step`, or by p-values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from scipy import special

from deviance.data.table import Table
from deviance.design.learn import expanded
from deviance.fitting.base import Recipe, Search
from deviance.fitting.fit import Fit
from deviance.fitting.likelihood import set_up
from deviance.fitting.notes import OPTIMISM
from deviance.fitting.preparing import prepared, with_extra_terms
from deviance.fitting.updating import is_prepared_for
from deviance.formula.parse import Formula, parse
from deviance.formula.terms import Terms, expand, updated
from deviance.inference.tests import without
from deviance.runtime.errors import DevianceError, check_choice, counted, is_within, listing
from deviance.runtime.progress import Progress
from deviance.runtime.threads import Computing
from deviance.selection.candidates import Model, Score, candidates_for

_TIE = 1e-9


@dataclass(frozen=True)
class Stepwise:
    start: Recipe
    lower: str | None
    upper: str | None
    direction: str
    criterion: str
    enter: float
    stay: float
    before: Search | None = None  # an earlier search from `start`, whose choice this one begins with

    def with_start(self, start: Recipe) -> Stepwise:
        return replace(self, start=start, before=self.before and self.before.with_start(start))

    def fit(self, table: Table, first: Fit | None = None) -> Fit:
        """`first` is what `before` makes of this table, if that is already known."""
        with Computing():
            walk = Walk(self, table, first)
            path = list(walk.path())
            by = "p-value" if self.criterion == "p" else self.criterion.upper()
            way = {"both": "two-way"}.get(self.direction, self.direction)
            note = f"The terms were chosen by {by}, in {counted(len(path) - 1, 'step')} of a {way} search: {OPTIMISM}."
            return replace(walk.candidates.chosen(path[-1], [note]), search=self)


def step(fit: Fit, scope: Any, direction: str | None, criterion: str | None, enter: float, stay: float) -> Fit:
    direction = ("backward" if scope is None else "both") if direction is None else direction
    criterion = ("p" if fit.is_penalised else "aic") if criterion is None else str(criterion).lower()
    check_choice("direction", direction, ("both", "backward", "forward"))
    check_choice("criterion", criterion, ("aic", "bic", "p"))
    if fit.robust is not None:
        raise DevianceError("The search ignores robust standard errors. Search first, then call robust().")
    if criterion != "p" and (fit.is_penalised or fit.family.is_quasi):
        why = (
            "A Firth fit's AIC depends on the units" if fit.is_penalised else f"The {fit.family_name} family has no AIC"
        )
        raise DevianceError(f'{why}, so it cannot guide a search. Use criterion="p".')
    if not (is_within(enter, 0, 1) and is_within(stay, 0, 1) and 0 < enter <= stay < 1):
        raise DevianceError("The levels must have 0 < enter <= stay < 1, or a term could come and go for ever.")
    if not isinstance(scope, str | None) and not (isinstance(scope, tuple | list) and len(scope) == 2):
        raise DevianceError('scope must be the widest formula, such as "~ x1 + x2", or a (lower, upper) pair.')
    lower, upper = (None, scope) if isinstance(scope, str | None) else scope
    if not all(isinstance(each, str | None) for each in (lower, upper)):
        raise DevianceError('Each end of the scope must be a formula, such as "~ x1 + x2", or None.')
    search = Stepwise(fit.start, lower, upper, direction, criterion, float(enter), float(stay), fit.search)
    return replace(search.fit(fit.raw_table, fit if is_prepared_for(fit, upper) else None), threshold=fit.threshold)


@dataclass(frozen=True)
class Move:
    term: int
    model: Model  # after it
    adds: bool


class Walk:
    """One search on one table."""

    def __init__(self, search: Stepwise, table: Table, first: Fit | None = None) -> None:
        self.search, recipe = search, search.start.reaching(search.upper)
        if search.before is not None:
            first = first or search.before.with_start(recipe).fit(table)
            recipe, table = first.recipe, first.training_table
        table = prepared(recipe, table)
        start, notes = expanded(with_extra_terms(recipe, table), table, recipe.weights)
        lower, upper = (_scope_terms(text, start, table, recipe) for text in (search.lower, search.upper))
        widest = updated(start, "~ . + " + (" + ".join(upper.written) or ".")) if search.upper else start
        self.setup = set_up(replace(recipe, formula=widest.text, prepare=()), table)
        self.setup.notes += notes
        position = {frozenset(term): at for at, term in enumerate(self.setup.blueprint.terms.terms)}
        self.variables = list(position)
        self.first = [position[frozenset(term)] for term in start.terms]
        inside = {frozenset(term) for term in start.terms}
        if strays := [
            text for term, text in zip(lower.terms, lower.labels, strict=True) if frozenset(term) not in inside
        ]:
            raise DevianceError(f"The lower scope has {listing(strays)}, which the model lacks. Add it to the model.")
        self.forced = {position[frozenset(term)] for term in lower.terms}
        self.offered = [position[frozenset(term)] for term in (upper if search.upper else start).terms]
        self.offered += [term for term in self.first if term not in self.offered]
        self.interactions = [at for at, term in enumerate(self.variables) if len(term) > 1]
        self.rows = self.setup.rows
        self.candidates = candidates_for(self.setup, frozenset(self.first))

    def path(self) -> Iterator[list[int]]:
        """Each model that the search visits, as its terms in order."""
        terms, seen = self.first, {frozenset(self.first)}
        self._check_start(self.candidates.score(frozenset(terms)))
        with Progress("Stepwise", "steps") as progress:
            while True:
                self.candidates.move_to(frozenset(terms))
                yield terms
                move = self._best(frozenset(terms), [move for move in self.moves(terms) if move.model not in seen])
                if move is None:
                    return
                terms = [*terms, move.term] if move.adds else [term for term in terms if term != move.term]
                terms.sort(key=lambda term: len(self.variables[term]))
                seen.add(move.model)
                progress.advance()

    def _check_start(self, score: Score) -> None:
        if self.df_residual(score) <= 0:
            raise DevianceError(
                "The start model has no residual degrees of freedom. Search forward from a smaller one, or use lasso."
            )
        if math.isnan(score[0]):
            raise DevianceError("The start model did not converge, so there is nothing to compare others with.")
        if self.search.criterion != "p" and not math.isfinite(self.criterion(score)):
            raise DevianceError('The start model\'s AIC is infinite; see its notes. Use criterion="p" or fewer terms.')

    def df_residual(self, score: Score) -> int:
        return self.rows * math.prod(self.setup.family.leading) - score[1]

    def moves(self, terms: list[int]) -> list[Move]:
        """Those that respect marginality: no term goes before one that contains it, or comes before one within it."""
        model, sets, moves = frozenset(terms), self.variables, []
        if self.search.direction != "forward":
            present = [sets[other] for other in self.interactions if other in model]
            free = (term for term in terms if term not in self.forced and not any(sets[term] < big for big in present))
            moves += [Move(term, model - {term}, False) for term in free]
        if self.search.direction != "backward":
            absent = [term for term in self.offered if term not in model]
            ready = (t for t in absent if len(sets[t]) == 1 or not any(sets[other] < sets[t] for other in absent))
            moves += [Move(term, model | {term}, True) for term in ready]
        return moves

    def criterion(self, score: Score) -> float:
        """AIC or BIC as R's `extractAIC`, which for `lm` leaves out a constant."""
        (deviance, rank), family = score, self.setup.family
        cost = self.candidates.cost(self.search.criterion) * rank
        if family.has_dispersion and deviance <= 0:
            return -math.inf
        if self.setup.recipe.fitter == "lm":
            return self.rows * math.log(deviance / self.rows) + cost
        return self.candidates.misfit(deviance) + 2 * family.has_dispersion + cost

    def tested(self, model: Model, move: Move, score: Score) -> tuple[float, float]:
        """The statistic and p-value of the move's term, in the larger of the two models."""
        smaller, larger = (self.candidates.score(model), score)[:: 1 if move.adds else -1]
        rise, df = max(smaller[0] - larger[0], 0), larger[1] - smaller[1]
        if df <= 0 or math.isnan(score[0]):
            return math.nan, math.nan
        if self.setup.recipe.fitter == "firth":
            setup, estimates = self.candidates.estimates(sorted(model | move.model))
            at = [frozenset(term) for term in setup.blueprint.terms.terms].index(self.variables[move.term])
            rise = without(setup.fit(estimates), [[at]])[0][0]
        if not self.setup.family.estimates_dispersion:
            return rise, float(special.chdtrc(df, rise))
        f = rise / df / (larger[0] / self.df_residual(larger)) if larger[0] > 0 < self.df_residual(larger) else math.inf
        return f, float(special.fdtrc(df, self.df_residual(larger), f))

    def _best(self, model: Model, moves: list[Move]) -> Move | None:
        now, hopes = self.candidates.score(model), {move: self.candidates.hope(move.model) for move in moves}
        if idle := [move for move in moves if not move.adds and hopes[move][1] == now[1] and hopes[move][0] >= 0]:
            return idle[-1]  # as in R, a wholly aliased term goes first
        hopes = {move: hope for move, hope in hopes.items() if hope[1] != now[1] and self.df_residual(hope) > 0}
        if self.search.criterion != "p":
            return self._least(hopes, lambda _, score: self.criterion(score), self.criterion(now) - _TIE)

        def doubt(move: Move, score: Score) -> float:
            """The log p-value, going on by the statistic where that underflows; negated for a drop."""
            statistic, p = self.tested(model, move, score)
            value = math.log(p) if p > 1e-300 else -700 - statistic * abs(score[1] - now[1]) ** self._uses_f
            return value if move.adds else -value

        drops, adds = ({move: hope for move, hope in hopes.items() if move.adds == side} for side in (False, True))
        return self._least(drops, doubt, -math.log(self.search.stay)) or self._least(
            adds, doubt, math.log(self.search.enter)
        )

    @property
    def _uses_f(self) -> bool:
        return self.setup.family.estimates_dispersion

    def _least(self, hopes: dict[Move, Score], value: Any, bar: float) -> Move | None:
        """The move of least value under the bar. Only those whose hope could beat the best so far are fitted."""
        order = {move: at for at, move in enumerate(hopes)}
        best = None
        bounds = [(value(move, hope), move) for move, hope in hopes.items()]
        for bound, move in sorted((pair for pair in bounds if not math.isnan(pair[0])), key=lambda pair: pair[0]):
            if bound > bar + _TIE:
                break
            score = self.candidates.score(move.model)
            exact = bound if score == hopes[move] else value(move, score)
            tied = best is not None and abs(exact - bar) <= _TIE
            if (order[move] < order[best]) if best is not None and tied else exact < bar:
                best, bar = move, exact
        return best


def _scope_terms(text: str | None, start: Terms, table: Table, recipe: Recipe) -> Terms:
    """As in R, `.` stands for the start model's terms; but if it has none, for all the columns."""
    if text is None:
        return expand(parse("~ 1"))
    parse(text := text if "~" in text else f"~ {text}")
    if start.terms:
        return updated(start, text)
    return expanded(Formula(start.response, parse(text).predictors), table, recipe.weights)[0]
