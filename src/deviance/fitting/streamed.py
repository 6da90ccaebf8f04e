"""Results by row for tables that are streamed: the usual work on each chunk, and lazily for Dask."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from pandas.api.types import is_list_like

from deviance.data.source import Source
from deviance.data.table import Table, as_table, is_dask
from deviance.design.rows import Rows
from deviance.fitting.base import BaseFit
from deviance.fitting.likelihood import parts_of
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import inline


def on_part[F: BaseFit](fit: F, part: Table) -> F:
    """The fit with one chunk of its raw table standing for all."""
    return replace(fit, table=part if fit.preparation is None else fit.preparation.apply(part))


def training_fits[F: BaseFit](fit: F) -> Source[F]:
    """The fit on each chunk that has rows without gaps, whatever their weight."""
    return _fits_with(fit, lambda rows: len(rows.first()) > 0)


def counting_fits[F: BaseFit](fit: F) -> Source[F]:
    """The fit on each chunk that has rows with some weight and trials. In memory, that is the fit itself."""
    if not fit.training_table.is_streamed:
        return Source([fit])
    return _fits_with(fit, lambda rows: len(rows.first()) > 0 and not parts_of(rows, fit.response, fit.family).is_empty)


def _fits_with[F: BaseFit](fit: F, has_use: Callable[[Source[Rows]], bool]) -> Source[F]:
    def useful(part: Table) -> list[F]:
        own = on_part(fit, part.labelled())
        rows = own.blueprint.rows(own.training_table, "error", True, own.recipe.weights, own.usable)
        return [own] if has_use(rows) else []

    return fit.raw_table.parts.split(useful)


def by_training_row[F: BaseFit](fit: F, result: Callable[[F], Any], weightless: bool = True) -> Any:
    if not fit.training_table.is_streamed:
        return result(fit)
    return (training_fits if weightless else counting_fits)(fit).by_row(result)


def by_new_row[F: BaseFit](
    fit: F, data: Any, typed: Callable[[Any], Table], predict: Callable[[F, Table], Any], weights: Any = None
) -> Any:
    """`weights` is what `predict` was given for them."""
    table = None if is_dask(data) else typed(data)
    if (table is None or table.is_streamed) and is_list_like(weights):
        raise DevianceError("The table is streamed, so the weights must be one of its columns. Give its name.")
    if table is None:
        result = partial(predict, replace(fit, table=None, usable=None))
        example = result(no_rows := as_table(data._meta))
        used = [
            own
            for own, name in zip(data.columns, no_rows.names, strict=True)
            if name in (*fit.columns, fit.recipe.weights, weights)
        ]
        return data[used or list(data.columns)].map_partitions(_OfFrame(result), meta=example, enforce_metadata=False)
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
