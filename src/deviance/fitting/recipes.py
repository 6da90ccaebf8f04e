"""Recipes from a user's arguments, and from an earlier fit."""

import numbers
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import label
from deviance.data.table import GIVEN_FOLDS, GIVEN_WEIGHTS, Table, as_table, with_array
from deviance.fitting.fit import Fit, Penalty, Recipe
from deviance.formula import nodes
from deviance.formula.parse import parse
from deviance.formula.terms import Terms, updated
from deviance.runtime.errors import DevianceError, check_choice


def recipe_from(fitter: str, formula: str, family: Any, baseline: Any, **options: Any) -> Recipe:
    """The arguments as plain data that later edits by the user cannot reach."""
    parse(formula)
    if not isinstance(baseline, Mapping | None):
        raise DevianceError('baseline must map each factor to a level, as in baseline={"stage": "II"}.')
    levels = {unicodedata.normalize("NFC", str(name)): label(level) for name, level in (baseline or {}).items()}
    for option in ("positive", "reference"):
        if options.get(option) is not None:
            options[option] = label(options[option])
    return Recipe(fitter, formula, family.lower() if isinstance(family, str) else family, baseline=levels, **options)


def with_rows(recipe: Recipe, data: Any, weights: Any) -> tuple[Recipe, Table]:
    """`weights` is a column name or an array; None keeps the recipe's."""
    table = as_table(data)
    if isinstance(weights, str):
        recipe = replace(recipe, weights=unicodedata.normalize("NFC", weights))
    elif weights is not None:
        recipe, table = replace(recipe, weights=GIVEN_WEIGHTS), with_array(table, GIVEN_WEIGHTS, weights)
    elif recipe.weights == GIVEN_WEIGHTS and GIVEN_WEIGHTS not in table.names:
        raise DevianceError("The model's weights were an array, so other rows need their own: pass weights=.")
    return recipe, table


def fit_to(recipe: Recipe, data: Any, weights: Any) -> Fit:
    recipe, table = with_rows(recipe, data, weights)
    return recipe.fit(table)


def penalised_fit(
    recipe: Recipe, data: Any, weights: Any, alpha: Any, penalty: Any, folds: Any, rule: str, factors: Any, seed: Any
) -> Fit:
    if recipe.family is not None:
        check_choice("A penalised model's family", recipe.family, ("gaussian", "binomial", "multinomial", "poisson"))
    check_choice("rule", rule, ("1se", "min"))
    if not _within(alpha, 0, 1):
        raise DevianceError(f"alpha must lie from 0 (ridge) to 1 (lasso), not {alpha!r}.")
    if penalty is not None and not _within(penalty, 0, 1e100):
        raise DevianceError(f"The penalty must be one number and not negative, or None to choose it; not {penalty!r}.")
    named = isinstance(factors, Mapping | pd.Series | None)
    factors = dict({} if factors is None else factors.items()) if named else tuple(np.ravel(factors).tolist())
    if not all(_within(each, 0, 1e100) for each in (factors.values() if isinstance(factors, dict) else factors)):
        raise DevianceError("Each penalty factor must be a finite number and not negative.")
    if not isinstance(seed, numbers.Integral | None) or (seed or 0) < 0:
        raise DevianceError(f"seed must be a whole number from 0 up, not {seed!r}.")
    recipe, table = with_rows(recipe, data, weights)
    if pd.api.types.is_list_like(folds):
        folds, table = GIVEN_FOLDS, with_array(table, GIVEN_FOLDS, folds)
    elif not isinstance(folds, str) and not (isinstance(folds, numbers.Integral) and int(folds) >= 2):
        raise DevianceError(f"folds must be a count from 2 up, a column name or a label for each row, not {folds!r}.")
    folds = folds if isinstance(folds, str) else int(folds)
    options = Penalty(float(alpha), None if penalty is None else float(penalty), folds, rule, factors, int(seed or 0))
    return replace(recipe, penalty=options).fit(table)


def _within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, numbers.Real) and low <= float(value) <= high


def refit(fit: Fit, data: Any, weights: Any) -> Fit:
    """Other rows keep the family and the event, whatever they would imply alone."""
    recipe = replace(fit.recipe if fit.search is None else fit.search.start, family=fit.family_name)
    if fit.response.kind == "classes" and fit.family.leading:
        recipe = replace(recipe, reference=label(fit.response.classes[fit.response.reference]))
    elif fit.response.kind == "classes":
        recipe = replace(recipe, positive=label(fit.response.modelled[0]))
    recipe, table = with_rows(recipe, data, weights)
    texts = {node.text for node in fit.blueprint.terms.variables}
    recipe = replace(recipe, baseline={k: v for k, v in recipe.baseline.items() if k in table.names or k in texts})
    if recipe.penalty is not None and recipe.penalty.folds == GIVEN_FOLDS and GIVEN_FOLDS not in table.names:
        assert fit.net is not None  # labels belong to the old rows, so draw as many folds afresh
        recipe = replace(recipe, penalty=replace(recipe.penalty, folds=fit.net.folds or 10))
    return replace(
        (recipe if fit.search is None else fit.search.with_start(recipe)).fit(table), threshold=fit.threshold
    )


def with_terms(recipe: Recipe, terms: Terms, table: Table) -> Recipe:
    """The recipe for these terms, less the options that would name what is no longer there."""
    texts = {node.text for node in terms.variables}
    baseline = {name: level for name, level in recipe.baseline.items() if name in texts or name in table.names}
    penalty = recipe.penalty
    if penalty is not None and isinstance(penalty.factors, dict):
        kept = (name for name in penalty.factors if name.startswith(terms.labels) or nodes.quoted(name) in terms.labels)
        penalty = replace(penalty, factors={name: penalty.factors[name] for name in kept})
    return replace(recipe, formula=terms.text, baseline=baseline, penalty=penalty)


def update(fit: Fit, change: str) -> Fit:
    terms = updated(fit.blueprint.terms, change)
    recipe = with_terms(fit.recipe, terms, fit.training_table)
    if terms.response == fit.blueprint.terms.response:
        return replace(recipe.fit(fit.training_table), threshold=fit.threshold)
    return replace(recipe, positive=None, reference=None).fit(fit.training_table)


def with_threshold(fit: Fit, threshold: float) -> Fit:
    if len(fit.response.classes) != 2:
        raise DevianceError(f"A threshold needs a response with two classes, and {fit.response_name} is not one.")
    if not _within(threshold, 0, 1):
        raise DevianceError(f"The threshold must be a probability from 0 to 1, not {threshold!r}.")
    return replace(fit, threshold=float(threshold))
