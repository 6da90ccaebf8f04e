"""A fitted neural network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.design.rows import Rows
from deviance.fitting.base import BaseFit
from deviance.fitting.network_inputs import Scales, builder_of, runs_of
from deviance.fitting.network_options import NetworkOptions
from deviance.fitting.predict import labelled
from deviance.runtime.threads import Computing
from deviance.solve.family import Family
from deviance.solve.layers import Architecture, Network
from deviance.solve.multinomial import Multinomial
from deviance.solve.trainers import Trained
from deviance.solve.whole import whole_outcome


def architecture_of(options: NetworkOptions, width: int, family: Family) -> Architecture:
    outputs = family.classes if isinstance(family, Multinomial) else 1
    squared = options.loss == "squared" and not family.is_least_squares
    return Architecture((width - 1, *options.hidden, outputs), options.activation, family, squared)


@dataclass(frozen=True, eq=False)
class NetworkFit(BaseFit):
    settings: NetworkOptions  # as they were used, with every choice made
    scales: Scales
    trained: Trained
    loss: float  # the mean over the rows that it trained on, without decay
    restart_losses: Array  # what the restarts were compared by
    decay_errors: Array | None  # rows of the decays tried and their cross-validated losses

    @cached_property
    def architecture(self) -> Architecture:
        return architecture_of(self.settings, self.blueprint.layout.width, self.family)

    def means(self, rows: Source[Rows], size: int, link: bool = False) -> tuple[Array, Array]:
        architecture, scales = self.architecture, self.scales
        builder = builder_of(self.blueprint.layout)

        def scored(run: Rows) -> list[tuple[Array, Array]]:
            outputs = Network(architecture, self.trained.weights).outputs(scales.inputs(builder, run))
            eta = architecture.predictors(outputs * scales.response_spread + scales.response_centre, run.offset)
            return [(run.numbers, eta if link else architecture.means(eta))]

        runs = rows.split(
            lambda part: list(map(part.taken, runs_of(part, builder, sum(architecture.sizes[1:])))) or [part]
        )
        positions, values = zip(*runs.reduce(scored), strict=True)
        return np.concatenate(positions), np.concatenate(values, axis=-1)


def on_training_rows(fit: BaseFit, residuals: bool) -> pd.Series | pd.DataFrame:
    """The fitted means of the rows without gaps, or what was observed less those."""
    table, family = fit.training_table, fit.family
    with Computing():
        rows = fit.blueprint.rows(table, observed=True, weights=fit.recipe.weights, only=fit.usable)
        positions, values = fit.means(rows, table.size)
        if residuals:
            y = whole_outcome(rows.view(lambda part: (part, fit.response.outcome(part, bool(family.leading))))).values
            values = (family.shares(y) if isinstance(family, Multinomial) else y) - values
    result = labelled(fit, values, table.index_at(positions))
    return result.rename("response") if residuals and isinstance(result, pd.Series) else result
