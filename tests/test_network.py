"""Neural networks, against numerical gradients, hand calculation, the likelihood fits, nnet and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import close, load, quietly, random_table, refuses, table
from network_peers import FOLDS, TASKS, errors, task

import deviance as dv
from deviance.data.table import as_table
from deviance.solve.families import family_named
from deviance.solve.family import Outcome
from deviance.solve.inputs import Inputs
from deviance.solve.layers import Architecture, Examples, Network
from deviance.solve.multinomial import Multinomial

XOR = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
BY_HAND = {"activation": "sigmoid", "loss": "squared", "solver": "sgd", "scale": False}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("kind", ["gaussian", "binomial", "proportions", "poisson", "multinomial", "shares"])
def test_gradients_match_numerical_ones(activation, squared, kind):
    random, rows = np.random.default_rng(1), 11
    family, y = {
        "gaussian": (family_named("gaussian"), random.normal(size=rows)),
        "binomial": (family_named("binomial"), random.random(rows) < 0.5),
        "proportions": (family_named("binomial"), random.random(rows)),
        "poisson": (family_named("poisson"), random.poisson(2, rows) * 1.0),
        "multinomial": (Multinomial(3), random.integers(3, size=rows)),
        "shares": (Multinomial(3), random.dirichlet([1, 1, 1], rows).T),
    }[kind]
    outcome = Outcome(y, random.uniform(0.5, 2, rows), None if family.leading else random.normal(size=rows))
    examples = Examples(Inputs(np.c_[np.ones(rows), random.normal(size=(rows, 2))]), outcome)
    architecture = Architecture((2, 4, 1, 3, 3 if family.leading else 1), activation, family, squared)
    runs = [examples.taken(slice(0, 6)), examples.taken(slice(6, None))]
    weights = random.normal(0.2, 0.5, architecture.count)

    def objective(values):
        return Network(architecture, values).objective(runs, 0.3)

    network = Network(architecture, weights)
    network.objective(runs, 0.3)
    numerical = [(objective(weights + h) - objective(weights - h)) / 2e-6 for h in 1e-6 * np.eye(len(weights))]
    close(network.gradient, numerical, atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("number ~ x + I(x^2) + z + many + offset(u)", {"weights": "w"}),
        ("event ~ x * few + z + offset(v / 4)", {"positive": 0}),
        ("cbind(count, w) ~ x + z", {}),
        ("count ~ x + few + offset(log(u))", {"family": "poisson"}),
        ("kind ~ x + z + few", {"weights": "u", "baseline": {"few": "high"}}),
        ("number ~ 1", {}),
    ],
)
def test_without_hidden_layers_it_is_glm(formula, options):
    data, new = random_table(400), random_table(50, seed=1)
    data.loc[::11, "x"] = new.loc[::7, "x"] = np.nan
    model, exact = dv.network(formula, data, hidden=(), **options), dv.glm(formula, data, **options)
    pd.testing.assert_series_equal(model.coef, exact.coef, rtol=1e-5, check_names=False)
    for type in "response", "link":
        close(model.predict(new, type), exact.predict(new, type), atol=1e-6)
    close(model.fitted, exact.fitted, atol=1e-6)
    close(model.residuals(), exact.residuals("response"), atol=1e-6)
    assert model.n == exact.n and model.fitted.index.equals(exact.fitted.index)


def test_adam_reaches_glm_too():
    data = random_table(200)
    model = dv.network("event ~ x + z", data, hidden=(), learning_rate=0.05, epochs=500)
    close(model.coef, dv.glm("event ~ x + z", data).coef, rtol=1e-5)


def test_large_noisy_counts_are_not_overfitted():
    data = random_table(2_200).eval("count = count * 100_000")
    train, new = data[:200], data[200:]
    models = (fitter("count ~ x + z + v + few", train, family="poisson") for fitter in (dv.network, dv.glm))
    ours, linear = (np.mean((model.predict(new) - new["count"]) ** 2) for model in models)
    assert ours < 1.1 * linear


def test_without_hidden_layers_a_missed_optimum_is_a_warning():
    with pytest.warns(dv.DevianceWarning, match="Separation"):
        dv.network("Species ~ .", table("iris"), hidden=0)
    with pytest.warns(dv.DevianceWarning, match="did not converge.*scale=True"):
        dv.network("number ~ x + I(x^2) + I(x^3)", random_table(99).eval("x = x + 2000"), hidden=0, scale=False)


def test_steps_can_be_followed_by_hand():
    first, second = np.array([[0.1, -0.2], [0.4, 0.3], [-0.5, 0.2]]), np.array([0.3, -0.6, 0.7])
    options = {"hidden": 2, "learning_rate": 0.9, "epochs": 2, "batch_size": 1, "shuffle": False, **BY_HAND}
    model = dv.network("y ~ a + b", XOR, start=[first, second], **options)
    losses = []
    for a, b, y in [*XOR.to_numpy()] * 2:
        hidden = sigmoid([1, a, b] @ first)
        output = sigmoid([1, *hidden] @ second)
        delta = (output - y) * output * (1 - output)
        first = first - 0.9 * np.outer([1, a, b], delta * second[1:] * hidden * (1 - hidden))
        second = second - 0.9 * delta * np.r_[1, hidden]
        losses.append((output - y) ** 2 / 2)
    close(model.weights[0], first, rtol=1e-12)
    close(model.weights[1]["y"], second, rtol=1e-12)
    close(model.loss_curve["training"], np.reshape(losses, (2, 4)).mean(axis=1), rtol=1e-12)


def test_adam_follows_its_definition():
    data = random_table(20)
    x, y, weights = np.c_[np.ones(20), data.v], data.number.to_numpy(), np.array([0.5, -1.0])
    options = {"hidden": (), "learning_rate": 0.1, "epochs": 5, "decay": 2, "scale": False}
    model, first, second = dv.network("number ~ v", data, start=[weights], **options), 0, 0
    for step in range(1, 6):
        gradient = (x.T @ (x @ weights - y) + 4 * weights * [0, 1]) / 20
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        weights = weights - 0.1 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    close(model.coef, weights, rtol=1e-9)


def test_the_weights_give_the_predictions():
    data = random_table(80)
    model = dv.network("cost ~ x + few", data, hidden=(3, 2), decay=0.1)
    x, (centres, spreads) = dv.model_matrix("~ x + few", data), model.scaling.to_numpy().T
    units = (x.to_numpy()[:, 1:] - centres[:-1]) / spreads[:-1]
    for layer in model.weights:
        units = np.tanh(sums := np.c_[np.ones(80), units] @ layer.to_numpy())
    close(sums[:, 0] * spreads[-1] + centres[-1], model.predict(data))
    units = x.to_numpy()
    for layer in np.split(model.coef.to_numpy(), [12, 20]):
        units = np.c_[np.ones(80), np.tanh(sums := units @ layer.reshape(-1, units.shape[1]).T)]
    close(sums[:, 0], model.predict(data))
    resumed = dv.network("cost ~ x + few", data, hidden=(3, 2), decay=0.1, start=model.weights, epochs=1)
    close(resumed.loss, model.loss, rtol=1e-3)


@pytest.mark.parametrize(
    ("copies", "seeds", "options"),
    [(1, 20, {}), (3, 2, {}), (3, 2, {"activation": "sigmoid"}), (1, 5, {"hidden": 2}), (1, 2, {"solver": "adam"})],
)
def test_xor_is_learnt(copies, seeds, options):
    for seed in range(seeds):
        close(dv.network("y ~ .", pd.concat([XOR] * copies), seed=seed, **options).predict(XOR), XOR.y, atol=0.1)


@pytest.mark.parametrize("name", TASKS)
def test_held_out_error_is_within_noise_of_the_peers(name):
    data, y, folds = task(name)
    type = "response" if pd.api.types.is_numeric_dtype(y) else "class"
    models = (dv.network(TASKS[name], data[folds != fold]) for fold in range(FOLDS))
    found = [model.predict(data[folds == k].dropna(), type, unseen="missing") for k, model in enumerate(models)]
    predicted = pd.concat(found).dropna()
    ours = errors(y[predicted.index], predicted)
    assert len(predicted) > 0.99 * len(data.dropna())
    assert ours.mean() < min(load("network.json")[name].values()) + 2 * ours.std() / len(ours) ** 0.5


@pytest.mark.parametrize(
    ("rows", "seeds", "options"),
    [(80, 7, {}), (80, 3, {"prepare": [dv.KeepBest(5)]}), (6_000, 1, {}), (6_000, 1, {"epochs": 100})],
)
def test_the_defaults_do_not_fit_noise(rows, seeds, options):
    """Least squares on 80 rows of 39 columns would double the error. Cross-validation itself errs now and then."""
    ratios = []
    for seed in range(seeds):
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows + 2_000, 40))).add_prefix("x")
        model, new = dv.network("x0 ~ .", noise[:rows], **options), noise[rows:]
        ratios.append(np.mean((model.predict(new) - new.x0) ** 2) / new.x0.var())
    assert np.median(ratios) < 1.1 and max(ratios) < 1.5


def test_early_stopping_keeps_the_best_epoch():
    model = dv.network("event ~ x + z + v + many", random_table(300), decay=0, early_stopping=0.3, patience=8)
    curve, summary = model.loss_curve, model.summary()
    assert len(curve) == curve["held_out"].idxmin() + 8 < model.settings["epochs"]
    assert summary.statistics["held_out_loss"] == curve["held_out"].min()
    assert f"kept epoch {curve['held_out'].idxmin()}," in repr(summary)


@pytest.mark.parametrize("options", [{}, {"decay": 0, "early_stopping": 0.3}])
def test_held_out_rows_keep_their_copies_with_them(options):
    """Otherwise remembering the noise would look like learning."""
    noise = pd.DataFrame(np.random.default_rng(3).normal(size=(1_100, 10))).add_prefix("x")
    copies, new = as_table(noise[:100]).taken(np.tile(np.arange(100), 4), np.arange(100)), noise[100:]
    assert np.mean((dv.network("x0 ~ .", copies, **options).predict(new) - new.x0) ** 2) < 1.3 * new.x0.var()


def test_weights_are_repeated_rows_and_units_do_not_matter():
    data, options = random_table(60), {"hidden": 3, "decay": 0.2, "epochs": 15, "restarts": 1}
    expected = dv.network("cost ~ x + z + few", data.loc[data.index.repeat(data.w)], **options).predict(data)
    close(dv.network("cost ~ x + z + few", data, weights="w", **options).predict(data), expected)
    other = data.assign(x=data.x * 1e6 + 1e12, z=data.z / 1e9, cost=data.cost * 1e8)
    close(dv.network("cost ~ x + z + few", other, weights="w", **options).predict(other), expected * 1e8)


def test_restarts_keep_the_best_and_seeds_repeat():
    def ends(**options):
        return [dv.network("y ~ .", XOR, hidden=2, seed=s, **options).loss_curve["training"].iloc[-1] for s in range(8)]

    one, several = np.array(ends(restarts=1)), np.array(ends(restarts=4))
    assert (several <= one).all() and one.max() > 3 * several.max()
    assert ends(restarts=1) == list(one)
    close(dv.network("y ~ .", XOR, hidden=2, restarts=4).restart_losses.agg(["min", "size"]), [several[0], 4])


def test_results_do_not_depend_on_threads():
    data, found = random_table(30_000), []
    try:
        for threads in 1, 3:
            dv.set_threads(threads)
            found.append(dv.network("kind ~ x + z + many", data, epochs=2, seed=dv.RSeed(1)).predict(data))
    finally:
        dv.set_threads(None)
    assert found[0].equals(found[1])


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
def test_constant_columns_and_extreme_rows_are_harmless(activation):
    data = random_table(60).assign(same=0.1)
    model = dv.network("kind ~ x + z + same", data, activation=activation, decay=0)
    assert model.predict(data.assign(same=1e9)).equals(model.predict(data))
    close(model.predict(data.assign(x=1e307, z=-1e307)).sum(axis=1), np.ones(60))
    assert model.predict(data.assign(x=np.nan)).isna().all(axis=None) and model.predict(data[:0]).empty
    close(dv.network("same ~ x", data, activation=activation).predict(data), data.same)


def test_a_model_prints_refits_and_updates():
    data = table("iris").rename(columns={"Species": "품종", "Petal.Width": "너비"})
    model = dv.network("품종 ~ 너비", data, hidden=2)
    assert "1-2-3" in repr(model) and "cross-validation" in repr(model) and "너비" in model._repr_html_()
    assert json.loads(json.dumps(model.summary().to_dict(), allow_nan=False))["coef"].keys() == set(model.coef.index)
    assert model.importance()["너비"] > 0.5 and model.effects("너비", [0.2])["setosa"].item() > 0.9
    assert model.refit(data).coef.equals(model.coef)
    assert model.update("~ . + Sepal.Width").columns == ["너비", "Sepal.Width"]


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("cost", {"solver": "sgd", "learning_rate": 50}),
        ("cost", {"solver": "sgd", "activation": "relu", "scale": False, "learning_rate": 1e8}),
        ("kind", {"learning_rate": 1e4, "activation": "relu"}),
        ("event", {"learning_rate": 1e30, "early_stopping": True}),
        ("count", {"learning_rate": 100, "family": "poisson"}),
    ],
)
def test_divergence_is_an_error(response, options):
    with refuses("diverged", "learning_rate"):
        quietly(dv.network, f"{response} ~ x + z", random_table(100), decay=0, epochs=20, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"hidden": bad}, ["hidden"]) for bad in [-1, (8, 0), 2.5, "8", True, (10**9,), [1] * 101]),
        *(({"learning_rate": bad}, ["learning_rate"]) for bad in [0, -1, np.nan, np.inf, "fast"]),
        *(({name: 0}, [name]) for name in ["epochs", "batch_size", "patience", "restarts", "activation", "solver"]),
        ({"hidden": (5_000, 5_000)}, ["weights", "limit"]),
        ({"decay": -1}, ["decay"]),
        ({"scale": "no"}, ["scale"]),
        ({"seed": -1}, ["seed"]),
        ({"early_stopping": 1}, ["early_stopping"]),
        ({"early_stopping": 0.001}, ["leaves none"]),
        ({"solver": "lbfgs", "learning_rate": 0.1}, ["L-BFGS", "adam"]),
        ({"loss": "entropy"}, ["for classes"]),
        ({"family": "gamma"}, ["family", "gaussian"]),
        ({"start": 0.5}, ["start"]),
        ({"start": [[np.nan]]}, ["start", "finite"]),
        ({"start": [np.ones((2, 8))]}, ["(2, 8), (9, 1)"]),
        ({"start": [np.ones((2, 8)), np.ones(9)], "restarts": 2}, ["not both"]),
        ({"formula": "cost ~ x - 1"}, ["intercept"]),
        ({"formula": "I(0 * count) ~ x", "family": "poisson"}, ["always 0"]),
    ],
)
def test_impossible_options_are_refused(options, words):
    with refuses(*words):
        dv.network(**{"formula": "cost ~ x", "data": random_table(30), **options})


def test_weights_that_decay_to_nothing_are_noted():
    flat, usual = (dv.network("y ~ x2 + x5", table("german"), decay=decay, restarts=1) for decay in (1e4, 0.1))
    assert "same prediction" in str(flat) and "same prediction" not in str(usual)


def test_on_a_little_noise_the_default_is_no_worse_than_a_constant():
    for seed in range(4):
        frame = pd.DataFrame(np.random.default_rng(seed).standard_normal((540, 4)), columns=list("abcy"))
        training, new = frame[:40], frame[40:]
        errors = dv.network("y ~ .", training).predict(new) - new["y"]
        assert (errors**2).mean() < 1.05 * ((training["y"].mean() - new["y"]) ** 2).mean()
