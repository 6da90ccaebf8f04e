"""What must not change a fit, on tables both under and over the size at which a sample starts it."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import close, quietly, random_table

import deviance as dv
from deviance.data.source import Source
from deviance.data.table import as_table
from deviance.design.block import Block, Places, Slot
from deviance.solve.families import FAMILIES, family_named
from deviance.solve.family import Outcome
from deviance.solve.multinomial import Multinomial
from deviance.solve.problem import Batch, Problem
from deviance.store.plain import from_plain, to_plain

MODELS = {
    "number": {"family": "gaussian"},
    "event": {"family": "binomial"},
    "count": {"family": "poisson"},
    "cost": {"family": "gamma", "link": "log"},
    "kind": {"family": "multinomial"},
}
every_model = pytest.mark.parametrize("response", MODELS)
both_sizes = pytest.mark.parametrize("rows", [700, 45_000])
rows_of = cache(random_table)


def fit(response, data, right="x + z + u + v + many + few", **options):
    return dv.glm(f"{response} ~ {right}", data, **MODELS[response], **options)


def same(first, second):
    close(first.coef / second.se, second.coef / second.se, 1e-8, 1e-7)
    close(first.se, second.se, atol=0)
    close([first.deviance, first.null_deviance], [second.deviance, second.null_deviance], 1e-10)


@every_model
@both_sizes
def test_row_order_and_chunking(response, rows):
    frame, right = rows_of(rows), "poly(x, 2) + scale(z) + many + few + cut(u, 3)"
    chunked = as_table(frame.sort_values([response, "many"])).in_chunks(rows // 7)
    same(fit(response, chunked, right), fit(response, frame, right))


@every_model
def test_thread_count_changes_no_bit(response):
    tables = []
    try:
        for threads in (1, 3):
            dv.set_threads(threads)
            tables.append(fit(response, rows_of(80_000)).table())
    finally:
        dv.set_threads(None)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


@every_model
@both_sizes
def test_units(response, rows):
    frame = rows_of(rows)
    plain, moved = (
        fit(response, frame),
        fit(response, frame.assign(x=frame.x * 1e6 + 1e12, z=frame.z * 1e-30, v=frame.v * 1e40)),
    )
    slopes = ~plain.coef.index.str.contains("Intercept")
    close(moved.table().statistic[slopes], plain.table().statistic[slopes], atol=1e-7)
    close(moved.fitted, plain.fitted, atol=1e-8)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize(
    ("family", "link"),
    [(family, link) for family in ("gaussian", "gamma", "quasipoisson") for link in FAMILIES[family][1]],
)
def test_units_of_the_response(family, link, scale):
    frame = rows_of(700).assign(cost=lambda d: d.cost + 5)
    plain, scaled = (
        dv.glm("cost ~ x + few", d, family=family, link=link) for d in (frame, frame.assign(cost=frame.cost * scale))
    )
    close(scaled.fitted / scale, plain.fitted)
    close(scaled.table().statistic[1:], plain.table().statistic[1:])


@pytest.mark.parametrize("response", ["event", "count", "kind"])
@both_sizes
def test_weights_are_repeated_rows(response, rows):
    frame = rows_of(rows)
    same(fit(response, frame, weights="w"), fit(response, frame.loc[frame.index.repeat(frame.w)]))


@every_model
def test_coded_factors_equal_their_dummies(response):
    frame, right = rows_of(45_000), "x + many * few + many:z + many:poly(u, 2)"
    coded = fit(response, frame, right)
    dummies = dv.model_matrix(f"~ {right}", frame).iloc[:, 1:]
    spelled = fit(response, dummies.assign(**{response: frame[response]}), ".")
    close(
        coded.table().iloc[:, :2] / coded.se.values[:, None],
        spelled.table().iloc[:, :2] / coded.se.values[:, None],
        atol=1e-7,
    )


def test_a_large_fit_solves_the_score_equations_despite_aliases_and_rare_columns():
    frame = rows_of(80_000)
    frame = frame.assign(sum=frame.x + frame.v, rare=(frame.index % 20_001 == 5) * 1.0, near=frame.u + frame.z * 1e-4)
    frame.loc[frame.rare == 1, "event"] = [0, 1, 1, 0]
    model = dv.glm("event ~ x + v + sum + rare + u + near + many", frame)
    design = dv.model_matrix(model.formula, frame).drop(columns="sum").values
    assert list(model.coef.index[model.coef.isna()]) == ["sum"]
    root = np.linalg.qr(design * np.sqrt(model.fitted * (1 - model.fitted)).values[:, None], mode="r")
    close(model.se.dropna(), np.linalg.norm(np.linalg.inv(root), axis=1))
    close(np.linalg.solve(root.T, model.residuals("response") @ design), np.zeros(len(root)), atol=1e-6)


@every_model
def test_a_fit_without_its_rows_survives_json_and_arrays(response, tmp_path):
    frame = rows_of(700).assign(twice=lambda d: 2 * d.x, flag=lambda d: d.v > 0)
    frame.loc[frame.many == "m11", ["event", "count", "kind"]] = [0, 0, "a"]
    right = "x + twice + ns(z, 2) + poly(u, 2) + scale(v) + cut(v, c(-Inf, 1, Inf)) + relevel(few, 'mid') + many + flag"
    fitter = {"number": lambda: dv.lm(f"number ~ {right}", frame, weights=frame.w.values)}
    model = quietly(fitter.get(response, lambda: fit(response, frame, right)))
    data, arrays = to_plain(model._fit)
    np.savez(tmp_path / "arrays.npz", allow_pickle=False, **arrays)
    with np.load(tmp_path / "arrays.npz") as saved:
        back = type(model)(from_plain(json.loads(json.dumps(data, allow_nan=False)), dict(saved)))
    assert not any(len(frame) in array.shape for array in arrays.values())
    assert back.predict(frame).equals(model.predict(frame))
    assert str(back) == str(model)


def tiny_problem(family, values, random):
    places = Places(5, np.array([0, 1]), (np.array([5, 2, 3, 4]),))
    block = Block(
        places,
        np.array([np.ones(30), random.uniform(-1, 1, 30)]),
        (Slot(np.arange(30) % 4, random.uniform(size=30)),),
    )
    batch = Batch(Outcome(values, random.uniform(1, 2, 30)), lambda: block)
    return Problem(family, Source([batch]), places, 30, 30.0, np.array(0.5), True)


@pytest.mark.parametrize(
    ("name", "link"),
    [(name, link) for name in ("gaussian", "binomial", "poisson", "gamma") for link in FAMILIES[name][1]]
    + [("binary", "logit"), ("classes", None), ("shares", None)],
)
def test_derivatives_match_numerical_ones(name, link):
    random = np.random.default_rng(1)
    values = {
        "binary": random.uniform(size=30) < 0.5,
        "classes": random.integers(3, size=30),
        "shares": random.dirichlet(np.ones(3), 30).T,
    }.get(name, random.uniform(0.1, 0.9, 30))
    family = Multinomial(3) if link is None else family_named({"binary": "binomial"}.get(name, name), link)
    problem = tiny_problem(family, values, random)
    at = random.uniform(-0.1, 0.1, problem.shape)
    at[..., 0] = family.link.forward(np.array(0.4))
    point = problem.at(at.ravel(), "observed")
    pairs = [[problem.at(at.ravel() + sign * step, None) for sign in (1, -1)] for step in 1e-6 * np.eye(at.size)]
    close(point.gradient, [(down.deviance - up.deviance) / 4e-6 for up, down in pairs], atol=1e-7)
    close(point.information, [(down.gradient - up.gradient) / 2e-6 for up, down in pairs], atol=1e-7)
