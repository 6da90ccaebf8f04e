"""Intervals, tests, influence and effects against R and against brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, REFERENCE, close, fit, load, needs_reference, quietly, random_table, refuses, table, title
from scipy import optimize, special

import deviance as dv

SPECS = load("inference.json")
FIRTH, HAUCK_DONNER = load("firth.json")


def having(key):
    return pytest.mark.parametrize("spec", [spec for spec in SPECS if spec["values"].get(key)], ids=title)


@having("profile")
def test_profile_intervals(spec):
    model = fit(spec)
    scale = model.se.values[:, None]
    close(model.confint() / scale, spec["values"]["profile"] / scale, atol=1e-6)


@having("wald")
def test_tests(spec):
    model, expected = fit(spec), spec["values"]
    wald = model.test(expected["wald_terms"])
    close([wald.statistic, wald.df, wald.df_residual, wald.p], expected["wald"], 1e-5)
    sequential, dropped = dv.anova(model), dv.drop1(model)
    if model.family in ("binomial", "poisson"):
        sequential = sequential.drop(columns="statistic")
    if expected["anova"] and expected["drop1"]:
        close(sequential, expected["anova"], 1e-6, 1e-9)
        close(
            dropped, np.delete(np.array(expected["drop1"], float), [1] * (spec["fitter"] == "lm"), axis=1), 1e-6, 1e-9
        )


@having("robust")
def test_robust_standard_errors(spec):
    model = fit(spec)
    for kind, expected in spec["values"]["robust"].items():
        close(model.robust(kind).se, expected)
    for kind, expected in spec["values"].get("clustered", {}).items():
        close(model.robust(kind, cluster="site").se, expected)


@having("influence")
def test_influence_vif_and_prediction_errors(spec):
    model, expected = fit(spec), spec["values"]
    close(model.influence().head(), expected["influence"], 1e-6, 1e-8)
    close(model.vif(), expected["vif"])
    close(model.predict(table(spec["data"]).head(), interval="confidence")[["fit", "se"]], expected["predicted"])


@having("intervals")
def test_linear_intervals(spec):
    model, rows = fit(spec), table(spec["data"]).head()
    both = [model.predict(rows, interval=kind, level=0.9)[["lower", "upper"]] for kind in ("confidence", "prediction")]
    close(np.hstack(both), spec["values"]["intervals"])


@having("margins")
def test_margins(spec):
    close(fit(spec).margins(["x", "g"])[["estimate", "se"]], spec["values"]["margins"], 2e-6)


@having("checks")
def test_check_statistics(spec):
    found = fit(spec).check().table.loc[["constant variance", "normality", "serial correlation"]]
    close(found[["statistic", "p"]], spec["values"]["checks"], 1e-5)


@pytest.mark.parametrize("spec", FIRTH, ids=title)
def test_firth_is_logistf(spec):
    model, expected = fit(spec), spec["values"]
    close(np.column_stack([model.coef, model.confint(), model.table().p]), expected["table"], 2e-6, 1e-9)
    full, null = max(expected["loglik"]), min(expected["loglik"])
    close([model.loglik, model.summary().statistics["lr_chisq"]], [full, 2 * (full - null)])
    close(dv.anova(model).deviance.sum(), 2 * (full - null))


@pytest.mark.parametrize("spec", load("brglm.json"), ids=title)
def test_firth_of_several_classes_is_brglm2(spec):
    model = fit(spec)
    close(model.coef, spec["values"]["coef"])
    close(model.se, spec["values"]["se"])


def test_firth_is_finite_on_the_glass_data():
    model = dv.firth("type ~ .", table("fgl"))
    assert np.isfinite(model.table()).all(axis=None) and model.notes == []


def test_firth_adds_a_half_to_each_cell_of_a_saturated_table():
    counts = pd.DataFrame({"g": ["a", "b"], "p": [0, 3], "q": [5, 1], "r": [2, 0]})
    for columns in (["p", "q"], ["p", "q", "r"]):
        cells = counts[columns] + 0.5
        fitted = dv.firth(f"cbind({', '.join(columns)}) ~ g", counts).fitted
        close(fitted, cells.div(cells.sum(axis=1), axis=0)[columns if len(columns) > 2 else "p"])


@pytest.mark.parametrize("spec", HAUCK_DONNER, ids=title)
def test_hauck_donner_is_vgams(spec):
    model = fit(spec)
    flagged = ", ".join(model.coef.index[spec["values"]])
    notes = [note.split(": the estimate")[0] for note in model.summary().notes if "Hauck" in note]
    assert notes == [f"Hauck-Donner effect in {flagged}"] * bool(flagged)


@needs_reference
def test_tutorial_values():
    linear, logistic, multinomial = (
        json.loads((REFERENCE / f"values/{name}.json").read_text()) for name in ("linear", "logistic", "multinomial")
    )
    for entry, formula, data in (
        ("german_firth", "y ~ x1 + x2 + x3 + x5", table("german")),
        ("sex2_firth", "case ~ age + oc + vic + vicl + vis + dia", REFERENCE / "data/sex2.csv"),
    ):
        expected = pd.DataFrame(logistic[entry]["values"]["converged"]["coefficients"])
        close(
            dv.firth(formula, data).summary().table, expected[["estimate", "se_fisher", "chisq", "p", "lower", "upper"]]
        )
    wald = dv.glm("y ~ x1 + x2 + x3 + x5", table("german")).test("~ x1 + x2 + x3 + x5")
    close(wald.statistic, logistic["german_regTermTest"]["values"]["converged"]["f"])
    close(dv.lm("Employed ~ .", dv.dataset("longley")).vif(), list(linear["longley"]["values"]["vif"].values()))
    expected = linear["cement_full_diagnostics"]["values"]
    close(dv.lm("y ~ .", table("cement")).influence().filter(like="dfbetas"), expected["dfbetas"]["data"])
    model, grids = dv.multinom("PID ~ .", table("pid")), multinomial["pid_vglm"]["values"]["converged"]["grids"]
    income = model.effects("Income", [20, 40, 60, 80, 100], at={"Education": "low"})
    for found, grid in ((model.effects("Education"), grids["education"]), (income, grids["income"])):
        close(found[[*model.classes, "Age"]], pd.DataFrame(grid)[[*model.classes, "Age"]])


def class_deviance(coefficients, design, codes):
    scores = np.vstack([np.zeros(len(design)), coefficients.reshape(-1, design.shape[1]) @ design.T])
    return -2 * special.log_softmax(scores, axis=0)[codes, np.arange(len(codes))].sum()


def profiled(model, data, name, value):
    """The least deviance with one coefficient held, by a general optimiser."""
    design, at = dv.model_matrix(model.formula, data).values, model.coef.index.get_loc(name)
    codes = data[model.formula.split(" ~")[0]].map(model.classes.index).to_numpy(int)
    start = np.zeros(len(model.coef) - 1)
    return optimize.minimize(lambda b: class_deviance(np.insert(b, at, value), design, codes), start, tol=1e-9).fun


@pytest.mark.parametrize(
    ("data", "formula", "infinite"),
    [
        (table(), "kind ~ x + h", 0),
        (dv.read(DATA / "cases/level_without_events.csv"), "relapse ~ scale(age) + clinic", 1),
        (dv.read(DATA / "cases/separated_by_a_sum.csv"), "passed ~ scale(theory) + scale(practice)", None),
        (table().query("kind != 'r' or h == 'u'"), "kind ~ x + h", 1),
    ],
    ids=["multinomial", "empty level", "complete", "multinomial with an empty cell"],
)
def test_profile_limits_lie_where_the_deviance_has_risen_enough(data, formula, infinite):
    model = quietly(dv.glm, formula, data)
    limits = model.confint(0.9).stack()
    assert not limits.isna().any() and infinite in (None, np.isinf(limits).sum())
    assert all(np.isinf(limits[name]).any() for name in model.separated)
    for (name, _), limit in limits[np.isfinite(limits)].items():
        close(profiled(model, data, name, limit) - model.deviance, special.chdtri(1, 0.1), 2e-5)


def test_a_profile_that_fails_is_reported():
    model = quietly(dv.glm, "y ~ g", {"g": list("aaabbb"), "y": [0, 1, 0, 1, 1, 1]}, link="log")
    with pytest.warns(dv.DevianceWarning, match="gives no limit"):
        assert model.confint().isna().all(axis=None)


def test_multinomial_tests_margins_and_intervals():
    frame = table()
    model = dv.multinom("kind ~ x * h + log(z)", frame, reference="q")
    smaller = model.update("~ . - log(z)")
    close(model.test("log(z)", "lr").statistic, smaller.deviance - model.deviance)
    close(dv.anova(smaller, model).p.iloc[1], dv.drop1(model).p["log(z)"])

    def chances(coefficients, rows):
        scores = (
            coefficients.reshape(2, -1)
            @ dv.model_matrix("~ x * h + log(z)", pd.concat([rows, frame]))[: len(rows)].values.T
        )
        return special.softmax(np.insert(scores, 1, 0, axis=0), axis=0)

    def effects(b):
        slopes = [
            (chances(b, frame.assign(**{c: frame[c] + 1e-4})) - chances(b, frame.assign(**{c: frame[c] - 1e-4}))) / 2e-4
            for c in "xz"
        ]
        return np.vstack([*slopes, chances(b, frame.assign(h="v")) - chances(b, frame.assign(h="u"))]).mean(axis=1)

    def with_errors(function):
        steps = 1e-4 * np.eye(len(model.coef))
        slopes = (
            np.array([function(model.coef.values + step) - function(model.coef.values - step) for step in steps]) / 2e-4
        )
        return np.column_stack([function(model.coef.values), np.sqrt(np.diag(slopes.T @ model.vcov.values @ slopes))])

    close(model.margins(["x", "z", "h"])[["estimate", "se"]], with_errors(effects), 1e-5)
    close(
        model.predict(frame[:1], interval="confidence").values[0, :6].reshape(2, 3).T,
        with_errors(lambda b: chances(b, frame[:1])[:, 0]),
    )


def test_two_classes_give_the_same_inference_through_either_fitter():
    frame = table()
    one, other = dv.glm("h ~ x + g", frame), dv.multinom("h ~ x + g", frame)
    for result in (
        lambda m: m.confint(),
        lambda m: m.robust("HC1", "site").se,
        lambda m: m.robust("HC0").se,
        lambda m: m.margins().iloc[:, :6],
        lambda m: m.predict(frame, interval="confidence"),
        lambda m: m.influence()[["leverage", "cooks_distance"]],
        lambda m: m.check().table.loc[["linearity", "calibration"], "statistic"],
    ):
        close(result(one), result(other))


def test_inference_on_a_large_table_does_not_depend_on_how_factors_are_held():
    frame = random_table(40_000)
    coded = dv.glm("event ~ x + z + u + v + many + many:w", frame)
    spelled = dv.glm("event ~ .", dv.model_matrix(coded.formula, frame).iloc[:, 1:].assign(event=frame.event))
    close(coded.influence(), spelled.influence(), 1e-5, 1e-8)
    close(coded.robust().se, spelled.robust().se)
    close(coded.margins("x").iloc[:, :2], spelled.margins("x").iloc[:, :2])


def test_margins_of_a_linear_model_are_its_coefficients():
    model = dv.lm("size ~ x + g + factor(w) + I(z > 2)", table(), baseline={"g": "b"})
    margins = model.margins()
    close(margins.iloc[:-1, :2], model.table().iloc[1:-1, :2])
    assert list(margins.index[:3]) == ["x", "ga", "gc"] and np.isnan(margins.estimate["z"])
    assert dv.lm(
        "size ~ x + twice + z", table().assign(twice=lambda d: 2 * d.x)
    ).margins().estimate.isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    "term", ["ifelse(trials > 10, 1, 0)", "as.numeric(trials >= 9)", "I(trials %/% 5)", "round(z)"]
)
def test_a_number_that_enters_in_steps_has_no_slope(term):
    assert dv.glm(f"event ~ x + {term}", table()).margins().estimate.isna().tolist() == [False, True]


def test_robust_errors_flow_into_intervals_tests_and_refits():
    model = dv.lm("size ~ x + g", table()).robust(cluster="site")
    close(model.test("x").p, model.table().p["x"])
    close(model.confint().upper - model.coef, special.stdtrit(146, 0.975) * model.se)
    close(model.margins().se, model.se[1:])
    assert "robust (HC1), in 12 clusters of site" in str(model) and "only 12 clusters" in model.notes[0]
    close(model.refit(table()[:99]).se, dv.lm("size ~ x + g", table()[:99]).robust("HC1", table().site[:99]).se)


def test_anova_finds_nesting_from_the_columns_and_not_their_names():
    line, curve = dv.lm("size ~ I(2 * x)", table()), dv.lm("size ~ poly(x, 3)", table())
    close(dv.anova(line, curve).statistic.iloc[1], (line.deviance - curve.deviance) / 2 / curve.sigma**2)
    fixed, free = (
        dv.glm(f"count ~ {term}", table(), family="poisson") for term in ("offset(log(years))", "log(years)")
    )
    close(dv.anova(fixed, free).deviance.iloc[1], fixed.deviance - free.deviance)


def test_odds_of_plain_numbers():
    close([dv.odds(0.75), dv.odds_ratio(0.75, 0.5), dv.logit(0.5), dv.inverse_logit(np.log(3))], [3, 3, 0, 0.75])
    assert dv.odds(pd.Series([0.5, 1], ["a", "b"])).to_dict() == {"a": 1, "b": np.inf}


def linear(formula="size ~ x", rows=None):
    return dv.lm(formula, table()[:rows])


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda: dv.anova(linear(), linear("size ~ z + g")), ["not nested"]),
        (lambda: dv.anova(linear(), linear("size ~ x + z", 99)), ["different rows"]),
        (lambda: dv.anova(linear(), linear("cost ~ x + z")), ["responses"]),
        (lambda: dv.anova(dv.glm("event ~ x", table()), linear("event ~ x + z")), ["different kinds"]),
        (lambda: dv.anova(linear(), "F"), ["Pass models"]),
        (lambda: dv.glm("count ~ x", table(), family="quasipoisson").test("x", "lr"), ["no likelihood"]),
        (lambda: dv.drop1(linear().robust()), ["robust"]),
        (lambda: linear().test("z"), ["no term 'z'"]),
        (lambda: linear().predict(table(), interval="confidence", level=1), ["between 0 and 1"]),
        (lambda: dv.glm("event ~ x", table()).predict(table(), interval="prediction"), ["linear model"]),
        (lambda: dv.lm("size ~ x", table(), weights="w").predict({"x": 1}, interval="prediction"), ["weights="]),
        (lambda: linear().effects("z"), ["does not use a column 'z'"]),
        (lambda: linear("size ~ x + I(2 * x)").vif(), ["I(2 * x) is aliased"]),
        (lambda: linear().robust(cluster=[1] * 150), ["only one cluster"]),
        (lambda: linear("size ~ site").robust(cluster="h").test("site"), ["too few clusters"]),
        (lambda: linear("size ~ I(x == -0.962)").robust(), ["row 1 has leverage 1"]),
        (lambda: dv.odds(75), ["Divide a percentage"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_input_is_named(job, words):
    with refuses(*words):
        job()


@pytest.fixture(scope="module")
def many_levels():
    random = np.random.default_rng(3)
    frame = pd.DataFrame(
        {"x": random.normal(size=4000), "z": random.normal(size=4000), "w": random.uniform(1, 3, 4000)}
    )
    frame["g"], frame["site"] = random.integers(60, size=4000), random.integers(25, size=4000)
    return frame.assign(y=frame.x + random.normal(size=4000), count=random.poisson(np.exp(1 + frame.x / 3)))


def test_clustered_errors_with_a_coded_factor(many_levels):
    """HC3 is the jackknife over clusters, with weights too."""
    model = dv.lm("y ~ x + factor(g) + factor(g):z", many_levels, weights="w")
    design, w = dv.model_matrix(model.formula, many_levels), many_levels.w
    bread = np.linalg.inv(design.T @ design.mul(w, axis=0))
    moves = design.mul(w * model.residuals(), axis=0).groupby(many_levels.site).sum().values @ bread
    close(model.robust("HC0", "site").vcov, moves.T @ moves * 25 / 24, 1e-8)
    moves = np.array([model.refit(many_levels[many_levels.site != site]).coef - model.coef for site in range(25)])
    close(model.robust("HC3", "site").vcov, moves.T @ moves, 1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_margins_of_many_levels(family, many_levels):
    model = dv.glm("count ~ x + factor(g)", many_levels, family=family)
    design = dv.model_matrix(model.formula, many_levels)
    first = design.assign(**dict.fromkeys(design.columns[2:], 0.0))
    sides = first.assign(**{"factor(g)7": 1.0}), first
    means = [model.predict(many_levels.assign(g=level)) for level in (7, 0)]
    slopes = [
        side.mul(mean if family == "poisson" else 1, axis=0).mean() for side, mean in zip(sides, means, strict=True)
    ]
    gradient = slopes[0] - slopes[1]
    expected = [(means[0] - means[1]).mean(), np.sqrt(gradient @ model.vcov @ gradient)]
    close(model.margins("g").loc["g7", ["estimate", "se"]], expected, 1e-8)


def test_collinearity_does_not_depend_on_where_zero_lies(many_levels):
    def verdict(formula, frame):
        return dv.lm(formula, frame).check().table.loc["collinearity"]

    shifted = many_levels.assign(x=many_levels.x + 50, z=many_levels.z + 20)
    near, far = (verdict("y ~ x * z + I(x^2) + w", frame) for frame in (many_levels, shifted))
    assert far.verdict == "ok"
    close(far.statistic, near.statistic)
    assert verdict("y ~ x * z + w", shifted.assign(w=shifted.x + shifted.w / 10)).verdict == "serious"


def test_sequential_squares_with_aliased_and_nearly_aliased_terms(many_levels):
    frame = many_levels.assign(near=many_levels.x + 1e-6 * many_levels.z, twin=many_levels.g % 2)
    terms = ["1", "x", "factor(g)", "twin", "near", "w"]
    fits = [dv.lm("y ~ " + " + ".join(terms[: count + 1]), frame) for count in range(6)]
    found = dv.anova(fits[-1])
    assert list(found.df[:-1]) == [1, 59, 0, 1, 1]
    close(found.sum_sq[:-1], -np.diff([each.deviance for each in fits]), 1e-6, 1e-8)


def test_tables_of_tests_print_every_column(many_levels):
    model = dv.glm("count ~ x + z", many_levels, family="poisson")
    title, heading, null, first, _ = str(dv.anova(model)).splitlines()
    assert title == "Chi-square test" and heading.split() == list(dv.anova(model).columns)
    assert null.split()[:2] == ["NULL", "3999"] and first.split()[:2] == ["x", "1"] and first.endswith("< 2.2e-16")
    assert str(model.margins()).split()[:7] == ["estimate", "se", "statistic", "p", "lower", "upper", "change"]


def test_arguments_that_would_be_ignored_or_misread(many_levels):
    model = dv.glm("I(y > 0) ~ x", many_levels)
    for words, call in {
        "level": lambda: model.predict(many_levels, level=95),
        "weights=": lambda: model.predict(many_levels, weights="w"),
        "per must": lambda: model.odds_ratios(per=0),
        "dfbetas": lambda: model.influence("no"),
        "shapes": lambda: dv.odds_ratio([0.1, 0.2], [0.1, 0.2, 0.3]),
    }.items():
        with refuses(words):
            call()
