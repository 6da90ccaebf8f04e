"""Every candidate at every step of a search. The search itself fits few of them, so this walks it again."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from deviance.display import numbers
from deviance.display.document import Document, Grid, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.fitting.fit import Fit
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import Computing
from deviance.selection.stepwise import Stepwise, Walk
lazy from deviance.selection.figures import of_trace

_HEADINGS = {
    "df": "Df",
    "sum_sq": "Sum of Sq",
    "rss": "RSS",
    "deviance": "Deviance",
    "statistic": "Statistic",
    "p": "p",
}


@dataclass(frozen=True, eq=False)
class Step:
    formula: str
    criterion: float  # NaN in a search by p-values
    table: pd.DataFrame  # a row for each move, such as "- x3" or "<none>", the best first
    move: str  # the one that led here, or nothing at the start


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Document, Plottable):
    """A sequence of steps. `table` has all their candidates in one frame."""

    steps: tuple[Step, ...]
    criterion: str

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> Step:
        return self.steps[index]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each `step` and `move`, with its statistics."""
        return pd.concat(dict(enumerate(step.table for step in self.steps)), names=["step", "move"]).reset_index()

    def _drawings(self) -> Drawings:
        return {"trace": partial(of_trace, self)}

    def _sections(self) -> list[Section]:
        sections: list[Section] = []
        for at, step in enumerate(self.steps):
            value = "" if self.criterion == "p" else f"  {self.criterion.upper()}={step.criterion:.2f}"
            sections.append(Lines([("Step:" if at else "Start:") + value, step.formula]))
            columns = [(_HEADINGS.get(name, name.upper()), _cells(name, values)) for name, values in step.table.items()]
            sections.append(Grid("", [("", list(step.table.index)), *columns]))
        if "rss" in self.steps[0].table and self.criterion != "p":
            name = self.criterion.upper()
            sections.append(
                Lines([f"As in R, this {name} is on the scale of extractAIC: the model's own, less a constant."])
            )
        return sections


def _cells(name: str, values: pd.Series) -> list[str]:
    if name != "p" and (largest := values.abs().max()) > 0 and np.isfinite(largest):
        values = values.round(max(5 - int(np.ceil(np.log10(largest))), 0))
    texts = numbers.p_values(values) if name == "p" else numbers.column(values, 5)
    return ["" if text == "NA" else text for text in texts]


def trace(fit: Fit) -> Trace:
    if not isinstance(fit.search, Stepwise):
        raise DevianceError("Only a model from step() has a trace.")
    with Computing():
        walk = Walk(fit.search, fit.raw_table)
        steps, before = [], None
        for terms in walk.path():
            steps.append(_step(walk, terms, terms if before is None else before))
            before = terms
        return Trace(tuple(steps), fit.search.criterion)


def _step(walk: Walk, terms: list[int], before: list[int]) -> Step:
    model, moves, criterion = frozenset(terms), walk.moves(terms), walk.search.criterion
    scores = [walk.candidates.score(each) for each in (model, *(move.model for move in moves))]
    deviances, ranks = np.array(scores).T
    changes = {"df": ranks, "sum_sq": deviances} if walk.setup.recipe.fitter == "lm" else {"df": ranks}
    columns = {name: np.append(np.nan, np.abs(values[1:] - values[0])) for name, values in changes.items()}
    columns["rss" if "sum_sq" in columns else "deviance"] = deviances
    if criterion == "p":
        tests = [walk.tested(model, move, score) for move, score in zip(moves, scores[1:], strict=True)]
        columns["statistic"], columns["p"] = np.array([(np.nan, np.nan), *tests]).T
    else:
        columns[criterion] = np.array([walk.criterion(score) for score in scores])
    labels = walk.candidates.scope.labels
    table = pd.DataFrame(columns, ["<none>", *(f"{'+' if move.adds else '-'} {labels[move.term]}" for move in moves)])
    value = np.nan if criterion == "p" else float(table[criterion].iloc[0])
    table = table if criterion == "p" else table.sort_values(criterion, kind="stable")
    made = "".join(f"{'+' if term in model else '-'} {labels[term]}" for term in model.symmetric_difference(before))
    return Step(walk.candidates.terms(terms).text, value, table, made)
