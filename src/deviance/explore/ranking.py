"""Predictors ranked by how each alone relates to the response, as FSelector scores them."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, gaps_in, taken
from deviance.data.table import Table
from deviance.design.expressions import Scope, learn_states
from deviance.design.factors import Tally, recoded
from deviance.design.learn import expanded
from deviance.design.operators import vector
from deviance.display.grids import noted
from deviance.explore.entropy import Cutter, cramers_v, information
from deviance.explore.tables import check_finite, check_not_empty, check_text, table_with_rows, varies
from deviance.formula import nodes
from deviance.formula.parse import parse
from deviance.runtime.errors import DevianceError, check_choice, counted, listing
from deviance.runtime.threads import Computing

Each = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]  # `map`, on threads if the columns are long

CORRELATIONS = ("linear_correlation", "rank_correlation")
METHODS = (*CORRELATIONS, "chi_squared", "information_gain", "gain_ratio", "symmetrical_uncertainty")
_OTHER_NAMES = dict.fromkeys(("linear", "correlation", "pearson"), METHODS[0])
_OTHER_NAMES |= dict.fromkeys(("rank", "spearman"), METHODS[1])
_RESPONSE_BINS = 5
_MOST_CLASSES = 200


class Ranking(pd.Series):
    """A Series of scores, the highest first. `cuts` has where each column of numbers was cut into bins."""

    _metadata: ClassVar[list[str]] = ["_name", "cuts", "notes"]
    cuts: dict[str, list[float]]
    notes: list[str]

    def __repr__(self) -> str:
        return "\n\n".join([repr(pd.Series(self)), *(each.text() for each in noted(self.notes))])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def rank_features(formula: str, data: Any, method: str | None = None) -> Ranking:
    """Each predictor's score, the highest first, on the rows that have both it and the response.

    `method` is "linear_correlation" or "rank_correlation" (their size), "chi_squared" (Cramér's V),
    "information_gain", "gain_ratio" or "symmetrical_uncertainty". The default is the first for numbers against
    numbers, and otherwise "chi_squared". To choose predictors for a model, use `KeepBest`, which validation repeats.
    """
    table = table_with_rows(data)
    if isinstance(method, str):
        method = _OTHER_NAMES.get(method, method.replace(".", "_").replace("-", "_").replace(" ", "_"))
    with Computing():
        own, predictors, notes = variables_of(formula, table)
        ((name, response),) = own.items()
        if method is None:
            numbers = all(isinstance(column, Numbers) for column in (response, *predictors.values()))
            method = "linear_correlation" if numbers else "chi_squared"
        check_choice("method", method, METHODS)
        if (lost := gaps_in(response)).any():
            notes.append(f"Left out {counted(int(lost.sum()), 'row')} with a gap in {name}.")
            response, predictors = taken(response, ~lost), {key: taken(predictors[key], ~lost) for key in predictors}
        if not varies(response.codes if isinstance(response, Factor) else response.values):
            raise DevianceError(f"The response {name} has only one value, so nothing can predict it.")
        if gappy := [
            f"{key} ({count:,})" for key in predictors if (count := np.count_nonzero(gaps_in(predictors[key])))
        ]:
            treatment = "are left out of its score" if method in METHODS[:3] else "count as one more level"
            notes.append(f"A predictor's rows with gaps {treatment}: {listing(gappy)}.")
        score = _by_correlation if method in CORRELATIONS else _by_classes
        scores, cuts = score(name, response, predictors, method, notes, table.chunks.first().each)
    order = sorted(scores, key=lambda key: -round(scores[key], 13))
    ranking = Ranking([scores[key] for key in order], order, float, method)
    ranking.cuts, ranking.notes = cuts, notes
    return ranking


def variables_of(
    formula: str, table: Table, needs_response: bool = True
) -> tuple[dict[str, Column], dict[str, Column], list[str]]:
    """The response, if there is one, and the predictors, by name; and notes."""
    terms, notes = expanded(parse(formula), table, None)
    if (needs_response and terms.response is None) or not terms.terms or any(len(term) > 1 for term in terms.terms):
        raise DevianceError(f'The formula needs a response and single predictors, as in "y ~ .", not {formula!r}.')
    variables = [*([] if terms.response is None else [terms.response]), *terms.variables]
    for name in (name for node in (*variables, *terms.removed) for name in nodes.names_in(node)):
        if name not in ("T", "F", "pi"):
            table.require(name)
    scope, columns = Scope(table.column, table.names, learn_states(variables, table.chunks, table.names)), {}
    for node in variables:
        name = node.name if isinstance(node, nodes.Name) else node.text
        column = vector(scope.variable(node), node)
        check_not_empty(gaps_in(column), name)
        if isinstance(column, Numbers):
            check_finite(column.values, name, table)
        else:
            column = recoded(column, Tally.of(column).levels(), name, "error")
            if isinstance(node, nodes.Name) and node is not terms.response:
                check_text(table, name)
        columns[name] = column
    response = {name: columns.pop(name) for name in list(columns)[: terms.response is not None]}
    return response, columns, notes


def _by_correlation(
    name: str, response: Column, predictors: dict[str, Column], method: str, notes: list[str], each: Each
) -> tuple[dict[str, float], dict[str, list[float]]]:
    if (target := _in_order(response)) is None:
        raise DevianceError(f'The response {name} has classes without an order. Use method="chi_squared".')
    prepared = _ranks if method == "rank_correlation" else np.asarray
    whole = _direction(prepared(target))

    def score(column: Column) -> float | None:
        if (x := _in_order(column)) is None:
            return None
        y = target
        if (gaps := np.isnan(x)).any():
            x, y = x[~gaps], y[~gaps]
        if len(x) < 3 or not varies(x) or not varies(y):
            return 0.0
        other = whole if y is target else _direction(prepared(y))
        return min(abs(float(_direction(prepared(x)) @ other)), 1.0)

    found = zip(predictors, each(score, list(predictors.values())), strict=True)
    scores = {key: value for key, value in found if value is not None}
    if others := [key for key in predictors if key not in scores]:
        if not scores:
            raise DevianceError(f'A correlation needs numbers, unlike {listing(others)}. Use method="chi_squared".')
        notes.append(f"Left out factors whose levels have no order: {listing(others)}.")
    return scores, {}


def _in_order(column: Column) -> Array | None:
    """Numbers, or the codes of levels that are ordered or only two."""
    if isinstance(column, Numbers):
        return column.floats()
    usable = column.ordered or len(column.levels) <= 2
    return column.looked_up(range(len(column.levels)), np.nan) if usable else None


def _direction(values: Array) -> Array:
    """Centred and of length 1, so that the product of two is their correlation."""
    centred = values - values.mean()
    centred /= math.sqrt(centred @ centred)
    return centred


def _ranks(values: Array) -> Array:
    """From 1, with the mean rank for ties. NumPy's vectorised sort is several times as fast as pandas' `rank`."""
    order, ranks = values.argsort(), np.empty(len(values))
    ordered = values.take(order)
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    ranks[order] = np.repeat((edges[:-1] + edges[1:] + 1) / 2, np.diff(edges))
    return ranks


def _by_classes(
    name: str, response: Column, predictors: dict[str, Column], method: str, notes: list[str], each: Each
) -> tuple[dict[str, float], dict[str, list[float]]]:
    classes = _classes(name, response, notes)
    width, cutter = int(classes.max()) + 1, Cutter(classes)

    def score(column: Column) -> tuple[float, Array | None]:
        if isinstance(column, Numbers) and column.kind != "logical":
            cuts, counts = cutter.binned(column.floats())
        else:
            cuts, factor = None, as_factor(column)
            cells = np.add(factor.codes, 1, dtype=np.intp) * width + classes
            counts = np.bincount(cells, minlength=(len(factor.levels) + 1) * width).reshape(-1, width)
        return cramers_v(counts[1:]) if method == "chi_squared" else information(counts, method), cuts

    found = dict(zip(predictors, each(score, list(predictors.values())), strict=True))
    scores = {key: value for key, (value, _) in found.items()}
    return scores, {key: cuts.tolist() for key, (_, cuts) in found.items() if cuts is not None}


def _classes(name: str, response: Column, notes: list[str]) -> Array:
    factor = as_factor(response)
    if isinstance(response, Factor) or len(factor.levels) <= _RESPONSE_BINS:
        if len(factor.levels) > _MOST_CLASSES:
            raise DevianceError(f"The response {name} has over {_MOST_CLASSES} classes. Is it numbers read as text?")
        return factor.codes.astype(np.intp)
    notes.append(f"{name} is cut into {_RESPONSE_BINS} groups of equal size. If it holds codes, write factor({name}).")
    ends = np.round(np.arange(1, _RESPONSE_BINS) * (len(factor.codes) / _RESPONSE_BINS))
    return ends.searchsorted(_ranks(response.floats()))  # equal values stay together
