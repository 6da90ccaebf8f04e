"""Principal components, as R's `princomp` scales and signs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Numbers
from deviance.data.table import Table, as_table
from deviance.design.blueprint import conformed
from deviance.display.document import Document, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import grids, noted
from deviance.explore.tables import check_finite, check_not_empty, matrix_of, measured, table_with_rows, varies
from deviance.runtime.errors import DevianceError, counted, listing
from deviance.runtime.threads import Computing, ordered_map

_COMPONENTS_SHOWN = 10
_RUN = 4096  # rows factored at a time


@dataclass(frozen=True, eq=False)
class Axes:
    names: tuple[str, ...]
    centre: Array
    scale: Array
    sdev: Array
    loadings: Array  # a column for each component
    n: int  # complete rows
    constant: tuple[str, ...]  # columns that were left out


def axes_of(table: Table, names: Sequence[str], correlation: bool) -> Axes:
    """From the rows without gaps. There are none if no column varies."""
    values = matrix_of(table, names)
    if (gaps := np.isnan(values)).any():
        values = values[:, _complete_rows(gaps, names)]
    used, n = varies(values), values.shape[1]
    values = values if used.all() else values[used]
    centre = values.mean(axis=1)
    values -= centre[:, None]
    scale = np.sqrt(np.einsum("ij,ij->i", values, values) / n) if correlation else np.ones(len(values))
    values /= scale[:, None]
    singular, loadings = _decomposed(values) if len(values) else (np.zeros(0), np.zeros((0, 0)))
    kept, constant = (tuple(name for name, flag in zip(names, flags, strict=True) if flag) for flags in (used, ~used))
    return Axes(kept, centre, scale, singular[: n - 1] / np.sqrt(n), loadings[:, : n - 1], n, constant)


def _complete_rows(gaps: Array, names: Sequence[str]) -> Array:
    for name, mask in zip(names, gaps, strict=True):
        check_not_empty(mask, name)
    if len(complete := np.flatnonzero(~gaps.any(axis=0))) < 2:
        worst = [names[each] for each in np.argsort(-gaps.sum(axis=1), kind="stable") if gaps[each].any()]
        raise DevianceError(
            f"Principal components need two rows without gaps, and there are gaps in {listing(worst)}. "
            "Fill them with Impute first, or leave out those columns."
        )
    return complete


def _decomposed(values: Array) -> tuple[Array, Array]:
    """By QR and SVD, since cross-products would lose the small components."""
    rows, run = values.T, max(_RUN, 8 * len(values))
    while len(rows) > run:
        parts = [rows[start : start + run] for start in range(0, len(rows), run)]
        rows = np.vstack(list(ordered_map(lambda part: np.linalg.qr(part, "r"), parts)))
    _, singular, directions = np.linalg.svd(rows, full_matrices=False)
    leading = directions[np.arange(len(directions)), (np.abs(directions) > 1e-12).argmax(axis=1)]
    return singular, directions.T * np.sign(leading)


def projected(columns: Sequence[Array], centre: Array, scale: Array, loadings: Array) -> Array:
    """A row for each component. A gap in any column makes a gap in all."""
    values = np.array(columns, np.float64)
    values -= centre[:, None]
    values /= scale[:, None]
    return loadings.T @ values


def pca(data: Any, *, correlation: bool = True, columns: Any = None) -> "Components":
    """The principal components of the columns of numbers, from their correlations or else their covariances."""
    table = table_with_rows(data)
    names, notes = measured(table, columns)
    with Computing():
        axes = axes_of(table, names, bool(correlation))
    if not axes.names:
        raise DevianceError(f"There are no components, because these columns are constant: {listing(names)}.")
    notes += [f"Left out constant columns: {listing(axes.constant)}."] if axes.constant else []
    notes += [f"Left out {counted(table.size - axes.n, 'row')} with gaps."] if axes.n < table.size else []
    return Components(axes, table, bool(correlation), notes)


class Components(Document, Plottable):
    """`table` has each component's variance, `loadings` its direction, and `scores` its value in each row."""

    def __init__(self, axes: Axes, table: Table, correlation: bool, notes: list[str]) -> None:
        self._axes, self._table, self.correlation, self.notes = axes, table, correlation, notes
        self.n, self.columns = axes.n, list(axes.names)
        names = pd.Index([f"Comp.{number + 1}" for number in range(len(axes.sdev))])
        shares = axes.sdev**2 / (axes.sdev**2).sum()
        figures = {"sdev": axes.sdev, "variance": axes.sdev**2, "proportion": shares, "cumulative": shares.cumsum()}
        self.table = pd.DataFrame(figures, names)
        self.sdev, self.proportion, self.cumulative = (self.table[key] for key in ("sdev", "proportion", "cumulative"))
        self.loadings = pd.DataFrame(axes.loadings, self.columns, names)
        self.center, self.scale = pd.Series(axes.centre, self.columns), pd.Series(axes.scale, self.columns)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.predict(self._table)

    def predict(self, data: Any) -> pd.DataFrame:
        """The scores of other rows, missing where a row has a gap."""
        table, axes, columns = as_table(data), self._axes, []
        for name in axes.names:
            trained: Any = self._table.column(name)
            column = conformed(table.column(name), trained.kind, name, "error")
            assert isinstance(column, Numbers)
            check_finite(column.values, name, table)
            columns.append(column.values)
        with Computing():
            scores = projected(columns, axes.centre, axes.scale, axes.loadings)
        return pd.DataFrame(scores.T, table.index, self.table.index, copy=False)

    def _drawings(self) -> Drawings:
        from deviance.explore.figures import of_components

        return of_components(self)

    def _sections(self) -> list[Section]:
        basis = "correlations" if self.correlation else "covariances"
        heading = f"Principal components of the {basis} of {counted(len(self.columns), 'column')}"
        loadings = self.loadings.iloc[:, :_COMPONENTS_SHOWN].map(lambda value: f"{value:z.3f}")
        variance = self.table.round({"proportion": 4, "cumulative": 4})
        return [
            Lines([f"{heading}, on {counted(self.n, 'row')}"]),
            *grids("Variance:", variance, 2 * _COMPONENTS_SHOWN),
            *grids("Loadings:", loadings, rest="loadings"),
            *noted(self.notes),
        ]
