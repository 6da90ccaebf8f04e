"""Centring and scaling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Column, Numbers
from deviance.display.numbers import number
from deviance.prepare.step import Change, Fetch, Step, Training, finite_values, is_measured
from deviance.runtime.errors import DevianceError, listing


@dataclass(frozen=True)
class Scale(Step):
    """Gives columns of numbers a mean of 0 and a standard deviation of 1, as R's `scale`.

    It skips a column that the formula uses inside a call, such as `log(x)`, whose meaning it would change.
    """

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        measured = self.suitable(columns, lambda name: is_measured(training.table, name), "a column of numbers")
        skipped = [name for name in measured if name in training.in_calls or name in training.labels]
        names = [name for name in measured if name not in skipped]
        found = training.table.chunks.first().each(lambda name: _moments(training, name), names)
        centres, scales = ({name: each[at] for name, each in zip(names, found, strict=True)} for at in (0, 1))
        units = listing(f"{name} {number(scale)}" for name, scale in scales.items())
        notes = [f"Scaled columns are centred, and their unit is one training standard deviation: {units}."] * bool(
            names
        )
        notes += [f"Scale skips {listing(skipped)}, which the formula uses inside a call."] * bool(skipped)
        return Standardised(centres, scales, notes=tuple(notes))


def _moments(training: Training, name: str) -> tuple[float, float]:
    values = finite_values(training.table, name)
    values = values[~gaps] if (gaps := np.isnan(values)).any() else values
    if not len(values):
        raise DevianceError(f"Scale has nothing to go on in {name}: every row is a gap. Leave it out.")
    if values.min() == values.max():
        return float(values[0]), 1.0
    return float(values.mean()), float(values.std(ddof=1))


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
