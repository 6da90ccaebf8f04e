"""Separation and boundaries, against linear programming and closed forms."""

import numpy as np
import pandas as pd
import pytest
from helpers import close, load, quietly, random_table, table
from scipy.optimize import linprog, minimize

import deviance as dv


def statuses(model):
    signs = {np.inf: "+Inf", -np.inf: "-Inf"}
    return [
        signs.get(value, "undetermined") if name in model.separated else "finite" for name, value in model.coef.items()
    ]


@pytest.mark.parametrize(("rows", "count"), [("train", 32), ("full", 20)])
def test_glass(rows, count):
    expected, glass = load("glass.json"), table("fgl")
    numbers = glass.drop(columns="type")
    glass[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    with pytest.warns(dv.DevianceWarning, match="Separation") as caught:
        model = dv.multinom("type ~ .", glass.iloc[np.array(expected["rows"]) - 1] if rows == "train" else glass)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert len(model.separated) == count == model.table().p.isna().sum()
    assert statuses(model) == expected[rows]["status"]
    close(model.coef.mask(model.se.isna()), expected[rows]["coef"])
    close(model.se, expected[rows]["se"])
    close(model.deviance, expected[rows]["deviance"], 1e-9)
    close((model.residuals("deviance") ** 2).sum(), model.deviance, 1e-9)
    assert "undetermined" in str(model)


def by_linear_program(rising, level):
    """For each coefficient, which ways it can go in a direction d with rising @ d >= 0 and level @ d = 0."""
    width = rising.shape[1]

    def reaches(goal):
        found = linprog(-goal, -rising, np.zeros(len(rising)), level, np.zeros(len(level)), bounds=(-1, 1))
        return -found.fun > 1e-7

    names = ["finite", "+Inf", "-Inf", "undetermined"]
    return [names[reaches(unit) + 2 * reaches(-unit)] for unit in np.eye(width)]


def small_problem(seed, levels="aaabbc"):
    random = np.random.default_rng(seed)
    rows, names = random.integers(8, 40) + 2 * (len(levels) - 6), sorted(set(levels))
    frame = pd.DataFrame(
        {
            "x": random.normal(size=rows).round(random.integers(0, 3)),
            "k": random.integers(0, 3, rows),
            "g": random.permutation(np.resize(list(levels), rows)),
        }
    )
    formula = "y ~ " + random.choice(["x", "x + k", "x + g", "k + g", "x * g", "0 + x + k", "x + k + g", "0 + g + k"])
    strength = random.choice([0.5, 2, 6])
    eta = strength * (frame.x + random.normal(size=len(names))[frame.g.map(names.index)] + (frame.k - 1) / 2)
    return random, frame, formula, eta.values


@pytest.mark.parametrize("kind", ["logit", "probit", "cloglog", "cauchit", "poisson", "multinomial"])
@pytest.mark.parametrize("seed", [*range(25), 138, 835])
def test_separation_agrees_with_a_linear_program(kind, seed):
    check_against_linear_program(kind, *small_problem(seed))


@pytest.mark.parametrize("kind", ["logit", "poisson", "multinomial"])
@pytest.mark.parametrize("seed", range(20))
def test_separation_found_by_counting_agrees_with_a_linear_program(kind, seed, monkeypatch):
    monkeypatch.setattr("deviance.design.builder._DENSE_WORK", 0)
    monkeypatch.setattr("deviance.solve.absences._MANY_LEVELS", 8)
    random, frame, formula, eta = small_problem(seed, "aaabbbbcddeeeeeffgh")
    check_against_linear_program(kind, random, frame, formula if "g" in formula else f"{formula} + g", eta / 3)


def check_against_linear_program(kind, random, frame, formula, eta):
    if kind == "poisson":
        frame["y"] = random.poisson(np.exp(np.minimum(eta - 1.5, 2)))
        model = quietly(dv.glm, formula, frame, family=kind)
    else:
        classes = 3 if kind == "multinomial" else 2
        y = (np.array([0 * eta, eta, -eta])[:classes] + random.gumbel(size=(classes, len(eta)))).argmax(axis=0)
        frame["y"] = y = np.append(range(classes), y[classes:]) if len(set(y)) < classes else y
        model = quietly(dv.glm, formula, frame, **({"family": kind} if classes > 2 else {"link": kind}))
    design = dv.model_matrix(formula, frame).values
    estimable = np.diff([0, *(np.linalg.matrix_rank(design[:, : j + 1]) for j in range(design.shape[1]))]) > 0
    design = design[:, estimable]
    if kind == "poisson":
        expected = by_linear_program(-design[frame.y == 0], design[frame.y > 0])
    else:
        eye = np.eye(classes)
        rising = [np.kron((eye[own] - other)[1:], row) for own, row in zip(y, design, strict=True) for other in eye]
        expected = by_linear_program(np.array(rising), np.zeros((0, len(rising[0]))))
    assert list(np.array(statuses(model)).reshape(-1, len(estimable))[:, estimable].ravel()) == expected
    assert not any("converge" in note for note in model.notes)
    close((model.residuals("deviance") ** 2).sum(), model.deviance, 1e-8, 1e-9)


@pytest.mark.parametrize("rows", [1_500, 60_000])
@pytest.mark.parametrize(("response", "family"), [("event", "binomial"), ("count", "poisson")])
def test_the_other_estimates_are_those_without_the_separated_rows(rows, response, family):
    frame = random_table(rows)
    frame.loc[frame.many == "m07", response] = 0
    formula = f"{response} ~ x + z + many"
    model = quietly(dv.glm, formula, frame, family=family)
    rest = dv.glm(formula, frame[frame.many != "m07"], family=family)
    assert model.separated == ["manym07"] and model.coef["manym07"] == -np.inf
    close(model.table().drop("manym07").iloc[:, :2], rest.table().iloc[:, :2])
    close(model.deviance, rest.deviance, 1e-10)
    assert (model.fitted[frame.many == "m07"] == 0).all()


@pytest.mark.parametrize("rows", [3_000, 110_000])
def test_hundreds_of_levels_with_one_outcome_leave_the_fit_to_the_others(rows):
    random = np.random.default_rng(3)
    level, x = np.minimum(random.zipf(1.3, rows), 300), random.normal(size=rows)
    y = np.where(level % 3 == 2, level % 2, x + random.logistic(size=rows) > 0)
    frame = pd.DataFrame({"y": y, "x": x, "g": pd.Categorical(level)})
    shares = frame.groupby("g").y.mean()
    mixed = frame.g.map((shares > 0) & (shares < 1)).astype(bool)
    model, rest = quietly(dv.glm, "y ~ x + g", frame), dv.glm("y ~ x + g", frame[mixed])
    infinite = {f"g{name}": np.inf if share else -np.inf for name, share in shares.items() if share in (0, 1)}
    assert model.coef[model.separated].to_dict() == infinite
    close(model.table().drop(model.separated).iloc[:, :2], rest.table().iloc[:, :2])
    assert (model.fitted[~mixed] == frame.y[~mixed]).all()


@pytest.mark.parametrize("formula", ["y ~ leak + g", "y ~ x * g"])
def test_separation_in_hundreds_of_directions_reaches_the_limit_of_each_level(formula):
    random = np.random.default_rng(5)
    frame = pd.DataFrame({"g": np.repeat(range(200), 5).astype(str), "x": random.normal(size=1_000)})
    frame = frame.assign(y=frame.x + random.logistic(size=1_000) > 0, leak=lambda d: d.y + random.random(1_000))
    model = quietly(dv.glm, formula, frame.astype({"g": "category"}))
    own = [quietly(dv.glm, "y ~ x", rows).deviance for _, rows in frame.groupby("g") if 0 < rows.y.mean() < 1]
    close(model.deviance, 0 if "leak" in formula else sum(own), 1e-9)
    assert len(model.separated) > 150 and not any("converge" in note for note in model.notes)
    if "leak" in formula:  # whose slope has a finite lower limit
        with pytest.warns(dv.DevianceWarning, match="Too many coefficients are separated"):
            assert model.confint().loc["leak"].isna().all()


def test_the_link_does_not_change_which_way_many_levels_diverge():
    random = np.random.default_rng(3)
    level, x = random.permutation(np.arange(900) % 300), random.normal(size=900)
    y = (random.normal(0, 1.5, 300)[level] + x / 2 - 1 + random.logistic(size=900) > 0) & (level > 0)
    frame = pd.DataFrame({"y": y, "x": x, "g": pd.Categorical(level), "h": pd.Categorical(random.integers(0, 60, 900))})
    logit, *others = (quietly(dv.glm, "y ~ g + h + x", frame, link=link) for link in ("logit", "probit", "cloglog"))
    assert "+Inf" in statuses(logit) and all(statuses(other) == statuses(logit) for other in others)


def test_a_weighted_separated_fit_has_the_likelihood_of_its_repeated_rows():
    frame = table().assign(event=lambda d: d.event * (d.g != "c"))
    weighted = quietly(dv.glm, "event ~ x + g", frame, weights="w")
    close(weighted.aic, quietly(dv.glm, "event ~ x + g", frame.loc[frame.index.repeat(frame.w)]).aic)


def test_one_contrary_row_in_a_large_table_is_enough_to_keep_estimates_finite():
    x = np.linspace(-1, 1, 50_000)
    y = x > 0
    assert quietly(dv.glm, "y ~ x", {"x": x, "y": y}).separated == ["(Intercept)", "x"]
    y[25_010] = False
    model = dv.glm("y ~ x", {"x": x, "y": y})
    assert model.separated == []
    close([model.residuals("response").sum(), model.residuals("response") @ x], [0, 0], atol=1e-9)


def test_new_rows_follow_the_widest_margin_whatever_the_units_and_order():
    frame = pd.DataFrame({"x": [1, 2, 3, 7, 8, 9], "y": [0, 0, 0, 1, 1, 1]})
    for scale, rows in ((1, frame), (1e6, frame[::-1])):
        model = quietly(dv.glm, "y ~ x", rows.assign(x=rows.x * scale))
        assert model.deviance == 0
        close(model.predict({"x": np.array([4.9, 5, 5.1]) * scale}), [0, 0.5, 1], 1e-12, 0)


@pytest.mark.parametrize(
    ("family", "link", "top"), [("binomial", "log", 1), ("poisson", "sqrt", 0), ("poisson", "identity", 0)]
)
def test_a_group_mean_at_the_bound_is_a_boundary(family, link, top):
    frame = pd.DataFrame({"g": list("aaaabbbb"), "y": [0, 1, 1, 0] + [top] * 4})
    with pytest.warns(dv.DevianceWarning, match="boundary"):
        model = dv.glm("y ~ g", frame, family=family, link=link)
    close(model.fitted, [0.5] * 4 + [top] * 4, atol=1e-8)
    assert model.separated == [] and model.se.isna().all()


@pytest.mark.parametrize("seed", range(12))
def test_log_binomial_reaches_the_constrained_maximum(seed):
    random = np.random.default_rng(seed)
    x, shift = random.uniform(0, 1, 60), random.uniform(-0.2, 0.2, 60) * (seed % 2)
    y = random.uniform(size=60) < np.exp(-2 + 2.2 * x)
    model = quietly(dv.glm, "y ~ x + offset(shift)", {"x": x, "y": y, "shift": shift}, family="binomial", link="log")

    def deviance(b):
        eta = np.minimum(b[0] + b[1] * x + shift, -1e-14)
        return -2 * np.where(y, eta, np.log(-np.expm1(eta))).sum()

    bound = {"type": "ineq", "fun": lambda b: -(b[0] + b[1] * x + shift)}
    best = minimize(deviance, [-1, 0], method="SLSQP", constraints=bound, options={"ftol": 1e-13})
    close(model.deviance, best.fun, 1e-7)
    assert any("boundary" in note for note in model.notes) == (bound["fun"](best.x).min() < 1e-7)


@pytest.mark.parametrize("code", [9_999, 9_999_999, 99_999_999])
@pytest.mark.parametrize("seed", range(25))
def test_a_row_far_out_closes_no_other(code, seed):
    """A level of events alone adds nothing to the deviance. Nor does a far-out row on the right side of the slope."""
    random = np.random.default_rng(seed)
    x, g = random.normal(size=200), random.choice(list("abcd"), 200)
    data = pd.DataFrame({"x": x, "g": g, "y": (2 * x + random.logistic(size=200) > 0) | (g == "d")})
    rest = dv.glm("y ~ x + g", data[data["g"] != "d"])
    far = pd.DataFrame({"x": code, "g": ["b", "d"][: 1 + seed % 2], "y": True})
    model = quietly(dv.glm, "y ~ x + g", pd.concat([data, far]))
    assert model.separated == ["gd"]
    close(model.deviance, rest.deviance, 1e-9)
    close(model.coef[:4].values, rest.coef.values, 1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_a_row_far_out_against_the_slope_holds_it_at_zero(seed):
    random = np.random.default_rng(seed)
    x, g = random.normal(size=200), random.choice(list("abcd"), 200)
    data = pd.DataFrame({"x": x, "g": g, "y": (2 * x + random.logistic(size=200) > 0) | (g == "d")})
    far = pd.DataFrame({"x": [99_999_999], "g": "b", "y": False})
    model = quietly(dv.glm, "y ~ x + g", pd.concat([data, far]))
    assert model.separated == ["gd"]
    close(model.deviance, dv.glm("y ~ g", data[data["g"] != "d"]).deviance, 1e-6)
