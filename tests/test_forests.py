"""Random forests, against ranger's accuracy (data/trees.R) and against what their definition implies."""

import numpy as np
import pandas as pd
import pytest
from helpers import close, load, random_table, refuses
from tree_tables import SPECS, case

import deviance as dv
from deviance.solve.trees import bagging


def test_held_out_error_is_no_worse_than_rangers():
    ratios = []
    for name in SPECS:
        frame, weights, _ = case(name)
        held = np.arange(len(frame)) % 3 == 2
        model = dv.forest("y ~ .", frame[~held], weights=None if weights is None else weights[~held], trees=200)
        y, guesses = (
            frame["y"][held],
            model.predict(frame[held], "class" if model.classes else "response", unseen="missing"),
        )
        losses = guesses.astype(object) != y.astype(object) if model.classes else (guesses.fillna(y.mean()) - y) ** 2
        theirs = load("trees.json")["forests"][name]
        assert losses.mean() < min(theirs.values()) + 1.5 * losses.sem(), name
        ratios.append(losses.mean() / theirs["ignore"])
    assert np.median(ratios) < 1.03


def test_defaults_are_randomforests():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 17))).add_prefix("x")
    for y, mtry, nodesize in (("x0", 5, 5), ("I(x0 > 0.5)", 4, 1)):
        figures = dv.forest(f"{y} ~ .", frame).summary().statistics
        assert (figures["trees"], figures["mtry"], figures["nodesize"]) == (500, mtry, nodesize)
    with refuses("mtry is 17", "16 predictors"):
        dv.forest("x0 ~ .", frame, mtry=17)
    with refuses("trees"):
        dv.forest("x0 ~ .", frame, trees=0)


@pytest.mark.parametrize("y", ["number", "event", "kind"])
def test_one_tree_of_every_column_is_cart_on_its_bag(y):
    frame = random_table(400, 1)
    model = dv.forest(f"{y} ~ x + z + v", frame, trees=1, mtry=3, nodesize=1, maxdepth=3)
    bag = bagging.draw_bags(1, 400, None, dv.runtime.seeds.generator(0, 0, 0))[0]
    single = dv.tree(model.formula, frame, weights=bag, cp=0, minsplit=2, maxdepth=3, folds=0)
    assert list(pd.DataFrame(model.fitted).iloc[:, 0].isna()) == list(bag > 0)
    close(pd.DataFrame(model.fitted).dropna(), pd.DataFrame(model.predict(frame[bag == 0])))
    if y == "number":
        shared = single.leaves(frame).map(single.nodes["n"]) > 1  # a leaf of one row is blurred
        close(model.predict(frame)[shared], single.predict(frame)[shared])
    else:  # a tree drops the splits that change no class
        assert list(model.predict(frame, "class")) == list(single.predict(frame, "class"))


@pytest.mark.parametrize("y", ["number", "kind"])
def test_sorting_on_demand_grows_the_same_trees(y, monkeypatch):
    frame = random_table(700, 2)
    frame.loc[::7, ["x", "many"]] = None
    kept = dv.forest(f"{y} ~ x + z + w + many + few", frame, trees=5).predict(frame)
    for name in ("_UNDIVIDED", "_SORT_COST"):
        monkeypatch.setattr(bagging, name, 0)
        close(dv.forest(f"{y} ~ x + z + w + many + few", frame, trees=5).predict(frame), kept, 0, 0)


@pytest.mark.parametrize("y", ["number", "event", "kind"])
def test_out_of_bag_error_is_honest(y):
    frame, fresh = random_table(2_000, 3), random_table(4_000, 4)
    model = dv.forest(f"{y} ~ x + z + many + few", frame, trees=60)
    if y == "number":
        close(model.oob_error, (model.residuals() ** 2).mean())
        error = ((model.predict(fresh) - fresh[y]) ** 2).mean()
    else:
        guesses = (model.fitted >= 0.5) * 1 if y == "event" else model.fitted.idxmax(axis=1)
        close(model.oob_error, (guesses != frame[y]).mean())
        close(model.summary().table.iloc[:, :-1], pd.crosstab(frame[y], guesses))
        error = (model.predict(fresh, "class") != fresh[y]).mean()
    close(model.oob_error, error, 0.08)
    assert model.oob_errors[60] == model.oob_error < model.oob_errors[1]


def test_permutation_importance_is_not_fooled_by_many_values():
    random = np.random.default_rng(5)
    frame = pd.DataFrame({"flag": random.integers(2, size=1_500), "noise": random.random(1_500)})
    frame["code"] = pd.Categorical(random.integers(300, size=1_500))
    frame["y"] = frame["flag"] + 2 * random.standard_normal(1_500)
    model = dv.forest("y ~ .", frame, trees=100, mtry=2)
    assert model.importance("impurity").index[-1] == "flag" == model.importance().index[0]
    close(model.importance(), [0.5, 0, 0], 0, 0.2)  # twice the variance that it explains


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_gaps_are_learned_from(classes):
    x = np.tile([1.0, 2.0, 3.0, np.nan], 50)
    for pattern in ([0, 0, 0, 1], [1, 0, 0, 1], [0, 0, 1, 1]):
        y = np.tile(pattern, 50) + (classes == 3) * 2 * (x == 2)
        frame = pd.DataFrame({"x": x, "g": pd.Categorical(x), "y": pd.Categorical(y) if classes else y * 5})
        for column in ("x", "g"):
            model = dv.forest(f"y ~ {column}", frame, trees=5)
            assert list(model.predict(frame, "class" if classes else "response")) == list(frame["y"])


def test_weights_are_chances_of_being_drawn():
    frame = pd.DataFrame({"x": 1.0, "y": [0, 1] * 200, "w": [1, 3] * 200})
    model = dv.forest("y ~ x", frame, weights="w", trees=200)
    close(model.predict(frame.head(1)), [0.75], 0.01)
    close(model.oob_error, 0.25)


def test_no_out_of_bag_error_without_the_rare_class(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(6).standard_normal((500, 2)), columns=["x", "z"])
    frame["y"] = frame["x"] > frame["x"].quantile(0.98)
    model = dv.forest("y ~ x + z", frame, weights=np.where(frame["y"], 49, 1), trees=30)
    assert np.isnan(model.oob_error)
    assert "10 heavy rows with 50% of the weight" in " ".join(model.notes)
    assert "Out-of-bag error" not in str(model)
    assert model.importance().equals(model.importance("permutation"))
    model.save(tmp_path / "forest.model")
    assert np.isnan(dv.load(tmp_path / "forest.model").oob_error)


@pytest.mark.parametrize("classes", [False, True])
def test_out_of_bag_error_is_honest_after_selection(classes, tmp_path):
    noise = pd.DataFrame(np.random.default_rng(8).standard_normal((80, 501))).add_prefix("x")
    noise["x0"] = noise["x0"] > noise["x0"].median() if classes else noise["x0"] / noise["x0"].std()
    model, chance = dv.forest("x0 ~ .", noise, prepare=[dv.KeepBest(10)], trees=60), 0.5 if classes else 1
    leaky = dv.forest(f"x0 ~ {' + '.join(model.terms)}", noise, trees=60)
    assert leaky.oob_error < 0.9 * chance < model.oob_error
    close(
        model.oob_error, ((model.fitted >= 0.5) != noise["x0"]).mean() if classes else (model.residuals() ** 2).mean()
    )
    model.save(tmp_path / "forest.model")
    close(dv.load(tmp_path / "forest.model", data=noise).fitted, model.fitted)
    assert np.isnan(model.update("~ . + x1").oob_error)


def test_leaves_of_one_row_are_blurred_within_the_range_and_without_bias():
    frame = pd.DataFrame({"x": np.arange(200.0), "y": np.random.default_rng(9).exponential(size=200)})
    model = dv.forest("y ~ x", frame, nodesize=1, trees=300)
    leaves = np.concatenate([member.cuts[member.links == 0] for member in model._fit.members])
    assert not np.isin(leaves, frame["y"]).any()
    assert frame["y"].min() < leaves.min() and leaves.max() < frame["y"].max()
    close(leaves.mean(), frame["y"].mean(), 0.02)


@pytest.mark.parametrize("prepare", [[], [dv.Impute()]])
def test_an_explanation_ranks_out_of_bag(prepare):
    random = np.random.default_rng(7)
    frame = pd.DataFrame({"noise": random.random(1_500), "flag": random.integers(2, size=1_500)})
    frame["y"] = frame["flag"] + 2 * random.standard_normal(1_500)
    model = dv.forest("y ~ log(noise + 9) + flag", frame, trees=40, mtry=2, prepare=prepare)
    assert model.importance("permutation").index[0] == "noise"
    assert model.explain().table["column"].iloc[0] == "flag"
    assert "did not draw" in " ".join(model.explain().cautions)
    assert "OOB" in " ".join(model.explain(language="ko").cautions)
