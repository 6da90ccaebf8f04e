"""Saving and loading sound models."""

import dataclasses
import importlib
import inspect
import pickle
import pkgutil
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import quietly, random_table, refuses
from saved_models import KINDS, model_of, predictions, rows

import deviance as dv
from deviance.fitting.base import BaseFit
from deviance.prepare.step import Change, Step
from deviance.store.learned import CHECKS
from deviance.store.plain import to_plain
from deviance.store.records import RECORDS, record_name, record_type, saved_fields

ABSTRACT = ("Step", "BaseFit", "SplitFit")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "신용.model"


def through(model, path, *data, **options):
    model.save(path, with_rows=True)
    return dv.load(path, *data, **options)


def outcomes(model):
    """What every public member gives, or the message that it refuses with."""
    frame = rows()
    arguments = {
        "predict": [frame],
        "evaluate": [frame],
        "leaves": [frame],
        "refit": [frame[10:]],
        "update": ["~ . + I(u^2)"],
        "with_threshold": [0.4],
        "effects": ["x"],
        "test": [model.terms[0]],
        "to_sql": ["sqlite"],
    }
    found = {}
    for name in dir(type(model)):
        if name[0] == "_" or name in ("save", "plot", "report"):
            continue
        try:
            member = quietly(getattr, model, name)
            value = quietly(member, *arguments.get(name, ())) if inspect.ismethod(member) else member
            found[name] = quietly(comparable, value)
        except dv.DevianceError as error:
            found[name] = f"refused: {error}"
    return found


def comparable(value):
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.to_csv()
    return list(map(comparable, value)) if isinstance(value, list) else str(value)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_does_all_that_it_did_or_asks_for_its_rows(kind, path):
    model = model_of(kind)
    bare, whole = through(model, path), dv.load(path, rows()[list(model._fit.raw_table.names)])
    assert type(bare) is type(model)
    assert np.array_equal(predictions(bare), predictions(model), equal_nan=True)
    expected = outcomes(model)
    assert outcomes(whole) == expected
    differing = {name: value for name, value in outcomes(bare).items() if value != expected[name]}
    differing.pop("explain", None)  # which says what it can without the rows
    assert all("load(path, data=)" in value for value in differing.values()), differing
    assert not {"summary", "predict", "refit", "coef", "notes", "evaluate", "to_sql"} & differing.keys()


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_or_unpickled_model_saves_as_the_same_bytes(kind, path):
    bare, first = through(model_of(kind), path), path.read_bytes()
    through(pickle.loads(pickle.dumps(bare)), path)
    assert path.read_bytes() == first


def numbers_in(data):
    if isinstance(data, dict | list):
        return [number for item in (data.values() if isinstance(data, dict) else data) for number in numbers_in(item)]
    return [data] if isinstance(data, float) else []


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "neighbours"])
def test_a_file_holds_no_rows(kind):
    """Of each column, at most a few order statistics appear: a median, and the ends of a spline."""
    frame, model = rows(), model_of(kind)
    data, arrays = to_plain(model._fit)
    assert not any({len(frame), model.n} & set(array.shape) for array in arrays.values())
    kept = np.concatenate([numbers_in(data), *(array.ravel() for array in arrays.values())])
    assert frame[["x", "z", "u", "v", "gappy", "number"]].isin(kept).sum().max() <= 4


def test_neighbours_are_saved_only_on_request(path):
    with refuses("training rows", "with_rows=True"):
        model_of("neighbours").save(path)
    assert not path.exists()


def test_an_array_of_groups_is_saved_only_on_request(path):
    model = dv.tune(model_of("ridge"), {"penalty": [0.1, 1]}, dv.kfold(2, groups=rows().many))
    with refuses("groups", "with_rows=True"):
        model.save(path)
    assert through(model, path).refit(rows()).tuning.equals(model.tuning)


def test_the_levels_of_a_rejected_or_pooled_term_are_not_saved(path):
    frame = rows().assign(ward=lambda d: "secret" + (d.index % 9).astype(str))
    through(dv.step(dv.lm("number ~ x + factor(ward)", frame), criterion="bic"), path)
    assert b"secret" not in path.read_bytes()
    frame["ward"] = pd.Categorical(np.where(frame.index < 3, frame.ward, frame.지역))
    through(dv.lm("number ~ ward", frame, prepare=[dv.PoolRare()]), path)
    assert b"secret" not in path.read_bytes()


@pytest.mark.parametrize(
    "make",
    [
        lambda d: dv.lm("x ~ I(2 * x)", d),
        lambda d: dv.lm("x ~ z + u", d[:3]),
        lambda d: dv.lm("I(0 * x) ~ u", d),
        lambda d: dv.lm("x ~ 0", d),
        lambda d: dv.glm("event ~ 1", d),
        lambda d: dv.glm("cbind(count, w) ~ x", d, family="quasibinomial"),
        lambda d: dv.multinom("cbind(count, w, event) ~ x", d),
        lambda d: dv.glm("I(u > 2) ~ u", d, family="binomial", link="log"),
        lambda d: dv.glm("u ~ x", d, family="gamma"),
        lambda d: dv.firth("kind ~ x", d),
        lambda d: dv.multinom("cut(x, 3) ~ x", d),
        lambda d: dv.lm("x ~ .", d[["x", "z", "u"]].astype("float32").rename(columns={"z": "", "u": "\n`\\"})),
        lambda d: dv.lm("x ~ g", d.assign(g=pd.Categorical(d.w.map({1: 0.1, 2: np.inf, 3: 1e300})))),
        lambda d: dv.lm("x ~ I(as.numeric(day - day) + pi * z) + I(day > '2024-05-01')", d),
        lambda d: dv.glm("flag ~ x", d, positive=False),
        lambda d: dv.lasso("count ~ x + z", d, family="poisson", penalty=1e9),
        lambda d: dv.tree("I(0 * x) ~ u", d),
        lambda d: dv.tree("flag ~ poly(x, 2) + gappy + g", d.assign(g=pd.Categorical([None] * len(d))), cp=0, folds=0),
        lambda d: dv.tree("event ~ many + 지역", d, weights="u", minsplit=2, cp=0).prune(cp=0.02),
        lambda d: dv.forest("flag ~ many + gappy", d, trees=2, positive=False),
        lambda d: dv.forest("kind ~ x", d[:9], trees=1),
        lambda d: dv.network("number ~ x + I(0 * z)", d, solver="adam", epochs=3, early_stopping=True),
    ],
)
def test_awkward_fits_come_back(make, path):
    model = quietly(make, rows())
    back, table = through(model, path), model._fit.raw_table
    assert quietly(str, back) == quietly(str, model)
    assert quietly(back.predict, table).equals(quietly(model.predict, table))


def test_a_large_fit_predicts_bit_for_bit(path):
    frame = random_table(60_000)
    for model in (dv.glm("event ~ x + z + many * few", frame), dv.multinom("kind ~ x + many", frame)):
        back = through(model, path, frame)
        assert back.predict(frame).equals(model.predict(frame)) and back.fitted.equals(model.fitted)


def test_the_same_table_in_another_form_is_recognised(path, tmp_path):
    frame = rows().assign(x=lambda d: d.x / 3, z=lambda d: np.exp(d.z) / 7e4)
    model = dv.step(dv.lm("number ~ . - many - day + as.numeric(day)", frame.drop(columns="kind")))
    through(model, path)
    frame.to_csv(tmp_path / "rows.csv", index=False, float_format="%.15g")
    frame.to_parquet(tmp_path / "rows.parquet")
    retyped = frame.astype({"w": float, "event": bool, "few": str, "지역": "category"}).iloc[:, ::-1].assign(extra=1)
    decomposed = frame.assign(지역=[unicodedata.normalize("NFD", text) for text in frame.지역])
    for data in (tmp_path / "rows.csv", tmp_path / "rows.parquet", pl.from_pandas(frame), retyped, decomposed):
        back = dv.load(path, data)
        np.testing.assert_allclose(back.residuals(), model.residuals(), atol=1e-9)
        assert str(back.trace) == str(model.trace)


def changed(name, value):
    return lambda d: d.assign(**{name: d[name].mask(d.index == 7, value(d[name][7]))})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (changed("x", lambda x: x + 1), "differ in x"),
        (changed("x", lambda x: x * (1 + 1e-9)), "differ in x"),
        (changed("number", lambda x: -x), "differ in number"),
        (changed("u", lambda x: np.nan), "differ in u"),
        (changed("지역", lambda x: "광주"), "differ in 지역"),
        (lambda d: d.iloc[[1, 0, *range(2, len(d))]], "order of the rows"),
        (lambda d: d[1:], "had 131 rows, and this has 130"),
        (lambda d: d.drop(columns="gappy"), "lacks: gappy"),
        (lambda d: d.assign(x="a"), "Column x held numbers"),
    ],
)
def test_another_table_is_refused(change, words, path):
    with refuses(words):
        through(model_of("stepwise"), path, change(rows()))


def test_rows_that_only_a_rejected_term_ruled_out_stay_out(path):
    model = model_of("subset")
    assert "gappy" not in model.terms and model.n < len(rows())
    assert through(model, path, rows()).residuals().equals(model.residuals())


def test_arrays_of_weights_and_folds_are_asked_for(path):
    frame = rows()
    weights, folds = frame.u.to_numpy(), frame.index % 3
    model = dv.lasso("number ~ x + z", frame, weights=weights, folds=folds)
    with refuses("weights="):
        through(model, path, frame)
    with refuses("differ in (weights)"):
        dv.load(path, frame, weights=weights[::-1])
    with refuses("data="):
        dv.load(path, weights=weights)
    back = dv.load(path, frame, weights=weights)
    assert back.residuals("pearson").equals(model.residuals("pearson"))
    with refuses("folds="):
        back.update("~ . + v")
    assert (
        dv.load(path, frame, weights=weights, folds=folds).update("~ . + v").coef.equals(model.update("~ . + v").coef)
    )


def test_every_kind_of_record_is_listed():
    for module in pkgutil.walk_packages(dv.__path__, "deviance."):
        if module.name.split(".")[1] in ("prepare", "fitting", "selection", "validation"):
            for kind in vars(importlib.import_module(module.name)).values():
                if not (inspect.isclass(kind) and dataclasses.is_dataclass(kind)) or kind.__name__ in ABSTRACT:
                    continue
                if issubclass(kind, Step) or hasattr(kind, "whole_columns") or hasattr(kind, "with_start"):
                    assert record_name(kind), f"List {kind.__name__} in store/records.py."
                if issubclass(kind, BaseFit | Change):
                    assert record_name(kind) in CHECKS, f"List {kind.__name__} in store/records.py and learned.py."
    assert all(saved_fields(record_type(name)) for name in RECORDS)


def test_loading_a_linear_model_needs_no_compiler(path):
    through(model_of("stepwise"), path)
    code = "import sys, deviance; deviance.load(sys.argv[1]); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, path], check=True)
