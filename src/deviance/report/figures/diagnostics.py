"""The residuals and influence of a fit with linear predictors."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deviance.data.columns import Array, label
from deviance.display.figures import marks, residuals, style
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.fitting.residuals import residuals_of
from deviance.fitting.scored import Scored, gathered
from deviance.fitting.training import outcome_of, scored_training
from deviance.inference.influence import influence
from deviance.runtime.errors import whole_number
from deviance.runtime.threads import Computing
from deviance.solve.multinomial import Multinomial

_MOST_CLASSES = 8
Drawn = tuple[str, list[str]]


def suited_to(fit: BaseFit) -> Drawings:
    if not isinstance(fit, Fit):
        return {}
    has_chances = bool(fit.response.classes) or fit.response.kind == "proportions"
    own = ["binned"] * has_chances + ["residuals"] * (not fit.family.leading)
    if fit.net is not None or not fit.rank:
        return {kind: partial(_figure, [kind]) for kind in own}
    own += ["cooks"] if fit.family.leading else ["qq", "scale_location", "cooks", "leverage"]
    overview = ["binned", "cooks"] if has_chances else ["residuals", "qq", "scale_location", "leverage"]
    return {"diagnostics": partial(_figure, overview)} | {kind: partial(_figure, [kind]) for kind in own}


def _figure(kinds: list[str], fit: Fit, say: Say, *, labels: int = 3, bins: int | None = None) -> Figure:
    bins = None if bins is None else whole_number("bins", bins, 1, 1000)
    rows, panels = _Rows(fit, say, whole_number("labels", labels, 0, 30), bins), list[Any]()
    notes = []
    with Computing():
        for kind in kinds:
            if kind == "binned" and len(fit.response.classes) > 2:
                commonest = np.sort(marks.largest(rows.chances[0].sum(axis=1), _MOST_CLASSES))
                panels += [partial(rows.binned, place=place) for place in commonest]
                count = len(fit.response.classes)
                notes.append(
                    say("The {:,} commonest of {:,} classes.", len(commonest), count) * (len(commonest) < count)
                )
            else:
                panels.append(getattr(rows, kind))
        name = style.short(fit.response_name)
        return residuals.together(panels, say("Diagnostics: {}", name) if len(panels) > 1 else name, notes)


class _Rows:
    """The rows that count, and a method for each panel."""

    def __init__(self, fit: Fit, say: Say, labels: int, bins: int | None) -> None:
        self.fit, self.say, self.labels, self.bins = fit, say, labels, bins

    @cached_property
    def _scored(self) -> tuple[Array, Array]:
        """Positions; and linear predictors above Pearson residuals, or of several classes nothing."""

        def values(part: Scored) -> Array:
            return np.atleast_2d(
                part.link[:0] if self.fit.family.leading else [part.link, residuals_of(part, "pearson")]
            )

        return gathered(scored_training(self.fit), values)

    @cached_property
    def chances(self) -> tuple[Array, Array, Array]:
        """Probabilities and observed shares, a row for each class or just the event, and weights."""

        def values(part: Scored) -> Array:
            family, outcome = self.fit.family, outcome_of(part)
            shares = family.shares(outcome.values) if isinstance(family, Multinomial) else outcome.values
            return np.vstack([part.mean, shares, outcome.weighted(np.ones(len(part.block)))])

        found = gathered(scored_training(self.fit), values)[1]
        return found[: len(found) // 2], found[len(found) // 2 : -1], found[-1]

    @cached_property
    def _influence(self) -> pd.DataFrame:
        measures = influence(self.fit, dfbetas=False)
        if self.fit.is_exact:  # the residuals are rounding, and scaling them would make a pattern of it
            measures.iloc[:, 1:] = np.nan
        return measures

    def _measure(self, name: str) -> Array:
        return self._influence[name].to_numpy()

    def _cloud(self, x: Array, y: Array, x_label: str, y_label: str, badness: Array) -> residuals.Cloud:
        index = self.fit.training_table.index_at(self._scored[0])
        return residuals.Cloud(x, y, x_label, y_label, index, marks.largest(np.abs(badness), self.labels))

    @property
    def _fitted_label(self) -> str:
        return self.say("Fitted value") if self.fit.link_name == "identity" else self.say("Linear predictor")

    def residuals(self, axes: Axes) -> Drawn:
        say, (fitted, left) = self.say, self._scored[1]
        is_plain = self.fit.family.is_least_squares and self.fit.recipe.weights is None
        cloud = self._cloud(
            fitted, left, self._fitted_label, say("Residual") if is_plain else say("Pearson residual"), left
        )
        return say("Residuals against fitted"), residuals.smoothed(axes, say, cloud, 0)

    def qq(self, axes: Axes) -> Drawn:
        say, scaled = self.say, self._measure("standardised")
        cloud = self._cloud(scaled, scaled, say("Normal quantile"), say("Standardised residual"), scaled)
        return say("Normal Q-Q"), residuals.quantiles(axes, say, cloud)

    def scale_location(self, axes: Axes) -> Drawn:
        say, roots = self.say, np.sqrt(np.abs(self._measure("standardised")))
        cloud = self._cloud(self._scored[1][0], roots, self._fitted_label, say("√|Standardised residual|"), roots)
        return say("Scale-location"), residuals.smoothed(axes, say, cloud)

    def cooks(self, axes: Axes) -> Drawn:
        say, distances = self.say, self._measure("cooks_distance")
        cloud = self._cloud(self._scored[0], distances, say("Row"), say("Cook's distance"), distances)
        return say("Cook's distance"), residuals.spikes(axes, say, cloud)

    def leverage(self, axes: Axes) -> Drawn:
        say, leverage, distances = self.say, self._measure("leverage"), self._measure("cooks_distance")
        scaled = np.where(
            np.isnan(distances), np.nan, self._scored[1][1] / np.sqrt(self.fit.dispersion * (1 - leverage))
        )
        name = (
            say("Standardised residual") if self.fit.family.is_least_squares else say("Standardised Pearson residual")
        )
        cloud = self._cloud(leverage, scaled, say("Leverage"), name, distances)
        return say("Residuals against leverage"), residuals.leverages(axes, say, cloud, self.fit.rank)

    def binned(self, axes: Axes, place: int = -1) -> Drawn:
        (chances, shares, weights), response = self.chances, self.fit.response
        notes = residuals.binned(axes, self.say, chances[place], shares[place], weights, self.fit.dispersion, self.bins)
        name = f" ({style.short(label(response.classes[response.order[place]]), 16)})" if response.classes else ""
        return self.say("Binned residuals") + name, notes
