"""Fits the models in cases.py here and in R, and prints the largest disagreement of each.

    python tools/against_r/run.py [WORD ...]

Words keep the cases whose data set's name has one of them. R is `Rscript` on the path, or `RSCRIPT`; it needs car,
glmnet, jsonlite, logistf, nnet, rpart and sandwich. The exit status is 1 if any case disagrees.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from cases import CASES

import deviance as dv

TOLERANCE = 1e-6
ROUGH = 1e-3  # for R's interpolated profile limits, and for nnet, whose optimiser stops early


def column_type(column):
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {"kind": "ordered" if column.cat.ordered else "factor", "levels": list(map(str, column.cat.categories))}
    kinds = {"boolean": "logical", "datetime64": "date", "string": "text"}
    return {"kind": kinds.get(pd.api.types.infer_dtype(column), "number")}


def answers_of_r(cases, tables):
    with tempfile.TemporaryDirectory() as name:
        folder, specs = Path(name), []
        for number, (case, table) in enumerate(zip(cases, tables, strict=True)):
            table.to_csv(folder / f"{number}.csv", index=False, na_rep="<gap>")
            types = {name: column_type(column) for name, column in table.items()}
            specs.append(asdict(case) | {"prepare": None, "file": f"{number}.csv", "types": types})
        (folder / "cases.json").write_text(json.dumps(specs))
        subprocess.run([os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("answers.R"), name], check=True)
        return [json.loads((folder / f"{spec['file']}.json").read_text("utf-8")) for spec in specs]


def fitted(case, table):
    given = {"family": case.family, "link": case.link, "weights": case.weights}
    options = {name: value for name, value in given.items() if value is not None}
    return getattr(dv, case.fitter)(case.formula, table, **options, **case.options)


def our_answers(case, table):
    """A function for each answer that R may give."""
    model = fitted(case, table)
    return {
        "names": lambda: list(model.coef.index),
        "separated": lambda: model.coef.index.isin(model.separated),
        "estimate": lambda: model.coef,
        "se": lambda: model.se,
        "p": lambda: model.table()["p"],
        "deviance": lambda: model.deviance,
        "aic": lambda: np.nan if str(case.family).startswith("quasi") else model.aic,
        "n": lambda: model.n,
        "predictions": lambda: model.predict(table, unseen="missing"),
        "pruning": lambda: model.cptable[["cp", "nsplit", "rel_error"]],
        "confint.limits": lambda: model.confint(),
        "anova.df": lambda: dv.anova(model).query("df != 0")["df"],  # R lists aliased terms only for a glm
        "anova.p": lambda: dv.anova(model).query("df != 0")["p"],
        "drop1.df": lambda: dv.drop1(model)["df"],
        "drop1.p": lambda: dv.drop1(model)["p"],
        "step.deviance": lambda: dv.step(model).deviance,
        "vif.factors": lambda: model.vif(),
        "robust.hc0": lambda: model.robust("HC0").se[model.se.notna()],
        "robust.hc3": lambda: model.robust("HC3").se[model.se.notna()],
        "cluster.default": lambda: model.robust(cluster=case.cluster).se[model.se.notna()],
        "cluster.hc1": lambda: model.robust("HC1", cluster=case.cluster).se[model.se.notna()],
        "influence.leverage": lambda: model.influence()["leverage"],
        "influence.studentised": lambda: model.influence()["studentised"],
        "influence.cooks_distance": lambda: model.influence()["cooks_distance"],
        "interval.se": lambda: model.predict(table, interval="confidence")["se"],
    }


def numbers(values):
    """R's JSON has NA, NaN and Inf as text."""
    return np.array([np.nan if value == "NA" else float(value) for value in np.ravel(np.array(values, object))])


def distance(name, ours, theirs):
    """The largest relative difference; infinite if the shapes or the gaps differ."""
    if ours.shape != theirs.shape or (np.isnan(ours) != np.isnan(theirs)).any():
        return np.inf
    ours, theirs = ours[~np.isnan(ours)], theirs[~np.isnan(ours)]
    if name.rpartition(".")[2] == "p":  # by their logarithms, so that the tiny ones count
        ours, theirs = (1 - np.log(np.maximum(p, 1e-300)) for p in (ours, theirs))
    floor = np.abs(theirs).mean() / 100 if theirs.any() else 1  # since what should be 0 is rounding
    return float((np.abs(ours - theirs) / np.maximum(np.abs(theirs), floor)).max(initial=0))


def distances(case, table, answers):
    ours, finite = our_answers(case, table), ~np.array(answers.get("separated", False))
    for name, theirs in answers.items():
        if name == "names":
            yield name, 0.0 if ours[name]() == theirs else np.inf
            continue
        pair = numbers(ours[name]()), numbers(theirs)
        if name in ("estimate", "se", "p") and not finite.all():  # R's others are only where it happened to stop
            pair = [values[finite] for values in pair]
        yield name, distance(name, *pair)


def tolerance(case, name):
    return ROUGH if case.fitter == "multinom" or (case.fitter, name) == ("glm", "confint.limits") else TOLERANCE


def verdict(case, table, answers):
    """Whether the case agrees, and a few words on it."""
    if "error" in answers:
        return False, f"R failed: {answers['error'][0]}"
    try:
        found = dict(distances(case, table, answers))
    except dv.DevianceError as error:
        return case.refusal is not None and case.refusal in str(error), f"refused: {error}"
    worst = max(found, key=lambda name: found[name] / tolerance(case, name))
    return found[worst] <= tolerance(case, worst), f"{len(found):2} compared, worst {found[worst]:.0e} in {worst}"


def main(words):
    warnings.simplefilter("ignore", dv.DevianceWarning)
    cases = [case for case in CASES if not words or any(word in case.data for word in words)]
    tables, agreed = [case.table() for case in cases], 0
    for case, table, answers in zip(cases, tables, answers_of_r(cases, tables), strict=True):
        agrees, remark = verdict(case, table, answers)
        print(f"{'ok' if agrees else 'DIFFERS':8}{case.data:28}{case.fitter:12}{remark}", flush=True)
        agreed += agrees
    count = len({case.data for case in cases})
    print(f"{agreed} of {len(cases)} models on {count} data sets agree with R, or differ as documented.")
    return int(not cases or agreed < len(cases))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
