"""A network's inputs and response, centred and scaled."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.design.block import Block, Slot
from deviance.design.builder import Builder
from deviance.design.layout import Layout
from deviance.design.rows import Rows
from deviance.fitting.likelihood import Setup
from deviance.runtime.errors import DevianceError
from deviance.solve.family import Outcome
from deviance.solve.inputs import Coded, Inputs, joined
from deviance.solve.layers import Examples
from deviance.solve.sample import Part
from deviance.solve.whole import whole_outcome

MAX_INPUT_CELLS = 500_000_000
_RUN_CELLS = 200_000
_WORTH_CODING = 200  # columns that factors would take, from which their codes are quicker
_FARTHEST = 1e100  # standard deviations, so that no new row can overflow into NaN


@dataclass(frozen=True, eq=False)
class Scales:
    """The network sees (x - centre) / spread. An input that never varied has an infinite spread, and so no effect."""

    centres: Array  # for each column of the design, from the intercept on
    spreads: Array
    response_centre: float = 0.0
    response_spread: float = 1.0

    def inputs(self, builder: Builder, rows: Rows, dtype: type = np.float64) -> Inputs:
        block, places = builder.build(rows, self.centres), builder.places
        dense: Array = _scaled(block.dense, self.spreads[places.dense, None]).T.astype(dtype, copy=False)
        if not block.slots:
            return Inputs(dense)
        positions = np.array([own[slot.codes] for slot, own in zip(block.slots, places.coded, strict=True)], np.int32).T
        values = np.array([np.ones(len(rows)) if slot.values is None else slot.values for slot in block.slots]).T
        # A first level has no input, so it counts as 0 times any other.
        values = _scaled(values, np.append(self.spreads, np.inf)[positions]).astype(dtype)
        shifts = self.centres / self.spreads
        shifts[places.dense] = 0
        return Inputs(dense, Coded(positions % places.width, values, shifts.astype(dtype), places.dense))

    def outcome(self, outcome: Outcome) -> Outcome:
        """For a numeric response."""
        values = outcome.values if outcome.offset is None else outcome.values - outcome.offset
        return Outcome((values - self.response_centre) / self.response_spread, outcome.weights)


def _scaled(values: Array, spreads: Array) -> Array:
    values *= 1 / spreads
    return np.clip(values, -_FARTHEST, _FARTHEST, out=values)


def builder_of(layout: Layout) -> Builder:
    coding = Builder(layout, all_dense=False)
    return coding if layout.width - len(coding.places.dense) >= _WORTH_CODING else Builder(layout, all_dense=True)


def _cells(builder: Builder) -> int:
    """That each row takes."""
    return len(builder.places.dense) + 2 * len(builder.places.coded)


def runs_of(rows: Rows, builder: Builder, units: int = 0) -> list[slice]:
    return rows.runs(max(_RUN_CELLS // (_cells(builder) + units), 64))


def examples_of(setup: Setup, scale: bool, dtype: type) -> tuple[Examples, Scales]:
    builder, outcome = builder_of(layout := setup.blueprint.layout), whole_outcome(setup.parts)
    if setup.rows * _cells(builder) > MAX_INPUT_CELLS:
        raise DevianceError(
            f"The network would hold {setup.rows:,} rows of {_cells(builder) - 1:,} inputs, past the limit of "
            f"{MAX_INPUT_CELLS:,} cells. Use fewer terms or rows."
        )
    runs = setup.parts.split(lambda part: [(part[0].taken(at), part[1].taken(at)) for at in runs_of(part[0], builder)])
    scales = _scales(runs, builder, outcome.weight) if scale else Scales(np.zeros(layout.width), np.ones(layout.width))
    if setup.family.is_least_squares:
        scales = _with_response(scales, outcome) if scale else scales
        outcome = scales.outcome(outcome) if scales.response_spread else Outcome(np.zeros(setup.rows), outcome.weights)
    pieces = (scales.inputs(builder, rows, dtype) for rows, _ in runs.collect())
    return Examples(joined(pieces, setup.rows), outcome), scales


def _scales(runs: Source[Part], builder: Builder, weight: float) -> Scales:
    """Standard deviations; but a factor's columns keep their sizes, or a rare level would outweigh all else."""

    def totals(block: Block, outcome: Outcome) -> Array:
        return block.transposed_times(outcome.weighted(np.ones(len(block)))) / weight

    def about_means(run: Part) -> tuple[Array, Array]:
        block = builder.build(run[0], means)  # which leaves coded columns as they are: mostly 0
        slots = tuple(Slot(slot.codes, None if slot.values is None else slot.values**2) for slot in block.slots)
        return totals(block, run[1]), totals(Block(block.places, block.dense**2, slots), run[1])

    means = runs.reduce(lambda run: totals(builder.build(run[0]), run[1]))
    spreads = _deviations(means, *runs.reduce(about_means))
    constant = spreads == 0
    for parts, span in zip(builder.layout.terms, builder.layout.spans, strict=True):
        if all(part.coding != "numbers" for part in parts):
            spreads[span.start : span.stop] = 1.0
    spreads[constant] = np.inf
    means[0], spreads[0] = 0.0, 1.0
    return Scales(means, spreads)


def _with_response(scales: Scales, outcome: Outcome) -> Scales:
    average = partial(np.average, weights=outcome.weights)
    mean = average(values := scales.outcome(outcome).values)
    spread = _deviations(mean, average(values - mean), average((values - mean) ** 2))
    return replace(scales, response_centre=float(mean), response_spread=float(spread))


def _deviations(means: Any, gaps: Any, squares: Any) -> Array:
    """From the mean distance to a point near the mean, and its square. 0 where the values differ only by rounding."""
    variances = squares - gaps**2
    return np.sqrt(np.where(variances > 1e-14 * squares + (1e-14 * means) ** 2, variances, 0))
