"""Principal components, as R's `princomp` scales and signs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Numbers
from deviance.data.table import Table, as_table
from deviance.design.blueprint import conformed
from deviance.display.document import Document, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import grids, noted
from deviance.explore.centred import Centred
from deviance.explore.tables import check_finite, check_not_empty, measured, table_with_rows, values_of, varies
from deviance.runtime.errors import DevianceError, check_flag, counted, listing
from deviance.runtime.threads import Computing
lazy from deviance.explore.figures import of_components

_COMPONENTS_SHOWN = 10
_SMALL = 50_000  # cells, up to which QR costs next to nothing
_MOST_AMPLIFIED = 1e5  # the largest variance over the smallest, by which a cross-product amplifies rounding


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
    values = _complete_rows(values_of(table, names), names)
    used, n = list(map(varies, values)), len(values[0]) if values else table.size
    kept, constant = tuple(compress(names, used)), tuple(compress(names, np.logical_not(used)))
    if not kept:
        return Axes(kept, np.zeros(0), np.zeros(0), np.zeros(0), np.zeros((0, 0)), n, constant)
    centred = Centred(list(compress(values, used)))
    scale, singular, directions = _by_cross_product(centred, correlation) or _by_qr(centred, correlation)
    leading = directions[np.arange(len(directions)), (np.abs(directions) > 1e-12).argmax(axis=1)]
    loadings = directions.T * np.sign(leading)
    return Axes(kept, centred.centres, scale, singular[: n - 1] / np.sqrt(n), loadings[:, : n - 1], n, constant)


def _complete_rows(values: list[Array], names: Sequence[str]) -> list[Array]:
    gaps = {name: mask for name, each in zip(names, values, strict=True) if (mask := np.isnan(each)).any()}
    if not gaps:
        return values
    for name, mask in gaps.items():
        check_not_empty(mask, name)
    if len(complete := np.flatnonzero(~np.logical_or.reduce(list(gaps.values())))) < 2:
        worst = sorted(gaps, key=lambda name: -np.count_nonzero(gaps[name]))
        raise DevianceError(
            f"Principal components need two rows without gaps, and there are gaps in {listing(worst)}. "
            "Fill them with Impute first, or leave out those columns."
        )
    return [each[complete] for each in values]


def _by_cross_product(centred: Centred, correlation: bool) -> tuple[Array, Array, Array] | None:
    """As `_by_qr`, for a large table whose components are all far enough from 0 to keep their digits."""
    width = len(centred.columns)
    if centred.size <= width or centred.size * width <= _SMALL:
        return None
    products = centred.summed(lambda block: block @ block.T)
    scale = np.sqrt(products.diagonal() / centred.size) if correlation else np.ones(width)
    if not np.isfinite(scaled := products / scale / scale[:, None]).all():
        return None
    squares, vectors = np.linalg.eigh(scaled)
    return (scale, np.sqrt(squares[::-1]), vectors.T[::-1]) if squares[0] * _MOST_AMPLIFIED > squares[-1] else None


def _by_qr(centred: Centred, correlation: bool) -> tuple[Array, Array, Array]:
    """The columns' scales; then the singular values of the scaled columns, and a row for each direction."""
    if centred.size <= len(centred.columns):  # which a triangle would make no smaller
        (root,) = centred.each(np.transpose)
    else:
        root = _triangle(np.vstack(list(centred.each(lambda block: _triangle(block.T)))))
    scale = np.hypot.reduce(root) / np.sqrt(centred.size) if correlation else np.ones(root.shape[1])
    _, singular, directions = np.linalg.svd(root / scale, full_matrices=False)
    return scale, singular, directions


def _triangle(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, "r"))


def projected(columns: Sequence[Array], centre: Array, scale: Array, loadings: Array) -> Array:
    """A row for each component. A gap in any column makes a gap in all."""
    values = np.array(columns, np.float64)
    values -= centre[:, None]
    values /= scale[:, None]
    return loadings.T @ values


def pca(data: Any, *, correlation: bool = True, columns: Any = None) -> Components:
    """The principal components of a table, as R's `princomp` scales and signs them.

    They come from the correlations, or with `correlation=False` from the covariances. `columns` are those to use, by
    default all that hold numbers. Rows with gaps and constant columns are left out, with a note.
    """
    check_flag("correlation", correlation)
    table = table_with_rows(data)
    names, notes = measured(table, columns)
    with Computing():
        axes = axes_of(table, names, correlation)
    if not axes.names:
        raise DevianceError(f"There are no components, because these columns are constant: {listing(names)}.")
    notes += [f"Left out constant columns: {listing(axes.constant)}."] if axes.constant else []
    notes += [f"Left out {counted(table.size - axes.n, 'row')} with gaps."] if axes.n < table.size else []
    return Components(axes, table, correlation, notes)


class Components(Document, Plottable):
    """`table` has each component's variance, `loadings` its direction, and `scores` its value in each row."""

    def __init__(self, axes: Axes, table: Table, correlation: bool, notes: list[str]) -> None:
        self._axes, self._table, self.correlation, self.notes = axes, table, correlation, notes
        self.n, self.columns = axes.n, list(axes.names)
        names = pd.Index([f"Comp.{number + 1}" for number in range(len(axes.sdev))])
        shares = axes.sdev**2 / (axes.sdev**2).sum()
        figures = {"sdev": axes.sdev, "variance": axes.sdev**2, "proportion": shares, "cumulative": shares.cumsum()}
        self.table = pd.DataFrame(np.array(list(figures.values())).T, names, list(figures))

    @property
    def sdev(self) -> pd.Series:
        """Each component's standard deviation."""
        return self.table["sdev"]

    @property
    def proportion(self) -> pd.Series:
        """Each component's share of the variance."""
        return self.table["proportion"]

    @property
    def cumulative(self) -> pd.Series:
        """The share of the variance up to each component."""
        return self.table["cumulative"]

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """A column for each component's direction."""
        return pd.DataFrame(self._axes.loadings, self.columns, self.table.index)

    @cached_property
    def center(self) -> pd.Series:
        """Each column's mean, under the name that `princomp` gives it."""
        return pd.Series(self._axes.centre, self.columns)

    @cached_property
    def scale(self) -> pd.Series:
        """What each column was divided by."""
        return pd.Series(self._axes.scale, self.columns)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each row's value of each component, missing where the row has a gap."""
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
        return of_components(self)

    def _sections(self) -> list[Section]:
        basis = "correlations" if self.correlation else "covariances"
        heading = f"Principal components of the {basis} of {counted(len(self.columns), 'column')}"
        loadings = self.loadings.iloc[:, :_COMPONENTS_SHOWN].map("{:z.3f}".format)
        variance = self.table.round({"proportion": 4, "cumulative": 4})
        return [
            Lines([f"{heading}, on {counted(self.n, 'row')}"]),
            *grids("Variance:", variance, 2 * _COMPONENTS_SHOWN),
            *grids("Loadings:", loadings, rest="loadings"),
            *noted(self.notes),
        ]
