"""What every model offers."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import pandas as pd
lazy from matplotlib.figure import Figure

from deviance.data.table import Table
from deviance.display.document import Document
from deviance.fitting import predict, recipes, updating
from deviance.fitting.base import BaseFit
from deviance.fitting.streamed import by_new_row
from deviance.runtime.errors import DevianceError, check_choice
from deviance.store.reading import new_table
lazy from deviance.inference.dependence import partial_dependence
lazy from deviance.inference.importance import permutation_importance
lazy from deviance.metrics.evaluation import Evaluation
lazy from deviance.report import plots
lazy from deviance.report.explain import Explanation, explain
lazy from deviance.report.page import write_report
lazy from deviance.store.plain import from_plain, to_plain
lazy from deviance.store.saving import save
lazy from deviance.validation.evaluate import evaluate
lazy from deviance.validation.tune import tuning_table


class Model[F: BaseFit]:
    """A fitted model. It remembers how it was made, and never changes."""

    def __init__(self, fit: F) -> None:
        self._fit = fit

    @property
    def formula(self) -> str:
        """As it was written."""
        return self._fit.recipe.formula

    @property
    def terms(self) -> list[str]:
        """The labels of the terms, in R's order, with `.` expanded."""
        return list(self._fit.blueprint.terms.labels)

    @property
    def columns(self) -> list[str]:
        """The columns that `predict` needs."""
        return list(self._fit.columns)

    @property
    def n(self) -> int:
        """The number of rows used: those with no gaps and some weight."""
        return self._fit.n

    @property
    def notes(self) -> list[str]:
        """What to watch out for, the gravest first."""
        return list(self._fit.notes)

    @property
    def classes(self) -> list[Any]:
        """The classes of the response, or none if it is a number."""
        return list(self._fit.response.classes)

    @property
    def event(self) -> Any:
        """The class whose probability a two-class model gives; otherwise None."""
        return self._fit.response.event

    @property
    def family(self) -> str:
        """The name of the family, such as "binomial"."""
        return self._fit.family_name

    @property
    def link(self) -> str:
        """The name of the link, such as "logit"."""
        return self._fit.link_name

    def summary(self) -> Document:
        """What printing the model shows, with its numbers as data."""
        raise NotImplementedError

    def predict(self, data: Any, type: str = "response", *, unseen: str = "error") -> pd.Series | pd.DataFrame:
        """A prediction for every row, missing where a column has a gap.

        `type` is "response", "link" or "class". A level not seen in training is an error, unless
        `unseen="missing"`. With more than two classes, there is a column for each.
        """
        return by_new_row(self._fit, data, self._typed, partial(predict.predict, type=type, unseen=unseen))

    def evaluate(self, data: Any, *, weights: Any = None, unseen: str = "error") -> Evaluation:
        """Every score that suits the model, on these rows, for its own event and threshold.

        The model's column of weights is used if the table has it; `weights` gives others.
        """
        return evaluate(self._fit, self._typed(data), weights, unseen)

    def importance(
        self, method: str = "permutation", data: Any = None, *, repeats: int = 5, seed: Any = None
    ) -> pd.Series:
        """The rise in mean loss when each column is shuffled, largest first: on the training rows, or on `data`."""
        check_choice("method", method, ("permutation",))
        return permutation_importance(self._fit, None if data is None else self._typed(data), repeats, seed)

    def effects(self, column: str, values: Any = None, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Partial dependence: the mean prediction over the training rows as one column varies.

        `at` fixes other columns too.
        """
        return partial_dependence(self._fit, column, values, at)

    @property
    def tuning(self) -> pd.DataFrame:
        """Of a model from `tune`: each candidate's options and score, and which was `best`."""
        return tuning_table(self._fit)

    def explain(self, row: Any = None, language: str = "en") -> Explanation:
        """What the model says, in English or Korean ("ko"). With `row`, why that row gets its prediction.

        `row` is a one-row table, dict or Series, or else a label in the training table's index.
        """
        return explain(self._fit, row, language)

    def plot(self, kind: str | None = None, language: str = "en", **options: Any) -> Figure:
        """A matplotlib figure of one of `plot_kinds`, worded in English ("en") or Korean ("ko")."""
        return plots.figure(self._fit, kind, language, **options)

    @property
    def plot_kinds(self) -> list[str]:
        """What `plot` can draw, the default first."""
        return plots.kinds(self._fit)

    def report(self, path: Any, *, language: str = "en", resampling: Any = None, title: str | None = None) -> None:
        """Write one self-contained HTML page on the model, in English or Korean ("ko"). It holds no rows.

        `resampling` replaces the validation, which is otherwise ten folds, or less for a large table or a slow model.
        """
        if self._fit.table is not None:
            self._fit.table.require_in_memory("A report")
        write_report(self._fit, path, language, resampling, title)

    def save(self, path: Any, *, with_rows: bool = False) -> None:
        """Write the model to one file, which `load` opens. It holds no training rows.

        A step that needs some, as nearest neighbours do, is saved only with `with_rows=True`.
        """
        save(self._fit, path, with_rows)

    def to_sql(self, dialect: str, table: Any = "data", keep: Any = ()) -> str:
        """Only for models with a linear predictor."""
        raise DevianceError(
            f"A {self._fit.recipe.fitter} has no linear predictor to write as SQL. Save it, and score with predict."
        )

    def refit(self, data: Any, *, weights: Any = None) -> Self:
        """The same recipe on other rows. `weights` is needed only if the first were an array."""
        return self._after(recipes.refit(self._fit, data, weights))

    def update(self, change: str) -> Self:
        """A model of the same table with a changed formula, as in `update("~ . - x3")`."""
        return self._after(updating.update(self._fit, change))

    def with_threshold(self, threshold: float) -> Self:
        """The same model, predicting the event when its probability is at least this."""
        return type(self)(recipes.with_threshold(self._fit, threshold))

    def _typed(self, data: Any) -> Table:
        """A file is read with the training types, so that a few rows cannot be guessed otherwise."""
        return new_table(self._fit, data)

    def _after(self, fit: F) -> Self:
        """The model for a new fit of this one's recipe."""
        return type(self)(fit)

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a model can cross to another process. The training rows stay behind."""
        return _rebuilt, (type(self), *to_plain(self._fit))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _rebuilt(kind: type[Model], data: Any, arrays: Any) -> Model:
    return kind(from_plain(data, arrays))
