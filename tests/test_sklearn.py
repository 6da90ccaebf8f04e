import numpy as np
import pytest
from helpers import close, refuses, table
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import deviance as dv
from deviance.sklearn import Classifier, Regressor

# It fits 30 columns to 15 rows, and we do not predict from coefficients that the rows leave open.
UNDETERMINED = {"check_sample_weight_equivalence_on_dense_data": "more columns than rows"}


@pytest.mark.filterwarnings("ignore::deviance.DevianceWarning")
@parametrize_with_checks([Classifier(), Regressor()], expected_failed_checks=lambda _: UNDETERMINED)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_cross_val_score_equals_validate():
    german, folds = table("german"), dv.kfold(4, stratify="y")
    scores = cross_val_score(
        Classifier("~ x1 + x2"), german.drop(columns="y"), german["y"], cv=folds.indices(german), scoring="roc_auc"
    )
    close(scores, dv.validate(dv.glm("y ~ x1 + x2", german), folds).scores["auc"])


def test_a_grid_search_reaches_the_fitters_options_through_a_pipeline():
    cement = table("cement")
    pipeline = make_pipeline(StandardScaler(), Regressor(model="lasso"))
    search = GridSearchCV(pipeline, {"regressor__penalty": [100, 0.1]}, cv=3).fit(
        cement.drop(columns="y").to_numpy(), cement["y"]
    )
    assert search.best_params_ == {"regressor__penalty": 0.1}
    close(search.predict(cement.drop(columns="y").to_numpy()), dv.lasso("y ~ .", cement, penalty=0.1).predict(cement))


def test_probabilities_follow_sklearns_order_of_classes():
    german = table("german")
    y = np.where(german["y"] == 1, "Bad", "acceptable")
    found = Classifier("~ x2", positive="Bad").fit(german[["x2"]], y)
    assert list(found.classes_) == ["Bad", "acceptable"]
    close(found.predict_proba(german[["x2"]])[:, 0], dv.glm("y ~ x2", german).predict(german))


def test_nothing_that_was_given_is_silently_replaced():
    cement = table("cement")
    with pytest.raises(dv.DevianceError, match="sample_weight"):
        Regressor(weights="x1").fit(cement[["x1", "x2"]], cement["y"], sample_weight=cement["x3"])
    with pytest.raises(dv.DevianceError, match="'y'"):
        Regressor("~ y + x1").fit(cement[["x1", "x2"]], cement["y"])


def test_an_unknown_option_is_refused_by_name():
    with refuses("forest has no option 'tree'", "'trees'"):
        Regressor(model="forest", tree=5).fit(np.eye(3), [1, 2, 3])
