"""Any model as a scikit-learn estimator, for `Pipeline`, `cross_val_score` and `GridSearchCV`."""

from typing import Any, Self

import numpy as np
import pandas as pd

import deviance
from deviance.data.columns import Array, label
from deviance.data.frames import to_frame
from deviance.data.table import as_table
from deviance.formula import nodes
from deviance.formula.parse import Formula, parse
from deviance.prepare.step import unused_name
from deviance.runtime.errors import DevianceError, check_choice, counted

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
        """`model` names a fitter, which gets the other keywords. An array's columns are x0, x1 and so on."""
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

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """A frame keeps its text and factors."""
        if hasattr(X, "__arrow_c_stream__"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = to_frame(as_table(X), X)
        else:
            frame = pd.DataFrame(
                validate_data(self, X, reset=reset, ensure_all_finite="allow-nan" if self._takes_gaps else True)
            )
        return frame.set_axis(getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])]), axis=1)

    def _fit(self, frame: pd.DataFrame, y: Any, sample_weight: Any, family: str) -> Self:
        check_choice("model", self.model, deviance.FITTERS)
        check_consistent_length(frame, y)
        written = parse(self.formula)
        if not isinstance(written.response, nodes.Name | None):
            raise DevianceError(
                f"The response is y as it is passed, so the formula cannot have {written.response.text}."
            )
        if sample_weight is not None and self._options.get("weights") is not None:
            raise DevianceError("The estimator has weights= and was given sample_weight too. Use one of them.")
        taken = [*frame.columns, *nodes.names_in(written.predictors)]
        name = unused_name("y", taken) if written.response is None else written.response.name
        options: dict[str, Any] = {} if self.model in ("lm", "multinom", "firth") else {"family": family}
        options |= self._options | ({} if sample_weight is None else {"weights": np.asarray(sample_weight)})
        formula, fitter = Formula(nodes.name(name), written.predictors).text, getattr(deviance, self.model)
        model = fitter(formula, frame.assign(**{name: y}), prepare=self.prepare, **options)
        self.model_ = deviance.step(model) if self.step else model
        return self

    def _predict(self, X: Any, type: str) -> Any:
        check_is_fitted(self)
        predicted = self.model_.predict(self._frame(X, reset=False), type)
        if gaps := int(pd.DataFrame(predicted).isna().any(axis=1).sum()):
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
        frame, y = self._frame(X, reset=True), _target(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._labels = [label(each) for each in self.classes_.tolist()]
        classes = pd.Categorical.from_codes(codes, self._labels)
        return self._fit(frame, classes, sample_weight, "binomial" if len(self.classes_) <= 2 else "multinomial")

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        chances = self._predict(X, "response")
        if isinstance(chances, pd.Series):
            chances = pd.DataFrame(
                {each: chances if each == chances.name else 1 - chances for each in self.model_.classes}
            )
        return chances.reindex(columns=self._labels, fill_value=0.0).to_numpy(copy=True)

    def predict(self, X: Any) -> Array:
        predicted = self._predict(X, "class")
        return self.classes_[pd.Index(self._labels).get_indexer(predicted)]


class Regressor(RegressorMixin, _Adapter):
    """As in `Regressor("~ ns(age, 3) + region")`. After `fit`, `model_` is the fitted model."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(self._frame(X, reset=True), _target(y, np.float64), sample_weight, "gaussian")

    def predict(self, X: Any) -> Array:
        return self._predict(X, "response").to_numpy(copy=True)
