import numpy as np
import pandas as pd
import pytest
from helpers import load, table

import deviance as dv
from deviance.runtime.seeds import sampler

R = load("validation.json")


@pytest.mark.parametrize("case", R["draws"], ids=lambda case: f"{case['kind']} {case['n']}")
def test_draws_are_rs(case):
    drawn = sampler(dv.RSeed(case["seed"], case["kind"])).sample(int(case["n"]), case["size"], case["replace"])
    assert (drawn[:40] + 1).tolist() == case["first"]


def test_the_glass_split_comes_out_row_for_row():
    seed = dv.RSeed(123)
    for _ in range(2):
        train, test = dv.split(table("fgl"), 0.7, seed=seed)
        assert ((train.index + 1).tolist(), (test.index + 1).tolist()) == (R["split"]["train"], R["split"]["test"])


@pytest.mark.parametrize("kind", ["Rounding", "Rejection"])
def test_folds_are_cvfolds(kind):
    subsets = np.array(R["folds"][kind]) - 1
    found = dv.kfold(10, repeats=3, seed=dv.RSeed(719, kind)).indices(table("iris"))
    assert [test.tolist() for _, test in found] == [subsets[k::10, r].tolist() for r in range(3) for k in range(10)]


@pytest.mark.parametrize("seed", range(12))
def test_resamples_divide_rows_keep_groups_and_balance_strata(seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(40, 300))
    data = pd.DataFrame({"c": random.choice(list("abc"), size, p=[0.7, 0.2, 0.1]), "g": random.integers(15, size=size)})
    for resampling in (
        dv.kfold(4, 2, seed=seed, groups="g"),
        dv.holdout(0.6, 3, seed=seed, groups=data.g, stratify="c"),
        dv.bootstrap(3, seed=seed, groups="g"),
    ):
        for train, test in resampling.indices(data):
            assert set(train) | set(test) == set(range(size))
            assert not set(data.g[train]) & set(data.g[test])
    folds = dv.kfold(5, seed=seed, stratify="c").indices(data)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(size))
    counts = pd.DataFrame([data.c[test].value_counts() for _, test in folds]).fillna(0)
    assert (counts.max() - counts.min()).max() <= 1
    train, test = dv.split(data, 0.7, "c", seed=seed)
    assert (len(train), len(test)) == (int(0.7 * size), size - int(0.7 * size))
    assert (train.c.value_counts() - data.c.value_counts() * len(train) / size).abs().max() < 1
    for sample, _ in dv.bootstrap(2, seed=seed, stratify="c").indices(data):
        assert data.c[sample].value_counts().to_dict() == data.c.value_counts().to_dict()


def test_rolling_never_trains_on_the_present_or_future():
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(9, size=200), "D"))
    found = dv.rolling("day", 4).indices({"day": days})
    assert len(found) == 4
    for train, test in found:
        assert days[train].max() < days[test].min()
        assert len(train) + len(test) == (days <= days[test].max()).sum()


def test_given_splits_are_positions_or_masks():
    data = {"x": [1, 2, 3, 4]}
    for given in ([0, 2], [[0, 2]], np.array([True, False, True, False]), pd.Index([0, 2])):
        assert [(a.tolist(), b.tolist()) for a, b in dv.splits(given).indices(data)] == [([0, 2], [1, 3])]


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: dv.kfold(151), "151 folds for 150 rows"),
        (lambda: dv.kfold(4, groups="Species"), "4 folds for 3 groups"),
        (lambda: dv.kfold(1), "from 2 up"),
        (lambda: dv.holdout(70), "between 0 and 1"),
        (lambda: dv.holdout(0.001), "one side empty"),
        (lambda: dv.bootstrap(10**6), "limit"),
        (lambda: dv.kfold(groups=[1, 2]), "2 labels"),
        (lambda: dv.kfold(seed=-1), "seed"),
        (lambda: dv.splits([1, 150]), "count from 0"),
        (lambda: dv.rolling("Species"), "no order in time"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(dv.DevianceError, match=message):
        make().indices(table("iris"))


def test_pandas_labels_are_never_taken_for_other_positions():
    frame = pd.DataFrame({"site": np.arange(40) // 4})
    shuffled, early = frame.sample(frac=1, random_state=1), frame["site"] < 5
    for resampling in (dv.kfold(2, groups=frame["site"]), dv.splits(early), dv.splits([frame.index[early]] * 2)):
        train, test = resampling.indices(frame)[0]
        assert not set(frame["site"][train]) & set(frame["site"][test])
        with pytest.raises(dv.DevianceError, match="to_numpy"):
            resampling.indices(shuffled)
    with pytest.raises(dv.DevianceError, match="positions or a mask"):
        dv.splits(None)
