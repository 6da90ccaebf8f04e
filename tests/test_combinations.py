"""Every kind of model with every feature. Each pair passes its check, or is in REFUSED with the words of its reason."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from itertools import combinations
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import close, random_table, refuses
from reports import Report

import deviance as dv

NAMES = {"x": "나이", "z": "소득", "v": "잡음", "few": "지역", "u": "기간", "w": "가중"}
RESPONSES = {"number": "점수", "cost": "비용", "event": "연체", "count": "건수", "kind": "등급"}
LEVELS = {
    "지역": {"low": "서울", "mid": "부산", "high": "제주"},
    "연체": {0: "아니오", 1: "예"},
    "등급": {"a": "가", "b": "나", "c": "다"},
}
TERMS = ["나이", "소득", "잡음", "지역"]


def korean_table(size, seed):
    frame = random_table(size, seed).rename(columns=NAMES | RESPONSES).drop(columns="many")
    return frame.assign(**{name: frame[name].astype(object).map(levels) for name, levels in LEVELS.items()})


ROWS, NEW = korean_table(150, 1), korean_table(20, 2)
FOLDS = dv.kfold(3, seed=1, stratify=False)


@dataclass(frozen=True)
class Kind:
    fitter: str
    response: str
    options: dict = field(default_factory=dict)

    def fit(self, data=ROWS, terms=TERMS, **options):
        formula = f"{self.response} ~ {' + '.join(terms) or 1}"
        return getattr(dv, self.fitter)(formula, data, **self.options | options)


TREE = {"folds": 0, "minsplit": 2, "minbucket": 1, "maxdepth": 2}  # least sizes count rows, whatever their weights
FOREST = {"trees": 10, "seed": 1}
NETWORK = {"hidden": 2, "decay": 2.0, "epochs": 25, "restarts": 1, "seed": 1}
KINDS = {
    "lm": Kind("lm", "점수"),
    "binomial": Kind("glm", "연체", {"family": "binomial"}),
    "poisson": Kind("glm", "건수", {"family": "poisson"}),
    "gamma": Kind("glm", "비용", {"family": "gamma", "link": "log"}),
    "quasipoisson": Kind("glm", "건수", {"family": "quasipoisson"}),
    "multinom": Kind("multinom", "등급"),
    "firth_2": Kind("firth", "연체"),
    "firth_3": Kind("firth", "등급"),
    "lasso": Kind("lasso", "연체", {"penalty": 0.02}),
    "ridge": Kind("ridge", "점수", {"penalty": 0.2}),
    "tree_numbers": Kind("tree", "점수", TREE),
    "tree_classes": Kind("tree", "등급", TREE),
    "forest_numbers": Kind("forest", "점수", FOREST),
    "forest_classes": Kind("forest", "연체", FOREST),
    "network_numbers": Kind("network", "점수", NETWORK),
    "network_classes": Kind("network", "등급", NETWORK),
}
TREES = [name for name, kind in KINDS.items() if kind.fitter in ("tree", "forest")]
NETWORKS = ["network_numbers", "network_classes"]
NO_LIKELIHOOD = ["lasso", "ridge", *TREES, *NETWORKS]

REFUSED = {
    **{("offset", name): "no linear predictor" for name in TREES},
    **{("offset", name): "unclear which class" for name in ("multinom", "firth_3", "network_classes")},
    **{("step", name): "no likelihood" for name in NO_LIKELIHOOD},
    ("best_subsets", "quasipoisson"): "no likelihood",
    **{("to_sql", name): "linear predictor" for name in TREES + NETWORKS},
}
# best_subsets takes a family and no model, so there is no way to ask it for these.
UNASKABLE = [("best_subsets", name) for name in ("firth_2", "firth_3", *NO_LIKELIHOOD)]


def same(first, second, rtol=1e-6):
    close(first.predict(NEW), second.predict(NEW), rtol, 1e-8)


def loss(model, rows):
    """The Brier score, or the root mean squared error."""
    predicted = model.predict(rows)
    actual = rows[model.formula.partition(" ~")[0]]
    if not model.classes:
        return np.sqrt(((actual - predicted) ** 2).mean())
    if model.event is not None:
        return (((actual == model.event) - predicted) ** 2).mean()
    return sum(((actual == each) - predicted[each]) ** 2 for each in model.classes).mean()


def losses_by_hand(fit):
    return [loss(fit(ROWS.iloc[train]), ROWS.iloc[test]) for train, test in FOLDS.indices(ROWS)]


def metric(model):
    return "brier" if model.classes else "rmse"


def weights(kind, folder):
    """Whole numbers repeat rows. A forest draws at random, so there only 0 and 1 have an exact meaning."""
    rows = ROWS.assign(가중=(ROWS["가중"] > 1).astype(int) if kind.fitter == "forest" else ROWS["가중"] - 1)
    same(kind.fit(rows, weights="가중"), kind.fit(rows.loc[rows.index.repeat(rows["가중"])]))


def offset(kind, folder):
    """It shifts the link by its own value, and a constant one is absorbed by the intercept."""
    model = kind.fit(terms=[*TERMS, "offset(log(기간))"])
    shift = model.predict(NEW.assign(기간=NEW["기간"] * np.e), "link") - model.predict(NEW, "link")
    close(shift, np.ones(shift.shape))
    constant = kind.fit(ROWS.assign(기간=2.0), [*TERMS, "offset(log(기간))"])
    close(constant.predict(NEW.assign(기간=2.0)), kind.fit().predict(NEW), 1e-5)


def with_gaps(rows, *names):
    return rows.assign(**{name: rows[name].mask(rows.index % 17 == at) for at, name in enumerate(names)})


def gaps(kind, folder):
    """Rows with gaps are as good as absent, but trees keep those that have a response."""
    rows, keeps = with_gaps(ROWS, kind.response, "나이", "지역"), kind.fitter in ("tree", "forest")
    model, complete = kind.fit(rows), rows.dropna(subset=[kind.response] if keeps else None)
    assert model.n == len(complete)
    same(model, kind.fit(complete))
    missing = pd.DataFrame(model.predict(rows)).isna().any(axis=1)
    assert missing.tolist() == (rows[TERMS].isna().any(axis=1) & (not keeps)).tolist()


def preparation(kind, folder):
    rows, new = (with_gaps(each, "나이", "지역") for each in (ROWS, NEW))
    fills, numbers = {"나이": rows["나이"].median(), "지역": rows["지역"].mode()[0]}, TERMS[:3]
    filled = rows.fillna(fills)

    def by_hand(table):
        table = table.fillna(fills)
        return table.assign(**((table[numbers] - filled[numbers].mean()) / filled[numbers].std()))

    model = kind.fit(rows, prepare=[dv.Impute(), dv.Scale()])
    close(model.predict(new), kind.fit(by_hand(rows)).predict(by_hand(new)), atol=1e-8)


def step(kind, folder):
    """It ends at the plain fit of its terms, from which no term can be dropped with gain."""
    by_p = kind.fitter == "firth" or kind.options.get("family") == "quasipoisson"
    model = dv.step(kind.fit(), criterion="p" if by_p else "aic")
    same(model, kind.fit(terms=model.terms))
    assert model.terms
    if by_p:
        assert dv.drop1(model)["p"].max() <= 0.1
    else:
        assert all(kind.fit(terms=fewer).aic > model.aic for fewer in combinations(model.terms, len(model.terms) - 1))


def best_subsets(kind, folder):
    family = {"lm": "gaussian", "multinom": "multinomial"}.get(kind.fitter)
    found = dv.best_subsets(f"{kind.response} ~ {' + '.join(TERMS)}", ROWS, **{"family": family} | kind.options)
    every = [kind.fit(terms=terms) for size in range(len(TERMS) + 1) for terms in combinations(TERMS, size)]
    same(found.best("aic"), min(every, key=lambda model: model.aic))


def tune(kind, folder):
    choices = [TERMS[2:3], TERMS[:2]]
    model = dv.tune(kind.fit(), {"formula": ["~ " + " + ".join(terms) for terms in choices]}, FOLDS)
    expected = [np.mean(losses_by_hand(lambda rows, terms=terms: kind.fit(rows, terms))) for terms in choices]
    close(model.tuning[metric(model)], expected)
    same(model, kind.fit(terms=choices[np.argmin(expected)]))


def update(kind, folder):
    same(kind.fit().update("~ . - 잡음 + 기간"), kind.fit(terms=["나이", "소득", "지역", "기간"]))


def validation(kind, folder):
    model = kind.fit()
    close(dv.validate(model, FOLDS).scores[metric(model)], losses_by_hand(kind.fit))


def everything(kind):
    return kind.fit(with_gaps(ROWS, "나이", "지역"), weights="가중", prepare=[dv.Impute(), dv.Scale()])


def saving(kind, folder):
    model = everything(kind)
    model.save(folder / "모형.model")
    loaded = dv.load(folder / "모형.model")
    same(loaded, model, 0)
    same(loaded.refit(ROWS[:100]), model.refit(ROWS[:100]), 0)
    assert repr(loaded) == repr(model)


def to_sql(kind, folder):
    model, new = everything(kind), with_gaps(NEW, "나이", "지역")
    query, expected = model.to_sql("sqlite", "고객"), pd.DataFrame(model.predict(new))
    with closing(sqlite3.connect(":memory:")) as connection:
        new.to_sql("고객", connection, index=False)
        found = pd.read_sql(query, connection)
    close(found[[f"p_{each}" for each in expected] if model.classes else ["predicted"]], expected, 1e-9)


def plots(kind, folder):
    """The curve is the model's own prediction, of the first class if there are several."""
    model = kind.fit(with_gaps(ROWS, "나이"), ["나이"], weights="가중", prepare=[dv.Impute(), dv.Scale()])
    x, y = model.plot("effects", "ko").axes[0].lines[0].get_xydata().T
    assert len(x) > 5
    close(y, pd.DataFrame(model.predict({"나이": x})).iloc[:, 0])


def explain(kind, folder):
    model = everything(kind)
    found = model.explain(NEW[:1], "ko")
    close(found.prediction, model.predict(NEW).iloc[0])
    assert kind.response in found.heading
    assert any(name in sentence for name in TERMS for sentence in found.sentences)


def report(kind, folder):
    """Every section is made, and the page gives the score of refitting by hand. Figures have their own tests."""
    model = kind.fit(terms=TERMS[:1])
    with mock.patch("deviance.report.page.subject.Subject.drawn", return_value=[]):
        page = Report.of(model, folder, language="ko", resampling=FOLDS)
    score = np.mean(losses_by_hand(lambda rows: kind.fit(rows, TERMS[:1])))
    assert not page.failures
    assert (f"{score:.3f}" if model.classes else f"{score:#.4g}") in page.section("performance")


FEATURES = [weights, offset, gaps, preparation, step, best_subsets, tune, update, validation, saving, to_sql]
FEATURES += [plots, explain, report]
PAIRS = [(feature, name) for feature in FEATURES for name in KINDS if (feature.__name__, name) not in UNASKABLE]


@pytest.mark.parametrize(("feature", "name"), PAIRS)
def test_each_kind_with_each_feature(feature, name, tmp_path):
    if reason := REFUSED.get((feature.__name__, name)):
        with refuses(reason):
            feature(KINDS[name], tmp_path)
    else:
        feature(KINDS[name], tmp_path)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_tuning_comparing_and_validating_pool_tiny_test_sets_alike(metric):
    rows, one_by_one = ROWS[:12], dv.kfold(12)
    model = dv.lm("점수 ~ 나이", rows, weights="가중")
    errors = (model.residuals() / (1 - model.influence()["leverage"])).abs()
    power = {"rmse": 2, "mae": 1}[metric]
    expected = np.average(errors**power, weights=rows["가중"]) ** (1 / power)
    close(dv.validate(model, one_by_one).summary()["validated"][metric], expected)
    close(dv.compare({"가": model, "나": model}, one_by_one).summary()[metric], [expected] * 2)
    close(dv.tune(model, {"formula": ["~ 나이"]}, one_by_one, metric=metric).tuning[metric], [expected])


@pytest.mark.parametrize("prepare", [[], [dv.Impute(), dv.Scale()]])
@pytest.mark.parametrize("change", ["~ . - 나이", "~ . + log(기간)", "~ . + log(나이)", "~ . + 나이:소득"])
def test_an_update_after_a_search_is_what_refitting_repeats(prepare, change):
    rows = with_gaps(ROWS, "나이", "기간", "잡음")
    model = dv.step(KINDS["lm"].fit(rows, prepare=prepare)).update(change)
    same(model, model.refit(rows), 1e-12)


def test_an_update_does_not_search_again():
    model = dv.step(KINDS["lm"].fit(prepare=[dv.Scale()]))
    with mock.patch("deviance.selection.stepwise.Walk", side_effect=AssertionError):
        assert model.update("~ . - 나이").terms == [term for term in model.terms if term != "나이"]


def test_paired_differences_of_tiny_test_sets_are_of_the_pooled_scores():
    models = {name: dv.lm(f"점수 ~ {name}", ROWS[:12], weights="가중") for name in TERMS[:2]}
    errors = [model.residuals() / (1 - model.influence()["leverage"]) for model in models.values()]
    first, second = (np.average(each**2, weights=ROWS["가중"][:12]) ** 0.5 for each in errors)
    close(dv.compare(models, dv.kfold(12)).differences(against="나이")["difference"], [second - first])
