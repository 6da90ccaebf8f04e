import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import REFERENCE, close, load, needs_reference, random_table, refuses, table

import deviance as dv
from deviance.explore import correlation

R = load("explore.json")


def named(name):
    """The tables of explore.R and ranking.R."""
    if name == "wide":
        i, j = np.arange(1, 41)[:, None], np.arange(1, 121)
        return pd.DataFrame(np.sin(i * (j % 17 + 1)) + np.cos(i * j**0.5) * (j % 5 + 1) / 5, columns=j).add_prefix("V")
    if name != "gappy":
        return table(name)
    data = table("vehicle")
    return data.mask(np.array([(data.index - j) % (8 + j) == 0 for j in range(19)]).T)


def awkward():
    columns = {
        "row": range(30),
        "이름": [f"가{k}" for k in range(30)],
        "when": pd.date_range("2020-01-01", periods=30),
        "wait": pd.to_timedelta(range(30), "h"),
        "one": 1.0,
        "empty": None,
        "flag": [True, False, None] * 10,
        "spoiled": ["1", "2", "x"] * 10,
        "huge": [np.inf, 1e9, 2] * 10,
        "group": ["b", None, "a"] * 10,
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def tutorial():
    entries = json.loads((REFERENCE / "values" / "prepare.json").read_text())
    return {name: entry.get("values") for name, entry in entries.items()}


def test_describe_matches_r():
    data = named("gappy")
    for given in (data, pl.from_pandas(data), data.astype(dict.fromkeys(data.columns[:18], "float32"))):
        figures = dv.describe(given).table
        assert figures["missing"].tolist() == data.isna().sum().tolist()
        close(figures.drop(columns=["type", "missing", "info"])[:18], list(R["summaries"].values()), 1e-10)


def test_describe_is_accurate_on_long_columns_far_from_zero():
    values = np.random.default_rng(0).standard_normal(100_000).round(3) * 1024 // 1
    near, far = (dv.describe({"x": values + shift})["x"] for shift in (0, 2.0**45))
    close([far["sd"], far["gmd"], near["mean"]], [values.std(ddof=1), near["gmd"], values.mean()], 1e-12)
    close(near["gmd"], 2 * np.sort(values) @ (2 * np.arange(100_000) - 99_999) / (100_000 * 99_999), 1e-12)


def test_describe_points_out_what_to_be_wary_of():
    found = dv.describe(awkward())
    assert (found.identifiers, found.constant, found.mostly_empty) == (["row", "이름"], ["one"], ["empty"])
    assert "infinite values: huge" in repr(found) and "spoiled is mostly numbers" in found._repr_html_()
    assert found["when"]["50%"] == pd.Timestamp("2020-01-15 12:00")
    assert found["flag"]["shares"] == {"FALSE": 0.5, "TRUE": 0.5}
    assert dv.describe(table("breast_cancer")).identifiers == ["Id"]
    many = dv.describe({"key": [f"k{k}" for k in range(3000)], "half": [0, 1] * 1500}, by="half")
    assert (many.identifiers, many["key"]["distinct"], many.groups[1]["key"]["distinct"]) == (["key"], 3000, 1500)


def test_describe_by_groups():
    data = awkward()
    found = dv.describe(data, by="group")
    assert list(found.groups) == ["a", "b", None] and "group = NA: 10 rows" in repr(found)
    pd.testing.assert_frame_equal(found.table.loc["b"], dv.describe(data[::3].drop(columns="group")).table)
    plain = json.loads(json.dumps(dv.describe(data, by=["group", "flag"]).to_dict(), allow_nan=False))
    assert plain["groups"][0]["group"] == {"group": "a", "flag": None}
    assert plain["columns"]["when"]["min"] == "2020-01-01T00:00:00"


def test_describe_by_a_factor_of_thousands_of_levels():
    data = pd.DataFrame({"g": np.arange(6000) % 2000, "x": np.random.default_rng(0).standard_normal(6000)})
    close(dv.describe(data, by="g").table[["mean", "sd"]], data.groupby("g")["x"].agg(["mean", "std"]), 1e-9)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize("explore", [dv.describe, dv.gaps, dv.pca, dv.near_zero_variance, dv.find_correlated])
def test_a_column_of_lists_is_left_out_with_a_note(explore, convert):
    plain = {"x": [1.0, None, 3.0, 7.0], "z": [2.0, 1.0, 0.0, 4.0], "g": ["a", "b", None, "a"]}
    found = explore(convert(plain | {"tags": [[1], [], [2, 3], [4]]}))
    pd.testing.assert_frame_equal(found.table, explore(convert(plain)).table)
    assert "unusable values: tags." in repr(found)


def test_gaps():
    data = table("soybean").set_axis(range(1000, 1683))
    found, lost = dv.gaps(data), data.isna()
    pd.testing.assert_frame_equal(found.table, data[lost.any(axis=1)])
    assert found.counts.tolist() == lost.sum().tolist()
    expected = lost.apply(lambda row: tuple(row.index[row]), axis=1).value_counts().to_dict()
    assert {(): found.complete, **dict(found.patterns[["missing", "rows"]].to_numpy())} == expected
    assert "121 of 683" in repr(found)
    none = dv.gaps(table("iris"))
    assert none.patterns.empty and none.table.empty and "No gaps" in repr(none)


@pytest.mark.parametrize("by_correlation", [True, False])
def test_pca_matches_princomp(by_correlation):
    expected, found = R["components"][not by_correlation], dv.pca(named("gappy"), correlation=by_correlation)
    close(found.sdev, expected["sdev"], 1e-9)
    close(found.loadings, expected["loadings"], 1e-7, 1e-10)
    close(found.predict(table("vehicle").iloc[:3, ::-1]), expected["scores"], 1e-7, 1e-9)
    assert found.scores.notna().all(axis=1).sum() == found.n and "rows with gaps" in repr(found)


@pytest.mark.parametrize("shape", [(10_000, 4), (6, 50), (70_000, 4)])
def test_components_are_uncorrelated_and_complete(shape):
    values = np.random.default_rng(0).standard_normal(shape).cumsum(axis=1)
    found = dv.pca(pd.DataFrame(values).assign(one=0.1))
    assert len(found.table) == min(shape[0] - 1, shape[1]) and "constant columns: one" in found.notes[0]
    close(np.cov(found.scores.T, ddof=0), np.diag(found.table["variance"]), atol=1e-10)
    close(found.scores @ found.loadings.T * found.scale + found.center, values, atol=1e-10)


@pytest.mark.parametrize("smallest", [1e-2, 1e-7])
def test_a_small_component_of_a_long_table_keeps_its_digits(smallest):
    random, sdev = np.random.default_rng(0), np.array([1, 0.1, smallest])
    values = random.standard_normal((100_000, 3))
    scores, turn = np.linalg.qr(values - values.mean(axis=0))[0], np.linalg.qr(random.standard_normal((3, 3)))[0]
    found = dv.pca(pd.DataFrame(scores * sdev * 100_000**0.5 @ turn.T + 5), correlation=False)
    close(found.sdev, sdev, 1e-9)
    close(found.loadings, turn * np.sign(turn[0]), atol=1e-9)


@pytest.mark.parametrize("share_missing", [0, 0.3])
def test_correlations_add_up_over_blocks_far_from_zero(share_missing):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(1000, size=(100_000, 3)).cumsum(axis=1), dtype=float).add_prefix("x")
    data = data.mask(random.random(data.shape) < share_missing)
    found, expected = dv.find_correlated(data + 1e9, 0.5).table, data.corr()
    close(found["correlation"], [expected.loc[pair] for pair in found["partner"].items()], 1e-12)
    assert len(found) == 2


@pytest.mark.parametrize("name", R["variety"])
def test_near_zero_variance_matches_caret(name):
    found = dv.near_zero_variance(data := table(name))
    close(found.table.T, list(R["variety"][name].values()), 1e-10)
    assert found == list(data.columns[R["variety"][name]["nzv"]])


def test_constant_and_empty_columns_have_no_variance():
    found = pickle.loads(pickle.dumps(dv.near_zero_variance(awkward())))
    assert found == ["one", "empty"] and "empty" in repr(found)
    assert awkward().drop(columns=found).shape == (30, 8)


@pytest.mark.parametrize("name", ["vehicle", "gappy", "wide", "fgl"])
def test_find_correlated_matches_caret(name, monkeypatch):
    monkeypatch.setattr(correlation, "_CELLS", 1000)
    data = named(name)
    matrix = data.corr(numeric_only=True)
    for case in (case for case in R["filters"] if case["data"] == name):
        for given in (data, matrix):
            found = dv.find_correlated(given, case["cutoff"], exact=case["exact"])
            assert found == case["dropped"]
            close(found.table["correlation"], [matrix.loc[pair] for pair in found.table["partner"].items()])


def test_find_correlated_with_copies_and_columns_that_never_meet():
    x = np.arange(8.0) ** 2
    data = {"a": x, "b": -x, "one": 1, "early": np.where(x < 20, x % 7, np.nan), "late": np.where(x > 5, x % 5, np.nan)}
    found = dv.find_correlated(data)
    assert len(found) == 1 and found[0] in "ab" and "constant columns: one" in repr(found)
    assert dv.find_correlated({"a": x}) == []


@pytest.mark.parametrize("case", load("ranking.json"), ids=lambda case: f"{case['data']} {case['method']}")
def test_rank_features_matches_fselector(case):
    found = dv.rank_features(case["formula"], named(case["data"]), case["method"])
    close(found[list(case["scores"])], [score or 0 for score in case["scores"].values()], 1e-9)
    assert found.round(12).is_monotonic_decreasing


def test_rank_features_takes_calls_and_says_what_it_left_out():
    found = dv.rank_features("h ~ log(z) + g + I(0 * x)", data := table(), "pearson")
    close(found, [abs(np.corrcoef(data["h"] == "v", np.log(data["z"]))[0, 1]), 0])
    assert "no order: g" in repr(pickle.loads(pickle.dumps(found)))
    assert dv.rank_features("kind ~ .", data).name == "chi_squared"


@needs_reference
def test_the_tutorials_summaries(tutorial):
    found = dv.describe(table("iris"))
    species = tutorial["iris_describe"].pop("Species")
    assert (found["Species"]["counts"], found["Species"]["shares"]) == (species["counts"], species["proportions"])
    for name, expected in tutorial["iris_describe"].items():
        for key, value in (expected | expected["quantiles"]).items():
            if key not in ("quantiles", "shown_today"):
                close(found[name][key], value, 1e-12)
        six = [found[name][key] for key in ("min", "25%", "50%", "mean", "75%", "max")]
        close(six, list(tutorial["iris_summary"][name].values()), 1e-12)
    components, expected = dv.pca(table("iris")), tutorial["iris_princomp"]
    for key in ("sdev", "proportion", "cumulative", "center", "scale", "scores"):
        close(getattr(components, key).T, list(expected[key].values()), 1e-9)
    close(components.loadings, expected["loadings"]["data"], 1e-9)
    for columns, key in ((None, "incomplete"), ("Sepal.Length", "missing_sepal_length")):
        assert list(dv.gaps(REFERENCE / "data" / "iris_na.csv", columns).positions + 1) == tutorial["iris_na_rows"][key]


@needs_reference
def test_the_tutorials_filters(tutorial):
    def positions(data, names):
        return [data.columns.get_loc(name) + 1 for name in names]

    soybean, cars = table("soybean"), dv.read(REFERENCE / "data" / "mtcars.csv").iloc[:, 1:]
    assert positions(soybean, dv.near_zero_variance(soybean)) == tutorial["soybean_near_zero_var"]["columns"]
    assert dv.find_correlated(table("vehicle")) == tutorial["vehicle_find_correlation"]["names"]
    by_cutoff = tutorial["vehicle_find_correlation"]["by_cutoff"], tutorial["mtcars_find_correlation"]
    for data, cases in zip((table("vehicle"), cars), by_cutoff, strict=True):
        for case in cases:
            assert positions(data, dv.find_correlated(data, case["cutoff"])) == case["exact"]
            assert positions(data, dv.find_correlated(data, case["cutoff"], exact=False)) == case["fast"]
    ozone = dv.rank_features("V4 ~ .", dv.read(REFERENCE / "data" / "ozone.csv").iloc[:, 3:])
    assert list(ozone.index) == tutorial["ozone_linear_correlation"]["ranking"]
    assert dict(ozone) == pytest.approx(tutorial["ozone_linear_correlation"]["importance"], 1e-10)
    for name, formula in (("vehicle", "Class ~ ."), ("iris", "Species ~ .")):
        found, expected = dv.rank_features(formula, table(name)), tutorial[f"{name}_chi_squared"]
        assert dict(found) == pytest.approx(expected["importance"], 1e-10)
        close(np.hstack(list(found.cuts.values())), np.hstack(list(expected["cuts"].values())))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: dv.describe(table()[:0]), "no rows"),
        (lambda: dv.describe(table(), by="kinds"), "Did you mean 'kind'"),
        (lambda: dv.describe(random_table(10_001), by="x"), "10,001 groups"),
        (lambda: dv.pca(table(), correlation="no"), "correlation must be True or False"),
        (lambda: dv.gaps({"a": [1], "tags": [[1]]}, "tags"), "tags"),
        (lambda: dv.describe({"tags": [[1]]}), "tags"),
        (lambda: dv.pca(awkward()), "empty is empty"),
        (lambda: dv.pca(awkward().drop(columns="empty")), "'x'"),
        (lambda: dv.pca(awkward()[["row", "huge"]]), "huge is infinite in row 1"),
        (lambda: dv.pca(table(), columns=["x", "g"]), "g is used as a number"),
        (lambda: dv.pca({"a": [1, None, 2], "b": [None, 1, 2]}), "Impute"),
        (lambda: dv.pca({"a": [1, 1]}), "constant"),
        (lambda: dv.pca(table("iris")).predict(table()), "no column 'Sepal.Length'"),
        (lambda: dv.find_correlated(table(), 90), "cutoff"),
        (lambda: dv.find_correlated(table()[["g"]]), "no columns of numbers"),
        (lambda: dv.near_zero_variance(table(), frequency_ratio=0.95), "frequency_ratio"),
        (lambda: dv.rank_features("kind ~ x", table(), "linear"), "chi_squared"),
        (lambda: dv.rank_features("kind ~ x", table(), "best"), "information_gain"),
        (lambda: dv.rank_features("kind ~ x:z", table()), "single predictors"),
        (lambda: dv.rank_features("one ~ row", awkward()), "only one value"),
        (lambda: dv.rank_features("flag ~ empty", awkward()), "empty is empty"),
        (lambda: dv.rank_features("flag ~ spoiled", awkward()), "mostly numbers"),
        (lambda: dv.DropCorrelated(2), "cutoff"),
        (lambda: dv.DropCorrelated(columns=["g"]).fit(table()), "g is not one"),
        (lambda: dv.PrincipalComponents(0.9), "whole number"),
        (lambda: dv.PrincipalComponents(2, variance=0.9), "either"),
    ],
)
def test_bad_input(call, words):
    with refuses(words):
        call()


def test_filters_drop_only_what_the_dot_brings_in():
    data = table("vehicle").drop(columns="Class").assign(one=1, rare=[1] + [0] * 845, empty=np.nan)
    steps = [dv.DropCorrelated(), dv.DropNearZeroVariance()]
    dropped = [*dv.find_correlated(data.iloc[:, 1:-1]), "one", "rare", "empty"]
    model = dv.lm("Comp ~ .", data, prepare=steps)
    close(model.predict(data.drop(columns=dropped)), dv.lm("Comp ~ .", data.drop(columns=dropped)).fitted)
    assert "3 columns for near-zero variance: one, rare, empty" in " ".join(model.notes)
    assert dv.lm("Comp ~ rare + Circ + Max.L.Rect", data, prepare=steps).terms == ["rare", "Circ", "Max.L.Rect"]
    assert list(steps[1].fit(data).apply(data[:2])) == list(data)[:-3]


def test_components_replace_the_numbers():
    data = named("gappy").assign(one=2.0, PC1=["u", "v"] * 423)
    train, test = data[:600], data[600:]
    model = dv.lm("Comp ~ .", train, prepare=[dv.PrincipalComponents(3)])
    assert model.terms == ["Class", "PC1", "PC1_", "PC2", "PC3"]
    components = dv.pca(train.drop(columns="Comp"))
    by_hand = dv.lm("Comp ~ Class + PC1 + Comp.1 + Comp.2 + Comp.3", train.join(components.scores))
    close(model.predict(test.drop(columns="one")), by_hand.predict(test.join(components.predict(test))))
    vehicle = table("vehicle")
    assert dv.PrincipalComponents().fit(vehicle).apply(vehicle).shape[1] == 1 + R["kept"]


def test_steps_cope_with_wide_tables_and_with_nothing_to_do():
    wide, labels = named("wide"), table()[["g", "h"]]
    copies = pd.concat([wide[:10]] * 4, ignore_index=True)
    assert dv.PrincipalComponents(50).fit(copies).apply(wide).shape == (40, 9)
    assert list(dv.DropCorrelated(0.7).fit(wide).learned.dropped) == dv.find_correlated(wide, 0.7, exact=False)
    for kind in (dv.DropCorrelated, dv.DropNearZeroVariance, dv.PrincipalComponents):
        pd.testing.assert_frame_equal(kind().fit(labels).apply(labels), labels)
        assert dv.lm("size ~ 1", table(), prepare=[kind()]).terms == []
        assert "x" in dv.lm("size ~ .", table(), prepare=[kind(columns=[])]).terms
