"""A model, or its prediction for one row, in plain English or Korean."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from deviance.display.document import Bullets, Document, Lines, Section
from deviance.display.grids import grids
from deviance.display.languages import check_language
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.report.explaining.cautions import on_making
from deviance.report.explaining.flexible import flexible_findings
from deviance.report.explaining.linear import linear_findings
from deviance.report.explaining.outcome import outcome_of
from deviance.report.explaining.row import breakdown, row_of
from deviance.report.wording import Phrases
from deviance.runtime.threads import Computing

_MOST_PARTS_SHOWN = 30


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Document):
    """What a model says, and what to bear in mind."""

    heading: str  # what is modelled, and from how many rows
    sentences: list[str]  # the most important first
    cautions: list[str]
    language: str
    table: pd.DataFrame | None = None  # of a whole model: the figures in the sentences
    contributions: pd.DataFrame | None = None  # of a row: parts that add up to its linear predictor or prediction
    prediction: float | pd.Series | None = None  # of a row, as `predict` gives it

    def _sections(self) -> list[Section]:
        say = _phrases(self.language)
        sections: list[Section] = [Lines([self.heading]), Bullets(say("findings_title"), self.sentences)]
        if self.contributions is not None:
            sections += grids(say("parts_title"), self.contributions, _MOST_PARTS_SHOWN, "contributions")
        return [*sections, Bullets(say("cautions_title"), self.cautions)]


def _phrases(language: str) -> Phrases:
    check_language(language)
    return Phrases(f"explain/{language}.j2")


def explain(fit: BaseFit, row: Any = None, language: str = "en") -> Explanation:
    """`row` is a one-row table, dict or Series, or else a label in the training table's index."""
    if fit.table is not None and fit.table.is_streamed:  # which is explained as a loaded model is, without its rows
        fit = replace(fit, table=None, usable=None)
    say, outcome = _phrases(language), outcome_of(fit)
    with Computing():
        if row is not None:
            one = breakdown(fit, row_of(fit, row), outcome, say)
            found, figures = one.findings, (None, one.contributions, one.prediction)
        else:
            found = linear_findings(fit, outcome, say) if isinstance(fit, Fit) else flexible_findings(fit, outcome, say)
            figures = pd.DataFrame(found.records), None, None
    cautions = [*on_making(fit, outcome, say), *found.cautions, say("association")]
    return Explanation(say("heading", outcome, fit.n), found.sentences, cautions, language, *figures)
