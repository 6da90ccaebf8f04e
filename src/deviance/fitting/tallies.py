"""Tables of counts, such as R's `Titanic`. To hold out a row of one is to hold out a whole class of its cell."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor
from deviance.data.table import Table, with_array
from deviance.design.blueprint import as_weights
from deviance.fitting.likelihood import Setup, positions_of
from deviance.formula.nodes import names_in
from deviance.runtime.errors import DevianceError
from deviance.solve.whole import whole_outcome

_MOST_CASES = 1e15  # so that counts are exact
_MOST_ROWS = 200_000
_CELL = "(cell)"


def is_tally(setup: Setup) -> bool:
    """Whether the weights are whole numbers, and most cells have a row for each of several classes but never two."""
    if setup.recipe.weights is None or setup.response.kind != "classes" or setup.table.is_streamed:
        return False
    outcome, terms = whole_outcome(setup.parts), setup.blueprint.terms
    weights = outcome.weights
    if weights is None or not 2 <= weights.mean() < _MOST_CASES / len(weights) or (weights % 1).any():
        return False
    assert terms.response is not None
    positions, cells = positions_of(setup.parts), np.zeros(setup.rows, np.intp)
    used = [name for node in terms.variables for name in names_in(node) if name in setup.table.names]
    for name in used:
        if not _are_shared(cells := _crossed(cells, _values(setup.table.column(name))[positions])):
            return False

    def is_complete() -> bool:
        return _crossed(cells, outcome.values).max() + 1 == setup.rows

    # The formula may leave out some of the columns that were tallied.
    taken = {*used, *names_in(terms.response), setup.recipe.weights}
    for name in (name for name in setup.table.names if name not in taken):
        if is_complete():
            break
        with suppress(DevianceError):  # an unused column need not be readable
            if _are_shared(finer := _crossed(cells, _values(setup.table.column(name))[positions])):
                cells = finer
    return bool(is_complete())


def as_cases(table: Table, weights: str) -> Table:
    """A row for each case, so that folds can be drawn. Past a limit, a row stands for several."""
    counts = np.nan_to_num(as_weights(table.column(weights), weights))
    pieces = np.ceil(counts * min(_MOST_ROWS / counts.sum(), 1)).astype(np.intp)
    rows = np.repeat(np.arange(table.size), pieces)
    cases = with_array(with_array(table.taken(rows), weights, counts[rows] / pieces[rows]), _CELL, rows)
    return replace(cases, hidden=cases.hidden | {_CELL})


def as_counts(table: Table, weights: str | None) -> Table:
    """Some of the rows of `as_cases`, tallied again. Any other table stays as it is."""
    if weights is None or _CELL not in table.names:
        return table
    _, first, cells = np.unique(_values(table.column(_CELL)), return_index=True, return_inverse=True)
    return with_array(table.taken(first), weights, np.bincount(cells, _values(table.column(weights))))


def _values(column: Column) -> Array:
    return column.codes if isinstance(column, Factor) else column.values


def _crossed(cells: Array, values: Array) -> Array:
    return pd.factorize(cells * len(cells) + pd.factorize(values, use_na_sentinel=False)[0])[0]


def _are_shared(cells: Array) -> bool:
    return bool((np.bincount(cells)[cells] > 1).mean() > 0.5)
