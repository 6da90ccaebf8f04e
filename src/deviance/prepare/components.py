"""A step that replaces columns of numbers with their first principal components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from deviance.data.columns import Array, Column, Numbers
from deviance.explore.pca import axes_of, projected
from deviance.prepare.step import Change, Fetch, Step, Training, is_measured, unused_name
from deviance.runtime.errors import DevianceError, check_flag, counted, is_within, listing, whole_number

_NEGLIGIBLE = 1e-11  # of the first component's deviation, below which one is rounding error
_USUAL_VARIANCE = 0.95


@dataclass(frozen=True, eq=False)
class Projection(Change):
    names: tuple[str, ...]
    components: tuple[str, ...]
    centre: Array
    scale: Array
    loadings: Array  # a row for each name and a column for each component

    @property
    def reads(self) -> Mapping[str, Sequence[str]]:
        return dict.fromkeys(self.components, self.names)

    def columns(self, wanted: Sequence[str], fetch: Fetch) -> dict[str, Column]:
        inputs: list[Any] = list(map(fetch, self.names))
        scores = projected([column.values for column in inputs], self.centre, self.scale, self.loadings)
        every = dict(zip(self.components, scores, strict=True))
        return {name: Numbers(every[name]) for name in wanted}


@dataclass(frozen=True)
class PrincipalComponents(Step):
    """Replaces the columns of numbers with components PC1, PC2 and so on, as `pca` finds them.

    It keeps the first `k`, or enough for this share of the `variance` (0.95). A row with a gap has no components.
    With `correlation=False` the columns are not scaled first. `columns` limits it to those named.
    """

    k: int | None = None
    variance: float | None = None
    correlation: bool = True

    drops: ClassVar[bool] = True
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        k = None if self.k is None else whole_number("k", self.k, 1)
        check_flag("correlation", self.correlation)
        vars(self).update(k=k, correlation=bool(self.correlation))
        if self.variance is not None and (self.k is not None or not is_within(self.variance, 1e-9, 1)):
            raise DevianceError("Give either k, a number of components, or variance, a share above 0 and up to 1.")

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        table = training.table
        names = self.suitable(columns, lambda name: is_measured(table, name), "columns of numbers")
        axes = axes_of(table, names, self.correlation)
        notes = [f"{self.name} dropped constant columns: {listing(axes.constant)}."] if axes.constant else []
        if not axes.names:
            return Change(notes=tuple(notes), dropped=axes.constant)
        shares = (axes.sdev**2).cumsum() / (axes.sdev**2).sum()
        count = self._count(shares, int(np.count_nonzero(axes.sdev > _NEGLIGIBLE * axes.sdev[0])))
        made = tuple(unused_name(f"PC{number + 1}", table.names) for number in range(count))
        notes.append(
            f"{self.name} replaced {counted(len(axes.names), 'column')} ({listing(axes.names)}) with "
            f"{counted(count, 'component')} ({listing(made, 3)}), for {shares[count - 1]:.1%} of their variance."
        )
        if axes.n < table.size:
            notes.append(
                f"Gaps leave {counted(table.size - axes.n, 'row')} without components. Impute would fill them."
            )
        loadings = np.ascontiguousarray(axes.loadings[:, :count])
        return Projection(axes.names, made, axes.centre, axes.scale, loadings, notes=tuple(notes), dropped=tuple(names))

    def _count(self, shares: Array, rank: int) -> int:
        if self.k is not None or self.variance == 1:
            return min(self.k or rank, rank)
        return min(int(shares.searchsorted((self.variance or _USUAL_VARIANCE) - 1e-12)) + 1, rank)
