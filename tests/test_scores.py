import numpy as np
import pytest
from helpers import close
from sklearn import metrics

from deviance.metrics.scores import class_scores, number_scores


def guesses(classes, rows=300, seed=0):
    random = np.random.default_rng(seed)
    tenths = random.multinomial(10, np.ones(classes) / classes, rows) + 1
    chances = tenths / tenths.sum(axis=1, keepdims=True)
    actual = (random.random((rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return actual.astype(np.int8), chances.argmax(axis=1), chances, random.integers(0, 4, rows).astype(float)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "event"), [(2, 1), (2, 0), (4, None)])
def test_class_scores_agree_with_scikit_learn(classes, event, weighted):
    actual, predicted, chances, weights = guesses(classes)
    given = {"sample_weight": weights if weighted else None}
    ours = class_scores(actual, predicted, chances.T, event, given["sample_weight"])
    score = chances[:, 1] if classes == 2 else chances
    expected = {
        "accuracy": metrics.accuracy_score(actual, predicted, **given),
        "kappa": metrics.cohen_kappa_score(actual, predicted, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted, **given),
        "auc": metrics.roc_auc_score(actual, score, multi_class="ovr", **given),
        "log_loss": metrics.log_loss(actual, score, **given),
        "brier": metrics.brier_score_loss(actual, score, **given),
    }
    if event is not None:
        expected["sensitivity"] = metrics.recall_score(actual, predicted, pos_label=event, **given)
        expected["specificity"] = metrics.recall_score(actual, predicted, pos_label=1 - event, **given)
        expected["precision"] = metrics.precision_score(actual, predicted, pos_label=event, **given)
        expected["f1"] = metrics.f1_score(actual, predicted, pos_label=event, **given)
    assert list(ours) == list(expected)
    close(list(ours.values()), list(expected.values()), 1e-12)


def test_number_scores_agree_with_scikit_learn():
    actual, predicted, weights = np.random.default_rng(0).random((3, 50))
    for given in (None, weights):
        theirs = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
        expected = [score(actual, predicted, sample_weight=given) for score in theirs]
        close(list(number_scores(actual, predicted, given).values()), expected, 1e-12)


def test_undefined_scores_are_nan():
    nothing, zeros = np.zeros(0, int), np.zeros(3, int)
    assert np.isnan(list(number_scores(nothing, nothing).values())).all()
    assert np.isnan(list(class_scores(nothing, nothing, np.zeros((2, 0)), 1).values())).all()
    assert np.isnan(number_scores(np.full(3, 0.1), np.arange(3.0))["r_squared"])
    scores = class_scores(zeros, zeros, np.array([[1.0, 1, 0], [0, 0, 1]]), 1)
    assert [name for name in scores if not np.isnan(scores[name])] == ["accuracy", "log_loss", "brier", "specificity"]
    close(scores["log_loss"], -np.log(1e-15) / 3)
