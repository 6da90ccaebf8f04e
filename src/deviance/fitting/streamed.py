"""Results by row for tables that are streamed: the usual work on each chunk, and lazily for Dask."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from deviance.data.source import Source
from deviance.data.table import Table, as_table, is_dask
from deviance.fitting.base import BaseFit
from deviance.runtime.threads import inline

F = TypeVar("F", bound=BaseFit)


def on_part(fit: F, part: Table) -> F:
    """The fit with one chunk of its raw table standing for all."""
    return replace(fit, table=part if fit.preparation is None else fit.preparation.apply(part, fit.preparation.made))


def training_fits(fit: F) -> Source[F]:
    """The fit on each chunk that has rows which count."""

    def counting(part: Table) -> list[F]:
        own = on_part(fit, part.labelled())
        rows = own.blueprint.rows(own.training_table, "error", True, own.recipe.weights, own.usable).first()
        return [own] if len(rows) and (rows.weights is None or rows.weights.any()) else []

    return fit.raw_table.parts.split(counting)


def by_training_row(fit: F, result: Callable[[F], Any]) -> Any:
    return training_fits(fit).by_row(result) if fit.training_table.is_streamed else result(fit)


def by_new_row(fit: F, data: Any, typed: Callable[[Any], Table], predict: Callable[[F, Table], Any]) -> Any:
    if is_dask(data):
        result = partial(predict, replace(fit, table=None, usable=None))
        example = result(as_table(data._meta))
        used = [
            own
            for own, name in zip(data.columns, as_table(data._meta).names, strict=True)
            if name in (*fit.columns, fit.recipe.weights)
        ]
        return data[used or list(data.columns)].map_partitions(_OfFrame(result), meta=example, enforce_metadata=False)
    table = typed(data)
    return table.parts.by_row(lambda part: predict(fit, part.labelled())) if table.is_streamed else predict(fit, table)


class _OfFrame:
    def __init__(self, result: Callable[[Table], Any]) -> None:
        self._result, self._token = result, uuid4().hex

    def __dask_tokenize__(self) -> str:
        """Or Dask would hash the model, with any rows that it holds."""
        return self._token

    def __call__(self, frame: Any) -> Any:
        with inline():
            return self._result(as_table(frame))
