"""Sentences on trees, forests and networks: what they lean on, and how their predictions move."""

from typing import cast

import numpy as np
import pandas as pd

from deviance.data.columns import Array, taken
from deviance.fitting.base import BaseFit
from deviance.formula.nodes import names_in
from deviance.inference.altered import Cases, cases_of
from deviance.inference.importance import permutation_importance
from deviance.report.explaining.linear import Findings
from deviance.report.explaining.outcome import Outcome
from deviance.report.explaining.paths import conditions_to, means_at
from deviance.report.explaining.quantities import Quantities, Quantity
from deviance.report.wording import Phrases
from deviance.runtime.seeds import generator
lazy from deviance.fitting.forest import ForestFit
lazy from deviance.fitting.tree import TreeFit

_MOST_COLUMNS, _MOST_LEVELS, _MOST_LEAVES = 6, 12, 3
_FEW_ROWS = 2_000  # under which one shuffle is too noisy to rank by


def ranked_columns(fit: BaseFit) -> pd.Series:
    ranked = _ranked_out_of_bag(fit)
    return permutation_importance(fit, None, 5 if fit.n < _FEW_ROWS else 1, 0) if ranked is None else ranked


def _ranked_out_of_bag(fit: BaseFit) -> pd.Series | None:
    """For a forest, which fits the noise in its training rows; unless a term mixes columns, as a component does."""
    if fit.recipe.fitter != "forest" or not (forest := cast("ForestFit", fit)).has_oob:
        return None
    owners = []
    for predictor in forest.predictors:
        names = list(names_in(fit.blueprint.terms.variables[predictor.term]))
        if fit.preparation is not None and not set(names) <= set(fit.columns):
            names = fit.preparation.plan(names)[0]
        if len(names) != 1:
            return None
        owners += names
    sums = pd.Series(forest.rises).groupby(np.array(owners)).sum()
    return sums.reindex(fit.columns, fill_value=0.0).rename("importance").sort_values(ascending=False, kind="stable")


def flexible_findings(fit: BaseFit, outcome: Outcome, say: Phrases) -> Findings:
    found = Findings()
    if not fit.chosen_terms:
        return Findings([say("no_terms", outcome)])
    if fit.table is None:
        found.sentences.append(say("needs_rows", fit.columns))
    else:
        ranked = ranked_columns(fit)
        told = list(ranked.index[ranked > 0][:_MOST_COLUMNS])
        found.sentences.append(say("leans_on", told))
        quantities, cases = Quantities(fit, raw=True), cases_of(fit, None, generator(0))
        for name in told:
            _add_dependence(found, quantities[name], cases, outcome, say)
        if untold := [name for name in ranked.index if name not in told]:
            found.sentences.append(say("less_important", untold))
        found.cautions += [
            say("dependence"),
            say("importance" if _ranked_out_of_bag(fit) is None else "oob_importance"),
        ]
    if fit.recipe.fitter == "tree":
        found.sentences += _largest_leaves(cast("TreeFit", fit), outcome, say)
    return found


def _add_dependence(found: Findings, quantity: Quantity, cases: Cases, outcome: Outcome, say: Phrases) -> None:
    """Partial dependence; of several classes, for the one that moves most."""
    values = quantity.commonest(_MOST_LEVELS) if quantity.levels else quantity.landmarks
    averages = _averages(quantity, values, cases)
    if not quantity.levels and not np.ptp(averages, axis=0).any():  # a split may lie in a tail
        averages = _averages(quantity, values := quantity.ends, cases)
    moving = -1 if len(outcome.classes) <= 2 else int(np.ptp(averages, axis=0).argmax())
    means, group = averages[:, moving], outcome.classes[moving] if outcome.classes else ""
    shown = np.argsort(means, kind="stable")[[0, -1]] if len(values) > 3 else range(len(values))
    points = [(quantity.text(values[at]), float(means[at])) for at in shown]
    compared = len(values) if len(values) > 3 else 0
    found.sentences.append(say("moves", outcome, group, quantity.name, points, compared, len(quantity.levels)))
    found.records += [
        {"column": quantity.name, "value": text, "class": group or None, "prediction": mean} for text, mean in points
    ]


def _averages(quantity: Quantity, values: list, cases: Cases) -> Array:
    column, size = quantity.column(values), cases.table.size
    means = (np.atleast_2d(cases.means({quantity.name: taken(column, np.full(size, at))})) for at in range(len(values)))
    return np.array([np.average(each, axis=-1, weights=cases.outcome.weights) for each in means])


def _largest_leaves(fit: TreeFit, outcome: Outcome, say: Phrases) -> list[str]:
    nodes, quantities, sentences = fit.cart.nodes, Quantities(fit), []
    leaves = np.flatnonzero(nodes["left"] == 0)
    for leaf in leaves[np.argsort(-nodes["size"][leaves], kind="stable")[:_MOST_LEAVES]]:
        means = means_at(fit, [leaf])[0]
        likeliest = -1 if len(outcome.classes) <= 2 else int(means.argmax())
        group = outcome.classes[likeliest] if outcome.classes else ""
        conditions = conditions_to(fit, leaf, quantities)
        sentences.append(say("leaf", outcome, group, conditions, int(nodes["size"][leaf]), means[likeliest]))
    return sentences + [say("more_leaves", len(leaves) - _MOST_LEAVES)] * (len(leaves) > _MOST_LEAVES)
