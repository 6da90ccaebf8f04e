import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import DATA, REFERENCE, close, load, needs_reference, refuses, table
from scipy.special import expit
from sklearn import metrics

import deviance as dv
from deviance.metrics.evaluation import evaluation_of_classes, evaluation_of_numbers

R = load("metrics.json")
OVERALL = {
    "Accuracy": "accuracy",
    "Kappa": "kappa",
    "AccuracyLower": "accuracy_lower",
    "AccuracyUpper": "accuracy_upper",
    "AccuracyNull": "no_information_rate",
    "AccuracyPValue": "accuracy_p",
    "McnemarPValue": "mcnemar_p",
}
RATES = {"Pos Pred Value": "ppv", "Neg Pred Value": "npv"}
Y, P = ["no", "yes", "no", "yes", "yes", "no"], [0.1, 0.8, 0.6, 0.5, 0.3, 0.2]


def agrees_with_caret(result, counts, expected):
    assert result.table.to_numpy().tolist() == counts
    for name, value in expected["overall"].items():
        close(result[OVERALL[name]], value, 1e-10, 0)
    for name, value in expected["by_class"].items():
        rate = RATES.get(name, name.lower().replace(" ", "_"))
        close(result.by_class[rate] if result.event is None else getattr(result, rate), value, 1e-10)


@pytest.mark.parametrize("case", R["tables"])
def test_confusion_matches_caret(case):
    result = dv.confusion(list(case["actual"]), list(case["predicted"]))
    agrees_with_caret(result, case["table"], case)
    assert f"({result.agreement} agreement)" in repr(result)


@pytest.mark.parametrize("case", R["curves"], ids=lambda case: case["score"])
def test_roc_matches_proc(case):
    data = table()
    y, score = data["event"], data[case["score"]]
    curve = dv.roc(y, score, level=0.9)
    close([curve.auc_interval[0], curve.auc, curve.auc_interval[1]], case["interval"], 1e-10)
    close([curve.variance, curve.ks], [case["variance"], case["ks"]], 1e-10)
    close(curve.table[["sensitivity", "specificity"]].T, [case["sensitivity"], case["specificity"]])
    close(curve.best_threshold().table["sensitivity"], case["youden"])
    close(curve.average_precision, metrics.average_precision_score(y, score))
    paired = dv.roc(y, score).test(dv.roc(y, data["z"]))
    close([paired.statistic, paired.p, *paired.interval], np.hstack(list(case["paired"].values())), 1e-10)
    apart = dv.roc(y[:60], score[:60]).test(dv.roc(y[60:], data["z"][60:]), paired=False)
    close([apart.statistic, apart.p], [case["unpaired"]["statistic"], case["unpaired"]["p"]], 1e-10)
    assert "150 rows" in repr(paired)


@needs_reference
def test_the_tutorials():
    entries = json.loads((REFERENCE / "values" / "evaluate.json").read_text())
    values = {name: entry.get("values") for name, entry in entries.items()}
    small = values["confusion_matrix"]["actual"], values["confusion_matrix"]["predicted"]
    y, risk = table("german")["y"], values["german_roc"]["risk"]
    for name, result in {
        "confusion_matrix": dv.confusion(*small, positive=0),
        "confusion_matrix_positive_1": dv.confusion(*small),
        "german_confusion_matrix": dv.confusion(y, risk, threshold=0.5),
    }.items():
        agrees_with_caret(result, values[name]["table"]["data"], values[name])
        close(result.proportions, values[name]["proportions"]["data"])
    close([result.error_rate, result.omission_rate], [values["german_accuracy"]["error_rate"], 0.59])
    simulated = values["simulated_roc"]
    for curve, expected in (
        (dv.roc(simulated["label"], simulated["score"]), simulated),
        (dv.roc(y, risk), values["german_roc"]),
    ):
        close(curve.auc, expected["auc"], 1e-12)
        close(curve.curve.assign(accuracy=curve.table["accuracy"]).T, list(expected["curve"].values()))
    close([*curve.auc_interval, curve.variance], [*expected["delong_95"], expected["delong_variance"]], 1e-10)
    grid = values["german_thresholds"]["table"]
    ours = curve.at(grid["threshold"])[["omission_rate", "sensitivity", "specificity", "accuracy", "kappa"]]
    close(ours.T, list(grid.values())[2:])


@pytest.mark.parametrize(("rate", "decimals"), [(0.4, 15), (0.5, 4), (0.001, 15)])
def test_the_area_of_many_scores_follows_from_their_ranks(rate, decimals):
    random = np.random.default_rng(0)
    y = random.random(120_000) < rate
    score = pd.Series((y + random.standard_normal(len(y))).round(decimals))
    score[:50] = [np.inf, -np.inf] * 25
    below = (score.rank() - score.groupby(y).rank()) / np.where(y, sum(~y), sum(y))
    curve = dv.roc(y, score)
    close([curve.auc, curve.variance], [below[y].mean(), (below.groupby(y).sem() ** 2).sum()], 1e-11, 0)


def test_a_score_is_never_flipped():
    data = dv.read(DATA / "cases" / "auc_below_half.csv")
    curve = dv.roc(data["status"], data["risk"])
    close(curve.auc, 0.391071428571429)
    assert "positive='healthy'" in repr(curve)
    close(dv.roc(data["status"], data["risk"], positive="healthy").auc, 1 - 0.391071428571429)


def test_the_event_follows_the_name_of_the_probabilities():
    model = dv.glm("event ~ x + z", data := table(), positive=0)
    chances = model.predict(data)
    assert dv.roc(data["event"], chances).event == 0
    close(dv.calibration(data["event"], chances).scores[:3], [0, 1, 0], atol=1e-6)
    by_label = dv.confusion(data["event"], model.predict(data, type="class"), positive=0)
    close(dv.confusion(data["event"], chances).scores, by_label.scores)
    close(dv.confusion(data["event"], 1 - chances, positive=1).accuracy, by_label.accuracy)
    with refuses("named after 0", "1 - p"):
        dv.confusion(data["event"], chances, positive=1)


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_any_kind_of_column(kind):
    close(dv.roc(kind(Y), kind(P)).auc, 7 / 9)
    assert dv.confusion(kind(Y), kind(P)).table.to_numpy().tolist() == [[2, 1], [1, 2]]
    close(dv.rmse(kind([1, 2]), kind([4.0, 6.0])), 12.5**0.5)


def test_weights_are_repeated_rows():
    data = table().assign(w=lambda d: d["w"] - 1, p=lambda d: expit(d["x"].round(1)))
    copies = data.loc[data.index.repeat(data["w"])]
    for score in (dv.confusion, dv.roc, dv.calibration):
        weighted, repeated = score(data["event"], data["p"], weights=data["w"]), score(copies["event"], copies["p"])
        close(weighted.scores, repeated.scores, 1e-9)
    close(weighted.curve, repeated.curve)
    tests = [
        dv.roc(d["event"], d["p"], weights=w).test(dv.roc(d["event"], d["z"], weights=w))
        for d, w in ((data, data["w"]), (copies, None))
    ]
    close(tests[0].p, tests[1].p)
    for score in (dv.rmse, dv.mae, dv.r_squared):
        close(score(data["size"], data["z"], weights=data["w"]), score(copies["size"], copies["z"]))


def test_best_thresholds_and_their_ties():
    curve = dv.roc(Y, P)
    assert curve.best_threshold() == 0.3
    assert curve.best_threshold(false_positive=5) == 0.8
    tied = curve.best_threshold("cost", false_positive=2, false_negative=1)
    assert (tied.ties, f"{tied}") == ([0.8, 0.3], "0.8")
    assert "tied with 0.3" in repr(pickle.loads(pickle.dumps(tied)))
    assert dv.confusion(Y, P, curve.best_threshold("accuracy")).accuracy == curve.table["accuracy"].max()
    with refuses("false_positive"):
        curve.best_threshold("cost")


def test_several_classes():
    data = table()
    chances = dv.multinom("kind ~ x + z", data).predict(data)
    area = metrics.roc_auc_score(data["kind"], chances, multi_class="ovr")
    for given in (chances[["r", "p", "q"]], chances.to_numpy(), pl.from_pandas(chances)):
        close((curves := dv.roc(data["kind"], given)).auc, area)
        close(dv.calibration(data["kind"], given).log_loss, metrics.log_loss(data["kind"], chances))
        close(dv.confusion(data["kind"], given).accuracy, (chances.idxmax(axis=1) == data["kind"]).mean())
    assert curves["q"].auc == curves.by_class.loc["q", "auc"] == dv.roc(data["kind"], chances["q"], positive="q").auc
    some = data["kind"] != "p"
    assert "do not occur: p" in repr(dv.roc(data["kind"][some], chances[some]))


def test_calibration_matches_glm():
    data = table()
    result = dv.calibration(data["event"], chances := expit(2 * data["x"] + data["z"] - 3))
    close([result.intercept, result.slope, result.in_the_large], [*R["line"]["joint"], R["line"]["large"]], 1e-9)
    close(result.curve["observed"], data["event"].groupby(pd.qcut(chances, 10)).mean())
    close(result.brier, metrics.brier_score_loss(data["event"], chances))


def test_calibration_of_awkward_probabilities():
    assert dv.calibration([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.9]).slope == np.inf
    flat = dv.calibration([0, 1, 1, 1], [1e-300] * 4)
    close([flat.slope, flat.in_the_large], [np.nan, np.log(3e300)])
    certain = dv.calibration([*Y, "yes", "no"], [*P, 0, 0])
    assert certain.slope == dv.calibration(Y, P).slope
    assert "2 rows with a probability of exactly 0 or 1, wrong in 1" in certain.notes[0]
    assert np.isnan(dv.calibration([0, 1], [0.0, 1.0]).slope)


def test_gaps_are_counted():
    for score in (dv.confusion, dv.roc, dv.calibration):
        result = score([*Y, None, "no"], [*P, 0.5, None])
        assert result.n == 6 and "Left out 2 rows with gaps: 1 in actual" in result.notes[0]
        close(result.scores, score(Y, P).scores)
    with pytest.warns(dv.DevianceWarning, match="1 row with gaps"):
        assert dv.mae([1, 2, None], [2, 5, 1]) == 2
    other = [0.3, 0.2, 0.1, 0.9, 0.4, 0.7]
    assert dv.roc(Y, [None, *P[1:]]).test(dv.roc(Y, other)).p == dv.roc(Y[1:], P[1:]).test(dv.roc(Y[1:], other[1:])).p


def test_a_single_precision_score_reaches_its_own_threshold():
    chances = np.float32([0.1, 0.7])
    assert dv.confusion([0, 1], chances, 0.7).accuracy == dv.roc([0, 1], chances).at(0.7)["accuracy"][0] == 1


def test_labels():
    for classes in ([False, True], [1.0, 2.0]):
        assert dv.roc(classes, {str(classes[1]): [0.2, 0.9], str(classes[0]): [0.8, 0.1]}).auc == 1
    assert dv.confusion([0, 1, 1], np.array([False, True, False])).classes == [0, 1]
    assert dv.confusion([1.0, 2, 3], [1, 2, 4]).classes == [1, 2, 3, 4]
    declared = pd.Categorical(["정상", "연체", "정상"], ["정상", "보류", "연체"])
    assert dv.confusion(declared, ["정상"] * 3).event == "연체"
    assert dv.confusion(declared, ["보류"] * 3).classes == ["정상", "보류", "연체"]
    assert dv.confusion(list("abca"), list("abbb"), positive="b").table.to_numpy().tolist() == [[1, 0], [2, 1]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: dv.roc(Y, P[1:]), "6 values and score has 5"),
        (lambda: dv.rmse(pd.Series(P), pd.Series(P)[::-1]), "indexes"),
        (lambda: dv.confusion([0, 1], ["0", "1"]), "different types"),
        (lambda: dv.confusion([0, 1], [1, 2]), "predicted holds 2"),
        (lambda: dv.confusion(list("abc"), list("abC")), "'C'"),
        (lambda: dv.confusion(list("abB"), list("abb")), "'b', 'B'"),
        (lambda: dv.confusion(table()["x"], table()["event"]), "actual classes go first"),
        (lambda: dv.confusion([1, 1], [0, 1]), "only one class"),
        (lambda: dv.roc(["a", "a", None], P[:3]), "only one class"),
        (lambda: dv.roc(list("abcabc"), P), "3 classes"),
        (lambda: dv.roc(Y, Y), "holds text"),
        (lambda: dv.roc(Y, P, positive="Yes"), "Did you mean 'yes'"),
        (lambda: dv.roc(Y, [None] * 6), "every one has a gap"),
        (lambda: dv.roc([], []), "no rows"),
        (lambda: dv.roc("y", "p"), "one column"),
        (lambda: dv.roc(Y, P, weights=[1, -1, 1, 1, 1, 1]), "row 2"),
        (lambda: dv.roc(Y, {"no": P, "maybe": P}), "no column for 'yes'"),
        (lambda: dv.roc(Y, P).test(dv.roc(Y[::-1], P)), "cannot be paired"),
        (lambda: dv.calibration([None, 0, 1], [0, 0.5, 1.5]), "1.5 in row 3"),
        (lambda: dv.calibration(Y, {"no": P, "yes": P}), "add up to 0.2"),
        (lambda: dv.confusion([0, 1], [-0.2, 0.5]), "from 0 to 1"),
        (lambda: dv.confusion(Y, P, 50), "threshold"),
        (lambda: dv.rmse([1, 2], [1, np.inf]), "row 2"),
        (lambda: dv.r_squared([1, 1], [1, 2]), "constant"),
    ],
)
def test_bad_input(call, words):
    with refuses(words):
        call()


def test_an_evaluation_gathers_the_rest():
    actual, chances = np.array([y == "yes" for y in Y], int), np.array([1 - np.array(P), P])
    result = evaluation_of_classes(actual, (chances[1] >= 0.5) * 1, chances, ("no", "yes"), 1, None, ["A note."])
    assert result.auc == result["auc"] == result.roc.auc == dv.roc(Y, P).auc
    close(result.confusion.scores, dv.confusion(Y, P).scores)
    close(result.calibration.scores, dv.calibration(Y, P).scores)
    assert "Event: yes" in repr(pickle.loads(pickle.dumps(result))) and "A note." in result._repr_html_()
    lone = evaluation_of_classes(actual, actual, chances, ("no", "yes"), 1, actual * 1.0)
    assert (lone.n, lone.accuracy) == (3, 1) and "Only one class" in repr(lone)
    with refuses("is for classes"):
        print(evaluation_of_numbers(chances[0], chances[1]).roc)


def test_a_single_precision_probability_reaches_its_threshold_on_dask_too():
    import dask.dataframe as dd

    data = dd.from_pandas(pd.DataFrame({"y": [0, 1, 1, 0], "p": np.float32([0.1, 0.7, 0.7, 0.69])}), npartitions=2)
    assert dv.confusion(data["y"], data["p"], 0.7).accuracy == 1


@pytest.mark.parametrize("actual", [{0, 1}, b"01", np.array(1)])
def test_what_has_no_rows_in_order_is_refused(actual):
    with refuses("actual must be one column"):
        dv.confusion(actual, [0, 1])


@pytest.mark.parametrize("slope", [-1, 0.2, 3])
def test_the_calibration_line_of_many_rows_solves_the_score_equations(slope):
    random = np.random.default_rng(0)
    x, weights = random.normal(-2, 2, 120_000), random.random(120_000)
    y = random.random(120_000) < 1 / (1 + np.exp(-slope * x))
    found = dv.calibration(y, 1 / (1 + np.exp(-x)), weights=weights)
    free, held = (y - 1 / (1 + np.exp(-eta)) for eta in (found.intercept + found.slope * x, found.in_the_large + x))
    close([weights @ free, weights @ (free * x), weights @ held], [0, 0, 0], atol=1e-8)
