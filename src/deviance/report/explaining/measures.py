"""A contrast with its 95% interval, in the measure that a reader understands."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deviance.data.columns import Array, Column, Numbers, taken
from deviance.data.table import Chunk
from deviance.fitting import training
from deviance.fitting.fit import Fit
from deviance.fitting.scored import Scored, scored
from deviance.inference import wald
from deviance.inference.profile import profiler_of
from deviance.report.explaining.contrasts import Contrast
from deviance.report.explaining.outcome import RATIOS, Outcome
from deviance.report.explaining.quantities import Quantities
from deviance.solve.profile import ProfileFailure, Profiler

_LEVEL = 0.95
_MOST_PROFILED = 1_000_000  # rows times coefficients; a profile refits the model for each limit


@dataclass(frozen=True)
class Effect:
    measure: str
    estimate: float
    lower: float
    upper: float
    averaged: bool = False

    @property
    def is_ratio(self) -> bool:
        return self.measure in RATIOS

    @property
    def has_interval(self) -> bool:
        return not (math.isnan(self.lower) or math.isnan(self.upper))

    @property
    def digits(self) -> int:
        """Enough to tell the limits apart."""
        width = self.upper - self.lower
        precision = abs(self.estimate) / width if width > 0 else 0
        return min(math.floor(math.log10(precision)) + 3, 9) if 10 <= precision < math.inf else 3

    @property
    def is_unclear(self) -> bool:
        return self.lower < self.is_ratio < self.upper


class Measures:
    def __init__(self, fit: Fit, outcome: Outcome, quantities: Quantities) -> None:
        self.fit, self.outcome, self.quantities = fit, outcome, quantities
        self.critical = math.nan if fit.net is not None else wald.critical_value(fit, _LEVEL)

    @cached_property
    def method(self) -> str:
        """As `confint` has it, where the rows are at hand and not too many."""
        fit = self.fit
        if fit.net is not None or not np.isfinite(fit.basis_covariance).all():
            return "none"
        if fit.family.is_least_squares and fit.robust is None:
            return "exact"
        affordable = fit.table is not None and fit.n * fit.rank <= _MOST_PROFILED
        return "profile" if affordable and fit.robust is None and self.outcome.measure != "link" else "wald"

    @cached_property
    def _profiler(self) -> Profiler:
        return profiler_of(self.fit)

    def of(self, contrast: Contrast) -> Effect:
        measure = self.outcome.measure
        if measure == "link" and (averaged := self._averaged(contrast)):
            return averaged
        values = np.array([contrast.estimate, *self._limits(contrast)])
        if measure in RATIOS:
            values = np.exp(values * math.log(self.outcome.log_base))
        return Effect(measure, *(values * (100 if measure == "points" else 1)).tolist())

    def _limits(self, contrast: Contrast) -> list[float]:
        if self.method != "profile" or not contrast.se > 0:
            return [contrast.estimate + side * self.critical * contrast.se for side in (-1, 1)]
        function, rise = contrast.weights @ self.fit.functions[contrast.places], self.critical**2 * self.fit.dispersion
        try:
            return [self._profiler.limit(function, side, rise) + contrast.shift for side in (-1.0, 1.0)]
        except ProfileFailure:
            return [math.nan, math.nan]

    def _averaged(self, contrast: Contrast) -> Effect | None:
        """The mean change in the prediction over the training rows, with an interval by the delta method."""
        fit = self.fit
        if fit.table is None or fit.estimates.divergence is not None or contrast.state != "finite" or contrast.tied:
            return None
        change = self._average(contrast, 1) - self._average(contrast, -1)
        if not np.isfinite(change).all():
            return None
        reach = self.critical * np.sqrt(change[1:] @ fit.basis_covariance @ change[1:])
        values = (change[0] + np.array([0, -reach, reach])) * (100 if self.outcome.is_chance else 1)
        return Effect("points" if self.outcome.is_chance else "difference", *values.tolist(), averaged=True)  # type: ignore[misc]

    def _average(self, contrast: Contrast, side: int) -> Array:
        """The mean prediction at one end of the change, then its gradient. A step straddles each row's own value."""
        fit, change, table = self.fit, contrast.change, self.fit.training_table
        fixed = contrast.at | {contrast.name: change.after if side > 0 else change.before}

        def column(chunk: Chunk, name: str) -> Column:
            if name not in fixed:
                return chunk[name]
            own, quantity = chunk[name], self.quantities[name]
            if name != contrast.name or change.kind == "values":
                return taken(quantity.column([fixed[name]]), np.zeros(chunk.size, np.intp))
            assert isinstance(own, Numbers)
            if change.kind == "times":
                return Numbers(own.floats() * change.size ** (side / 2), own.kind)
            return Numbers(own.floats() + side * (change.after - change.before) / 2 / quantity.scale, own.kind)

        chunks = table.chunks.map(lambda chunk: Chunk(chunk.size, chunk.start, lambda name: column(chunk, name)))
        used = np.zeros(table.size, bool)
        used[self.quantities.rows] = True
        rows = fit.blueprint.rows(replace(table, chunks=chunks), "missing", True, fit.recipe.weights, used)
        sums = scored(fit, rows, fit.n).reduce(_sums)
        return sums[2:] / sums[1] if sums[0] == fit.n else sums[2:] * np.nan


def _sums(part: Scored) -> Array:
    """Of rows whose mean is valid: their number and weight, their means, and the gradient of those."""
    family, eta = part.fit.family, part.finite
    weights = training.outcome_of(part).weighted(np.ones(len(eta)))
    valid = (eta >= family.bounds[0]) & (eta <= family.bounds[1])
    gradient = part.block.transposed_times(family.link.slope(eta) * weights)
    return np.array([valid.sum(), weights.sum(), family.mean(eta) @ weights, *gradient])
