"""Single trees, against rpart (data/trees.R) and against exhaustive search."""

import itertools
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import REFERENCE, close, load, needs_reference, random_table, refuses, table
from tree_tables import SPECS, case, with_more_gaps

import deviance as dv
from deviance.solve.trees.ranks import ranked
from deviance.solve.trees.records import RANK_SHIFT, ROW_MASK

R = load("trees.json")


def in_turn(frame):
    return np.arange(len(frame)) % 10


@cache
def grown(name):
    frame, weights, options = case(name)
    return dv.tree("y ~ .", frame, weights=weights, folds=in_turn(frame), **options)


def same_importance(ours, theirs):
    close(ours, [theirs.get(name, 0) for name in ours.index], 1e-8)
    assert set(theirs) <= set(ours.index) and ours.is_monotonic_decreasing


def same_tree(model, expected):
    nodes, splits, theirs = model.nodes, model.splits, pd.DataFrame(expected["splits"])
    assert list(nodes.index) == expected["nodes"]["node"]
    for name in ("n", "weight", "loss"):
        close(nodes[name], expected["nodes"][name], 1e-8, 1e-9)
    for name in ("node", "role", "variable", "count"):
        assert list(splits[name]) == list(theirs[name])
    for name in ("improve", "adj", "cut"):
        close(splits[name], theirs[name], 1e-8)
    for side in ("left", "right"):
        assert [text.split()[0] if text[0] in "<>" else text for text in splits[side]] == [
            text.split()[0] if text[0] in "<>" else text for text in theirs[side]
        ]
    close(model.cptable, expected["cptable"], 1e-8)
    same_importance(model.importance(), expected["importance"])
    same_importance(model.importance(method="caret"), expected["caret"])


@pytest.mark.parametrize("name", SPECS)
def test_a_tree_is_rparts(name):
    model, expected = grown(name), R["trees"][name]
    same_tree(model, expected)
    predicted = pd.DataFrame(model.predict(with_more_gaps(case(name)[0])))
    close(predicted.iloc[:, -1], expected["predicted"], 1e-8)


@pytest.mark.parametrize("name", SPECS)
def test_pruning_is_rparts(name):
    expected = R["trees"][name]["pruned"]
    model = grown(name).prune(expected["cp"])
    assert list(model.nodes.index) == expected["node"]
    close(model.cptable, expected["cptable"], 1e-8)
    same_importance(model.importance(), expected["importance"])


@pytest.mark.parametrize("formula, key", [("Class ~ Id + .", "with_id"), ("Class ~ .", "without_id")])
def test_the_breast_cancer_trees_are_rparts(formula, key):
    cancer = table("breast_cancer")
    same_tree(dv.tree(formula, cancer, folds=in_turn(cancer)), R[key])


@needs_reference
@pytest.mark.parametrize("formula, suffix", [("Class ~ Id + .", ""), ("Class ~ .", "_without_id")])
def test_the_tutorials_trees(formula, suffix):
    expected = load(REFERENCE / "values" / "prepare.json")[f"breast_cancer_rpart{suffix}"]["values"]
    cancer = table("breast_cancer")
    model = dv.tree(formula, cancer, folds=in_turn(cancer))
    same_importance(model.importance(), expected["rpart_variable_importance"])
    same_importance(model.importance(method="caret"), expected["var_imp"])
    close(model.cptable, pd.DataFrame(expected["cptable"]))
    close(model.nodes["complexity"], expected["frame"]["complexity"])
    assert model.splits[["left", "right"]].to_dict("list") == {k: expected["splits"][k] for k in ("left", "right")}
    assert list(model.leaves(cancer)) == expected["leaf"]
    close(pd.crosstab(cancer["Class"], model.predict(cancer, "class")), expected["confusion"]["data"])


def test_rs_seed_gives_rs_folds():
    close(dv.tree("Class ~ .", table("breast_cancer"), seed=dv.RSeed(123)).cptable, R["seeded"], 1e-8)


def test_the_rule_is_applied_afresh_at_each_refit():
    first, second = random_table(400, 1), random_table(1_500, 2)
    model = dv.tree("number ~ x + z + many", first, cp=0.001)
    full, pruned = model.cptable, model.prune()
    best = full.loc[full["xerror"].idxmin()]
    assert pruned.cptable["nsplit"].iloc[-1] == full["nsplit"][full["xerror"] <= best["xerror"] + best["xstd"]].min()
    assert (
        model.prune(rule="min").cptable["nsplit"].iloc[-1]
        == best["nsplit"]
        == model.prune(best["cp"]).nodes["variable"].count()
    )
    again = pruned.refit(second)
    pd.testing.assert_frame_equal(again.nodes, model.refit(second).prune().nodes)
    pd.testing.assert_frame_equal(again.nodes, dv.tree(model.formula, second, cp=0.001, prune="1se").nodes)
    assert again.cptable["cp"].iloc[-1] != pruned.cptable["cp"].iloc[-1]
    assert len(model.prune(1).nodes) == 1 and len(model.prune(0).nodes) == len(model.nodes)


def test_folds_repeat_the_preparation():
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.standard_normal((60, 400))).add_prefix("x").assign(y=random.standard_normal(60))
    honest = dv.tree("y ~ .", noise, prepare=[dv.KeepBest(1)], maxdepth=1)
    leaky = dv.tree(f"y ~ {honest.terms[0]}", noise, maxdepth=1)
    close(honest.cptable["rel_error"], leaky.cptable["rel_error"])
    assert honest.cptable["xerror"].iloc[1] > 1.1 and leaky.cptable["xerror"].iloc[1] < 1
    updated = honest.update("~ . + x0")
    assert "xerror" not in updated.cptable and "no xerror" in " ".join(updated.notes)
    with refuses("1se rule", "prune by cp"):
        updated.prune()


@pytest.mark.parametrize("y", ["number", "event", "kind"])
def test_weights_are_repeated_rows(y):
    frame = random_table(200, 3)
    options = {"minsplit": 2, "minbucket": 1, "maxdepth": 4, "folds": 0}
    weighted = dv.tree(f"{y} ~ x + z + many", frame, weights="w", **options)
    repeated = dv.tree(f"{y} ~ x + z + many", frame.loc[frame.index.repeat(frame["w"])], **options)
    close(weighted.fitted, repeated.predict(frame))
    close(weighted.cptable, repeated.cptable)


def gini_gain(counts, members):
    def purity(totals):
        return (totals**2).sum(axis=-1) / totals.sum(axis=-1)

    left = members @ counts
    return purity(left) + purity(counts.sum(axis=0) - left) - purity(counts.sum(axis=0))


@pytest.mark.parametrize("levels, classes, share", [(9, 2, 1), (9, 4, 1), (16, 3, 1), (17, 4, 0.98), (18, 6, 0.98)])
def test_groupings_against_every_one(levels, classes, share):
    random = np.random.default_rng(levels)
    codes = random.integers(levels, size=800)
    y = (random.standard_normal((levels, classes))[codes] + random.gumbel(size=(800, classes))).argmax(axis=1)
    model = dv.tree("factor(y) ~ factor(g)", {"y": y, "g": codes}, maxdepth=1, minbucket=1, cp=0, folds=0)
    members = np.arange(1, 2 ** (levels - 1))[:, None] >> np.arange(levels) & 1
    best = gini_gain(pd.crosstab(codes, y).to_numpy(), members).max()
    assert best * (share - 1e-9) <= model.splits["improve"][0] <= best * (1 + 1e-9)
    assert any("quick search" in note for note in model.notes) == (share < 1)


@pytest.mark.parametrize("fitter, options", [(dv.tree, {"folds": 2}), (dv.forest, {"trees": 10})])
def test_thousands_of_levels_and_several_classes(fitter, options):
    codes = np.arange(30_000) % 6_000
    frame = pd.DataFrame({"y": pd.Categorical(codes % 5), "g": [f"g{code}" for code in codes]})
    model = fitter("y ~ g", frame, **options)
    assert (model.predict(frame, "class") == frame["y"]).mean() > 0.99 and repr(model)


def test_a_deep_tree_needs_no_recursion():
    frame = pd.DataFrame({"x": np.arange(1_500), "y": np.arange(1_500) % 2})
    model = dv.tree("y ~ x", frame, cp=0, minsplit=2, maxdepth=5_000, folds=2)
    assert model.nodes["depth"].max() == 1_499 and len(model.rules().table) == 1_500
    close(model.predict(frame), frame["y"])
    assert len(repr(model).splitlines()) < 100


def test_ties_go_to_the_earlier_column_and_to_the_event():
    frame = random_table(300).assign(copy=lambda rows: -rows["x"])
    for first, second in itertools.permutations(["x", "copy"]):
        assert set(dv.tree(f"number ~ {first} + {second}", frame, weights="u").nodes["variable"].dropna()) == {first}
    even = pd.DataFrame({"y": ["a", "b"] * 5, "x": 1})
    assert set(dv.tree("y ~ x", even).predict(even, "class")) == {"b"}
    assert set(dv.tree("y ~ x", even, positive="a").predict(even, "class")) == {"a"}


@pytest.mark.parametrize("fitter, options", [(dv.tree, {}), (dv.forest, {"trees": 20})])
def test_cuts_are_exact(fitter, options):
    for low in (1.0, 1.7e15, -3e-90):
        frame = pd.DataFrame({"x": [low, np.nextafter(low, np.inf)] * 30, "y": [1e9, 1e9 + 1] * 30})
        close(fitter("y ~ x", frame, **options).predict(frame), frame["y"], 0, 0)


def test_rules_pick_out_the_rows_of_their_leaves():
    frame = random_table(500, 4)
    model = dv.tree("number ~ x + z + many", frame, cp=0.004)
    for node, leaf in model.rules().table.iterrows():
        parts = [part.split(" = ") for part in leaf["rule"].split(" & ")]
        rows = frame.query(" & ".join(f"({p[0]} in {p[1].split(', ')})" if p[1:] else f"({p[0]})" for p in parts))
        assert len(rows) == leaf["n"] and set(model.leaves(rows)) == {node}
        close(rows["number"].mean(), leaf["predicted"])


def test_printing():
    frame = table("iris").rename(columns={"Petal.Length": "꽃잎<길이>"})
    model = dv.tree("Species ~ .", frame)
    assert "  2) `꽃잎<길이>` < 2.45 50 0 setosa (1.000 0.000 0.000) *" in repr(model)
    assert "꽃잎&lt;길이&gt;" in model._repr_html_() and "<길이>" not in model.rules()._repr_html_()
    assert len(repr(model.text()).splitlines()) == 6
    assert len(json.loads(json.dumps(model.summary().to_dict(), allow_nan=False))["nodes"]) == 5


@pytest.mark.parametrize("fitter, options", [(dv.tree, {}), (dv.forest, {"trees": 40})])
class TestEither:
    def test_gaps_are_kept_and_unseen_levels_are_not(self, fitter, options):
        frame = random_table(200).assign(empty=np.nan, blank=pd.Categorical([None] * 200, ["a"]), same="k")
        frame.loc[:4, ["x", "many"]], frame.loc[199, "number"] = None, np.nan
        model = fitter("number ~ x + many + empty + blank + same + I(z > 0) + poly(v, 2)", frame, **options)
        assert model.n == 199 and model.predict(frame).notna().all() and model.predict(frame.head(0)).empty
        assert sorted(model.importance().index) == sorted(model.terms)
        close(model.fitted + model.residuals(), frame["number"][:199])
        frame.loc[7, "many"] = "new"
        with refuses("many", "'new'"):
            model.predict(frame)
        assert list(np.flatnonzero(model.predict(frame, unseen="missing").isna())) == [7]

    def test_the_event_and_the_family_only_rename(self, fitter, options):
        frame = random_table(200)
        chances = fitter("event ~ x + many", frame, **options).predict(frame)
        close(fitter("event ~ x + many", frame, positive=0, **options).predict(frame), 1 - chances)
        close(fitter("event ~ x + many", frame, family="multinomial", **options).predict(frame), chances)
        model = fitter("kind ~ x + many", frame, **options)
        close(model.predict(frame).sum(axis=1), np.ones(200))
        close(model.fitted + model.residuals(), pd.get_dummies(frame["kind"]))

    def test_threads_change_nothing(self, fitter, options):
        frame, answers = random_table(2_500), []
        for threads in (1, 3):
            dv.set_threads(threads)
            try:
                model = fitter("number ~ x + z + many", frame, seed=2, **options)
                answers.append((repr(model), list(model.predict(frame)), list(model.importance())))
            finally:
                dv.set_threads(None)
        assert answers[0] == answers[1]

    @pytest.mark.parametrize("rows", [1, 2, 30])
    def test_nothing_to_learn(self, fitter, options, rows):
        frame = pd.DataFrame({"x": np.arange(rows), "y": 0.1})
        model = fitter("y ~ x", frame, **options)
        close(model.predict(frame), frame["y"])
        assert model.importance()["x"] == 0 and "nan" not in repr(model)

    def test_it_validates_and_tunes(self, fitter, options):
        model = fitter("Species ~ .", table("iris"), **options)
        assert dv.validate(model, dv.kfold(3)).scores["accuracy"].mean() > 0.9
        tuned = dv.tune(model, {"maxdepth": [1, 4]}, dv.kfold(3))
        assert list(tuned.tuning["best"]) == [False, True]
        assert tuned.importance("permutation").index[0].startswith("Petal")

    @pytest.mark.parametrize(
        "formula, more, words",
        [
            ("number ~ x * z", {}, ["interactions", "x:z"]),
            ("kind ~ x + offset(z)", {}, ["offset", "no linear predictor"]),
            ("number ~ 1", {}, ["at least one predictor"]),
            ("count ~ x", {"family": "poisson"}, ["poisson", "gaussian"]),
            ("cbind(count, w) ~ x", {}, ["counts", "weight"]),
            ("number ~ x", {"maxdepth": 0}, ["maxdepth"]),
            ("number ~ x", {"seed": -1}, ["seed"]),
        ],
    )
    def test_refusals(self, fitter, options, formula, more, words):
        with refuses(*words):
            fitter(formula, random_table(50), **options, **more)


@pytest.mark.parametrize(
    "option, value",
    [("cp", -1), ("cp", np.nan), ("minsplit", 0), ("minbucket", 2.5), ("split", "entropy"), ("folds", 1), ("prune", 2)],
)
def test_impossible_options(option, value):
    with refuses("cp" if option == "prune" else option):
        dv.tree("number ~ x", random_table(50), **{option: value})


def test_the_scale_of_weights_changes_nothing_or_is_refused():
    frame = random_table(300)
    plain = dv.tree("kind ~ x + z", frame, weights="u")
    for scale in (1e-29, 1e29):
        close(dv.tree("kind ~ x + z", frame, weights=frame["u"] * scale).fitted, plain.fitted)
    with refuses("Rescale the weights"):
        dv.tree("kind ~ x + z", frame, weights=frame["u"] * 1e90)


def test_impossible_requests():
    model = dv.tree("event ~ x", random_table(50), folds=0)
    with refuses("cross-validation"):
        model.prune()
    with refuses("not both"):
        model.prune(0.1, rule="min")
    with refuses("no linear predictor"):
        model.predict(random_table(5), "link")
    with refuses("permutation"):
        model.importance(data=random_table(5))


def test_values_that_differ_only_in_their_last_bits_are_ranked_apart():
    random = np.random.default_rng(3)
    x = random.choice([-1.0, 0.0, -0.0, 1.0, 1e300], (2, 500)) * (1 + random.integers(0, 9, (2, 500)) * 2.0**-52)
    x[0, ::7] = -np.nan
    entries = ranked(x, np.zeros(2, int), np.ones(2, bool))
    assert (entries & ROW_MASK).tolist() == np.argsort(x, kind="stable").tolist()
    assert (entries[1] >> RANK_SHIFT).tolist() == sorted(np.unique(x[1], return_inverse=True)[1])
