"""Every family and link against R."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, REFERENCE, close, fit, load, needs_reference, quietly, refuses, table, title

import deviance as dv

CASES = [case for case in load("cases/cases.json") if case["fit"] in ("lm", "glm", "multinom", "firth")]


@pytest.mark.parametrize("spec", load("fits.json"), ids=title)
def test_fit_is_rs(spec):
    model, expected = fit(spec), spec["values"]
    close(model.table().iloc[:, :3], np.array(expected["table"])[:, :3])
    close(np.log(model.table().p + 1e-300), np.log(np.array(expected["table"])[:, 3] + 1e-300), 1e-5)
    close(model.fitted.head(8), expected["fitted"])
    statistics = model.summary().statistics
    for name in statistics.keys() & expected.keys():
        close(statistics[name], expected[name], 1e-8)
    if spec["fitter"] == "multinom":
        return
    assert list(model.coef.index) == expected["names"]
    scale = np.outer(model.se, model.se)
    close(model.vcov / scale, expected["vcov"] / scale, atol=1e-6)
    close(
        model.confint(method="wald") / model.se.values[:, None],
        expected["wald"] / model.se.values[:, None],
        atol=1e-6,
    )
    for kind, values in expected["residuals"].items():
        close(model.residuals(kind).head(8), values)
    close(model.predict(table(spec["data"]), type="link").head(8), expected.get("link", expected["fitted"]))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    expected, path = case["expect"], DATA / "cases" / case["name"]

    def fitted():
        return quietly(getattr(dv, case["fit"]), case["formula"], f"{path}.csv", **case["options"])

    if "error_at" in expected:
        with refuses(*expected["error_mentions"]):
            fitted() if expected["error_at"] == "fit" else fitted().predict(f"{path}.new.csv")
        return
    model = fitted()
    for name in expected.keys() & {"coef", "se"}:
        assert list(getattr(model, name).index) == list(expected[name])
        close(getattr(model, name), list(expected[name].values()), atol=0)
    for name in expected.keys() & {"deviance", "aic", "n"}:
        close(getattr(model, name), expected[name], 1e-9)
    assert model.separated == expected.get("separated", [])
    if "predict" in expected:
        close(model.predict(f"{path}.new.csv"), expected["predict"])
    assert "Coefficients" in str(model)


def digits(actual, certified):
    certified = np.atleast_1d(certified)
    error = np.abs(np.asarray(actual) - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(error.max(), 1e-15))


@needs_reference
def test_nist_problems_lose_at_most_a_digit_to_r():
    problems = json.loads((REFERENCE / "nist/certified.json").read_text())
    del problems["_about"]
    for name, problem in problems.items():
        model = dv.lm(problem["formula"], REFERENCE / "nist" / problem["file"])
        for ours, key in (
            (model.coef, "coefficients"),
            (model.se, "standard_errors"),
            (model.sigma, "residual_sd"),
        ):
            floor = 6.5 if name == "Filip" else problem["digits"]["r_lm"][key] - 1
            assert digits(ours, problem[key]) >= floor, (name, key)


@needs_reference
@pytest.mark.parametrize(
    ("file", "entry", "model"),
    [
        ("linear", "longley", lambda: dv.lm("Employed ~ .", dv.dataset("longley"))),
        ("linear", "cement_x1_x2_x4", lambda: dv.lm("y ~ x1 + x2 + x4", table("cement"))),
        ("logistic", "german_full", lambda: dv.glm("y ~ .", table("german"))),
        ("logistic", "iris_logistic", lambda: dv.glm("Species ~ Sepal.Length", table("iris")[:100])),
        ("logistic", "mtcars_logistic", lambda: dv.glm("vs ~ mpg + am", dv.dataset("mtcars"))),
        ("logistic", "default_student", lambda: dv.glm("default ~ student", dv.dataset("default"))),
        (
            "logistic",
            "default_full",
            lambda: dv.glm("default ~ student + balance + income", dv.dataset("default")),
        ),
        (
            "logistic",
            "sex2_glm",
            lambda: dv.glm("case ~ age + oc + vic + vicl + vis + dia", REFERENCE / "data/sex2.csv"),
        ),
        ("multinomial", "pid_vglm", lambda: dv.multinom("PID ~ .", table("pid"), reference="Republican")),
        ("multinomial", "pid_multinom", lambda: dv.multinom("PID ~ .", table("pid"))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tutorial_values(file, entry, model):
    values = json.loads((REFERENCE / f"values/{file}.json").read_text())[entry]["values"]
    values, model = values.get("converged", values), quietly(model)
    ours, theirs = model.table().drop(model.separated), pd.DataFrame(values["coefficients"])
    if file == "multinomial":
        theirs = pd.concat([theirs[::2], theirs[1::2]])
    close(ours[["estimate", "se"]], theirs[["estimate", "se"]], atol=0)
    for name in values.keys() & {"deviance", "aic", "bic", "loglik", "sigma", "r_squared"}:
        close(getattr(model, name), values[name], 1e-9)


def test_a_polynomial_in_raw_years_is_kept_and_noted():
    frame = table().assign(year=lambda d: 2000 + 3 * d.x)
    raw = dv.glm("event ~ year + I(year^2) + I(year^3)", frame)
    orthogonal = dv.glm("event ~ poly(year, 3)", frame)
    close(raw.fitted, orthogonal.fitted, 1e-5)
    close(raw.table().statistic.iloc[-1], orthogonal.table().statistic.iloc[-1], 1e-5)
    assert any("Nearly a combination" in note and "I(year^3)" in note for note in raw.notes)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_later_of_dependent_columns_is_aliased(dtype):
    frame = table().astype({"x": dtype, "z": dtype})
    frame = frame.assign(total=frame.x / 3 + frame.z, constant=0.1)
    model = dv.lm("size ~ total + constant + x + z + years", frame)
    assert list(model.coef.index[model.coef.isna()]) == ["constant", "z"]
    close(model.deviance, dv.lm("size ~ x + z + years", frame).deviance)
    close(model.predict(frame), model.fitted)


def test_rows_that_an_aliased_fit_cannot_determine_are_left_missing():
    model = dv.lm("size ~ x + twice", table().assign(twice=lambda d: 2 * d.x))
    with pytest.warns(dv.DevianceWarning, match="1 row left missing.*twice"):
        assert model.predict({"x": [1, 1], "twice": [2, 3]}).isna().tolist() == [False, True]


def test_a_model_without_coefficients():
    model = dv.glm("count ~ 0 + offset(log(years))", table(), family="poisson")
    close(model.fitted, table().years)
    assert "No coefficients" in str(model)
