import re
import sqlite3
import string
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import close, quietly, random_table, refuses, table
from matplotlib.text import Text
from reports import Report

import deviance as dv
from deviance.cli.main import main
from deviance.report.page import plan
from deviance.report.page.blocks import Picture
from deviance.report.page.subject import Subject, words

ROWS = random_table(150)
GAPPY = ROWS.assign(x=ROWS["x"].mask(ROWS.index % 10 == 0))
WEIGHTS, FOLDS, SITES = ROWS["w"].to_numpy(), np.arange(150) % 3, np.arange(150) % 10
THREE = dv.kfold(3)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of a report's time."""
    monkeypatch.setattr(Subject, "drawn", lambda *_: ())


@pytest.fixture
def drawn(monkeypatch):
    """Every text in the figures, which the page holds only as outlines."""
    texts, picture = [], Picture.of

    def recorded(figure, is_panel):
        texts.extend(each.get_text() for each in figure.findobj(Text))
        return picture(figure, is_panel)

    monkeypatch.setattr(Picture, "of", recorded)
    return texts


def run(*arguments):
    return CliRunner().invoke(main, ["report", *map(str, arguments)], catch_exceptions=False)


def tuned():
    model = dv.glm(
        "event ~ .", GAPPY[["event", "x", "z", "many"]], prepare=[dv.Impute(), dv.PoolRare(0.1), dv.KeepBest(2)]
    )
    return dv.tune(model.with_threshold(0.4), {"KeepBest.k": [1, 3]}, dv.holdout(0.6, 2, seed=dv.RSeed(3)), metric="f1")


MODELS = {
    "lm": lambda: dv.lm("number ~ x * few", ROWS, weights=WEIGHTS, baseline={"few": "mid"}).robust(cluster=SITES),
    "poisson": lambda: dv.glm("count ~ x + offset(log(u))", ROWS, family="poisson", weights="w").robust("HC1"),
    "quasi": lambda: dv.step(dv.glm("count ~ x + v", ROWS, family="quasipoisson"), criterion="p", stay=0.2),
    "gamma": lambda: dv.glm(
        "cost ~ .", ROWS[["cost", "x", "z", "v"]], family="gamma", link="log", prepare=[dv.PrincipalComponents(2)]
    ),
    "counts": lambda: dv.glm("cbind(count, w) ~ x", ROWS, family="binomial", link="probit"),
    "multinom": lambda: dv.multinom("kind ~ x + z", ROWS, reference="b"),
    "firth": lambda: dv.firth("event ~ x + few", ROWS, positive=0).with_threshold(0.3),
    "updated": lambda: dv.step(dv.lm("cost ~ v", ROWS), ("~ v", "~ x + z + u + v"), criterion="bic").update(
        "log(.) ~ . + few"
    ),
    "subsets": lambda: dv.best_subsets("number ~ x + z + u + v", ROWS, force="v", max_size=2).best("cp"),
    "net": lambda: dv.elastic_net(
        "number ~ x + z + many", ROWS, alpha=0.5, folds=FOLDS, rule="min", penalty_factor={"x": 0}
    ),
    "tree": lambda: dv.tree("event ~ x + z + few", GAPPY, minsplit=10, folds=3, seed=4).prune(0.02),
    "forest": lambda: dv.forest("kind ~ x + z", ROWS, trees=5, seed=2),
    "network": lambda: dv.network("number ~ x + z", ROWS, hidden=2, decay=0.1, restarts=1, epochs=20, seed=5),
    "tuned": tuned,
    "empty": lambda: dv.lm("number ~ 1", ROWS),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_model_has_a_whole_report_whose_code_makes_it_again(name, tmp_path, request):
    if name not in ("multinom", "net", "tree", "network"):  # whose figures no other test draws
        request.getfixturevalue("no_figures")
    model = MODELS[name]()
    report = Report.of(model, tmp_path, language="ko" if len(name) % 2 else "en", resampling=THREE)
    assert report.failures == []
    columns = {"gamma": ["cost", "x", "z", "v"], "tuned": ["event", "x", "z", "many"]}.get(name, slice(None))
    data = (GAPPY if name in ("tree", "tuned") else ROWS).loc[:, columns]
    names = {"data": data, "weights": WEIGHTS, "folds": FOLDS, "clusters": SITES, "print": str}
    exec(report.code, names)
    assert str(names["model"]) == str(model)
    close(names["model"].predict(data), model.predict(data), rtol=1e-12)
    for score in names["validation"].summary()["validated"].filter(["auc", "r_squared"]):
        assert f" {score:z.3f} " in report.section("performance")


def test_the_german_credit_report_from_the_command(tmp_path):
    assert run("example:german", "y ~ .", "--step", "-o", tmp_path / "r.html").exit_code == 0
    report = Report(tmp_path / "r.html")
    order = ["conclusions", "cautions", "data", "selection", "estimates", "diagnostics", "performance", "effects"]
    assert report.all('<section id="(.*?)"') == [*order, "reproduce"]
    assert report.failures == [] and len(report.figures) >= 8 and report.path.stat().st_size < 2e6
    assert "1019.3" in report.section("estimates") and "1039.3" in report.section("estimates")  # R's deviance and AIC
    assert "optimistic" in report.section("cautions") and "10-fold cross-validation" in report.section("conclusions")
    assert "Not in the model: x4, x6" in report.section("data")
    exec(report.code, names := {"print": str})
    assert names["model"].terms == ["x1", "x2", "x3", "x5"]


def test_no_row_label_or_identifier_is_on_the_page(tmp_path, drawn):
    rows = ROWS[["number", "x"]].assign(name=[f"Person{k}" for k in range(150)], key=np.arange(150) + 987_650_000)
    rows.index, rows.iloc[41, :2] = [f"Label{k}" for k in range(150)], (90, 900)
    report = Report.of(dv.lm("number ~ .", rows), tmp_path, resampling=dv.kfold(3, groups=rows["name"]))
    assert report.failures == [] and not re.search("Person|Label|987,?65", report.prose + str(drawn))
    assert "(index 42)" in report.section("cautions") and "42" in drawn


@pytest.mark.parametrize("fitter", [dv.glm, dv.tree])
def test_an_identifier_that_the_formula_names_stays_out_too(fitter, tmp_path, drawn):
    rows = ROWS.head(40).assign(name=[f"Person{k}" for k in range(40)])
    report = Report.of(quietly(fitter, "event ~ x + name", rows), tmp_path, resampling=THREE)
    assert "Person" not in report.prose + str(drawn) and "look like identifiers" in report.section("estimates")
    assert "No held-out row could be scored" in report.section("performance") and report.code


@pytest.mark.usefixtures("no_figures")
class TestWords:
    def test_a_database_address_and_query_stay_out(self, tmp_path):
        with closing(sqlite3.connect(tmp_path / "hidden.db")) as database:
            ROWS.to_sql("people", database)
        source, query = f"sqlite:///{tmp_path}/hidden.db", "select * from people where few <> 'hidden'"
        assert run(source, "number ~ x", "--query", query, "-o", tmp_path / "r.html", "--folds", 2).exit_code == 0
        report = Report(tmp_path / "r.html")
        exec(report.code, names := {"source": source, "query": query, "print": str})
        assert "hidden" not in report.source and names["model"].n == 150

    def test_grave_matters_are_worded_in_korean(self, tmp_path):
        rows = GAPPY.assign(sure=ROWS["event"] * (ROWS["z"] > 0), twice=2 * ROWS["v"], u=ROWS["u"].mask(ROWS.index < 7))
        model = quietly(dv.glm, "event ~ x + u + sure + v + twice", rows, prepare=[dv.Impute(columns=["x"])])
        cautions = Report.of(model, tmp_path, language="ko", resampling=THREE).section("cautions")
        assert all(word in cautions for word in ("심각", "분리", "sure", "twice", "대체", "u (7)"))
        assert not re.search("[a-z]+ [a-z]+ [a-z]+", cautions)

    def test_failed_checks_are_worded_in_korean_and_so_are_notes(self, tmp_path):
        rows = ROWS.assign(y=np.exp(ROWS["x"] / 5), near=ROWS["x"] + ROWS["v"], few=ROWS["few"].cat.as_ordered())
        rows = rows[["y", "x", "near", "few"]].assign(blank=["", "a"] * 75, name=[f"n{k}" for k in range(150)])
        model = dv.lm("y ~ .", rows)
        report = Report.of(model, tmp_path, language="ko", resampling=THREE)
        cautions = report.section("cautions")
        assert all(
            word in cautions for word in ("선형성: 잔차가", "정규성:", "다중공선성:", "순서형", "식별자", "빈 문자열")
        )
        assert not re.search("[a-z]+ [a-z]+", report.section("diagnostics") + cautions)

    def test_a_model_without_its_rows_says_what_is_missing(self, tmp_path):
        dv.glm("y ~ x1 + x2 + x3 + x5", table("german")).save(tmp_path / "m")
        report = Report.of(dv.load(tmp_path / "m"), tmp_path)
        assert len(report.failures) == 4 and all("load(path, data=)" in each for each in report.failures)
        assert "1039.3" in report.section("estimates") and "odds" in report.section("conclusions")

    def test_hundreds_of_levels_give_a_selection_with_the_strongest(self, tmp_path):
        random = np.random.default_rng(1)
        group = np.arange(1500) % 300
        rows = {"g": [f"g{k:03}" for k in group], "y": 9.0 * (group == 287) + random.standard_normal(1500)}
        estimates = Report.of(dv.lm("y ~ g", rows), tmp_path, resampling=dv.holdout()).section("estimates")
        assert "gg287" in estimates and "60 of 300" in estimates and estimates.count("gg") <= 60

    @pytest.mark.parametrize("resampling", [dv.bootstrap(3, seed=2), dv.rolling("u", 2), dv.splits(ROWS["v"] > -1)])
    def test_any_resampling_is_used_and_reproduced(self, resampling, tmp_path):
        model = dv.glm("event ~ x + z", ROWS)
        report = Report.of(model, tmp_path, resampling=resampling)
        exec(report.code, names := {"data": ROWS, "training_rows": ROWS["v"] > -1, "print": str})
        expected = dv.validate(model, resampling).summary()
        assert report.failures == [] and names["validation"].summary().equals(expected)
        assert f"AUC {expected['validated']['auc']:.3f} " in report.section("conclusions")

    def test_the_code_reads_a_file_as_the_command_did(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        ROWS.to_csv(data := tmp_path / "자료.csv", index=False)
        assert run(data, "number ~ few", "--levels", "few=mid,low,high", "--groups", "many", "-o", "r").exit_code == 0
        report = Report(tmp_path / "r")
        exec(report.code, names := {"print": str})
        assert list(names["model"].coef.index) == ["(Intercept)", "fewlow", "fewhigh"]
        assert "keeping many together" in report.section("conclusions") and tmp_path.name not in report.source

    def test_a_useless_model_is_called_so(self, tmp_path):
        assert "Serious On held-out rows" in Report.of(dv.lm("v ~ u + many", ROWS), tmp_path).section("cautions")


def test_both_languages_take_the_same_values():
    def fields(text):
        return {name for _, name, _, _ in string.Formatter().parse(text) if name}

    assert all(fields(each["ko"]) == fields(each.get("en", each["ko"])) for each in words().values())


def test_validation_suits_the_table_and_the_model():
    assert repr(plan.resampling_for(dv.lm("y ~ .", table("cement").head(8))._fit)) == "8-fold cross-validation"
    clustered = dv.lm("number ~ x", ROWS).robust(cluster="many")
    assert repr(plan.resampling_for(clustered._fit)) == "10-fold cross-validation, keeping many together"
    large = pd.concat([ROWS[["number", "x"]]] * 700)
    assert repr(plan.resampling_for(dv.lm("number ~ x", large)._fit)) == "1 hold-out with 70% for training"


def test_nothing_but_a_page_is_replaced(tmp_path):
    model, data = dv.lm("number ~ x", ROWS), tmp_path / "rows.csv"
    ROWS.to_csv(data, index=False)
    (tmp_path / "link.html").symlink_to(data)
    before = data.read_bytes()
    with refuses("rows.csv", "not a page"):
        model.report(data)
    result = run(data, "number ~ x", "-o", tmp_path / "link.html")
    assert result.exit_code == 2 and "would replace the data" in result.stderr
    with refuses("folder does not exist"):
        model.report(tmp_path / "no" / "r.html")
    for options in ({"language": "fr"}, {"resampling": 10}, {"title": 3}):
        with refuses(*options):
            model.report(tmp_path / "r.html", **options)
    assert data.read_bytes() == before and len(list(tmp_path.iterdir())) == 2


def test_a_table_of_counts_is_reported_by_case(tmp_path, no_figures):
    cells = pd.MultiIndex.from_product([list("abc"), ["f", "m"], ["no", "yes"]], names=["deck", "sex", "lived"])
    data = cells.to_frame(index=False).assign(Freq=[10, 40, 30, 20, 0, 0, 50, 10, 0, 15, 20, 5])
    model = dv.glm("lived ~ deck + sex", data, weights="Freq")
    page = Report.of(model, tmp_path)
    assert not page.failures
    assert "no (55.0%), yes (45.0%)" in page.section("data") and "200 cases" in page.section("data")
    assert "Rows in the table: 12." in page.section("data")
    assert not re.search("left out|no weight|Influential rows:", page.prose)
    exec(page.code, names := {"data": data})
    assert f"AUC {names['validation'].summary()['validated']['auc']:.3f}" in page.section("performance")
    assert "사례 단위" in Report.of(model, tmp_path, language="ko").section("performance")


def test_pooled_scores_are_not_called_a_mean(tmp_path, no_figures):
    text = Report.of(dv.lm("number ~ x", ROWS[:30]), tmp_path).section("performance")
    assert "pooled" in text and "their mean" not in text


def test_leaves_are_in_the_units_of_the_data(tmp_path, no_figures):
    model = dv.tree("Species ~ Petal.Length", dv.dataset("iris"), folds=0, prepare=[dv.Scale()])
    text = Report.of(model, tmp_path, resampling=THREE).section("estimates")
    assert "Petal.Length < 2.45 50 setosa" in text and "2.45 ≤ Petal.Length < 4.75 45 versicolor" in text
