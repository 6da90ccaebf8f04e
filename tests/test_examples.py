"""The examples reach the figures that the R tutorials print, and every call in the table for R users runs."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quietly

import deviance as dv

ROOT = Path(__file__).parents[1]

# As the tutorials print them, or where they are mistaken or stop short of the optimum, as R gives them.
FIGURES = {
    "linear_regression": [
        "62.4054 70.0710 0.891 0.3991",
        "R-squared: 0.9824, Adjusted R-squared: 0.9736",
        "111.5 on 4 and 8 DF, p-value: 4.756e-07",
        "x2 0.4161 0.1856 2.242 0.051687",
        "52.57735 2.28617 23.00 5.46e-10",
        "x1 1.46831 0.12130 12.11 2.69e-07",
        "+ x1 1 809.10 74.76 28.742",
        "AIC=24.97 y ~ x4 + x1 + x2",
        "x4 282.5",
        "3.06 on one left out",
    ],
    "odds_and_networks": [
        "odds of 3,",
        "Sepal.Length 5.140 1.007 5.107 3.28e-07",
        "64.211 on 98",
        "170.77",
        "mpg 0.6809 0.2524 2.698",
        "mpg 1.98",
        "am 0.05",
        "+0.4049 in log-odds",
        "-0.6468 in log-odds",
        "regression (Intercept) -27.831 Sepal.Length 5.140",
    ],
    "credit_scoring": [
        "AIC=1223.73 y ~ 1",
        "AIC=1039.27 y ~ x1 + x2 + x3 + x5",
        "(Intercept) 0.665099 0.476319",
        "x2 0.034342 0.006329 5.426",
        "F = 17.2025 on 9 and 990",
        "Log-odds 0.5538676, so a probability of 0.63503244",
        "0.644729 0.474759",
        "200.5529",
        "152.8214",
        "0 629 177 1 71 123",
        "Kappa: 0.3432",
        "Balanced accuracy 0.6543; area under the ROC curve 0.7718",
    ],
    "multinomial": [
        "Democrat:Income -1.655e-02 2.776e-03 -5.960 2.51e-09",
        "1969.4 on 1876",
        "Democrat:(Intercept) 3.4199",
        "low 0.4170 0.2853 0.2977",
        "100 0.2292 0.3747 0.3961",
        "'WinF': 48, 'WinNF': 54, 'Veh': 10, 'Con': 11, 'Tabl': 5, 'Head': 21",
        "Deviance 139.9726; 32 of 50",
    ],
    "preparation_and_evaluation": [
        "Sepal.Length 150 0 35 5.843",
        "-0.8977 1.0156",
        "Comp.2 0.9560 0.91403 0.2285 0.9581",
        "median [4.4 4.4 4.4 4.4 5.8 4.4 5.8 5.8]",
        "knn [1.452 1.54 1.457 1.484 5.463 1.476 5.891 7.077]",
        "['leaf.mild', 'mycelium', 'sclerotia']",
        "['D.Circ', 'Elong', 'Sc.Var.Maxis', 'Scat.Ra', 'Pr.Axis.Rect', 'Circ']",
        "Sc.Var.maxis 0.4922 Scat.Ra 0.4654",
        "identifier: Id.",
        "Cell.size 228.2",
        "0 3 2 1 1 6",
        "ppv 0.6 npv 0.8571",
        "92 90 14 105 85 95 128 56 121 112 144 5 65 146 4",
    ],
}


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_an_example_reaches_its_tutorials_figures(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "out"])
    quietly(runpy.run_path, str(script))
    printed = " ".join(capsys.readouterr().out.split())
    assert [figure for figure in FIGURES[script.stem] if figure not in printed] == []
    assert [path.name for path in tmp_path.iterdir()] == ["out"] and any((tmp_path / "out").iterdir())
    if script.stem == "multinomial":  # nnet's mean over 100 hold-outs is 0.609, with a standard error of 0.006
        assert abs(float(re.search(r"apparent accuracy (\S+)", printed)[1]) - 0.609) < 0.025
    if script.stem == "preparation_and_evaluation":
        before, within = map(float, re.findall(r"the folds: (\S+)", printed))
        assert before > 0.7 and abs(within - 0.5) < 0.1


def test_every_call_in_the_table_for_r_users_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 120))
    d = pd.DataFrame({"x": x, "z": z, "g": list("abc") * 40, "n": random.poisson(3, 120), "site": np.arange(120) // 3})
    d["y"] = (2 * x + random.logistic(size=120) > 0).astype(int)
    d.to_csv("d.csv", index=False)
    m = dv.glm("y ~ x + g", d)
    names = {"dv": dv, "d": d, "new": d[:60], "m": m, "t": dv.tree("y ~ .", d), "p": m.predict(d)}
    page = (ROOT / "docs" / "coming-from-r.md").read_text(encoding="utf-8")
    cells = re.findall(r"^\| `.* \| (.*) \|$", page, re.MULTILINE)
    calls = [call for cell in cells for call in re.findall("`(.*?)`", cell)]
    assert len(calls) > 80
    for call in calls:
        eval(call, names)
    assert all((ROOT / "docs" / link).exists() for link in re.findall(r"\]\((.*?)\)", page))
