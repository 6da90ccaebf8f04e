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


def test_a_tree_says_that_its_folds_hold_whole_rows():
    model = dv.tree("y ~ g", tally(), weights="count")
    assert "too high to prune by" in " ".join(model.notes)
    assert model.summary().to_dict()["link"] is None


def test_whole_survey_weights_are_no_tally():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(3, size=(300, 8))).add_prefix("q")
    frame = frame.assign(y=random.integers(2, size=300), w=random.integers(500, 900, size=300))
    assert np.isfinite(dv.forest("y ~ q0 + q1", frame, weights="w", trees=30).oob_error)
