"""Predictions as one column varies and the others are held."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Levels, column_name
from deviance.data.table import as_table
from deviance.design.factors import Tally
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.fitting.likelihood import positions_of
from deviance.fitting.predict import predict
from deviance.fitting.training import training_parts
from deviance.formula import nodes
from deviance.inference.held import FEW, Spread, held_in
from deviance.inference.intervals import predict_intervals
from deviance.prepare.roles import FACTOR_FUNCTIONS
from deviance.runtime.errors import DevianceError, suggestion
from deviance.runtime.threads import Computing

_GRID_POINTS = 20


def training_positions(fit: BaseFit) -> Array | slice:
    if fit.n == fit.training_table.size:
        return slice(None)
    with Computing():
        return positions_of(training_parts(fit))


def is_discrete(fit: BaseFit, name: str) -> bool:
    """Whether the model knows the column only at the values that it had."""
    kind = fit.kind_of(name) if name in fit.columns else fit.blueprint.kinds[name]
    if isinstance(kind, Levels) or kind in ("text", "logical"):
        return True
    calls = (node for variable in fit.blueprint.terms.variables_using(name) for node in nodes.walk(variable))
    return any(
        isinstance(call, nodes.Call) and call.function in FACTOR_FUNCTIONS and nodes.name(name) in call.arguments
        for call in calls
    )


def levels_of(fit: BaseFit, name: str, column: Column | Tally) -> tuple[Any, ...]:
    """The values of a discrete column, the baseline first."""
    present = (column if isinstance(column, Tally) else Tally.of(column)).levels()
    by_label = dict(zip(present.labels, present.values, strict=True))
    for node, coding in zip(fit.blueprint.terms.variables, fit.blueprint.codings, strict=True):
        if isinstance(coding, Levels) and nodes.names_in(node) == [name] and set(coding.labels) == by_label.keys():
            return tuple(by_label[text] for text in coding.labels)
    return present.values


def predictor_named(name: Any, columns: list[str]) -> str:
    name = column_name(name)
    if name not in columns:
        raise DevianceError(f"The model does not use a column {name!r}. {suggestion(name, columns)}")
    return name


def grid_of(fit: BaseFit, name: str, values: Any, at: Mapping[str, Any] | None, hold: bool) -> pd.DataFrame:
    """Each value of the column, which comes last, with each of `at`. With `hold`, the rest are at typical values."""
    name = predictor_named(name, fit.columns)
    if not isinstance(at, Mapping | None):
        raise DevianceError('at must map columns to values, as in at={"Education": "low"}.')
    given = {predictor_named(key, fit.columns): value for key, value in (at or {}).items()}
    if name in given:
        raise DevianceError(f"{name} is the column that varies, so give its values as values=, not in at.")
    given |= {} if values is None else {name: values}
    rest = [column for column in (fit.columns if hold else [name]) if column not in given]
    for other, held in held_in(fit, rest, [each for each in rest if is_discrete(fit, each)], raw=True).items():
        given[other] = _spread(fit, other, held) if other == name else _typical(held)
    order = [column for column in fit.columns if column != name and column in given] + [name]
    lists = [list(given[key]) if pd.api.types.is_list_like(given[key]) else [given[key]] for key in order]
    if not all(lists):
        raise DevianceError(f"No values are given for {order[lists.index([])]}. Give at least one.")
    sizes = list(map(len, lists))
    rows, columns = np.arange(stride := math.prod(sizes)), {}
    for key, each, size in zip(order, lists, sizes, strict=True):
        stride //= size
        columns[key] = pd.Index(each, tupleize_cols=False).take(rows // stride % size)
    return pd.DataFrame(columns)


def beside_grid(grid: pd.DataFrame, predicted: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """The column that varies, the predictions, and the columns that are held."""
    predicted = predicted.to_frame("fit") if isinstance(predicted, pd.Series) else predicted
    return pd.concat([grid.iloc[:, -1:], predicted, grid.iloc[:, :-1]], axis=1)


def effects(fit: Fit, name: str, values: Any, at: Mapping[str, Any] | None, level: float) -> pd.DataFrame:
    grid = grid_of(fit, name, values, at, hold=True)
    if fit.net is not None:  # a penalised fit has no standard errors
        return beside_grid(grid, predict(fit, as_table(grid), "response", "error"))
    return beside_grid(grid, predict_intervals(fit, as_table(grid), "response", "error", "confidence", level))


def _as_kind(values: Any, held: Spread) -> Any:
    convert = {"date": pd.to_datetime, "duration": pd.to_timedelta}.get(held.kind)
    return values if convert is None else convert(values, unit="D")


def _spread(fit: BaseFit, name: str, held: Tally | Spread) -> Any:
    if isinstance(held, Tally):
        return levels_of(fit, name, held)
    few = len(held.distinct) <= FEW
    return _as_kind(held.distinct if few else np.linspace(held.moments.low, held.moments.high, _GRID_POINTS), held)


def _typical(held: Tally | Spread) -> Any:
    """The mean, or the commonest level."""
    if isinstance(held, Tally):
        return held.commonest
    return _as_kind(held.moments.mean, held)
