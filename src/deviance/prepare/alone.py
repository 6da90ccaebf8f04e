"""A step used without a model."""

import unicodedata
from typing import Any

import pandas as pd

from deviance.data.frames import to_frame
from deviance.data.table import as_table
from deviance.design.learn import expanded
from deviance.display.document import Bullets, Document, Section
from deviance.explore.tables import as_column, check_text
from deviance.formula import nodes
from deviance.formula.parse import Formula
from deviance.prepare.preparation import Roles, learn_preparation
from deviance.prepare.roles import response_of
from deviance.prepare.step import Step
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import Computing


class FittedStep(Document):
    """A step with what it learned. `learned` holds that as plain data."""

    def __init__(self, step: Step, data: Any, response: str | None) -> None:
        table, self.step = as_table(as_column(data)), step
        self._of_series = isinstance(data, pd.Series)
        if table.size == 0:
            raise DevianceError("The table has no rows.")
        target = None if response is None else nodes.name(unicodedata.normalize("NFC", response))
        for name in (*(step.columns or ()), *([target.name] if target else [])):
            table.require(name)
        with Computing():
            used = list(step.columns or ())
            if not used or step.consults_others:
                used = list(
                    dict.fromkeys([*expanded(Formula(target, nodes.DOT), table, None)[0].predictor_names, *used])
                )
            for name in used if step.columns is None else ():
                check_text(table, name)
            response_in = None if target is None else lambda rows: response_of(target, rows, None, False)
            roles = Roles(used, used, [target.name] if target else [], response=response_in)
            self._preparation = learn_preparation([step], table, roles).preparation
        self.learned = self._preparation.changes[0]

    @property
    def notes(self) -> list[str]:
        return self._preparation.notes

    def apply(self, data: Any) -> pd.DataFrame:
        """The table after the step. Columns that it does not touch stay as they are."""
        data = as_column(data) if self._of_series else data
        table, made = as_table(data), list(self.learned.reads)
        with Computing():
            prepared = self._preparation.apply(table, made)
        frame = to_frame(table, data)
        changed = to_frame(prepared, names=made)
        kept = [name for name in prepared.names if name not in prepared.hidden]
        frame = frame.set_axis(list(table.names), axis=1).drop(columns=made, errors="ignore")
        return pd.concat([frame, changed], axis=1)[kept]

    def _sections(self) -> list[Section]:
        return [Bullets(repr(self.step), self.notes or ["It changes nothing."])]
