import zipfile
from html import escape

import numpy as np
import pandas as pd
from helpers import close, quietly, random_table, refuses
from python_calamine import CalamineWorkbook

import deviance as dv

DATA = random_table(200)
ODD = ["=1+1", "<b>x</b>", "a|b*c*", r"\input{x}_$%&#", "{{ 7*7 }}", "[가]"]


def odd_table():
    data = DATA.assign(g=pd.Categorical.from_codes(np.arange(200) % 7, ["base", *ODD]))
    return dv.regression_table({ODD[0]: dv.lm("number ~ g + z", data), ODD[1]: dv.glm("event ~ x", data)})


def test_cells_hold_each_models_figures():
    first, second = dv.lm("number ~ x", DATA), dv.lm("number ~ x + few", DATA).robust("HC3")
    result = dv.regression_table(first, second, names=["A", "B"], digits=4)
    close(result.table.query("model == 'B'")[["estimate", "se", "p"]], second.table()[["estimate", "se", "p"]])
    close(result.statistics.loc["aic"], [first.aic, second.aic])
    text = result.to_markdown()
    assert f"| fewmid |  | {second.coef['fewmid']:.4f}" in text
    assert f"| ({first.se['x']:.4f}) | ({second.se['x']:.4f}) |" in text
    assert "Robust standard errors (HC3)" in result.notes[-1] and "Robust" not in result.notes[-2]


def test_ratios_name_the_event():
    model = dv.glm("event ~ x", DATA, positive=0)
    result = dv.regression_table(model, dv.lm("number ~ x", DATA), ratios=True)
    close(result.table[["estimate", "lower", "upper"]][:2], model.odds_ratios())
    assert "The event is 0" in result.notes[1] and "not ratios" in result.notes[2]


def test_unusual_coefficients():
    data = DATA.assign(twice=2 * DATA.x, sure=(DATA.event == 1) & (DATA.v > 1), big=DATA.x * 1e5)
    models = quietly(dv.glm, "event ~ x + twice + sure", data), dv.multinom("kind ~ big", data)
    text = dv.regression_table(*models, dv.lasso("kind ~ x + v", data, penalty=0.1)).to_markdown()
    for words in ("| twice | aliased |", "| sureTRUE | separated |", "(2): b | (2): c | (3): a", "| big |  | 0.000000"):
        assert words in text


def test_names_stay_text(tmp_path):
    result = odd_table()
    assert all(escape(name) in result.to_html() for name in ODD) and "<b>" not in result.to_html()
    assert r"ga\|b\*c\*" in result.to_markdown() and r"\<b\>" in result.to_markdown()
    assert r"g\textbackslash{}input\{x\}\_\$\%\&\#" in result.to_latex()
    result.save(tmp_path / "t.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    sheet = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert sheet[0][1:] == ODD[:2]
    close(sheet[1][1], result.table["estimate"][0], 1e-14)
    result.save(tmp_path / "t.tex")
    assert (tmp_path / "t.tex").read_text(encoding="utf-8") == result.to_latex()


def test_refusals(tmp_path):
    model = dv.lm("number ~ x", DATA)
    with refuses("tree", "no coefficients"):
        dv.regression_table(model, dv.tree("number ~ x", DATA))
    with refuses("2 models"):
        dv.regression_table(model, model, names=["a", "a"])
    with refuses("logit or log"):
        dv.regression_table(model, ratios=True)
    with refuses(".doc", ".xlsx"):
        dv.regression_table(model).save(tmp_path / "t.doc")
