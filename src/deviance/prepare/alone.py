"""A step used without a model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Column, Numbers, column_name
from deviance.data.convert import labels_of
from deviance.data.frames import to_frame, to_values
from deviance.data.table import Table, as_table
from deviance.design.learn import expanded
from deviance.display.document import Bullets, Document, Section
from deviance.explore.tables import as_column, check_text
from deviance.formula import nodes
from deviance.formula.parse import Formula
from deviance.prepare.preparation import Preparation, learn_change
from deviance.prepare.roles import response_of
from deviance.prepare.step import Step, Training
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import Computing


class FittedStep(Document):
    """A step with what it learned. `learned` holds that as plain data."""

    def __init__(self, step: Step, data: Any, response: str | None) -> None:
        table, self.step = as_table(as_column(data)), step
        self._of_series = isinstance(data, pd.Series)
        if table.size == 0:
            raise DevianceError("The table has no rows.")
        if not isinstance(response, str | None):
            raise DevianceError('response must name a column of the table, as in fit(data, response="y").')
        target = None if response is None else nodes.name(column_name(response))
        for name in (*(step.columns or ()), *([target.name] if target else [])):
            table.require(name)
        with Computing():
            used = list(step.columns or ())
            if not used or step.consults_others:
                usable = replace(table, hidden=table.hidden.union(table.unusable(table.names)))
                others = expanded(Formula(target, nodes.DOT), usable, None)[0].predictor_names
                used = list(dict.fromkeys([*others, *used]))
            for name in used if step.columns is None else ():
                check_text(table, name)
            response_in = None if target is None else lambda rows: response_of(target, rows, None, False)
            training = Training(table, used, used, [target.name] if target else [], response_in)
            self.learned = learn_change(step, training)
        self._preparation = Preparation.of([self.learned], table)

    @property
    def notes(self) -> list[str]:
        """What it did, in words."""
        return self._preparation.notes

    def apply(self, data: Any) -> pd.DataFrame:
        """The table after the step. Columns that it does not touch stay as they are."""
        data = as_column(data) if self._of_series else data
        table, made = as_table(data), self.learned.reads
        if not made:
            frame = _frame_of(table, data)
            dropped = [name for name in self.learned.dropped if name in frame]
            return frame.drop(columns=dropped) if dropped else frame
        with Computing():
            prepared = self._preparation.apply(table, made)
        kept = [name for name in prepared.names if name not in prepared.hidden]
        frame = _frame_of(table, data) if any(name not in made for name in kept) else pd.DataFrame(index=table.index)
        columns = {
            name: _own(prepared.column(name), table, name) if name in made else frame[name]
            for name in kept
            if name in made or name in frame
        }
        return pd.DataFrame(columns, frame.index, copy=False)

    def _sections(self) -> list[Section]:
        return [Bullets(repr(self.step), self.notes or ["It changes nothing."])]


def _frame_of(table: Table, data: Any) -> pd.DataFrame:
    """Under the table's names. An Arrow table from pandas has its index as a column, which is the index again here."""
    frame = to_frame(table, data)
    return frame.set_axis(list(map(column_name, labels_of(frame.columns))), axis=1)


def _own(column: Column, given: Table, name: str) -> Any:
    """Values that can be edited without reaching the user's table, as those of a column without gaps would."""
    values, before = to_values(column), given.column(name) if name in given.names else None
    shared = (
        isinstance(before, Numbers) and isinstance(values, np.ndarray) and np.may_share_memory(values, before.values)
    )
    return values.copy() if shared else values
