"""One row's prediction as a sum: of terms, of a tree's splits, or of Shapley values."""

from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, gaps_in, label, taken
from deviance.data.table import Table
from deviance.design.blueprint import conformed
from deviance.design.builder import Builder
from deviance.design.layout import INTERCEPT
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.fitting.splittable import matrix_of
from deviance.formula import nodes
from deviance.inference.altered import cases_of
from deviance.report.explaining import paths
from deviance.report.explaining.flexible import ranked_columns
from deviance.report.explaining.quantities import Quantities, Quantity
from deviance.runtime.seeds import generator
lazy from deviance.fitting.tree import TreeFit

BASELINE, SEPARATED, OTHERS = "(Baseline)", "(Separated terms)", "(Other columns)"
_MOST_PLAYERS = 100  # columns that get a Shapley value of their own
_MIXED_ROWS, _MOST_BACKGROUND = 20_000, 500


@dataclass(frozen=True)
class Part:
    name: str
    value: str  # what the row has there
    amounts: Array  # for each linear predictor or class
    is_guessed: bool = False  # a tree placed the row without its value


def value_text(column: Column) -> str:
    """Of a column of one row."""
    if gaps_in(column)[0]:
        return "NA"
    if isinstance(column, Numbers) and column.kind != "logical":
        return Quantity("", column.kind, None).brief(column.values[0])
    factor = as_factor(column)
    return label(factor.levels[factor.codes[0]])


def by_term(fit: Fit, row: Table) -> list[Part]:
    """Each coefficient times its column, as worked by hand. They add up to the linear predictor."""
    blueprint, prepared = fit.blueprint, fit.prepared(row)
    layout, rows = blueprint.layout, blueprint.rows(prepared)
    design = Builder(layout, all_dense=True).build(rows.first()).dense[:, 0]
    products = np.atleast_2d(fit.estimates.basis.original(fit.estimates.coefficients)) * design
    diverging = np.asarray(fit.separated.reshape(products.shape).any(axis=0))

    own = set(fit.columns)

    def text(*variables: nodes.Node) -> str:
        names = dict.fromkeys(n for node in variables for n in nodes.names_in(node) if n in blueprint.kinds)
        return ", ".join(f"{name} = {_given(fit, row if name in own else prepared, name)}" for name in names)

    named = [(INTERCEPT, "", range(1))] * layout.intercept
    named += zip(blueprint.terms.labels, (text(*term) for term in blueprint.terms.terms), layout.spans, strict=True)
    finite = [each for each in named if not (diverging[each[2]] & (design[each[2]] != 0)).any()]
    parts = [Part(name, value, products[:, span].sum(axis=1)) for name, value, span in finite]
    if (offset := rows.first().offset) is not None:
        offsets = blueprint.terms.offsets
        parts.append(Part(" + ".join(node.text for node in offsets), text(*offsets), offset.astype(float)))
    if len(finite) < len(named):  # only their sum has a meaning
        rest = fit.means(rows, 1, link=True)[1].ravel() - sum(part.amounts for part in parts)
        parts.append(Part(SEPARATED, ", ".join(each[1] or each[0] for each in named if each not in finite), rest))
    return parts


def _given(fit: BaseFit, row: Table, name: str) -> str:
    column = row.column(name)
    return value_text(conformed(column, "date", name, "error") if fit.blueprint.kinds[name] == "date" else column)


def by_split(fit: TreeFit, row: Table) -> list[Part]:
    """The root's prediction, then the change at each split on the row's way down."""
    x = matrix_of(fit.blueprint.rows(fit.prepared(row)).first())
    path, quantities = paths.path_to(fit, fit.ends(x)[0]), Quantities(fit)
    means = paths.means_at(fit, path)
    gaps = {each.name for each, value in zip(fit.predictors, x[:, 0], strict=True) if np.isnan(value)}
    parts = [Part(BASELINE, "", means[0])]
    for node, change in zip(path[1:], np.diff(means, axis=0), strict=True):
        condition = paths.condition_at(fit, node)
        at = [each.name for each in fit.predictors].index(condition.name)
        levels = fit.predictors[at].levels
        is_known = condition.name not in gaps and (
            levels is None or levels.labels[int(x[at, 0])] in (condition.levels or ())
        )
        parts.append(Part(condition.name, paths.spelled(condition, quantities), change, not is_known))
    return parts


def by_column(fit: BaseFit, row: Table) -> tuple[list[Part], int]:
    """Shapley values, by sampling, and how many training rows the baseline averages.

    Each of those rows turns into this one a column at a time, in a random order and then in the reverse.
    """
    names = fit.columns if len(fit.columns) <= _MOST_PLAYERS else list(ranked_columns(fit).index[: _MOST_PLAYERS - 1])
    players = len(names) + (len(names) < len(fit.columns))
    random = generator(0)
    cases = cases_of(fit, None, random)
    count = min(cases.table.size, _MOST_BACKGROUND, _MIXED_ROWS // (2 * players + 2))
    chosen = random.choice(cases.table.size, count, replace=False)
    turns = random.random((count, players)).argsort(axis=1)
    turns, starts = np.vstack([turns, players - 1 - turns]), np.tile(chosen, 2)
    altered, place = {}, {name: at for at, name in enumerate(names)}
    for name in fit.columns:
        is_turned = turns[:, place.get(name, -1), None] < np.arange(players + 1)
        both = _appended(cases.table.column(name), row.column(name), name)
        altered[name] = taken(both, np.where(is_turned, -1, starts[:, None]).ravel())
    mixed = replace(cases, table=cases.table.taken(starts.repeat(players + 1)))
    means = np.atleast_2d(mixed.means(altered)).reshape(-1, len(starts), players + 1)
    weights = cases.outcome.weighted(np.ones(cases.table.size))[starts] * np.isfinite(means).all(axis=(0, 2))
    means = np.nan_to_num(means)
    gains = np.average(np.take_along_axis(np.diff(means), turns[None], axis=2), axis=1, weights=weights)
    described = [(name, f"{name} = {value_text(row.column(name))}") for name in names] + [(OTHERS, "")]
    parts = [Part(*words, gain) for words, gain in zip(described, gains.T, strict=False)]
    return [Part(BASELINE, "", np.average(means[..., 0], axis=1, weights=weights)), *parts], count


def _appended(column: Column, one: Column, name: str) -> Column:
    if isinstance(column, Numbers):
        last = conformed(one, column.kind, name, "error")
        assert isinstance(last, Numbers)
        return replace(column, values=np.append(column.floats(), last.floats()))
    extra = as_factor(one)
    if extra.codes[0] >= 0 and value_text(extra) not in column.labels:
        column = replace(column, levels=(*column.levels, extra.levels[extra.codes[0]]))
    codes = np.append(column.codes, extra.looked_up(extra.positions_in(column.labels), -1, np.int32))
    return Factor(codes, column.levels, column.declared, column.ordered)
