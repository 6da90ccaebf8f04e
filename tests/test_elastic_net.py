"""The elastic net against converged glmnet and against its optimality conditions."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import close, load, random_table, refuses, table
from scipy.special import expit, softmax

import deviance as dv
from deviance.store.plain import from_plain, to_plain

NETS = load("selection.json")[2]
every_net = pytest.mark.parametrize("net", NETS, ids=lambda net: f"{net['formula'][:14]} {net['options']['alpha']}")


@every_net
def test_a_lambda_from_r_gives_rs_coefficients(net):
    frame = table()[: net["rows"]]
    model = dv.elastic_net(net["formula"], frame, penalty=net["at"], **net["options"])
    spreads = np.resize(dv.model_matrix(net["formula"], frame).std().replace(0, 1), len(model.coef))
    close(model.coef * spreads, net["coef"] * spreads, 0, 1e-5)


@every_net
def test_the_path_and_its_cross_validation_are_glmnets(net):
    model = dv.elastic_net(net["formula"], table()[: net["rows"]], folds=np.arange(net["rows"]) % 5, **net["options"])
    path, figures = model.path, model.summary().statistics
    assert len(path) == net["length"]
    close(path.penalty.iloc[[-1, 0]], net["lambda"])
    close(path.deviance_explained[4::10], np.array(net["cv"])[:, 2], 1e-5, 1e-7)
    close([figures["penalty_min"], model.penalty], net["chosen"])
    close(path.cv_mean[4::10], np.array(net["cv"])[:, 0], 1e-4)
    close(path.cv_se[4::10], np.array(net["cv"])[:, 1], 1e-4)


def with_noise(rows, columns):
    noise = np.random.default_rng(1).normal(size=(rows, columns))
    frame = pd.concat([random_table(rows), pd.DataFrame(noise + noise[:, :1]).add_prefix("n")], axis=1)
    return frame.assign(copy=frame.x, constant=0.1)


@pytest.mark.parametrize(("rows", "columns"), [(9_000, 30), (60, 300)])
@pytest.mark.parametrize("alpha", [1, 0.3])
@pytest.mark.parametrize(
    ("response", "family"),
    [("number", "gaussian"), ("event", "binomial"), ("count", "poisson"), ("kind", "multinomial")],
)
def test_optimality_conditions_hold_along_the_path(response, family, alpha, rows, columns):
    frame = with_noise(rows, columns)
    formula = f"{response} ~ . - number - cost - event - count - kind - w"
    model = dv.elastic_net(formula, frame, family=family, alpha=alpha, weights="w", folds=3)
    design, weights = dv.model_matrix(formula, frame).values, (frame.w / frame.w.sum()).values
    spreads = np.sqrt(weights @ (design - weights @ design) ** 2)
    y = pd.get_dummies(frame.kind).values.T if response == "kind" else frame[[response]].values.T
    scale = np.sqrt(weights @ (y[0] - weights @ y[0]) ** 2) if family == "gaussian" else 1
    mean = {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp, "multinomial": lambda eta: softmax(eta, 0)}[
        family
    ]
    varies = spreads > 1e-9
    for penalty, values, tolerance in [
        *((*row, 2e-5) for row in model.path_coef.iterrows()),
        (model.penalty, model.coef, 1e-9),
    ]:
        values = values.values.reshape(len(y), -1)
        residuals = (y - mean(values @ design.T)) * weights
        standard = (values * spreads)[:, varies]
        pull = (residuals @ (design - weights @ design))[:, varies] / spreads[varies] - penalty * (
            1 - alpha
        ) * standard / scale
        gaps = np.where(
            standard == 0, np.abs(pull) - penalty * alpha, np.abs(pull - penalty * alpha * np.sign(standard))
        )
        assert max(gaps.max(), np.abs(residuals.sum(axis=1)).max()) < tolerance
    assert model.coef.filter(like="constant").eq(0).all()
    close(np.atleast_2d(model.predict(frame).values.T), mean(model.coef.values.reshape(len(y), -1) @ design.T), 1e-9)


def test_ridge_has_the_textbooks_closed_form():
    frame = table("cement")
    x, y = frame.drop(columns="y"), frame.y
    standard = ((x - x.mean()) / x.std(ddof=0)).values
    textbook = len(y) * 2.5 / y.std(ddof=0)
    expected = np.linalg.solve(standard.T @ standard + textbook * np.eye(4), standard.T @ y) / x.std(ddof=0)
    close(dv.ridge("y ~ .", frame, penalty=2.5).coef[1:], expected, 1e-9)


def test_no_penalty_is_the_ordinary_fit():
    close(dv.lasso("event ~ x + g", table(), penalty=0).coef, dv.glm("event ~ x + g", table()).coef)
    close(dv.lasso("y ~ .", table("cement"), penalty=0).coef, dv.lm("y ~ .", table("cement")).coef)


def test_the_seed_fixes_the_folds_on_any_number_of_threads():
    paths = []
    try:
        for threads, seed in ((1, 5), (3, 5), (3, 6)):
            dv.set_threads(threads)
            paths.append(dv.lasso("event ~ x + z + many", random_table(5_000), seed=seed).path)
    finally:
        dv.set_threads(None)
    assert paths[0].equals(paths[1]) and not paths[0].equals(paths[2])


def test_folds_are_stratified_and_a_column_of_them_is_not_a_predictor():
    frame = table()[["x", "z", "site"]].assign(y=np.arange(150) < 3)
    assert all(dv.lasso("y ~ x + z", frame, seed=seed).n == 150 for seed in range(20))
    assert dv.lasso("x ~ .", frame, folds="site").terms == ["z", "y"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: dv.lasso("kind ~ x + z + g", table(), rule="min", penalty_factor={"g": 2}),
        lambda: dv.step(dv.glm("event ~ x + z + years", table())),
        lambda: dv.best_subsets("size ~ x + z + years", table(), force="z").best(),
        lambda: dv.firth("event ~ x + g", table()),
        lambda: dv.lm("size ~ x", table()).robust(cluster="site"),
    ],
)
def test_every_kind_of_fit_survives_json_and_refits(make):
    model = make()
    data, arrays = to_plain(model._fit)
    back = type(model)(from_plain(json.loads(json.dumps(data, allow_nan=False)), arrays))
    assert str(back) == str(model)
    assert back.refit(table()).summary().table.equals(model.summary().table)
    assert back.predict(table()).equals(model.predict(table()))


def test_the_summary_has_no_p_values():
    model = dv.lasso("y ~ .", table("german"))
    assert "1se rule in 10-fold" in str(model) and "Pr(" not in str(model)
    close(model.effects("x2", [12]).fit, model.predict(model.effects("x2", [12])))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": -1}, ["not negative"]),
        ({"alpha": 2}, ["from 0 (ridge) to 1"]),
        ({"family": "gamma"}, ["gaussian, binomial, multinomial, poisson"]),
        ({"folds": 1}, ["from 2 up"]),
        ({"folds": [1, 2]}, ["2 folds for 150 rows"]),
        ({"folds": "event"}, ["class 0", "too few for these folds"]),
        ({"penalty_factor": {"zz": 0}}, ["not a term"]),
        ({"penalty_factor": [1]}, ["1 value for 3 columns"]),
        ({"penalty_factor": {"same": 0}}, ["no penalty separate"]),
    ],
)
def test_bad_input_is_named(options, words):
    with refuses(*words):
        dv.elastic_net("event ~ x + z + same", table().assign(same=lambda d: d.event), **options)


@pytest.mark.parametrize(("rows", "intercept"), [(15, True), (80, True), (15, False), (80, False)])
def test_the_ridge_path_solves_its_normal_equations(rows, intercept):
    random = np.random.default_rng(rows)
    x, w = (
        (random.normal(size=(rows, 24)) + random.normal(size=(rows, 1)) + 1) * np.geomspace(0.1, 50, 24),
        random.uniform(1, 3, rows),
    )
    y = x[:, 0] * 5 + random.normal(size=rows)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    factors = np.append(0, random.uniform(0.5, 2, 23))
    model = dv.ridge("y ~ ." if intercept else "y ~ 0 + .", frame, weights=w, penalty_factor=factors, folds=3)
    share = w / w.sum()
    spread = np.sqrt(share @ (y - intercept * (share @ y)) ** 2)
    costs = np.append([0] * intercept, factors / factors.mean() * (share @ (x - share @ x) ** 2)) / spread
    design = np.column_stack([np.ones(rows), x])[:, 1 - intercept :]
    for at in (0, 40, len(model.path) - 1):
        penalty = model.path["penalty"].iloc[at]
        expected = np.linalg.solve(design.T * share @ design + penalty * np.diag(costs), design.T * share @ y)
        close(model.path_coef.iloc[at].values, expected, 1e-7, 1e-10)
        close(1 - model.path["deviance_explained"].iloc[at], share @ (y - design @ expected) ** 2 / spread**2, 1e-7)


def test_a_penalty_is_not_cross_validated_on_columns_that_all_the_rows_chose():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 9))).add_prefix("x")
    model = dv.lasso("x0 ~ .", frame, prepare=[dv.KeepBest(3)])
    with pytest.raises(dv.DevianceError, match="KeepBest saw every row"):
        model.update(f"~ . - {model.terms[0]}")
