"""Scoring rows with a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.block import Block
from deviance.design.builder import builder_for
from deviance.design.rows import Rows
from deviance.fitting.fit import Fit
from deviance.runtime.errors import DevianceError, check_choice, counted, listing, warn
from deviance.runtime.threads import Computing
from deviance.solve.family import Family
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
    pieces = parts.reduce(lambda part: [(part.rows.numbers, value(part))])
    return np.concatenate([numbers for numbers, _ in pieces]), np.concatenate([each for _, each in pieces], axis=-1)


def for_every_row(fit: Fit, table: Table, unseen: str, value: Callable[[Scored], Array], working: int = 0) -> Array:
    """The value for each row of the table, along the last axis; NaN for those that cannot be scored."""
    check_choice("unseen", unseen, ("error", "missing"))
    doubts: list[tuple[int, int]] = []

    def checked(part: Scored) -> Array:
        doubts.append(_doubts(part))
        return value(part)

    with Computing():
        positions, values = gathered(scored(fit, fit.blueprint.rows(table, unseen), table.size, working), checked)
    _warn_of(fit, *map(sum, zip(*doubts, strict=True)))
    if len(positions) == table.size:
        return values
    everyone = np.full((*values.shape[:-1], table.size), np.nan)
    everyone[..., positions] = values
    return everyone


def _doubts(part: Scored) -> tuple[int, int]:
    """How many rows the fit cannot determine, and how many get a mean that the family cannot have."""
    undetermined = invalid = 0
    if len(part.fit.estimates.basis.aliases):
        undetermined = int(np.isnan(np.atleast_2d(part.finite)[0]).sum())
    if (bounds := part.fit.family.bounds) != Family.bounds:
        invalid = int(((part.link < bounds[0]) | (part.link > bounds[1])).sum())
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


def predict(fit: Fit, table: Table, type: str, unseen: str) -> pd.Series | pd.DataFrame:
    check_choice("type", type, ("response", "link", "class"))
    if type == "class" and not fit.response.classes:
        raise DevianceError(f'{fit.response_name} has no classes to predict. Use type="response".')
    values = for_every_row(fit, table, unseen, lambda part: part.link if type == "link" else part.mean)
    if type == "class":
        return _classes(fit, values, table.index)
    return labelled(fit, values, table.index)


def labelled(fit: Fit, values: Array, index: pd.Index) -> pd.Series | pd.DataFrame:
    """A Series for one value a row or two classes; otherwise a column for each class."""
    response = fit.response
    if values.ndim == 1 or len(response.classes) == 2:
        name = response.modelled[0] if response.classes else fit.response_name
        return pd.Series(np.atleast_2d(values)[-1], index, name=name, copy=False)
    if len(values) < len(response.classes):
        return pd.DataFrame(values.T, index, response.modelled, copy=False)
    return pd.DataFrame(values[np.argsort(response.order)].T, index, list(response.classes), copy=False)


def _classes(fit: Fit, chances: Array, index: pd.Index) -> pd.Series:
    response = fit.response
    chances = np.atleast_2d(chances)
    if len(response.classes) == 2:
        codes = np.where(chances[-1] >= fit.threshold, response.order[1], response.order[0])
    else:
        codes = chances[np.argsort(response.order)].argmax(axis=0)
    codes[np.isnan(chances[-1])] = -1
    classes: Any = pd.Categorical.from_codes(codes, list(response.classes))
    if not any(isinstance(each, str) for each in response.classes):  # so that sums and means work
        classes = (
            np.array(response.classes)[codes]
            if codes.min(initial=0) >= 0
            else pd.array(list(response.classes)).take(codes, allow_fill=True)
        )
    return pd.Series(classes, index, name=fit.response_name)
