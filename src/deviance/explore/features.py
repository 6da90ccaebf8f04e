"""Pictures of the predictors, by the classes of a response or against its numbers."""

from typing import Any

lazy from matplotlib.figure import Figure

from deviance.display.figures.kinds import drawn
from deviance.explore.ranking import variables_of
from deviance.explore.tables import table_with_rows
from deviance.runtime.threads import Computing
lazy from deviance.explore.feature_figures import Features


def plot_features(formula: str, data: Any, kind: str | None = None, language: str = "en", **options: Any) -> Figure:
    """A matplotlib figure of the formula's predictors, as caret's `featurePlot`. The response may be left out.

    `kind` is "density", "box", "pairs" (with class ellipses), "rows" (values in the order of the rows), "counts" (of
    levels), "correlations", "strip" (the classes against each number) or "scatter" (a numeric response against each
    predictor). Of many predictors, it shows the `top` that are most related to the response. `language` is
    "en" or "ko".
    """
    with Computing():
        response, predictors, _ = variables_of(formula, table_with_rows(data), needs_response=False)
        return drawn(Features(response, predictors).drawings(), kind, language, options)
