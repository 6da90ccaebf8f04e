"""Centring and scaling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Column, Numbers
from deviance.data.moments import Moments
from deviance.display.numbers import number
from deviance.prepare.preparation import Preparation
from deviance.prepare.step import Change, Fetch, Step, Training, by_column, finite_values, is_measured
from deviance.runtime.errors import DevianceError, listing


@dataclass(frozen=True)
class Scale(Step):
    """Gives columns of numbers a mean of 0 and a standard deviation of 1, as R's `scale`.

    It skips a column that the formula uses inside a call, such as `log(x)`, whose meaning it would change.
    `columns` limits it to those named.
    """

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        measured = self.suitable(columns, lambda name: is_measured(training.table, name), "a column of numbers")
        skipped = [name for name in measured if name in training.in_calls or name in training.labels]
        names = [name for name in measured if name not in skipped]
        found = by_column(training.table, names, lambda part, name: Moments.of(finite_values(part, name)))
        if empty := [name for name in names if not found[name].count]:
            raise DevianceError(f"Scale has nothing to go on in {listing(empty)}: every row is a gap. Leave it out.")
        centres = {name: each.mean for name, each in found.items()}
        scales = {name: each.sd if each.sd > 0 else 1.0 for name, each in found.items()}  # a constant keeps its unit
        units = listing(f"{name} {number(scale)}" for name, scale in scales.items())
        scaled = f"Scaled columns are centred, and their unit is one training standard deviation: {units}."
        notes = [scaled] * bool(names)
        notes += [f"Scale skips {listing(skipped)}, which the formula uses inside a call."] * bool(skipped)
        return Standardised(centres, scales, notes=tuple(notes))


@dataclass(frozen=True, eq=False)
class Standardised(Change):
    centres: dict[str, float]
    scales: dict[str, float]

    @property
    def reads(self) -> Mapping[str, Sequence[str]]:
        return {name: (name,) for name in self.centres}

    def columns(self, wanted: Sequence[str], fetch: Fetch) -> dict[str, Column]:
        return {name: self._scaled(fetch(name), name) for name in wanted}

    def _scaled(self, column: Column, name: str) -> Numbers:
        assert isinstance(column, Numbers)
        values = np.subtract(column.values, self.centres[name], dtype=np.float64)
        values /= self.scales[name]
        return Numbers(values)


def units_of(preparation: Preparation | None, name: str) -> tuple[float, float]:
    """The centre and the unit, in the data's own units, that any `Scale` steps gave a column."""
    centre, scale = 0.0, 1.0
    for change in preparation.changes if preparation else ():
        if isinstance(change, Standardised) and name in change.centres:
            centre, scale = centre + scale * change.centres[name], scale * change.scales[name]
    return centre, scale
