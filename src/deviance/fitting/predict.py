"""Predictions of any kind of fit, a row for every row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.rows import Rows
from deviance.fitting.base import BaseFit
from deviance.runtime.errors import DevianceError, check_choice
from deviance.runtime.threads import Computing


def for_every_row(
    fit: BaseFit, table: Table, unseen: str, score: Callable[[Source[Rows]], tuple[Array, Array]]
) -> Array:
    """The score's value for each row of the table, along the last axis; NaN for those that cannot be scored."""
    check_choice("unseen", unseen, ("error", "missing"))
    with Computing():
        positions, values = score(fit.blueprint.rows(fit.prepared(table), unseen))
    if len(positions) == table.size:
        return values
    everyone = np.full((*values.shape[:-1], table.size), np.nan)
    everyone[..., positions] = values
    return everyone


def predict(fit: BaseFit, table: Table, type: str, unseen: str) -> pd.Series | pd.DataFrame:
    check_choice("type", type, ("response", "link", "class"))
    if type == "class" and not fit.response.classes:
        raise DevianceError(f'{fit.response_name} has no classes to predict. Use type="response".')
    values = for_every_row(fit, table, unseen, lambda rows: fit.means(rows, table.size, type == "link"))
    if type == "class":
        return pd.Series(
            class_labels(fit.response.classes, class_codes(fit, values)), table.index, name=fit.response_name
        )
    return labelled(fit, values, table.index)


def labelled(fit: BaseFit, values: Array, index: pd.Index) -> pd.Series | pd.DataFrame:
    """A Series for one value a row or two classes; otherwise a column for each class."""
    response = fit.response
    if values.ndim == 1 or len(response.classes) == 2:
        name = response.modelled[0] if response.classes else fit.response_name
        return pd.Series(np.atleast_2d(values)[-1], index, name=name, copy=False)
    if len(values) < len(response.classes):
        return pd.DataFrame(values.T, index, response.modelled, copy=False)
    return pd.DataFrame(values[np.argsort(response.order)].T, index, list(response.classes), copy=False)


def class_codes(fit: BaseFit, chances: Array) -> Array:
    """The predicted class of each row, as a position in `response.classes`, or -1."""
    response = fit.response
    chances = np.atleast_2d(chances)
    if len(response.classes) == 2:
        codes = np.where(chances[-1] >= fit.threshold, response.order[1], response.order[0])
    else:
        codes = chances[np.argsort(response.order)].argmax(axis=0)
    codes[np.isnan(chances[-1])] = -1
    return codes


def class_labels(classes: tuple[Any, ...], codes: Array) -> Any:
    """Text as a categorical; numbers and logicals as they are, so that sums and means work."""
    if any(isinstance(each, str) for each in classes):
        return pd.Categorical.from_codes(codes, list(classes))
    if codes.min(initial=0) >= 0:
        return np.array(classes)[codes]
    return pd.array(list(classes)).take(codes, allow_fill=True)
