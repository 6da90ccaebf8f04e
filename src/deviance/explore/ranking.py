"""Predictors ranked by how each alone relates to the response, as FSelector scores them."""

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
from deviance.display.document import Bullets
from deviance.explore.entropy import cramers_v, cuts_by_class, information
from deviance.explore.tables import check_finite, check_not_empty, check_text, table_with_rows, varies
from deviance.formula import nodes
from deviance.formula.parse import parse
from deviance.runtime.errors import DevianceError, check_choice, counted, listing
from deviance.runtime.threads import Computing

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
        return "\n\n".join([repr(pd.Series(self)), *([Bullets("Notes:", self.notes).text()] if self.notes else [])])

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
        if gappy := [f"{key} ({count:,})" for key in predictors if (count := gaps_in(predictors[key]).sum())]:
            treatment = "are left out of its score" if method in METHODS[:3] else "count as one more level"
            notes.append(f"A predictor's rows with gaps {treatment}: {listing(gappy)}.")
        score = _by_correlation if method in CORRELATIONS else _by_classes
        scores, cuts = score(name, response, predictors, method, notes)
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
    name: str, response: Column, predictors: dict[str, Column], method: str, notes: list[str]
) -> tuple[dict[str, float], dict[str, list[float]]]:
    if (target := _in_order(response)) is None:
        raise DevianceError(f'The response {name} has classes without an order. Use method="chi_squared".')
    scores, prepared = {}, _ranks if method == "rank_correlation" else np.asarray
    whole = prepared(target)
    for key, column in predictors.items():
        if (values := _in_order(column)) is not None:
            both = ~np.isnan(values)
            x, y = prepared(values[both]), whole if both.all() else prepared(target[both])
            scores[key] = abs(float(np.corrcoef(x, y)[0, 1])) if len(x) > 2 and varies(x) and varies(y) else 0.0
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


def _ranks(values: Array) -> Array:
    return pd.Series(values).rank().to_numpy()


def _by_classes(
    name: str, response: Column, predictors: dict[str, Column], method: str, notes: list[str]
) -> tuple[dict[str, float], dict[str, list[float]]]:
    classes = _classes(name, response, notes)
    width, scores, cuts = int(classes.max()) + 1, {}, {}
    for key, column in predictors.items():
        if isinstance(column, Numbers) and column.kind != "logical":
            values, known = column.floats(), ~np.isnan(column.values)
            at = cuts_by_class(values[known], classes[known]) if known.any() else np.zeros(0)
            bins, cuts[key] = np.where(known, at.searchsorted(values), -1), at.tolist()
        else:
            bins = as_factor(column).codes.astype(np.intp)
        counts = np.bincount((bins + 1) * width + classes, minlength=(bins.max() + 2) * width).reshape(-1, width)
        scores[key] = cramers_v(counts[1:]) if method == "chi_squared" else information(counts, method)
    return scores, cuts


def _classes(name: str, response: Column, notes: list[str]) -> Array:
    factor = as_factor(response)
    if isinstance(response, Factor) or len(factor.levels) <= _RESPONSE_BINS:
        if len(factor.levels) > _MOST_CLASSES:
            raise DevianceError(f"The response {name} has over {_MOST_CLASSES} classes. Is it numbers read as text?")
        return factor.codes.astype(np.intp)
    notes.append(f"{name} is cut into {_RESPONSE_BINS} groups of equal size. If it holds codes, write factor({name}).")
    ends = np.round(np.arange(1, _RESPONSE_BINS) * (len(factor.codes) / _RESPONSE_BINS))
    return ends.searchsorted(_ranks(response.floats()))  # equal values stay together
