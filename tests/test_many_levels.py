"""A factor with many levels has methods of its own. They must agree with the same design spelled out as numbers."""

import numpy as np
import pandas as pd
import pytest
from helpers import close
from scipy import stats

import deviance as dv
from deviance.fitting import network_inputs

TERMS = ["x + few + many", "many + x + x:many", "0 + many + x", "x + region + many"]


def tables(terms, rows=2_400):
    """The table with factors, and one with their columns as plain numbers; and a formula's terms for that."""
    random = np.random.default_rng(8)
    codes, x = random.permutation(np.arange(rows) % 110), random.normal(size=rows)
    eta = 0.4 * x + random.normal(0, 0.3, 110)[codes]
    frame = pd.DataFrame(
        {
            "x": x,
            "many": pd.Categorical(codes),
            "region": pd.Categorical(codes // 12),
            "few": random.choice(list("abcdefgh"), rows),
            "amount": random.gamma(4, np.exp(eta)),
            "event": eta + random.logistic(size=rows) > 0,
            "w": random.integers(1, 4, rows),
        }
    )
    design = dv.model_matrix(f"~ {terms}", frame).drop(columns="(Intercept)", errors="ignore")
    design.columns = [f"c{at}" for at in range(design.shape[1])]
    return frame, frame.join(design), "0 + " * terms.startswith("0") + " + ".join(design)


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(
    ("response", "fitter", "options"),
    [
        ("amount", dv.lm, {}),
        ("amount", dv.glm, {"family": "gamma", "link": "log"}),
        ("event", dv.glm, {"link": "probit"}),
        ("event", dv.firth, {}),
    ],
)
def test_likelihood_fits(terms, response, fitter, options):
    frame, spelled, columns = tables(terms)
    ours = fitter(f"{response} ~ {terms}", frame, weights="w", **options)
    plain = fitter(f"{response} ~ {columns}", spelled, weights="w", **options)
    close(ours.coef.values, plain.coef.values, 1e-6, 1e-8)
    close(ours.vcov.values, plain.vcov.values, 1e-6, 1e-9)
    close(ours.loglik, plain.loglik, 1e-10)


@pytest.mark.parametrize("terms", ["x + few + many + w", "region + many + x", "x * many + few"])
def test_best_subsets_have_the_figures_of_their_own_fits(terms):
    frame = tables(terms)[0]
    found = dv.best_subsets(f"amount ~ {terms}", frame, keep=6)
    fits = [dv.lm("amount ~ " + " + ".join(chosen), frame) for chosen in found.table["terms"]]
    close(found.table["rss"], [fit.deviance for fit in fits], 1e-10)
    close(found.table["adj_r_squared"], [fit.adj_r_squared for fit in fits], 1e-8, 1e-12)
    assert len(fits) == {"x + few + many + w": 15, "region + many + x": 7, "x * many + few": 11}[terms]  # every subset
    close(found.best("aic").aic, min(fit.aic for fit in fits), 1e-10)


@pytest.mark.parametrize("terms", TERMS[:3])
@pytest.mark.parametrize(
    ("response", "options"),
    [("amount", {"folds": 3}), ("amount", {"alpha": 0, "folds": 3}), ("event", {"alpha": 0.5, "penalty": 0.002})],
)
def test_elastic_nets(terms, response, options, monkeypatch):
    # The two visit the coordinates in different orders, so the whole path must converge for them to meet.
    monkeypatch.setattr("deviance.fitting.elastic_net._PATH_TOLERANCE", 1e-22)
    frame, spelled, columns = tables(terms)
    ours = dv.elastic_net(f"{response} ~ {terms}", frame, weights="w", **options)
    plain = dv.elastic_net(f"{response} ~ {columns}", spelled, weights="w", **options)
    close(ours.coef.values, plain.coef.values, 1e-6, 1e-8)
    close(ours.path.drop(columns="df").values, plain.path.drop(columns="df").values, 1e-6, 1e-8)


@pytest.mark.parametrize("terms", ["x + few + many", "many + x + x:many"])
@pytest.mark.parametrize("options", [{"solver": "lbfgs", "epochs": 8}, {"solver": "adam", "epochs": 2}])
def test_networks(terms, options, monkeypatch):
    frame = tables(terms)[0].assign(w=lambda rows: rows["w"] * (rows["many"] != 7))

    def predictions(coded_from):
        monkeypatch.setattr(network_inputs, "_WORTH_CODING", coded_from)
        model = dv.network(f"amount ~ {terms}", frame, hidden=2, weights="w", decay=0.1, restarts=1, **options)
        return model.predict(frame)

    close(predictions(50), predictions(10_000), 1e-7)


@pytest.mark.parametrize("link", ["logit", "probit", "cauchit", "cloglog"])
def test_marginal_effects_are_mean_differences_with_their_delta_errors(link):
    frame = tables("x + many")[0]
    model = dv.glm("event ~ x + many", frame, weights="w", link=link)
    design = dv.model_matrix("~ x + many", frame).to_numpy(copy=True)
    curve = {"logit": stats.logistic, "probit": stats.norm, "cauchit": stats.cauchy, "cloglog": stats.gumbel_l}[link]

    def mean_and_gradient(level):
        design[:, 2:] = np.arange(1, 110) == level
        eta, shares = design @ model.coef.values, frame["w"].values / frame["w"].sum()
        return np.append(curve.cdf(eta) @ shares, (curve.pdf(eta) * shares) @ design)

    first, *others = map(mean_and_gradient, range(110))
    effects, gradients = (np.array(others) - first)[:, 0], (np.array(others) - first)[:, 1:]
    found = model.margins("many")
    close(found["estimate"].values, effects, 0, 1e-13)
    close(found["se"].values, np.sqrt(np.einsum("lj,jk,lk->l", gradients, model.vcov.values, gradients)), 1e-11)
