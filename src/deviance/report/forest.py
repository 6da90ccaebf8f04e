"""A forest's summary."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from deviance.data.columns import label
from deviance.display import numbers
from deviance.display.document import Grid, Lines, Section
from deviance.fitting.forest import ForestFit
from deviance.report.base import ModelSummary
from deviance.runtime.errors import counted

_MOST_CLASSES = 10  # whose whole confusion matrix is printed


class ForestSummary(ModelSummary[ForestFit]):
    """A forest's summary. For classes, `table` is the out-of-bag confusion matrix, with a row for each actual class."""

    def _title(self) -> str:
        return f"Random forest for {'classification' if self._fit.response.classes else 'regression'}"

    def _particulars(self) -> Iterator[str]:
        fit = self._fit
        tried = f"{fit.mtry:,} of {counted(len(fit.predictors), 'predictor')}"
        yield f"Trees: {len(fit.members):,}, trying {tried} at each split, with node size {fit.nodesize:,}"

    def _body(self) -> list[Section]:
        fit, error = self._fit, self.statistics["oob_error"]
        if math.isnan(error):
            return []
        if not fit.response.classes:
            share = self.statistics["oob_r_squared"]
            explained = [f"Variance explained: {share:.2%}"] * math.isfinite(share)
            return [Lines([f"Out-of-bag mean squared error: {numbers.number(error)}", *explained])]
        table = self.table if len(self.table) <= _MOST_CLASSES else self.table.iloc[:, -1:]
        columns = [(name, numbers.column(values)) for name, values in table.items()]
        return [
            Lines([f"Out-of-bag error: {error:.2%}" + ", at a threshold of 0.5" * (fit.threshold != 0.5)]),
            Grid("Out-of-bag predictions for each actual class:", [("", list(table.index)), *columns]),
        ]


def summarise(fit: ForestFit) -> ForestSummary:
    error, table = float(fit.errors[-1]), pd.DataFrame()
    statistics = {"n": fit.n, "trees": len(fit.members), "mtry": fit.mtry, "nodesize": fit.nodesize, "oob_error": error}
    if fit.response.classes and fit.has_oob:
        names, counts = [label(name) for name in fit.response.classes], fit.oob["confusion"]
        totals = counts.sum(axis=1)
        missed = 1 - counts.diagonal() / np.where(totals > 0, totals, np.nan)
        table = pd.DataFrame(np.column_stack([counts, missed]), names, [*names, "class error"])
    elif not fit.response.classes:
        statistics["oob_r_squared"] = 1 - error / (float(fit.oob["variance"][0]) or math.nan)
    return ForestSummary(table, statistics, list(fit.notes), fit)
