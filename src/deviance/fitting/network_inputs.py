"""A network's inputs and response, centred and scaled."""

from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array
from deviance.design.builder import Builder
from deviance.design.layout import Layout
from deviance.design.rows import Rows
from deviance.fitting.likelihood import Setup
from deviance.runtime.errors import DevianceError
from deviance.solve.family import Outcome
from deviance.solve.layers import Examples
from deviance.solve.whole import whole_outcome

MAX_INPUT_CELLS = 500_000_000
_RUN_CELLS = 200_000
_FARTHEST = 1e100  # standard deviations, so that no new row can overflow into NaN


@dataclass(frozen=True, eq=False)
class Scales:
    """The network sees (x - centre) / spread. An input that never varied has an infinite spread, and so no effect."""

    centres: Array  # for each column of the design, from the intercept on
    spreads: Array
    response_centre: float = 0.0
    response_spread: float = 1.0

    def inputs(self, builder: Builder, rows: Rows) -> Array:
        """A row for each of the rows."""
        values = builder.build(rows, self.centres).dense
        values *= 1 / self.spreads[:, None]
        return np.clip(values, -_FARTHEST, _FARTHEST, out=values).T

    def outcome(self, outcome: Outcome) -> Outcome:
        """For a numeric response."""
        values = outcome.values if outcome.offset is None else outcome.values - outcome.offset
        return Outcome((values - self.response_centre) / self.response_spread, outcome.weights)


def runs_of(rows: Rows, width: int) -> list[slice]:
    return rows.runs(max(_RUN_CELLS // width, 64))


def examples_of(setup: Setup, scale: bool, dtype: type) -> tuple[Examples, Scales]:
    layout = setup.blueprint.layout
    if setup.rows * layout.width > MAX_INPUT_CELLS:
        raise DevianceError(
            f"The network would hold {setup.rows:,} rows of {layout.width - 1:,} inputs, past the limit of "
            f"{MAX_INPUT_CELLS:,} cells. Pool rare levels with PoolRare(), or use fewer terms or rows."
        )
    builder, outcome = Builder(layout, all_dense=True), whole_outcome(setup.parts)
    runs = setup.parts.split(
        lambda part: [(part[0].taken(run), part[1].taken(run)) for run in runs_of(part[0], layout.width)]
    )
    centres, spreads = np.zeros(layout.width), np.ones(layout.width)
    if scale:
        moments = runs.reduce(lambda run: _Moments.of(builder.build(run[0]).dense, run[1]))
        centres[1:], spreads[1:] = moments.means[1:], _spreads(layout, moments)[1:]
    scales = Scales(centres, spreads)
    if setup.family.is_least_squares:
        if scale:
            moments = _Moments.of(scales.outcome(outcome).values[None], outcome)
            scales = Scales(centres, spreads, float(moments.means[0]), float(moments.deviations[0]))
        outcome = scales.outcome(outcome) if scales.response_spread else Outcome(np.zeros(setup.rows), outcome.weights)
    inputs: Array = np.empty((setup.rows, layout.width), dtype)
    filled = 0
    for rows, _ in runs.collect():
        inputs[filled : (filled := filled + len(rows))] = scales.inputs(builder, rows)
    return Examples(inputs, outcome), scales


@dataclass(frozen=True)
class _Moments:
    """Of each column. Those of different rows add up."""

    weight: float
    means: Array
    squares: Array
    lows: Array
    highs: Array

    @staticmethod
    def of(columns: Array, outcome: Outcome) -> "_Moments":
        means = outcome.weighted(columns).sum(axis=1) / outcome.weight
        squares = outcome.weighted(np.square(columns - means[:, None])).sum(axis=1)
        return _Moments(outcome.weight, means, squares, columns.min(axis=1), columns.max(axis=1))

    def __add__(self, other: "_Moments") -> "_Moments":
        weight, gap = self.weight + other.weight, other.means - self.means
        share = other.weight / weight
        squares = self.squares + other.squares + gap**2 * self.weight * share
        ends = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return _Moments(weight, self.means + gap * share, squares, *ends)

    @property
    def deviations(self) -> Array:
        """0 where the values differ by no more than rounding."""
        varies = self.highs - self.lows > 1e-14 * np.abs(self.means)
        return np.sqrt(self.squares / self.weight) * varies


def _spreads(layout: Layout, moments: _Moments) -> Array:
    """Standard deviations; but a factor's columns keep their sizes, or a rare level would outweigh all else."""
    spreads = moments.deviations
    constant = spreads == 0
    for parts, span in zip(layout.terms, layout.spans, strict=True):
        if all(part.coding != "numbers" for part in parts):
            spreads[span.start : span.stop] = 1.0
    return np.where(constant, np.inf, spreads)
