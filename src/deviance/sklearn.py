"""Any model as a scikit-learn estimator, for `Pipeline`, `cross_val_score` and `GridSearchCV`."""

from typing import Any, Self

import numpy as np
import pandas as pd

import deviance
from deviance.data.columns import Array, label
from deviance.data.frames import to_frame
from deviance.data.table import Table, as_table, with_array
from deviance.formula import nodes
from deviance.formula.parse import Formula, parse
from deviance.prepare.step import unused_name
from deviance.runtime.errors import DevianceError, check_choice, check_flag, counted, suggestion

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError("deviance.sklearn needs scikit-learn: pip install scikit-learn") from error


class _Adapter(BaseEstimator):
    def __init__(
        self, formula: str = "~ .", model: str = "glm", *, prepare: Any = (), step: bool = False, **options: Any
    ) -> None:
        """`model` names a fitter, which gets the other keywords, and `step` follows it with stepwise selection.

        The formula needs no response. An array's columns are x0, x1 and so on.
        """
        self.formula, self.model, self.prepare, self.step, self._options = formula, model, prepare, step, options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._options

    def set_params(self, **params: Any) -> Self:
        own = {name: params.pop(name) for name in self._get_param_names() if name in params}
        self._options = self._options | params
        return super().set_params(**own)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    @property
    def _takes_gaps(self) -> bool:
        steps = self.prepare if isinstance(self.prepare, list | tuple) else [self.prepare]
        return self.model in ("tree", "forest") or any(isinstance(step, deviance.Impute) for step in steps)

    def _table(self, X: Any, reset: bool) -> Table:
        """A frame keeps its text and factors. Only training needs a copy of an array, since the model holds it."""
        is_frame = hasattr(X, "__arrow_c_stream__")
        finite = "allow-nan" if self._takes_gaps else True
        X = validate_data(self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=finite)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        if not is_frame:
            return as_table(pd.DataFrame(X, columns=pd.Index(names, object), copy=reset))
        table = as_table(X)
        return table if list(table.names) == list(names) else as_table(to_frame(table, X).set_axis(names, axis=1))

    def _fit(self, table: Table, y: Any, sample_weight: Any, family: str) -> Self:
        check_choice("model", self.model, deviance.FITTERS)
        check_flag("step", self.step)
        check_consistent_length(range(table.size), y)
        written = parse(self.formula)
        if not isinstance(written.response, nodes.Name | None):
            raise DevianceError(
                f"The response is y as it is passed, so the formula cannot have {written.response.text}."
            )
        if sample_weight is not None and self._options.get("weights") is not None:
            raise DevianceError("The estimator has weights= and was given sample_weight too. Use one of them.")
        taken = [*table.names, *nodes.names_in(written.predictors)]
        name = unused_name("y", taken) if written.response is None else written.response.name
        options: dict[str, Any] = {} if self.model in ("lm", "multinom", "firth") else {"family": family}
        options |= self._options | ({} if sample_weight is None else {"weights": np.asarray(sample_weight)})
        formula, fitter = Formula(nodes.name(name), written.predictors).text, getattr(deviance, self.model)
        self._check_options(options)
        model = fitter(formula, with_array(table, name, y), prepare=self.prepare, **options)
        self.model_ = deviance.step(model) if self.step else model
        return self

    def _check_options(self, options: dict[str, Any]) -> None:
        fitter: Any = deviance.elastic_net if self.model in ("lasso", "ridge") else getattr(deviance, self.model)
        known = [name for name in fitter.__kwdefaults__ if name != "prepare"]
        for name in options:
            if name not in known:
                raise DevianceError(f"{self.model} has no option {name!r}. {suggestion(name, known)}")

    def _predict(self, X: Any, type: str) -> Any:
        check_is_fitted(self)
        predicted = self.model_.predict(self._table(X, reset=False), type)
        if gaps := int(pd.isna(predicted.values).reshape(len(predicted), -1)[:, 0].sum()):
            raise DevianceError(
                f"{counted(gaps, 'row')} cannot be scored, for a gap (NaN) or an aliased term. Try prepare=[Impute()]."
            )
        return predicted


def _target(y: Any, dtype: Any) -> Array:
    if y is None:
        raise DevianceError("The estimator requires y to be passed, but the target y is None.")
    return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")


class Classifier(ClassifierMixin, _Adapter):
    """As in `Classifier("~ age + region", model="lasso")`. After `fit`, `model_` is the fitted model."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model to the classes in `y`."""
        table, y = self._table(X, reset=True), _target(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._labels = [label(each) for each in self.classes_.tolist()]
        classes = pd.Categorical.from_codes(codes, pd.Index(self._labels, object), validate=False)
        return self._fit(table, classes, sample_weight, "binomial" if len(self.classes_) <= 2 else "multinomial")

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        chances = self._predict(X, "response")
        if isinstance(chances, pd.Series):
            event = chances.to_numpy()
            own = {each: event if each == chances.name else 1 - event for each in self.model_.classes}
        else:
            own = dict(chances.items())
        return np.column_stack([own.get(each, np.zeros(len(chances))) for each in self._labels])

    def predict(self, X: Any) -> Array:
        """One of `classes_` for each row."""
        predicted = self._predict(X, "class").array
        return self.classes_[[self._labels.index(each) for each in predicted.categories]][predicted.codes]


class Regressor(RegressorMixin, _Adapter):
    """As in `Regressor("~ ns(age, 3) + region")`. After `fit`, `model_` is the fitted model."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model to the numbers in `y`."""
        return self._fit(self._table(X, reset=True), _target(y, np.float64), sample_weight, "gaussian")

    def predict(self, X: Any) -> Array:
        """The predicted mean of each row."""
        return self._predict(X, "response").to_numpy(copy=True)
