"""Partial dependence, for any kind of fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import taken
from deviance.data.table import as_table
from deviance.fitting.base import BaseFit
from deviance.fitting.predict import labelled
from deviance.inference.altered import cases_of
from deviance.inference.effects import beside_grid, grid_of
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import generator


def partial_dependence(fit: BaseFit, column: str, values: Any, at: Mapping[str, Any] | None) -> pd.DataFrame:
    """The mean prediction over the training rows, when all are given each value of the column and of `at`."""
    grid = grid_of(fit, column, values, at, hold=False)
    points, cases = as_table(grid), cases_of(fit, None, generator(0))
    averages = []
    with Progress("Partial dependence", "values") as progress:
        for point in range(points.size):
            everywhere = np.full(cases.table.size, point)
            means = cases.means({name: taken(points.column(name), everywhere) for name in points.names})
            averages.append(np.average(means, axis=-1, weights=cases.outcome.weights))
            progress.advance()
    return beside_grid(grid, labelled(fit, np.array(averages).T, grid.index))
