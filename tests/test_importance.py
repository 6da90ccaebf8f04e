"""Permutation importance and partial dependence, against what mathematics says of linear models."""

import numpy as np
import pandas as pd
import pytest
from helpers import close, quietly, random_table, refuses

import deviance as dv
from deviance.inference.dependence import partial_dependence


def importance(model, data=None, **options):
    return model.importance("permutation", data, **options)


def dependence(model, column, values=None, at=None):
    return partial_dependence(model._fit, column, values, at)


@pytest.mark.parametrize("rows", [2_000, 30_000])
def test_shuffling_adds_twice_the_variance_of_a_linear_term(rows):
    data = random_table(rows)
    model = dv.lm("number ~ x + z + v", data)
    found, expected = importance(model, repeats=20), 2 * model.coef[1:] ** 2 * data[["x", "z", "v"]].var()
    assert list(found.index) == ["x", "z", "v"]
    close(found, expected, rtol=0.06, atol=2e-3)
    assert found.equals(importance(model, repeats=20)) and not found.equals(importance(model, repeats=20, seed=1))


def test_importance_counts_rows_by_their_weights():
    data = random_table(2_000).assign(y=lambda d: d.v * (d.few == "low"), w=lambda d: np.where(d.few == "low", 9, 1))
    model = dv.lm("y ~ v:few", data, weights="w")
    close(importance(model)["v"], 2 * np.average(data.few == "low", weights=data.w), rtol=0.1)
    close(importance(model, data.drop(columns="w"))["v"], 2 * np.mean(data.few == "low"), rtol=0.1)


@pytest.mark.parametrize(
    ("response", "family"), [("event", None), ("kind", None), ("count", "poisson"), ("cbind(count, w)", None)]
)
def test_noise_matters_least_in_every_family(response, family):
    data = random_table(3_000)
    data.loc[::7, "x"] = np.nan
    model = dv.glm(f"{response} ~ x + z + v + many", data[:2_000], family=family)
    for found in importance(model), importance(model, data[2_000:]):
        assert found.index[-1] == "v" and abs(found["v"]) < found["x"] / 10


def test_importance_is_finite_under_separation_and_zero_where_unused():
    iris = dv.dataset("iris")
    assert np.isfinite(importance(quietly(dv.multinom, "Species ~ .", iris))).all()
    found = importance(dv.lasso("number ~ x + v", random_table(300), penalty=0.2))
    assert found["x"] > 0 and found["v"] == 0


def test_an_aliased_column_has_no_importance_of_its_own():
    model = dv.lm("number ~ x + u + total + z", random_table(200).assign(total=lambda d: d.x + d.u))
    assert list(quietly(importance, model).dropna().index) == ["z"]


def test_raw_columns_go_through_the_preparation():
    data = random_table(1_000)
    data.loc[::5, "x"] = np.nan
    model = dv.lm("number ~ .", data[["number", "x", "z", "u", "v"]], prepare=[dv.Impute(), dv.Scale(), dv.KeepBest(2)])
    assert list(importance(model).index) == ["x", "z"] and importance(model, data).equals(importance(model))
    close(dependence(model, "z", [0.01])["fit"], [model.predict(data.assign(z=0.01)).mean()])


def test_partial_dependence_is_the_weighted_mean_prediction():
    data = random_table(300)
    data.loc[::9, "z"] = np.nan
    model, used = dv.glm("kind ~ x * few + z", data, weights="w"), data.dropna()
    found = dependence(model, "x", [40, 60], {"few": ["low", "high"]})
    assert list(found.columns) == ["x", "a", "b", "c", "few"] and len(found) == 4
    for row in found.itertuples():
        close([row.a, row.b, row.c], np.average(model.predict(used.assign(x=row.x, few=row.few)), 0, used.w))


def test_partial_dependence_of_a_linear_model_is_its_effect():
    data = random_table(200).rename(columns={"x": "나이"})
    model = dv.lm("number ~ poly(나이, 2) + z", data)
    pd.testing.assert_frame_equal(dependence(model, "나이"), model.effects("나이")[["나이", "fit"]])
    assert list(dependence(dv.glm("event ~ few + z", data), "few")["few"]) == ["low", "mid", "high"]


def test_bad_input_is_refused():
    data = random_table(100)
    model = dv.glm("event ~ x + few", data)
    for words, call in {
        ("repeats",): lambda: importance(model, repeats=0),
        ("'event'",): lambda: importance(model, data.drop(columns="event")),
        ("event", "2"): lambda: importance(model, data.assign(event=data.event * 2)),
        ("No row",): lambda: importance(model, data.assign(x=np.nan)),
        ("'z'",): lambda: dependence(model, "z"),
        ("few", "'huge'"): lambda: dependence(model, "few", ["huge"]),
        ("No values", "x"): lambda: dependence(model, "x", []),
    }.items():
        with refuses(*words):
            call()
