"""Tables of counts, against the same cases with a row each."""

import numpy as np
import pandas as pd
import pytest
from helpers import close

import deviance as dv


def tally():
    cells = pd.MultiIndex.from_product([list("abc"), list("uv"), ["no", "yes"]], names=["g", "h", "y"])
    frame = cells.to_frame(index=False).assign(count=[450, 50, 270, 30, 100, 400, 40, 160, 150, 150, 250, 250])
    return frame.assign(row=range(12))


@pytest.mark.parametrize("formula", ["y ~ g + h", "y ~ g"])
@pytest.mark.parametrize("options", [{}, {"early_stopping": 0.2, "decay": 0.01}])
def test_a_network_learns_the_shares(formula, options):
    model = dv.network(formula, tally(), weights="count", **options)
    close(model.predict(tally()), np.repeat([0.1, 0.8, 0.5], 4), 0, 0.05)


def cases():
    return tally().loc[tally().index.repeat(tally()["count"])]


@pytest.mark.parametrize("prepare", [[], [dv.KeepBest(1)]])
def test_a_tree_holds_out_cases(prepare):
    frame = tally().drop(columns="row")
    model = dv.tree("y ~ .", frame, weights="count", minsplit=2, prepare=prepare, prune="1se")
    # Cell c is evenly split, so held out it costs a little more than its 400 of the 620 errors.
    close(model.cptable["xerror"].iloc[-1], 620 / 1_040, 0.08)
    close(model.cptable["xstd"].iloc[-1], np.sqrt(620 * (1 - 620 / 2_300)) / 1_040, 0.05)
    assert model.summary().to_dict()["link"] is None


def test_a_forest_is_that_of_the_cases(tmp_path):
    model, repeated = (
        dv.forest("y ~ g + h", tally(), weights="count", trees=30),
        dv.forest("y ~ g + h", cases(), trees=30),
    )
    close(model.predict(tally()), repeated.predict(tally()))
    close(model.oob_errors, repeated.oob_errors)
    close(model.importance(), repeated.importance())
    close(model.fitted, repeated.fitted.groupby(level=0).mean())
    model.save(tmp_path / "forest.model")
    close(dv.load(tmp_path / "forest.model", data=tally()).fitted, model.fitted)


@pytest.mark.parametrize("prepare", [[], [dv.KeepBest(1)]])
def test_a_forest_of_very_many_cases(prepare):
    frame = tally().drop(columns="row").assign(count=tally()["count"] * 10**6)
    model = dv.forest("y ~ .", frame, weights="count", trees=8, mtry=2, prepare=prepare)
    close(model.oob_error, 620 / 2_300, 0.03)
    close(model.fitted, np.repeat([0.1, 0.8, 0.5], 4), 0, 0.02)


def test_whole_survey_weights_are_no_tally():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(3, size=(300, 8))).add_prefix("q")
    frame = frame.assign(y=random.integers(2, size=300), w=random.integers(500, 900, size=300))
    assert np.isfinite(dv.forest("y ~ q0 + q1", frame, weights="w", trees=30).oob_error)
