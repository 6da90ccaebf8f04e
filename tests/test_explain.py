import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import close, quietly, random_table, refuses

import deviance as dv
from deviance.report.wording import environment

DATA = random_table(300).assign(
    day=pd.date_range("2020-01-01", periods=300, freq="3D"),
    grade=pd.Categorical.from_codes(np.arange(300) % 3, ["c", "b", "a"], ordered=True),
    gappy=lambda data: data.v.mask(data.index % 9 == 0),
    sure=lambda data: (data.event == 1) & (data.v > 1),
)
FIGURES = ["estimate", "lower", "upper"]


def explain(model, *arguments, **options):
    return model.explain(*arguments, **options)


def test_the_credit_applicant_worked_by_hand():
    found = explain(dv.glm("y ~ x1 + x2 + x3 + x5", dv.dataset("german")), 1)
    # R's coefficients, as it prints them.
    close(found.contributions["contribution"], [0.665099, -0.531864, 48 * 0.034342, -0.946961, -22 * 0.012765], 1e-4)
    close(found.contributions["contribution"].sum(), 0.5538676)
    assert "63.5%" in found.sentences[0]


@pytest.mark.parametrize("fitter", [dv.glm, dv.firth])
def test_odds_ratios_follow_the_event_in_the_datas_units(fitter):
    found = explain(fitter("event ~ x + z", DATA, positive=0, prepare=[dv.Scale()]))
    expected = fitter("event ~ x + z", DATA, positive=0).odds_ratios(per={"z": 0.01})
    close(found.table.set_index("column").loc[["x", "z"], FIGURES], expected[1:], 1e-5)
    assert all("odds of event = 0" in each and "probab" not in each for each in found.sentences)


def test_an_interaction_is_told_at_stated_values():
    found = explain(dv.lm("number ~ x * few", DATA).robust("HC1")).table
    assert all(found["at"])
    for _, row in found.query("column == 'x'").iterrows():
        model = dv.lm("number ~ x * few", DATA, baseline=row["at"]).robust("HC1")
        close(row[FIGURES], [model.coef["x"], *model.confint().loc["x"]])


@pytest.mark.parametrize("terms", ["poly(x, 3)", "ns(x, 3) * grade", "x + I(x^2) - 1", "cut(x, 3)", "sqrt(x) + grade"])
def test_stated_values_give_the_difference_of_predictions(terms):
    model = dv.lm(f"number ~ {terms}", DATA)
    for _, row in explain(model).table.iterrows():
        ends = pd.DataFrame({"x": 50.0, "grade": "c"} | row["at"] | {row["column"]: row["change"].split(" - ")})
        close(row["estimate"], -model.predict(ends.astype({"x": float})).diff().iloc[1])


def test_logs_dates_and_offsets():
    model = dv.lm("log10(cost) ~ log(u) + as.numeric(day)", DATA)
    found = explain(model).table.set_index("column")["estimate"]
    close(found[["u", "day"]], 10 ** (model.coef.iloc[1:] * [np.log(2), 365]))
    model = dv.glm("count ~ log(u) + offset(log(u))", DATA, family="poisson")
    close(explain(model).table[FIGURES].iloc[0], 2 ** (1 + np.r_[model.coef.iloc[1], model.confint().iloc[1]]))


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_other_links_give_average_marginal_effects(link):
    model = dv.glm("event ~ x + few + gappy", DATA, family="binomial", link=link, weights="w")
    found = explain(model).table
    close(found.query("column == 'few'")[FIGURES], 100 * model.margins("few")[FIGURES])
    close(found.query("column == 'x'")[FIGURES], 100 * model.margins("x")[FIGURES], 1e-3)


def test_classes_are_set_against_the_reference():
    model = dv.multinom("kind ~ x", DATA, reference="b")
    found = explain(model)
    close(found.table[FIGURES], model.odds_ratios().loc[["a:x", "c:x"]], 1e-5)
    assert "kind = c rather than b" in found.sentences[1]


def test_no_figure_for_an_empty_cell_or_a_separated_term():
    data = DATA.query("not (few == 'mid' and grade == 'c')")
    found = explain(dv.lm("number ~ few * grade", data)).table.query("change == 'mid - low'")
    assert found["estimate"].isna().tolist() == [True, False, False]
    assert "no finite estimate" in explain(quietly(dv.glm, "event ~ x + sure", DATA)).sentences[1]


MODELS = {
    "offset": lambda: dv.glm("count ~ x * few + offset(log(u))", DATA, family="poisson"),
    "gamma": lambda: dv.glm("cost ~ x + factor(w)", DATA, family="gamma"),
    "counts": lambda: dv.glm("cbind(count, w) ~ x", DATA).robust(cluster="many"),
    "empty": lambda: dv.lm("sqrt(cost) ~ 1", DATA),
    "separated": lambda: dv.glm("event ~ x + sure", DATA),
    "selected": lambda: dv.step(dv.lm("log(cost) ~ x + z + v", DATA)),
    "steps": lambda: dv.glm("event ~ gappy + many", DATA, prepare=[dv.Impute(indicator=True), dv.PoolRare()]),
    "components": lambda: dv.lm("v ~ .", DATA[["v", "x", "z"]], prepare=[dv.Scale(), dv.PrincipalComponents(1)]),
    "lasso": lambda: dv.lasso("kind ~ x + z + v + many", DATA, penalty=0.03),
    "tree": lambda: dv.tree("event ~ x + gappy + many", DATA, positive=0, prepare=[dv.Scale()], folds=0),
    "forest": lambda: dv.forest("kind ~ x + gappy + many", DATA, trees=10, seed=1),
    "network": lambda: dv.network("number ~ x + few", DATA, hidden=(2,), decay=0.1, seed=1),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_in_both_languages(name, tmp_path):
    model = quietly(MODELS[name])
    model.save(tmp_path / "m")
    row, is_linear = DATA.iloc[[9]], hasattr(model, "coef")
    found = explain(model, 9)
    expected = model.predict(row, "link" if is_linear else "response").iloc[0]
    sums = found.contributions.drop(columns="value").sum()
    close(sums, expected[sums.index] if len(sums) > 1 else [expected])
    close(found.prediction, model.predict(row).iloc[0])
    for each in (model, dv.load(tmp_path / "m")):
        for given in (None, row.iloc[0].to_dict()):
            english, korean = explain(each, given), explain(each, given, "ko")
            assert len(english.sentences) == len(korean.sentences) > 0
            assert all(re.search("[가-힣]", text) for text in korean.sentences + korean.cautions)
            assert not re.search(r"\b(NA|nan|None|causes?)\b|  ", " ".join(english.sentences).replace(" = NA", ""))


def test_both_languages_have_every_phrase():
    english, korean = (vars(environment().get_template(f"explain/{name}.j2").module) for name in ("en", "ko"))
    assert english.keys() == korean.keys()


def test_many_terms_and_odd_names():
    data = pd.DataFrame(np.random.default_rng(0).standard_normal((400, 200))).add_prefix("{{ 7*7 }}<i>")
    found = explain(dv.lm("y ~ .", data.assign(y=data.iloc[:, 0] + np.sin(np.arange(400)))))
    assert len(found.sentences) == 25 and "168 more" in found.sentences[-1]
    assert "{{ 7*7 }}<i>0 is higher" in found.sentences[0] and "<i>" not in found._repr_html_()


def test_a_tree_speaks_in_the_datas_units():
    data = DATA.assign(y=(DATA.day > "2021-01-01") * 10.0 + (DATA.w > 2))
    found = explain(dv.tree("y ~ as.numeric(day) + w", data, cp=0.001, prepare=[dv.Scale()]), data.w[:100].idxmax())
    assert found.contributions["value"].tolist() == ["", "day < 2021-01-02 12:00:00", "w ≥ 2.5"]


def test_narrow_limits_are_told_apart():
    data = DATA.assign(y=2 * DATA.x + DATA.v / 100)
    lower, upper = map(float, re.findall(r"\+([\d.]+\d)", explain(dv.lm("y ~ x", data)).sentences[0]))
    close([lower, upper], dv.lm("y ~ x", data).confint().loc["x"], 1e-5)


def test_refusals():
    model = dv.lm("number ~ x + gappy", DATA)
    for row, words in ((DATA[:2], "2 rows"), (999, "999"), (0, "gap in gappy"), ({"x": 1}, "gappy")):
        with refuses(words):
            explain(model, row)
    with refuses("language", "ko"):
        explain(model, language="fr")


def test_a_linear_model_is_explained_without_the_tree_code():
    code = "import sys, deviance as dv; model = dv.lm('Sepal.Length ~ .', dv.dataset('iris'))\n"
    code += "model.explain(); model.explain(row=1); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_rows_of_no_weight_are_no_loss():
    weights = (DATA.index % 9 != 1).astype(float)
    assert "left out" not in " ".join(dv.lm("number ~ x", DATA, weights=weights).explain().cautions)
    assert "left out 34 of 300" in " ".join(dv.lm("number ~ gappy", DATA, weights=weights).explain().cautions)


def test_korean_uses_the_terms_of_the_figures_and_the_page():
    source = environment().loader.get_source(environment(), "explain/ko.j2")[0]
    assert not re.search("자료|학습|로버스트|상호작용", source)
