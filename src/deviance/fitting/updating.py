"""A changed formula, for a model that may have chosen its columns or terms."""

from dataclasses import dataclass, replace
from typing import Any

from deviance.data.table import Table
from deviance.fitting.base import BaseFit, Recipe, Search
from deviance.fitting.notes import OPTIMISM
from deviance.fitting.recipes import pinned, with_terms
from deviance.formula import nodes
from deviance.formula.parse import parse
from deviance.formula.terms import Terms, expand, substituted, updated
from deviance.runtime.errors import DevianceError


@dataclass(frozen=True)
class Updated:
    """A change to whatever terms the steps or an earlier search choose, so that validation repeats the choice too."""

    start: Recipe
    before: Search | None
    change: str

    def with_start(self, start: Recipe) -> Updated:
        return replace(self, start=start, before=self.before and self.before.with_start(self.earlier(start)))

    def earlier(self, start: Recipe) -> Recipe:
        """The recipe with the response that the earlier search had, if the change transforms it."""
        old = self.before.start if self.before else start
        formula, response = parse(start.formula), parse(old.formula).response
        if formula.response == response:
            return start
        return _with_classes_of(old, replace(start, formula=replace(formula, response=response).text))

    def fit(self, table: Table) -> Any:
        start = self.earlier(self.start.reaching(self.change))
        return self.applied_to((self.before.with_start(start) if self.before else start).fit(table))

    def applied_to(self, first: BaseFit) -> Any:
        """The change, given what the steps and the earlier search made of the table."""
        table = first.training_table
        recipe = with_terms(first.recipe, updated(first.blueprint.terms, self.change), table)
        if self.earlier(self.start).formula != self.start.formula:
            recipe = _with_classes_of(self.start, recipe)
        fit = recipe.fit(table)
        return replace(fit, search=self, notes=(*(note for note in first.notes if OPTIMISM in note), *fit.notes))


def is_prepared_for(fit: BaseFit, formula: str | None) -> bool:
    """Whether the fit's steps would have learned the same had they known of this later formula."""
    if formula is None or not fit.start.prepare:
        return True
    own, later = fit.blueprint.terms, expand(parse(formula if "~" in formula else f"~ {formula}"))
    return bool(own.terms) and {*later.variables, *later.offsets} <= {*own.variables, *own.offsets}


def _with_classes_of(other: Recipe, recipe: Recipe) -> Recipe:
    return replace(recipe, family=other.family, positive=other.positive, reference=other.reference)


def update(fit: BaseFit, change: str) -> Any:
    terms, start, table = updated(fit.blueprint.terms, change), fit.start, fit.raw_table
    if terms.response != fit.blueprint.terms.response:
        return _with_response(fit, terms, change).fit(table)
    if not start.prepare and fit.search is None:
        return replace(with_terms(fit.recipe, terms, table).fit(table), threshold=fit.threshold)
    plan = Updated(start, fit.search, change)
    return replace(plan.applied_to(fit) if is_prepared_for(fit, change) else plan.fit(table), threshold=fit.threshold)


def _with_response(fit: BaseFit, terms: Terms, change: str) -> Recipe | Search:
    start, old = replace(fit.start, positive=None, reference=None), fit.blueprint.terms.response
    assert old is not None and terms.response is not None
    if fit.search and set(nodes.names_in(terms.response)) == set(nodes.names_in(old)):
        # Terms chosen for y flatter log(y) as much, so validation must still repeat the choice.
        formula = replace(parse(start.formula), response=terms.response).text
        return Updated(replace(start, formula=formula), fit.search.with_start(pinned(fit, fit.start)), change)
    if not start.prepare:
        return replace(with_terms(fit.recipe, terms, fit.raw_table), positive=None, reference=None)
    if not fit.search:  # what the steps learned of one response says nothing of another, so they begin again
        return replace(start, formula=substituted(parse(start.formula), change).text)
    if any(step.drops for step in start.prepare):
        raise DevianceError(
            f"The terms were chosen for {old.text}, from columns that the steps would now choose afresh. "
            f"Fit {terms.response.text} with its own formula."
        )
    recipe = replace(with_terms(fit.recipe, terms, fit.training_table), prepare=start.prepare)
    return replace(recipe, positive=None, reference=None)
