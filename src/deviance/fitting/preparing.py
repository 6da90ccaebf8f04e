"""A recipe's preparation steps, learned from a table."""

from dataclasses import replace
from typing import Any

from deviance.data.table import Table
from deviance.fitting.base import Recipe
from deviance.formula import nodes
from deviance.formula.parse import Formula, parse
from deviance.formula.terms import has_dot
from deviance.prepare.preparation import PreparedTable, learn_preparation
from deviance.prepare.roles import roles_in
from deviance.prepare.step import Step
from deviance.runtime.errors import DevianceError


def checked_steps(steps: Any) -> tuple[Step, ...]:
    steps = () if steps is None else tuple(steps) if isinstance(steps, list | tuple) else (steps,)
    for step in steps:
        if not isinstance(step, Step):
            hint = f"Write {step.__name__}(), with its brackets." if isinstance(step, type) else ""
            raise DevianceError(f"prepare takes steps, as in prepare=[Impute(), Scale()], not {step!r}. {hint}".strip())
    return steps


def formula_of(recipe: Recipe) -> Formula:
    formula = parse(recipe.formula)
    if formula.response is None:
        raise DevianceError(f'The formula needs a response before the ~, as in "y {formula.text}".')
    return formula


def prepared(recipe: Recipe, table: Table) -> Table:
    """The table after the recipe's steps."""
    if not recipe.prepare or isinstance(table, PreparedTable):
        return table
    others = [parse(text if "~" in text else f"~ {text}") for text in recipe.later]
    classes = recipe.fitter == "firth" or (recipe.family or "").endswith("nomial")
    training = roles_in(formula_of(recipe), others, table, recipe.weights, recipe.aside, classes)
    keeps_gaps = recipe.learner is not None and recipe.learner.whole_columns
    return learn_preparation(recipe.prepare, replace(training, drops_gaps=not keeps_gaps))


def with_extra_terms(recipe: Recipe, table: Table) -> Formula:
    """The formula with any columns that its steps added beside those it names, such as gap indicators."""
    formula = formula_of(recipe)
    if not recipe.prepare or not isinstance(table, PreparedTable) or has_dot(formula):
        return formula
    named = nodes.names_in(formula.predictors)
    pairs = (pair for change in table.preparation.changes for pair in change.extra_terms.items())
    extra = [nodes.quoted(added) for added, beside in pairs if beside in named and added not in named]
    return parse(" + ".join([formula.text, *extra]))
