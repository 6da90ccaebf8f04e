import numpy as np
import pandas as pd
import pytest
from helpers import DATA, close, load, quietly, refuses

import deviance as dv


@pytest.fixture(scope="module")
def data():
    frame = dv.read(DATA / "formulas/data.csv", levels={"o": ["lo", "mid", "hi"]})
    return frame.assign(o=frame.o.cat.as_ordered(), gap=frame.z.mask(frame.index % 11 == 2))


@pytest.mark.parametrize("entry", load("formulas/expected.json"), ids=lambda entry: entry["formula"])
def test_model_matrix_is_rs(entry, data):
    used = data[["y", "x", "z", "a"]] if "~ ." in entry["formula"] else data
    matrix = dv.model_matrix(entry["formula"], used)
    assert list(matrix.columns) == entry["names"]
    close(matrix.head(), entry["head"], 1e-10)
    close(matrix.sum(), entry["sums"], 1e-10, 1e-10)


@pytest.mark.parametrize("entry", load("formulas/generated.json"), ids=lambda entry: entry["formula"])
def test_generated_formulas_match_r(entry, data):
    matrix = dv.model_matrix(entry["formula"], data.astype({"ch": pd.CategoricalDtype(["apple", "Banana", "cherry"])}))
    assert len(matrix) == entry["rows"]
    if len(set(entry["names"])) == len(entry["names"]):
        assert list(matrix.columns) == entry["names"]
    close(np.sin(matrix.index + 1).values @ matrix.values, entry["sums"], 1e-8, 1e-9)


@pytest.mark.parametrize(
    "term",
    [
        "poly(x, 3)",
        "ns(x, 3)",
        "bs(x, 5)",
        "scale(x)",
        "cut(x, 3)",
        "factor(k)",
        "I((x - mean(x)) / sd(x))",
        "cut(x, quantile(x), include.lowest = TRUE)",
        "interaction(a, k)",
        "as.numeric(factor(a))",
        "o",
        "l",
    ],
)
def test_what_a_term_learns_is_replayed_on_a_single_row(term, data):
    model = dv.lm(f"y ~ {term}", data)
    for row in (0, 7, 50):
        close(model.predict(data.iloc[[row]].to_dict("list")), model.fitted.iloc[[row]], 1e-10)


def test_an_update_keeps_the_package_in_a_name(data):
    assert dv.lm("y ~ z + splines::ns(x, 2)", data).update("~ . - splines::ns(x, 2)").terms == ["z"]


def test_levels_that_differ_in_the_shape_of_a_mark():
    with refuses("O’Neil", "punctuation"):
        dv.model_matrix("~ name", {"name": ["O'Neil", "O’Neil", "Kim"]})


def test_natural_splines_go_on_straight(data):
    far = dv.lm("y ~ ns(x, 4)", data).predict({"x": [10, 20, 30]})
    close(far[2] - far[1], far[1] - far[0], 1e-10)


def test_the_response_is_optional_and_the_index_is_kept(data):
    matrix = dv.model_matrix("~ gap", data.set_axis(data.index + 100))
    assert list(matrix.index[:3]) == [100, 101, 103]


def test_baseline_and_treatment_contrasts(data):
    matrix = dv.model_matrix("~ a + o + factor(k)", data, baseline={"a": "a2", "k": 4}, contrasts="treatment")
    assert list(matrix.columns[1:]) == ["aa1", "aa3", "omid", "ohi", "factor(k)1", "factor(k)2", "factor(k)3"]


def test_a_resample_may_lack_the_baseline():
    frame = pd.DataFrame({"g": ["드묾"] * 2 + ["흔함", "보통"] * 20, "y": np.arange(42.0) % 7})
    rare, plain = (dv.lm("y ~ g", frame, baseline=baseline) for baseline in ({"g": "드묾"}, None))
    close(*(quietly(dv.validate, model, dv.splits(range(2, 30))).scores["rmse"] for model in (rare, plain)))


def test_dot_leaves_out_identifiers_and_weights_and_says_so(data):
    frame = data[["y", "x", "z"]].assign(id=[f"P{row}" for row in range(len(data))])
    model = dv.lm("y ~ .", frame, weights="z")
    assert model.terms == ["x"]
    assert "weights column z" in model.notes[0] and "identifier: id" in model.notes[1]
    assert dv.lm("y ~ . + id", frame).terms == ["x", "z", "id"]
    assert dv.lm("y ~ . - id", frame).notes == []


def test_dates_can_be_subtracted_and_compared():
    frame = pd.DataFrame({"end": pd.to_datetime(["2024-01-03", "2024-03-01"]), "start": pd.Timestamp("2024-01-01")})
    matrix = dv.model_matrix('~ as.numeric(end - start) + I(end > "2024-02-01") + as.numeric(start)', frame)
    close(matrix, [[1, 2, 0, 19723], [1, 60, 1, 19723]])
    close(dv.model_matrix("~ 0 + as.numeric(end - min(end))", frame), [[0], [58]])


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ Sepal.length", ["no column 'Sepal.length'", "Did you mean 'Sepal.Length'"]),
        ("y ~ x - zz", ["no column 'zz'"]),
        ("y ~ x + * z", ["character 9", "        ^"]),
        ("y ~ log(x", ["ends too soon", "parenthesis"]),
        ("y x", ["needs a ~"]),
        ("y ~ my var", ["backticks"]),
        ("y ~ lg(z)", ["cannot call lg()", "'log'"]),
        ("y ~ __import__('os')", ["cannot call"]),
        ("y ~ x + (1 | a)", ["random effect"]),
        ("y ~ poly(x, 2, rawr=TRUE)", ["no argument rawr"]),
        ("y ~ poly(k, 4)", ["distinct values, 4"]),
        ("y ~ log(a)", ["a is used as a number", "'a3'"]),
        ("y ~ log(.)", ["inside a call"]),
        ("y ~ mean(x)", ["single value"]),
        ("y ~ I(x - max(x, z))", ["one column", "pmax"]),
        ("y ~ I(x > quantile(x))", ["probs must be one number"]),
        ("y ~ cut(x, quantile(z))", ["quantiles of x"]),
        ("y ~ cut(x, seq(0, 1, -1))", ["by must be"]),
        ("y ~ as.numeric(a)", ["as.numeric(factor(a))"]),
        ("y ~ d$x", ["column alone"]),
        ("Surv(y, l) ~ x", ["Survival models"]),
        ("y ~ I(2)", ["uses no column"]),
        ("y ~ x + 2", ["cannot be a term"]),
        ("y ~ x:offset(z)", ["offset cannot"]),
        ("y ~ ns(x, df=k)", ["written out"]),
        ("y ~ " + "(" * 200 + "x" + ")" * 200, ["nested more than 100"]),
        ("y ~ factor(x):factor(z)", ["limit is 5,000"]),
        ("y ~ " + "*".join(f"I(x+{k})" for k in range(30)), ["more than 50,000 terms"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_formulas_say_what_is_wrong(formula, words, data):
    with refuses(*words):
        dv.lm(formula, data)
