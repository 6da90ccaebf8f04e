"""The table's columns after a model's preparation."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from sqlalchemy import func

from deviance.data.columns import Levels
from deviance.fitting.base import BaseFit
from deviance.prepare.components import Projection
from deviance.prepare.impute import Fills
from deviance.prepare.pool import Pools
from deviance.prepare.scale import Standardised
from deviance.prepare.step import Change
from deviance.runtime.errors import DevianceError
from deviance.store.sql import labels
from deviance.store.sql.arithmetic import Arithmetic, Number, logical
from deviance.store.sql.dialects import Sql
from deviance.store.sql.labels import Labels
from deviance.store.sql.query import Query, total, when
from deviance.store.sql.variables import Value, standardised

Fetch = Callable[[str], Value]


def prepared_columns(query: Query, fit: BaseFit) -> Fetch:
    def read(name: str) -> Value:
        kind = fit.kind_of(name)
        if isinstance(kind, Levels) or kind == "text":
            return labels.read_labels(query, name)
        return labels.read_number(query, name, kind)

    fetch: Fetch = cache(read)
    for change in fit.preparation.changes if fit.preparation else ():
        fetch = cache(partial(_changed, query, change, set(change.reads), fetch))
    return fetch


def _changed(query: Query, change: Change, made: set[str], fetch: Fetch, name: str) -> Value:
    if name not in made:
        return fetch(name)
    if isinstance(change, Fills):
        return _filled(query, change, fetch, name)
    if isinstance(change, Standardised):
        return standardised(Arithmetic(query), fetch(name), change.centres[name], change.scales[name])
    if isinstance(change, Pools):
        levels = change.levels[name]
        position = query.named(labels.as_labels(query, fetch(name)).position(levels.values))
        return labels.coded(query, query.named(when((position < 0, change.pools[name]), otherwise=position)), levels)
    if isinstance(change, Projection):
        return _component(Arithmetic(query), change, fetch, name)
    raise DevianceError(f"The step that prepares {name} cannot be written in SQL. Score with predict instead.")


def _component(math: Arithmetic, change: Projection, fetch: Fetch, name: str) -> Number:
    weights = (change.loadings[:, change.components.index(name)] / change.scale).tolist()
    parts = zip(change.names, change.centre.tolist(), weights, strict=True)
    return Number(total([weight * (math.finite(fetch(source)) - centre) for source, centre, weight in parts]))


def _filled(query: Query, change: Fills, fetch: Fetch, name: str) -> Value:
    if change.donors is not None:
        raise DevianceError(
            "Imputing from nearest neighbours needs the training rows, so it cannot be written in SQL. "
            'Use Impute("median"), or score with predict.'
        )
    column = fetch(change.indicators.get(name, name))
    if name in change.indicators:
        return logical(column.is_gap, True)
    value = change.values[name]
    if isinstance(column, Number):
        return Number(func.coalesce(column.sql, float(value)), column.kind)

    def position(wanted: Sequence[Any]) -> Sql:
        return func.coalesce(column.position(wanted), labels.position_of(value, wanted))

    return Labels(position)
