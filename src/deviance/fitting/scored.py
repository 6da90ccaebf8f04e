"""Rows under a fit's linear predictors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.design.block import Block
from deviance.design.builder import builder_for
from deviance.design.rows import Rows
from deviance.fitting.fit import Fit
from deviance.fitting.likelihood import check_gatherable
from deviance.runtime.errors import counted, listing, warn
from deviance.solve.multinomial import Multinomial, with_reference


@dataclass(slots=True)
class Scored:
    """A run of rows under a fit."""

    fit: Fit
    rows: Rows
    block: Block  # in the fit's basis
    finite: Array  # the linear predictor without what diverges; NaN where the fit cannot determine it
    drift: Array | None  # how fast separation drives it to infinity

    @property
    def link(self) -> Array:
        if self.drift is None or self.fit.estimates.divergence is None:
            return self.finite
        moving = np.abs(self.drift) > self.fit.estimates.divergence.tolerance
        return self.finite + np.where(moving, np.copysign(np.inf, self.drift), 0)

    @property
    def log_chances(self) -> Array:
        """Of each class of a multinomial fit, the reference first."""
        family, divergence, closed = self.fit.family, self.fit.estimates.divergence, None
        assert isinstance(family, Multinomial)
        if self.drift is not None and divergence is not None:
            drifts = with_reference(self.drift)
            closed = drifts < drifts.max(axis=0) - divergence.tolerance
        return family.log_mean(self.finite, closed)

    @property
    def mean(self) -> Array:
        return np.exp(self.log_chances) if self.fit.family.leading else self.fit.family.mean(self.link)


def scored(fit: Fit, rows: Source[Rows], size: int, working: int = 0, pack: bool = True) -> Source[Scored]:
    """`working` is how many numbers the caller will hold for each row."""
    basis, divergence = fit.estimates.basis, fit.estimates.divergence
    builder = builder_for(fit.blueprint.layout, size)
    places = basis.places(builder.places)

    def score(run: Rows) -> Scored:
        centred = builder.build(run, basis.centres)
        block = basis.block(centred, places)
        eta = block.times(fit.estimates.coefficients)
        if run.offset is not None:
            eta += run.offset
        if len(basis.aliases):
            eta[..., (np.abs(centred.times(basis.aliases)) > basis.alias_tolerances[:, None]).any(axis=0)] = np.nan
        return Scored(fit, run, block, eta, None if divergence is None else block.times(divergence.direction))

    most = builder.block_rows(fit.family.working_rows + working)

    def runs(part: Rows) -> list[Rows]:
        return [part] if len(part) <= most else list(map(part.taken, part.runs(most)))

    return (rows.map(builder.pack) if pack and size > most else rows).split(runs).view(score)


def gathered(parts: Source[Scored], value: Callable[[Scored], Array]) -> tuple[Array, Array]:
    """The rows' positions in their table, and the value for each along the last axis."""
    if parts.is_streamed:
        check_gatherable(parts.view(lambda part: part.rows))
    pieces = parts.reduce(lambda part: [(part.rows.numbers, value(part))])
    return np.concatenate([numbers for numbers, _ in pieces]), np.concatenate([each for _, each in pieces], axis=-1)


def with_warnings(
    fit: Fit, rows: Source[Rows], size: int, value: Callable[[Scored], Array], working: int = 0
) -> tuple[Array, Array]:
    """As `gathered`, with a warning of any rows that the fit cannot determine."""
    doubts: list[tuple[int, int]] = []

    def checked(part: Scored) -> Array:
        doubts.append(_doubts(part))
        return value(part)

    found = gathered(scored(fit, rows, size, working), checked)
    _warn_of(fit, *map(sum, zip(*doubts, strict=True)))
    return found


def _doubts(part: Scored) -> tuple[int, int]:
    """How many rows the fit cannot determine, and how many get a mean that the family cannot have."""
    undetermined = invalid = 0
    if len(part.fit.estimates.basis.aliases):
        undetermined = int(np.isnan(np.atleast_2d(part.finite)[0]).sum())
    if part.fit.family.is_bounded:
        low, high = part.fit.family.bounds
        invalid = int(((part.link < low) | (part.link > high)).sum())
    return undetermined, invalid


def _warn_of(fit: Fit, undetermined: int, invalid: int) -> None:
    if undetermined:
        aliased = listing(fit.aliased_columns)
        warn(
            f"{counted(undetermined, 'row')} left missing: the prediction would depend on an aliased coefficient "
            f"({aliased}), which the training rows could not estimate. Drop that term to score them."
        )
    if invalid:
        warn(f"In {counted(invalid, 'row')}, the {fit.link_name} link gives a mean outside the family's range.")
