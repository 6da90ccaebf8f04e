import numpy as np
import pandas as pd
import pytest
from helpers import close, load, quietly, random_table, table

import deviance as dv

R = load("validation.json")


def noise(rows, columns, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=random.permutation(np.arange(rows) % 2))


def test_validation_equals_a_loop_by_hand():
    german = table("german").set_axis([f"r{n}" for n in range(1000)])
    german.loc[::11, "x2"] = np.nan
    model = dv.step(dv.glm("y ~ .", german, prepare=[dv.Impute(), dv.Scale()], positive=0)).with_threshold(0.6)
    found = dv.validate(model, dv.kfold(4, seed=3))
    for at, (train, test) in enumerate(dv.kfold(4, seed=3, stratify="y").indices(german)):
        own, held_out = model.refit(german.iloc[train]), german.iloc[test]
        chances = own.predict(held_out)
        close(found.predictions.query("resample == @at")["p_0"][held_out.index], chances, 1e-12)
        close(found.scores.loc[at, "accuracy"], ((chances >= 0.6) == (held_out["y"] == 0)).mean())
        close(found.scores.loc[at], own.evaluate(held_out).scores[found.scores.columns], 1e-12)
    assert found.selected["x1"] == 1 and found.confusion.table.to_numpy().sum() == 1000
    assert "4-fold" in str(found) and "<table>" in found._repr_html_()


def test_leave_one_out_gives_the_press_statistic():
    cement = table("cement")
    model = dv.lm("y ~ x1 + x2", cement)
    left_out = model.residuals() / (1 - model.influence()["leverage"])
    close(dv.validate(model, dv.kfold(13)).summary().loc["rmse", "validated"], np.sqrt((left_out**2).mean()))


def test_optimism_is_rms_validates():
    model = dv.glm("y ~ x1 + x2 + x3 + x5", table("german"))
    found = dv.validate(model, dv.bootstrap(20, seed=dv.RSeed(1))).summary()
    theirs = {name: list(row.values()) for name, row in (R["optimism"] | R["linear"]).items()}
    ours = found[["apparent", "optimism", "corrected"]]
    close(ours.loc["brier"], theirs["B"])
    close(ours.loc["calibration_slope"], theirs["Slope"], atol=1e-6)
    close(2 * ours.loc["auc"] - [1, 0, 1], theirs["Dxy"], atol=1e-4)  # rms rounds the probabilities
    linear = dv.validate(dv.lm("x2 ~ x1 + x3 + x5", table("german")), dv.bootstrap(20, seed=dv.RSeed(2))).summary()
    close(linear.loc["r_squared", ["apparent", "optimism", "corrected"]], theirs["R-square"])


def test_glass_holdouts_are_as_accurate_as_nnets():
    found = dv.validate(quietly(dv.multinom, "type ~ .", table("fgl")), dv.holdout(0.7, 100, seed=dv.RSeed(1)))
    ours, theirs = found.scores["accuracy"], pd.Series(R["holdout_accuracy"])
    assert abs(ours.mean() - theirs.mean()) < 2.5 * np.hypot(ours.sem(), theirs.sem())
    assert found.failed == found.unscored == 0 and "Separation" in str(found)


def test_selection_on_noise_validates_at_chance():
    model = dv.step(dv.glm("y ~ .", noise(200, 500, 0), prepare=[dv.KeepBest(15)]))
    for each in (model, model.update(f"~ . - {model.terms[0]}")):
        auc = dv.validate(each, dv.kfold(5, seed=1)).summary().loc["auc"]
        assert auc["apparent"] > 0.8 and abs(auc["validated"] - 0.5) < 0.1


def test_a_lasso_under_the_bootstrap_validates_at_chance_and_stays_small():
    found = dv.validate(dv.lasso("y ~ .", noise(100, 100, 1), folds=5), dv.bootstrap(6, seed=1))
    assert abs(found.scores["auc"].mean() - 0.5) < 0.1
    assert found.selected.sum() < 8  # with a row's copies in different folds it keeps dozens


@pytest.mark.parametrize("step", [dv.Impute(), dv.Impute("knn"), dv.Scale(), dv.PoolRare(), dv.KeepBest(2)], ids=repr)
def test_held_out_rows_never_change_what_is_learned(step):
    german = table("german").head(300)
    german.loc[::9, "x2"] = np.nan
    changed = german.copy()
    changed.loc[250:, ["x2", "x5", "y"]] = changed.loc[250:, ["x2", "x5", "y"]].to_numpy()[::-1] * [9, -3, 1]
    changed.loc[250:, "x3"] = "A30"
    first, second = (
        dv.validate(dv.glm("y ~ .", rows, prepare=[step]), dv.splits(range(200))).predictions.loc[200:249]
        for rows in (german, changed)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_resamples_keep_the_parents_exclusions_and_classes():
    iris = table("iris").assign(id=[f"flower {n}" for n in range(150)])
    model = dv.multinom("Species ~ . - Petal.Length - Petal.Width - Sepal.Width", iris)
    assert list(dv.validate(model, dv.bootstrap(3)).selected.index) == ["Sepal.Length"]
    found = dv.validate(model, dv.splits(range(100)))  # no virginica to train on
    assert found.scores["accuracy"].tolist() == [0] and found.unscored == 0


def test_failures_and_unscored_rows_are_counted():
    data = table().assign(rare=lambda frame: np.where(frame.index == 0, "once", np.where(frame.index % 2, "a", "b")))
    found = dv.validate(dv.lm("size ~ x + rare", data), dv.kfold(5))
    assert found.unscored == 1 and "1 of" in found.notes[0]
    data["rare"] = np.where(data.index == 0, "once", "usual")
    with pytest.warns(dv.DevianceWarning, match="1 of 5 resamples failed.*only one level"):
        found = dv.validate(dv.lm("size ~ x + rare", data), dv.kfold(5))
    assert found.scores["rmse"].isna().tolist() == found.resamples["failed"].tolist()
    with pytest.raises(dv.DevianceError, match="No held-out row could be scored"):
        dv.validate(dv.lm("size ~ site", data), dv.kfold(3, groups="site"))


def test_counts_and_weights_score_as_repeated_rows():
    data = table()
    rows = data.loc[data.index.repeat(data["trials"])]
    rows = rows.assign(hit=(rows.groupby(level=0).cumcount() < rows["hits"]).astype(int))
    expected = dv.glm("hit ~ x", rows).evaluate(rows).scores
    close(dv.glm("cbind(hits, trials - hits) ~ x", data).evaluate(data).scores, expected)
    counted = rows.groupby(["x", "hit"]).size().reset_index(name="n")
    close(dv.glm("hit ~ x", counted, weights="n").evaluate(counted).scores, expected)


def test_evaluate_refuses_classes_that_the_model_cannot_mean():
    model = dv.glm("y ~ x2", table("german"))
    with pytest.raises(dv.DevianceError, match="holds 2"):
        model.evaluate(table("german").assign(y=lambda frame: frame["y"] + 1))
    with pytest.raises(dv.DevianceError, match="no column 'y'"):
        model.evaluate(table("german").drop(columns="y"))


def test_results_do_not_depend_on_threads():
    model = dv.glm("y ~ .", noise(6000, 20, 2), prepare=[dv.KeepBest(3)])
    try:
        dv.set_threads(1)
        alone = dv.validate(model, dv.bootstrap(4)).scores
        dv.set_threads(3)
        pd.testing.assert_frame_equal(dv.validate(model, dv.bootstrap(4)).scores, alone, check_exact=True)
    finally:
        dv.set_threads(None)


def test_compare_uses_the_same_rows_and_pairs_them():
    german = table("german")
    german.loc[::5, "x2"] = np.nan
    models = {"small": dv.glm("y ~ x5", german), "large": dv.glm("y ~ x1 + x2 + x3", german)}
    found = dv.compare(models, dv.kfold(5, seed=1))
    close(found.scores.loc["large"], dv.validate(models["large"], dv.kfold(5, seed=1)).scores[found.scores.columns])
    small = dv.validate(models["small"], dv.kfold(5, seed=1)).predictions[lambda rows: rows["row"] % 5 > 0]
    close(found.scores.loc["small", "brier"], ((small["actual"] - small["p_1"]) ** 2).groupby(small["resample"]).mean())
    gaps, row = (
        found.scores.loc["small", "auc"] - found.scores.loc["large", "auc"],
        found.differences("auc").loc["small"],
    )
    close(row[["difference", "se"]], [gaps.mean(), np.sqrt(gaps.var() * (1 / 5 + 800 / 4000))])
    assert "200 held-out rows" in str(found)
    with pytest.raises(dv.DevianceError, match="different responses"):
        dv.compare({"raw": dv.lm("x5 ~ x4", german), "logged": dv.lm("log(x5) ~ x4", german)})


def test_tune_takes_the_best_and_validates_nested():
    data, folds = noise(120, 200, 3), dv.kfold(4, seed=1)
    tuned = dv.tune(dv.glm("y ~ .", data, prepare=[dv.KeepBest(1)]), {"k": [1, 3, 6]}, folds, metric="auc")
    each = [dv.validate(dv.glm("y ~ .", data, prepare=[dv.KeepBest(k)]), folds).scores["auc"].mean() for k in (1, 3, 6)]
    close(tuned.tuning["auc"], each)
    assert len(tuned.terms) == (1, 3, 6)[np.argmax(each)]
    train, test = dv.split(data, seed=2)
    again = dv.tune(dv.glm("y ~ .", train, prepare=[dv.KeepBest(1)]), {"k": [1, 3, 6]}, folds, metric="auc")
    close(dv.validate(tuned, dv.splits(train.index)).predictions["p_1"], again.predict(test))


def test_tuning_inside_a_bootstrap_keeps_copies_together():
    data = noise(60, 30, 4).assign(y=np.random.default_rng(5).normal(size=60))
    tuned = dv.tune(dv.lasso("y ~ .", data, penalty=1), {"penalty": [1e-3, 10]}, dv.kfold(10))
    assert dv.validate(tuned, dv.bootstrap(8)).selected.max() == 0


def test_tune_names_what_is_wrong():
    model = dv.ridge("y ~ .", table("german"), penalty=0.1)
    for grid, message in (
        ({"alpa": [1]}, "Did you mean 'alpha'"),
        ({"alpha": [2]}, "alpha must"),
        ({"alpha": 1}, "grid"),
    ):
        with pytest.raises(dv.DevianceError, match=message):
            dv.tune(model, grid)


@pytest.mark.parametrize("change", ["exp(.) ~ . + x0", "I(y > 0) ~ ."])
@pytest.mark.parametrize("steps", [(), [dv.Scale(), dv.KeepBest(9)]], ids=["plain", "prepared"])
def test_a_search_is_still_repeated_after_the_response_is_transformed(change, steps, tmp_path):
    frame = noise(90, 12, 4).assign(y=np.random.default_rng(1).normal(size=90))

    def made(rows):
        return dv.step(dv.glm("y ~ .", rows, prepare=steps)).update(change)

    model, part = made(frame), made(frame[:60])
    assert set(model.terms) - {"x0"} == set(dv.step(dv.glm("y ~ .", frame, prepare=steps)).terms) - {"x0"}
    assert model.terms != part.terms
    close(dv.validate(model, dv.splits(range(60))).scores.loc[0], part.evaluate(frame[60:]).scores)
    model.save(tmp_path / "model")
    close(dv.load(tmp_path / "model").refit(frame[:60]).coef, part.coef)


def test_a_new_response_keeps_earlier_updates():
    cement = table("cement")
    model = dv.lm("y ~ x1", cement, prepare=[dv.Scale()]).update("~ . + x2")
    for response in ("log(y)", "x4"):
        close(model.update(f"{response} ~ .").coef, dv.lm(f"{response} ~ x1 + x2", cement, prepare=[dv.Scale()]).coef)


def test_a_scaled_response_is_scored_in_one_unit():
    cement = table("cement").sort_values("y")
    raw, scaled = (dv.validate(dv.lm(f"{y} ~ x1", cement), dv.splits(range(8))) for y in ("y", "scale(y)"))
    close(scaled.scores["rmse"] * cement["y"].std(), raw.scores["rmse"])


def test_a_resample_may_lack_the_reference_class():
    iris = table("iris")
    found = dv.validate(dv.multinom("Species ~ Sepal.Width", iris), dv.splits(range(50, 150)))
    assert found.failed == 0 and (found.predictions["p_setosa"] == 0).all()


def test_tuning_by_leave_one_out_gives_the_press_statistic():
    cement = table("cement")
    model, one_out = dv.lm("y ~ x1 + x2", cement), dv.kfold(13)
    press = ((model.residuals() / (1 - model.influence()["leverage"])) ** 2).mean()
    close(dv.tune(model, {"formula": ["~ x1", "~ x1 + x2"]}, one_out).tuning["rmse"][1], press**0.5)
    with pytest.raises(dv.DevianceError, match="one row"):
        dv.tune(dv.glm("I(y > 95) ~ x3", cement), {"link": ["logit"]}, one_out, metric="f1")


def test_tuning_counts_unscored_rows_and_lets_a_candidate_drop_a_factor():
    german = table("german")
    german.loc[:29, "x5"] = np.nan
    model = dv.glm("y ~ x5 + factor(x4 > 2)", german, baseline={"factor(x4 > 2)": True})
    tuned = dv.tune(model, {"formula": ["~ x2", "~ x5"]}, dv.kfold(3))
    assert tuned.terms == ["x2"] and "30 held-out rows" in str(tuned.notes)


@pytest.mark.parametrize("steps", [(), [dv.Scale()]], ids=["plain", "prepared"])
def test_a_fits_own_folds_keep_groups_after_tuning_and_in_spite_of_labels(steps):
    # Six copies of each patient: folds that part them reward fitting the noise.
    patients = noise(30, 20, 2).assign(y=np.random.default_rng(3).normal(size=30), id=range(30))
    frame, by_patient = patients.loc[patients.index.repeat(6)], dv.kfold(3, groups="id")
    model = dv.lasso("y ~ . - id", frame, folds=np.arange(180) % 3, prepare=steps)
    assert (model.coef != 0).sum() > 10
    assert dv.validate(model, by_patient).selected.mean() < 0.2
    tuned = dv.tune(model, {"alpha": [1]}, by_patient)
    assert (tuned.coef != 0).sum() < 4
    assert dv.validate(tuned, dv.holdout(0.51)).resamples["train"][0] == 91  # rows again, not groups


def test_compare_pools_leave_one_out():
    models = {formula: dv.lm(formula, table("cement")) for formula in ("y ~ x1", "y ~ x1 + x2")}
    press = [np.sqrt(((m.residuals() / (1 - m.influence()["leverage"])) ** 2).mean()) for m in models.values()]
    close(dv.compare(models, dv.kfold(13)).summary()["rmse"], press)


def test_probabilities_past_1_are_scored_as_1():
    data = random_table(300)
    model = quietly(dv.glm, "event ~ x + v", data.assign(event=(data.x + data.v > 55) * 1), link="log")
    found = dv.validate(model)
    assert found.predictions["p_1"].max() == 1 and found.pooled.calibration.slope > 0


def test_a_table_of_counts_is_resampled_by_case():
    cases = table("german")[["y", "x1", "x3"]]
    counts = cases.groupby(list(cases), observed=True).size().reset_index(name="n")
    expanded = counts.loc[counts.index.repeat(counts["n"]), list(cases)]
    for steps in ([], [dv.PoolRare(0)]):
        tallied, plain = dv.lasso("y ~ .", counts, weights="n", prepare=steps), dv.lasso("y ~ .", expanded)
        close(tallied.coef, plain.coef, atol=1e-8)
        assert len(tallied.fitted) == tallied.n == len(counts)
    models = {formula: dv.glm(formula, counts, weights="n") for formula in ("y ~ x1 + x3", "y ~ x1")}
    expected = dv.validate(dv.glm("y ~ x1 + x3", expanded)).scores
    close(dv.validate(models["y ~ x1 + x3"]).scores, expected)
    close(dv.compare(models).scores.loc["y ~ x1 + x3"], expected)
    close(dv.tune(models["y ~ x1"], {"formula": list(models)}).tuning["brier"][0], expected["brier"].mean())


def test_a_tree_of_counts_is_validated_as_a_tree_of_counts():
    cases = table("german")[["y", "x1", "x6"]]
    counts = cases.groupby(list(cases), observed=True).size().reset_index(name="n")
    assert len(counts) < 20  # too few rows to split, by the default minsplit
    assert dv.validate(dv.tree("y ~ .", counts, weights="n", cp=0, folds=0)).scores["auc"].eq(0.5).all()


@pytest.mark.parametrize("term", ["relevel(g, ref = 'rare')", "relevel(g, ref = 3)"])
def test_a_resample_may_lack_the_reference_level(term):
    data = pd.DataFrame({"y": np.random.default_rng(1).normal(size=41), "g": [*"ab" * 20, "rare"]})
    ours, plain = (dv.validate(dv.lm(f"y ~ {each}", data), dv.kfold(4, seed=1)) for each in (term, "g"))
    close(ours.scores["rmse"].values, plain.scores["rmse"].values, 1e-12)
