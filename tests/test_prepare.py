import numpy as np
import pandas as pd
import pytest
from helpers import close, load, table

import deviance as dv

R = load("validation.json")
MEASURES = ["Sepal.Length", "Sepal.Width", "Petal.Length", "Petal.Width"]


def iris_with_gaps():
    iris = table("iris")
    for cell in R["knn"]:
        iris.loc[cell["row"] - 1, cell["column"]] = np.nan
    return iris


def german_with_gaps():
    german = table("german")
    german.loc[::17, "x2"], german.loc[::13, "x1"] = np.nan, None
    return german


def test_scale_is_rs():
    step = dv.Scale().fit(table("iris"))
    close(list(step.learned.scales.values()), list(R["scale"]["scale"].values()), 1e-12)
    scaled = step.apply(table("iris"))
    close(scaled[MEASURES].head(len(R["scale"]["head"]["data"])), R["scale"]["head"]["data"], 1e-12)
    pd.testing.assert_series_equal(scaled["Species"], table("iris")["Species"])


def test_median_imputation_is_dmwrs():
    filled = dv.Impute().fit(iris_with_gaps()).apply(iris_with_gaps())
    close(filled.loc[np.array(R["central"]["rows"]) - 1, MEASURES], R["central"]["filled"]["data"], 1e-12)


def test_knn_imputation_is_dmwrs():
    gappy = iris_with_gaps()
    filled = dv.Impute("knn", columns=MEASURES).fit(gappy).apply(gappy)
    close([filled.loc[cell["row"] - 1, cell["column"]] for cell in R["knn"]], [c["value"] for c in R["knn"]], 1e-12)
    assert gappy.isna().sum().sum() == len(R["knn"])


@pytest.mark.parametrize("seed", range(4))
def test_knn_of_mixed_types_equals_its_definition(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"a": random.normal(size=700), "b": random.normal(size=700) * 1e3, "g": random.choice(list("가나다"), 700)}
    )
    data = data.mask(random.random(data.shape) < 0.05).dropna(how="all")
    filled, donors, sd = dv.Impute("knn", k=5).fit(data).apply(data), data.dropna(), data[["a", "b"]].std()
    for at, row in data[data.isna().any(axis=1)].iterrows():
        squares = sum(((donors[name] - row[name]) / sd[name]) ** 2 for name in "ab" if pd.notna(row[name]))
        squares = squares + (donors["g"] != row["g"]) * pd.notna(row["g"])
        weights = np.exp(-np.sqrt(squares.sort_values(kind="stable").head(5)))
        near = donors.loc[weights.index]
        for name in row.index[row.isna()]:
            if name == "g":
                assert filled.loc[at, name] == weights.groupby(near["g"]).sum().idxmax()
            else:
                close(filled.loc[at, name], np.average(near[name], weights=weights), 1e-10)


def test_a_model_with_steps_equals_one_of_prepared_rows():
    german = german_with_gaps()
    model = dv.glm("y ~ x1 + x2 + x5", german, prepare=[dv.Impute("mean"), dv.Scale()])
    by_hand = german.fillna({"x1": german["x1"].mode()[0], "x2": german["x2"].mean()})
    by_hand[["x2", "x5"]] = by_hand[["x2", "x5"]].apply(lambda x: (x - x.mean()) / x.std())
    plain = dv.glm("y ~ x1 + x2 + x5", by_hand)
    close(model.coef, plain.coef)
    close(model.predict(german[model.columns].head(3)), plain.predict(by_hand.head(3)))
    assert model.n == 1000 and "Imputed 136 values" in str(model) and "standard deviation" in str(model)


def test_gap_indicators_join_a_written_formula_and_can_be_dropped():
    model = dv.glm("y ~ x1 + x2", german_with_gaps(), prepare=[dv.Impute(indicator=True)])
    assert list(model.coef.index) == ["(Intercept)", "x1A12", "x1A13", "x1A14", "x1(missing)", "x2", "x2_missingTRUE"]
    assert model.columns == ["x1", "x2"]
    assert model.update("~ . - x2_missing").terms == ["x1", "x2"]


def test_steps_leave_the_response_weights_and_calls_alone():
    data = table()
    data.loc[:4, "size"] = np.nan
    plain = dv.lm("size ~ log(years) + offset(z)", data, weights="w")
    prepared = dv.lm("size ~ log(years) + offset(z)", data, weights="w", prepare=[dv.Impute(), dv.Scale()])
    close(prepared.coef, plain.coef, 1e-12)
    with pytest.raises(dv.DevianceError, match="never alter the response"):
        dv.lm("size ~ x", data, prepare=[dv.Scale(columns=["size"])])


def test_rows_without_weight_teach_a_step_nothing():
    data = table().assign(w=lambda frame: (frame.index % 3 > 0) * 1.0)
    steps = [dv.Scale(), dv.KeepBest(2)]
    columns = data[["size", "x", "z", "years", "w"]]
    weighted, fewer = (dv.lm("size ~ .", rows, weights="w", prepare=steps) for rows in (columns, columns[data.w > 0]))
    pd.testing.assert_series_equal(weighted.coef, fewer.coef)


@pytest.mark.parametrize("response", ["size", "kind", "event"])
def test_keep_best_ranks_as_rs_tests(response):
    data, ranked = table()[[response, *R["offered"]]], R["ranked"][response]
    for k in range(1, len(ranked)):
        assert set(dv.KeepBest(k).fit(data, response).apply(data)) == {response, *ranked[:k]}


def test_keep_best_breaks_ties_early_and_ranks_past_underflow():
    random = np.random.default_rng(0)
    x = random.normal(size=5000)
    data = {"y": x, "weak": x + random.normal(size=5000), "a": (a := x + random.normal(size=5000) / 2), "b": a * 7}
    assert dv.lm("y ~ .", data, prepare=[dv.KeepBest(1)]).terms == ["a"]


def test_dropping_steps_spare_named_columns():
    model = dv.glm("y ~ x6 + .", table("german"), prepare=[dv.KeepBest(1)])
    assert model.terms == ["x6", "x1"] == model.columns
    assert "did nothing" in str(dv.glm("y ~ x1 + x2", table("german"), prepare=[dv.KeepBest(1)]))


def test_pool_rare_receives_unseen_levels():
    model = dv.glm("y ~ x3 + x1", table("german"), prepare=[dv.PoolRare()])
    assert [name for name in model.coef.index if "x3" in name] == ["x3A33", "x3A34", "x3other"]
    chances = model.predict({"x3": ["A30", "새것", None, "A32"], "x1": ["A11"] * 4}).to_numpy()
    assert chances[0] == chances[1] != chances[3] and np.isnan(chances[2])


def test_scoring_needs_only_the_chosen_columns_and_their_types():
    german = german_with_gaps()
    model = dv.step(dv.glm("y ~ .", german, prepare=[dv.Impute(), dv.Scale()]), criterion="bic")
    assert len(model.columns) < 6
    close(model.predict(german[model.columns].astype(object)), model.fitted)
    assert model.predict(dict.fromkeys(model.columns)).notna().all()


def test_a_search_prepares_the_columns_of_its_scope():
    german = german_with_gaps()
    model = dv.step(dv.glm("y ~ 1", german, prepare=[dv.Impute()]), scope="~ x1 + x2")
    assert (model.n, model.terms) == (1000, ["x1", "x2"])


def test_a_lasso_cross_validates_its_steps_too():
    random = np.random.default_rng(1)
    noise = pd.DataFrame(random.normal(size=(100, 400))).add_prefix("x").assign(y=random.normal(size=100))
    path = dv.lasso("y ~ .", noise, prepare=[dv.KeepBest(10)]).path
    assert path["deviance_explained"].iloc[-1] > 0.3
    assert path["cv_mean"].iloc[-1] > noise["y"].var()


@pytest.mark.parametrize(
    "change, step, message",
    [
        ({"x2": np.nan}, dv.Impute(), "every row is a gap"),
        ({"x2": np.inf}, dv.Scale(), "x2 is infinite in row 1"),
        ({"x2": ["12"] * 999 + ["twelve"]}, dv.PoolRare(), "'twelve' in row 1,000"),
        ({}, dv.Scale(columns="x1"), "needs a column of numbers"),
        ({}, dv.Impute(columns=["x22"]), "Did you mean 'x2'"),
        ({}, dv.Impute("knn", k=5000), "rows without gaps"),
        ({}, dv.Impute, r"Write Impute\(\)"),
    ],
)
def test_bad_input_is_named(change, step, message):
    with pytest.raises(dv.DevianceError, match=message):
        dv.glm("y ~ x1 + x2", table("german").assign(**change), prepare=[step])


def test_a_lassos_folds_keep_declared_factors_and_leave_out_identifiers():
    model = dv.lasso("Class ~ .", table("breast_cancer"), prepare=[dv.Impute()], folds=3)
    assert model.n == 699 and "Id" not in model.terms


def test_neighbours_are_judged_by_every_predictor_whichever_are_filled():
    frame = table("iris").drop(columns="Species")
    frame.loc[[9, 60, 120], "Petal.Length"] = np.nan
    frame.loc[[5, 70], "Sepal.Width"] = np.nan
    every, one = dv.Impute("knn"), dv.Impute("knn", columns=["Petal.Length"])
    filled = one.fit(frame).apply(frame)
    close(filled["Petal.Length"], every.fit(frame).apply(frame)["Petal.Length"], 1e-12)
    assert filled["Sepal.Width"].isna().sum() == 2
    formula = "Petal.Width ~ ."
    close(
        dv.lm(formula, frame, prepare=[one]).coef,
        dv.lm(formula, one.fit(frame, response="Petal.Width").apply(frame)).coef,
    )


@pytest.mark.parametrize("step", [dv.PoolRare(), dv.Impute(indicator=True)], ids=repr)
def test_rows_without_a_response_add_no_level_or_indicator(step):
    iris = table("iris").astype({"Species": str})
    unknown = pd.DataFrame({"Species": ["new", None, "setosa"], "Petal.Width": [1.3, 1.3, None]})
    formula = "Sepal.Length ~ Species + Petal.Width"
    found, wanted = (dv.lm(formula, rows, prepare=[step]) for rows in (pd.concat([iris, unknown]), iris))
    close(found.coef, wanted.coef)
    close(found.predict(unknown, unseen="missing"), wanted.predict(unknown, unseen="missing"))


def test_unseen_levels_are_received_though_the_rare_ones_were_dropped_for_gaps():
    iris = table("iris").astype({"Species": str})
    iris.loc[:2, ["Species", "Petal.Width"]] = "rare", np.nan
    formula, new = "Sepal.Length ~ Species + Petal.Width", {"Species": ["rare", "new", "setosa"], "Petal.Width": 1}
    close(
        dv.lm(formula, iris, prepare=[dv.PoolRare()]).predict(new),
        dv.lm(formula, iris).predict(new | {"Species": ["setosa"] * 3}),
    )
    assert "Speciesother" in dv.lm(formula, iris, prepare=[dv.PoolRare(), dv.Impute()]).coef


def test_gaps_that_the_formula_tests_for_are_not_filled():
    iris = table("iris")
    iris.loc[:20, "Petal.Width"] = np.nan
    formula = "Sepal.Length ~ ifelse(is.na(Petal.Width), 0, Petal.Width) + is.na(Petal.Width)"
    model = dv.lm(formula, iris, prepare=[dv.Impute()])
    close(model.coef, dv.lm(formula, iris).coef)
    assert "indicator=True" in str(model.notes)


def test_odds_ratios_per_unit_are_in_the_datas_units_after_scaling():
    plain, scaled = (dv.glm("y ~ x2 + x1", table("german"), prepare=steps) for steps in ([], [dv.Scale()]))
    close(scaled.odds_ratios(per={"x2": 12}).loc["x2"], plain.odds_ratios(per={"x2": 12}).loc["x2"])


def test_a_series_is_a_column_to_explore_prepare_and_split():
    months = table("german")["x2"]
    assert str(dv.describe(months)) == str(dv.describe(months.to_frame()))
    close(dv.Scale().fit(months).apply(months)["x2"], (months - months.mean()) / months.std())
    assert list(map(len, dv.split(months))) == [700, 300]


@pytest.mark.parametrize("step", [dv.Impute(), dv.Impute(columns="x"), dv.Scale(), dv.PoolRare()])
def test_editing_a_prepared_table_leaves_the_original_alone(step):
    data = pd.DataFrame({"x": [1.0, 2, 4], "z": [3.0, 1, 2], "g": pd.Categorical(list("aba"))}, [7, 7, 8])
    before, prepared = data.copy(), step.fit(data).apply(data)
    prepared.iloc[0] = prepared.iloc[1]
    pd.testing.assert_frame_equal(data, before)


def test_a_step_alone_passes_over_a_column_of_lists():
    data = pd.DataFrame({"x": [1.0, 2, 3], "tags": [["a"], [], ["b"]]})
    assert dv.Scale().fit(data).apply(data).to_dict("list") == {"x": [-1, 0, 1], "tags": [["a"], [], ["b"]]}


def test_numbers_inside_an_interaction_are_imputed_as_labels():
    data = pd.DataFrame({"a": [1, 1, 1, 2, 3, 3, None], "b": ["u"] * 7, "y": [1.0, 2, 3, 4, 5, 6, 7]})
    model = dv.lm("y ~ interaction(a, b)", data, prepare=[dv.Impute()])
    close(model.predict(data[-1:]), [(1 + 2 + 3 + 7) / 4])
