"""Permutation importance, for any kind of fit."""

import numpy as np
import pandas as pd

from deviance.data.columns import Array, taken
from deviance.data.table import Table
from deviance.fitting.base import BaseFit
from deviance.formula.nodes import names_in
from deviance.inference.altered import Cases, cases_of
from deviance.runtime.errors import whole_number
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import checked_seed, generator
from deviance.runtime.threads import Computing
from deviance.solve.multinomial import Multinomial

_LEAST_MEAN = 1e-8  # against the response's own, so that a predicted count of 0 has a finite deviance


def permutation_importance(fit: BaseFit, table: Table | None, repeats: int, seed: object) -> pd.Series:
    """The rise in mean loss when each raw column is shuffled, largest first; by default on the training rows."""
    repeats, seed = whole_number("repeats", repeats, 1, 10_000), checked_seed(seed)
    cases, used = cases_of(fit, table, generator(seed, 0)), _columns_used(fit)
    rises = dict.fromkeys(fit.columns, 0.0)
    with Computing(), Progress("Importance", "shuffles") as progress:
        before = _losses(cases, cases.means({}))
        for repeat in range(repeats):
            # Every column gets the same shuffle, so that their order in the formula does not matter.
            order = generator(seed, 1, repeat).permutation(cases.table.size)
            for name in used:
                after = _losses(cases, cases.means({name: taken(cases.table.column(name), order)}))
                rises[name] += _mean_rise(after - before, cases.outcome.weights) / repeats
                progress.advance()
    return pd.Series(rises, name="importance", dtype=float).sort_values(ascending=False, kind="stable")


def _columns_used(fit: BaseFit) -> list[str]:
    """Those that the predictions depend on. After a lasso they can be a few among thousands."""
    terms, chosen = fit.blueprint.terms, set(fit.chosen_terms)
    variables = [node for text, term in zip(terms.labels, terms.terms, strict=True) if text in chosen for node in term]
    names = [name for node in (*variables, *terms.offsets) for name in names_in(node)]
    raw = set(names if fit.preparation is None else fit.preparation.plan(names)[0])
    return [name for name in fit.columns if name in raw]


def _losses(cases: Cases, means: Array) -> Array:
    """Squared error, which for classes is the Brier score; or the deviance of counts and gamma responses."""
    family, y = cases.fit.family, cases.outcome.values
    if isinstance(family, Multinomial):
        return np.square(family.shares(y) - means).sum(axis=0)
    if not family.power:
        return np.square(y - means)
    return family.deviances(y, family.link.forward(np.maximum(means, _LEAST_MEAN * (y.mean() or 1))))


def _mean_rise(rises: Array, weights: Array | None) -> float:
    """Over the rows that can still be scored; NaN if many cannot, as when the column is aliased."""
    scored = np.isfinite(rises)
    if scored.mean() < 0.75:
        return np.nan
    return float(np.average(rises[scored], weights=None if weights is None else weights[scored]))
