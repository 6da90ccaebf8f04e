"""Stepwise and best subsets, against R and against brute force."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, REFERENCE, close, fit, load, needs_reference, quietly, random_table, refuses, table, title

import deviance as dv

STEPS, SUBSETS, _ = load("selection.json")


@pytest.mark.parametrize("spec", STEPS, ids=title)
def test_step_chooses_as_r_does(spec):
    chosen = quietly(dv.step, quietly(fit, spec), spec["scope"], spec["direction"], spec["criterion"])
    assert chosen.terms == spec["terms"]
    close(chosen.deviance, spec["deviance"])
    close([step.criterion for step in chosen.trace], spec["values"])


@needs_reference
@pytest.mark.parametrize("name", ["cement", "german"])
def test_tutorial_traces_table_by_table(name):
    entries = json.loads((REFERENCE / f"values/{'linear' if name == 'cement' else 'logistic'}.json").read_text())
    full = (dv.lm if name == "cement" else dv.glm)("y ~ .", table(name))
    for key in (key for key in entries if "_step_" in key):
        _, _, direction, *criterion = key.split("_")
        start = full if direction == "backward" else full.update("~ 1")
        chosen, expected = dv.step(start, " + ".join(full.terms), direction, *criterion), entries[key]["values"]
        assert chosen.formula == expected["formula"]
        for step, theirs in zip(chosen.trace, expected["steps"], strict=True):
            assert (step.formula, list(step.table.index)) == (theirs["formula"], theirs["table"]["move"])
            close(step.table, pd.DataFrame(theirs["table"]).drop(columns="move"))


def test_every_candidate_has_the_rows_of_the_widest_scope():
    case = next(case for case in load("cases/cases.json") if case["name"] == "step_with_gaps")
    frame = dv.read(DATA / "cases/step_with_gaps.csv")
    backward = dv.step(dv.lm(case["formula"], frame))
    forward = dv.step(dv.lm("price ~ 1", frame), case["formula"])
    for chosen in (backward, forward):
        assert (set(chosen.terms), chosen.n, len(chosen.fitted)) == (set(case["expect"]["terms"]), 33, 33)
        close(chosen.coef[list(case["expect"]["coef"])], list(case["expect"]["coef"].values()))
        close((chosen.residuals() ** 2).sum(), case["expect"]["deviance"])
    assert backward.predict(frame.drop(columns="noise")).notna().sum() > 33


@pytest.mark.parametrize("response", ["event", "count", "kind"])
@pytest.mark.parametrize("criterion", ["aic", "p"])
@pytest.mark.parametrize("start", ["1", "x + z + u + v + w + few + many"])
def test_bounds_never_change_the_choice(response, criterion, start):
    model = dv.glm(f"{response} ~ {start}", random_table(4_000), family="poisson" if response == "count" else None)
    trace = dv.step(model, "~ x * few + z + u + v + w + many", criterion=criterion).trace
    for step, after in itertools.zip_longest(trace, trace[1:]):
        best = step.table.index[0]
        if criterion == "p":
            drops, adds = (step.table.p[step.table.index.str[0] == sign] for sign in "-+")
            best = drops.idxmax() if drops.max() > 0.1 else adds.idxmin() if adds.min() < 0.05 else "<none>"
        assert (best == "<none>") == (after is None)
        if after is not None:
            close(after.table.deviance["<none>"], step.table.deviance[best], 1e-10)
            close(
                dv.glm(after.formula, random_table(4_000), family=model.family).deviance,
                step.table.deviance[best],
                1e-9,
            )


@pytest.mark.parametrize("fitter", [dv.lm, dv.glm, dv.firth])
def test_a_search_by_p_values_uses_drop1s(fitter):
    model = fitter("event ~ x + z + g + years + trials", table())
    chosen = dv.step(model, criterion="p")
    close(chosen.trace[0].table.p, dv.drop1(model).p)
    assert dv.drop1(chosen).p.max() <= 0.1 < chosen.trace[0].table.p.max()


def test_the_chosen_model_searches_again_and_says_so():
    frame = random_table(900)
    start = "number ~ x + z + u + v + few"
    other = frame.assign(number=frame.number + frame.v)
    for choose in (
        lambda data: dv.step(dv.lm(start, data), criterion="bic"),
        lambda data: dv.best_subsets(start, data).best("bic"),
        lambda data: dv.step(dv.best_subsets(start, data).best("bic")),
    ):
        chosen = choose(frame)
        assert "v" not in chosen.terms and "optimistic" in str(chosen)
        assert "v" in chosen.refit(other).terms == choose(other).terms
    assert "extractAIC" in str(dv.step(dv.lm(start, frame)).trace)


def test_subsets_are_leaps():
    found = dv.best_subsets("y ~ .", table("cement"), keep=6)
    assert found.table["terms"].tolist() == SUBSETS["terms"]
    close(found.table[["rss", "r_squared", "adj_r_squared", "cp", "bic"]], SUBSETS["values"], 1e-9)
    assert found.best("bic").terms == ["x1", "x2"] and found.best("adj_r_squared").terms == ["x1", "x2", "x4"]


@pytest.mark.parametrize("seed", range(16))
def test_subsets_agree_with_brute_force(seed):
    random, linear = np.random.default_rng(seed), seed % 4 > 0
    frame = random_table(int(random.choice([25, 300])) if linear else 200, seed)
    frame = frame.assign(
        copy=2 * frame.x, one=1.0, sum=frame.u + frame.v, near=frame.u + 1e-6 * random.normal(size=len(frame))
    )
    extras = random.choice(
        ["copy", "one", "sum", "near", "many", "x:few", "u:v", "log(w)"], 4 if linear else 2, replace=False
    )
    terms = ["x", "z", "u", "v", "few", *sorted(extras, key=lambda term: ":" in term)]
    force, most, keep = [[], ["z"]][seed % 2], [None, 3, 5][seed % 3], 1 + (seed % 5 == 0)
    response, fitter = ("number", dv.lm) if linear else ("event", dv.glm)
    found = dv.best_subsets(
        f"{response} ~ {' + '.join(terms)}", frame, keep=keep, force=force, max_size=most, weights="w"
    )
    subsets = [each for size in range((most or len(terms)) + 1) for each in itertools.combinations(terms, size)]
    allowed = [each for each in subsets if set(force) <= set(each) and ("x:few" not in each or "x" in each)]
    models = [quietly(fitter, f"{response} ~ {' + '.join(each) or 1}", frame, weights="w") for each in allowed]
    brute = pd.DataFrame(
        [(len(m.terms), m.deviance, m.aic if m.df_residual else np.nan) for m in models],
        columns=["size", "deviance", "aic"],
    )
    expected = brute[brute["size"] > 0].sort_values(["size", "deviance"]).groupby("size").head(keep)
    close(found.table["rss" if linear else "deviance"], expected.deviance, 1e-7, 1e-9)
    close(quietly(found.best, "aic").aic, brute.aic.min(), 1e-7)


def test_subsets_of_more_columns_than_rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(30, 120))).add_prefix("x")
    found = dv.best_subsets(
        "y ~ .", frame.assign(y=frame.x7 - frame.x90 + frame.x55 + random.normal(0, 0.1, 30)), max_size=3
    )
    assert found.table["terms"].iloc[-1] == ["x7", "x55", "x90"]


def wide():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(200, 81))).add_prefix("x")


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda: dv.step(dv.lm("size ~ x", table()), "~ x + zz"), ["no column 'zz'"]),
        (lambda: dv.step(dv.lm("size ~ x", table()), ("~ z", "~ x + z")), ["lower scope has z"]),
        (lambda: dv.step(dv.lm("size ~ x + z", table()[:3])), ["no residual degrees of freedom"]),
        (lambda: dv.step(dv.glm("count ~ x", table(), family="quasipoisson")), ["no AIC", 'criterion="p"']),
        (lambda: dv.step(dv.firth("event ~ x", table()), criterion="aic"), ["depends on the units"]),
        (lambda: dv.step(dv.lm("size ~ x", table()), direction="up"), ["both, backward, forward"]),
        (lambda: dv.lm("size ~ x", table()).trace, ["from step()"]),
        (lambda: dv.best_subsets("x0 ~ .", wide()), ["max_size", "lasso"]),
        (lambda: dv.best_subsets("size ~ x + z", table(), force="g"), ["no term 'g'"]),
        (lambda: dv.best_subsets("size ~ x + z", table(), keep=0), ["keep must be"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_input_is_named(job, words):
    with refuses(*words):
        job()
