"""Intervals cover as often as they claim, and `check` speaks only when it should."""

import numpy as np
import pandas as pd
import pytest
from helpers import quietly
from scipy.special import expit

import deviance as dv


def predictors(seed, rows):
    random = np.random.default_rng(seed)
    x, z = random.standard_normal((2, rows))
    return random, pd.DataFrame({"x": x, "z": z + x / 3, "g": random.choice(list("abc"), rows)})


def clustered(random, d):
    site = np.arange(len(d)) % 60
    x = d.x + random.normal(size=60)[site]
    y = 0.5 * x + random.normal(size=60)[site] + random.normal(size=len(d))
    return dv.lm("y ~ x", {"x": x, "y": y, "site": site}).robust("HC3", "site").confint().loc["x"]


def new_value(random, d):
    limits = dv.lm("y ~ x", d.assign(y=d.x + random.normal(size=len(d)))[:12]).predict({"x": 2}, interval="prediction")
    return limits.iloc[0] - (2 + random.normal()) + 0.5


def events(random, d, eta=None):
    return d.assign(y=random.uniform(size=len(d)) < expit(0.5 * d.x - 0.5 if eta is None else eta))


def average_effect(random, d):
    truth = 0.5 * (expit(0.5 * d.x - 0.5) * expit(0.5 - 0.5 * d.x)).mean()
    return dv.glm("y ~ x + z", events(random, d)).margins("x").iloc[0][["lower", "upper"]] - truth + 0.5


INTERVALS = {  # each should hold 0.5
    "profile": lambda r, d: dv.glm("y ~ x", events(r, d)).confint().loc["x"],
    "firth": lambda r, d: dv.firth("y ~ x", events(r, d)[:40]).confint().loc["x"],
    "gamma": lambda r, d: (
        dv.glm("y ~ x", d.assign(y=r.gamma(3, np.exp(d.x / 2))), family="gamma", link="log").confint().loc["x"]
    ),
    "HC3": lambda r, d: dv.lm("y ~ x", d.assign(y=d.x / 2 + d.x * r.normal(size=len(d)))).robust().confint().loc["x"],
    "clustered": clustered,
    "prediction": new_value,
    "margins": average_effect,
}


@pytest.mark.parametrize("name", INTERVALS)
def test_95_percent_intervals_cover(name):
    limits = [INTERVALS[name](*predictors(seed, 240)) for seed in range(400)]
    covered = np.mean([each["lower"] < 0.5 < each["upper"] for each in limits])
    assert abs(covered - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 400)


def linear(d, y):
    return dv.lm("y ~ x + z + g", d.assign(y=y))


def counts(d, y):
    return dv.glm("y ~ x + z + g", d.assign(y=y), family="poisson")


def grouped(random, d, eta):
    return dv.glm("cbind(y, 20 - y) ~ x + z", d.assign(y=random.binomial(20, expit(eta))))


def classes(random, d, eta):
    return dv.multinom(
        "y ~ x + z", d.assign(y=(np.array([0 * eta, eta, d.z]) + random.gumbel(size=(3, len(d)))).argmax(axis=0))
    )


SOUND = {
    "linear": lambda r, d: linear(d, d.x - d.z + r.normal(size=len(d))),
    "logistic": lambda r, d: dv.glm("y ~ x + z + g", events(r, d, d.x - d.z)),
    "poisson": lambda r, d: counts(d, r.poisson(np.exp(d.x / 2 - 1))),
    "gamma": lambda r, d: dv.glm("y ~ x + z", d.assign(y=r.gamma(3, np.exp(d.x / 2))), family="gamma", link="log"),
    "grouped": lambda r, d: grouped(r, d, d.x - 1),
    "multinomial": lambda r, d: classes(r, d, d.x),
}
FAULTS = [
    ("linearity", lambda r, d: linear(d, d.x + 0.3 * d.z**2 + r.normal(size=len(d)))),
    ("linearity", lambda r, d: dv.glm("y ~ x + z", events(r, d, d.x + 0.7 * d.z**2 - 1))),
    ("linearity", lambda r, d: classes(r, d, d.x**2 - 1)),
    ("constant variance", lambda r, d: linear(d, d.x + np.exp(d.x / 3) * r.normal(size=len(d)))),
    ("normality", lambda r, d: linear(d, d.x + r.exponential(size=len(d)))),
    ("normality", lambda r, d: linear(d, d.x + r.standard_t(2.5, len(d)))),
    ("serial correlation", lambda r, d: linear(d, d.x + np.convolve(r.normal(size=len(d)), [1, 0.5], "same"))),
    ("collinearity", lambda r, d: linear(d.assign(z=d.x + d.z / 3), r.normal(size=len(d)))),
    ("influential rows", lambda r, d: linear(d.assign(x=d.x.mask(d.index == 3, 25)), d.x + r.normal(size=len(d)))),
    ("overdispersion", lambda r, d: counts(d, r.poisson(r.gamma(3, np.exp(d.x / 2))))),
    ("overdispersion", lambda r, d: grouped(r, d, d.x + r.normal(0, 0.5, len(d)))),
    ("goodness of fit", lambda r, d: grouped(r, d, d.x + (d.g == "a"))),
    ("calibration", lambda r, d: dv.glm("y ~ x", events(r, d, 2 * np.sin(2.5 * d.x) + d.x))),
    ("events per coefficient", lambda r, d: quietly(dv.glm, "y ~ x + z + g", events(r, d, d.x - 3.5))),
]


@pytest.mark.parametrize("name", SOUND)
def test_check_is_quiet_on_sound_models(name):
    alarms = [SOUND[name](*predictors(seed, 400)).check().problems for seed in range(100)]
    assert sum(map(bool, alarms)) <= 8


@pytest.mark.parametrize(("fault", "model"), FAULTS, ids=lambda value: value if isinstance(value, str) else "")
def test_check_speaks_on_each_planted_fault(fault, model):
    checks = [model(*predictors(seed, 400)).check() for seed in range(10)]
    assert sum(fault in each.problems for each in checks) >= 9
    assert any(f"- {fault.capitalize()}: " in str(each) for each in checks)


def test_trifles_in_a_large_table_are_measured_but_raise_no_alarm():
    random, d = predictors(0, 300_000)
    checks = linear(d, d.x + 0.01 * d.x**2 + np.exp(d.x / 50) * random.standard_t(30, len(d))).check()
    assert checks.problems == []
    assert (checks.table.p[["linearity", "constant variance", "normality"]] < 1e-4).all()


def test_the_deviance_test_is_only_for_grouped_data():
    assert "goodness of fit" not in SOUND["logistic"](*predictors(0, 400)).check().table.index
