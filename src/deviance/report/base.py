"""How the summary of every kind of model begins and ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from deviance.data.columns import label
from deviance.data.table import GIVEN_WEIGHTS
from deviance.display.document import Document, Lines, Section
from deviance.display.grids import noted
from deviance.fitting.base import BaseFit
from deviance.runtime.errors import counted, listing


@dataclass(frozen=True, repr=False, eq=False)
class ModelSummary[F: BaseFit](Document):
    """What every model's summary holds, and how it begins and ends."""

    table: pd.DataFrame
    statistics: dict[str, Any]
    notes: list[str]
    _fit: F

    has_reference: ClassVar[bool] = False  # whether one of several classes is what the others are compared with

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain Python values."""
        fit = self._fit
        return {
            "model": fit.recipe.fitter,
            "formula": fit.recipe.formula,
            "family": fit.family_name,
            "link": None if fit.recipe.fitter in ("tree", "forest") else fit.link_name,
            "classes": list(fit.response.classes),
            "event": fit.response.event,
            **self.statistics,
            **self.table.rename(columns={"estimate": "coef"}).to_dict(),
            **self._flagged(),
            "notes": self.notes,
        }

    def _flagged(self) -> dict[str, list[str]]:
        return {}

    def _title(self) -> str:
        raise NotImplementedError

    def _particulars(self) -> Iterator[str]:
        """More lines for the heading."""
        yield from ()

    def _body(self) -> list[Section]:
        raise NotImplementedError

    def _sections(self) -> list[Section]:
        return [Lines([self._title(), *self._heading()]), *self._body(), *noted(self.notes)]

    def _heading(self) -> Iterator[str]:
        fit, response = self._fit, self._fit.response
        yield f"Formula: {fit.recipe.formula}"
        weights = {None: "", GIVEN_WEIGHTS: ", weighted"}.get(fit.recipe.weights, f", weighted by {fit.recipe.weights}")
        yield f"Data: {counted(fit.n, 'row')}{weights}"
        if fit.start.prepare:
            yield f"Prepared by: {', '.join(step.name for step in fit.start.prepare)}"
        yield from self._particulars()
        if response.classes:
            other, event = label(response.classes[response.reference]), label(response.modelled[0])
            if not self.has_reference and fit.family.leading:
                yield f"Classes: {listing(map(label, response.classes), 20)}"
            elif len(response.classes) > 2 or (fit.family.leading and response.kind == "counts"):
                yield f"Reference class: {other}"
            elif response.kind == "counts":
                yield f"Event: the {'first' if response.reference else 'second'} count of {fit.response_name}"
            else:
                yield f"Event: {fit.response_name} = {event}, against {other}"
        elif response.kind == "proportions":
            yield f"Event: what {fit.response_name} is the proportion of"
        if fit.threshold != 0.5:
            yield f"Threshold: {fit.threshold:g}"
