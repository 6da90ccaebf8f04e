"""Recipes from a user's arguments, and from an earlier fit."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from deviance.data.columns import column_name, label
from deviance.data.table import GIVEN_FOLDS, GIVEN_WEIGHTS, Table, as_table, with_array
from deviance.fitting.base import BaseFit, Recipe, Search
from deviance.fitting.penalty import Penalty
from deviance.fitting.preparing import checked_steps
from deviance.formula import nodes
from deviance.formula.parse import parse
from deviance.formula.terms import Terms
from deviance.runtime.errors import DevianceError, is_within


def recipe_from(fitter: str, formula: str, family: Any, baseline: Any, **options: Any) -> Recipe:
    """The arguments as plain data that later edits by the user cannot reach."""
    parse(formula)
    if not isinstance(family, str | None):
        raise DevianceError(f'family must be a name, such as "binomial", not {family!r}.')
    if not isinstance(baseline, Mapping | None):
        raise DevianceError('baseline must map each factor to a level, as in baseline={"stage": "II"}.')
    levels = {column_name(name): label(level) for name, level in (baseline or {}).items()}
    for option in ("positive", "reference"):
        if options.get(option) is not None:
            options[option] = label(options[option])
    options["prepare"] = checked_steps(options.get("prepare"))
    return Recipe(fitter, formula, family and family.lower(), baseline=levels, **options)


def with_rows(recipe: Recipe, data: Any, weights: Any) -> tuple[Recipe, Table]:
    """`weights` is a column name or an array; None keeps the recipe's."""
    table = as_table(data)
    if isinstance(weights, str):
        recipe = replace(recipe, weights=column_name(weights))
    elif weights is not None:
        recipe, table = replace(recipe, weights=GIVEN_WEIGHTS), with_array(table, GIVEN_WEIGHTS, weights)
    elif recipe.weights == GIVEN_WEIGHTS and GIVEN_WEIGHTS not in table.names:
        raise DevianceError("The model's weights were an array, so other rows need their own: pass weights=.")
    return recipe, table


def fit_to(recipe: Recipe, data: Any, weights: Any) -> Any:
    recipe, table = with_rows(recipe, data, weights)
    return recipe.fit(table)


def with_folds(data: Any, folds: Any) -> tuple[Table, int | str]:
    """The table, and the folds as a count or the name of one of its columns."""
    table = as_table(data)
    if pd.api.types.is_list_like(folds):
        return with_array(table, GIVEN_FOLDS, folds), GIVEN_FOLDS
    if isinstance(folds, str):
        return table, column_name(folds)
    if not (isinstance(folds, numbers.Integral) and int(folds) >= 2):
        raise DevianceError(f"folds must be a count from 2 up, a column name or a label for each row, not {folds!r}.")
    return table, int(folds)


def pinned(fit: BaseFit, start: Recipe) -> Recipe:
    """The recipe with the fit's family and event, so that other rows keep them whatever they would imply alone."""
    start = replace(start, family=fit.family_name)
    if fit.response.kind == "classes" and fit.family.leading:
        start = replace(start, reference=label(fit.response.classes[fit.response.reference]))
    elif fit.response.kind == "classes":
        start = replace(start, positive=label(fit.response.modelled[0]))
    return start


def repeatable(fit: BaseFit, start: Recipe | None = None) -> Recipe | Search:
    """All that made the fit, ready for other rows."""
    start = pinned(fit, start or fit.start)
    return start if fit.search is None else fit.search.with_start(start)


def refit(fit: BaseFit, data: Any, weights: Any) -> Any:
    start, table = with_rows(fit.start, data, weights)
    texts = {node.text for node in fit.blueprint.terms.variables}
    start = replace(start, baseline={k: v for k, v in start.baseline.items() if k in table.names or k in texts})
    return replace(repeatable(fit, start).fit(table), threshold=fit.threshold)


def with_terms(recipe: Recipe, terms: Terms, table: Table) -> Recipe:
    """The recipe for these terms of a prepared table, less the options that would name what is no longer there."""
    texts = {node.text for node in terms.variables}
    baseline = {name: level for name, level in recipe.baseline.items() if name in texts or name in table.names}
    learner = recipe.learner
    if isinstance(learner, Penalty) and isinstance(factors := learner.penalty_factor, dict):
        kept = (name for name in factors if name.startswith(terms.labels) or nodes.quoted(name) in terms.labels)
        learner = replace(learner, penalty_factor={name: factors[name] for name in kept})
    return replace(recipe, formula=terms.text, baseline=baseline, learner=learner, prepare=(), later=())


def with_threshold(fit: BaseFit, threshold: float) -> Any:
    if len(fit.response.classes) != 2:
        raise DevianceError(f"A threshold needs a response with two classes, and {fit.response_name} is not one.")
    if not is_within(threshold, 0, 1):
        raise DevianceError(f"The threshold must be a probability from 0 to 1, not {threshold!r}.")
    return replace(fit, threshold=float(threshold))
