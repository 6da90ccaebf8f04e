"""Pooling rare levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array, Column, Factor, Levels, as_factor, gaps_in, taken
from deviance.data.table import Table
from deviance.design.factors import Tally
from deviance.prepare.step import Change, Fetch, Step, Training, unused_name
from deviance.runtime.errors import DevianceError, counted, is_within, listing

_SHARE, _ROWS = 0.05, 50


@dataclass(frozen=True)
class PoolRare(Step):
    """Merges a factor's rare levels into `other`, which also receives the levels that training never saw.

    A level is rare below `threshold`, a share if that is under 1 and otherwise a number of rows. By default it is
    rare if it has under 5% of the rows and fewer than 50. If none is, unseen levels join the rarest.
    `columns` limits it to those named.
    """

    threshold: float | None = None
    other: str = "other"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and not is_within(self.threshold, 0, 1e12):
            raise DevianceError(f"PoolRare's threshold is a share under 1 or a number of rows, not {self.threshold!r}.")
        if not isinstance(self.other, str) or not self.other:
            raise DevianceError(f'other must be text that names the pooled level, such as "other", not {self.other!r}.')
        vars(self).update(threshold=None if self.threshold is None else float(self.threshold), other=str(self.other))

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        def has_levels(name: str) -> bool:
            return isinstance(training.table.chunks.first()[name], Factor) or name in training.labels

        levels, pools, pooled, whole = {}, {}, [], []
        factors = self.suitable(columns, has_levels, "a factor or a column of text")
        names = factors if self.columns else [name for name in factors if name not in training.in_calls]

        def tallies(part: Table) -> tuple[Tally, ...]:
            rows = _fitted_rows(training, part)
            return tuple(Tally.of(taken(part.column(name), rows)) for name in names)

        for name, tally in zip(names, training.table.parts.reduce(tallies) if names else (), strict=True):
            if not (present := tally.levels()).values:
                continue
            counts = np.array([tally.counts[text] for text in present.labels])
            common = counts >= self._least(int(counts.sum()))
            common[counts.argmax()] = True
            if common.all():
                levels[name], pools[name] = present, len(counts) - 1 - int(counts[::-1].argmin())
                whole.append(f"{name} = {present.labels[pools[name]]}")
            else:
                kept = [value for value, keep in zip(present.values, common, strict=True) if keep]
                other = unused_name(self.other, Levels(tuple(kept)).labels)
                levels[name], pools[name] = Levels((*kept, other)), len(kept)
                pooled.append(
                    f"{name} ({counted(int((~common).sum()), 'level')}, {counted(counts[~common].sum(), 'row')})"
                )
        notes = [f"Rare levels are pooled as {self.other!r}, as unseen ones will be: {listing(pooled)}."] * bool(pooled)
        notes += [f"With no level to pool, an unseen one will count as the rarest: {listing(whole)}."] * bool(whole)
        return Pools(levels, pools, notes=tuple(notes))

    def _least(self, rows: int) -> float:
        if self.threshold is None:
            return min(_SHARE * rows, _ROWS) - 1e-9
        return self.threshold * (rows if self.threshold < 1 else 1) - 1e-9


def _fitted_rows(training: Training, part: Table) -> Array | slice:
    """A level that only dropped rows have would be unknown to the model, and so would a pool of such levels."""
    lost = training.unanswered(part)
    for name in training.predictors if training.drops_gaps else ():
        if name not in training.probed:
            lost |= gaps_in(part.column(name))
    return np.flatnonzero(~lost) if lost.any() else slice(None)


@dataclass(frozen=True, eq=False)
class Pools(Change):
    levels: dict[str, Levels]  # of each column afterwards
    pools: dict[str, int]  # which of those receives every other level

    @property
    def reads(self) -> Mapping[str, Sequence[str]]:
        return {name: (name,) for name in self.levels}

    def columns(self, wanted: Sequence[str], fetch: Fetch) -> dict[str, Column]:
        return {name: _pooled(as_factor(fetch(name)), self.levels[name], self.pools[name]) for name in wanted}


def _pooled(factor: Factor, levels: Levels, pool: int) -> Factor:
    positions = [pool if at < 0 else at for at in factor.positions_in(levels.labels)]
    return Factor(factor.looked_up(positions, -1, np.int32), levels.values, True, levels.ordered)
