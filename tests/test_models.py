"""The public interface: tables in and out, responses, bad input and printing."""

import copy
import decimal
import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import DATA, close, refuses, table
from wcwidth import wcswidth

import deviance as dv

FORMULA = "event ~ x + w + g + flag"


def with_gaps():
    frame = table()[["event", "x", "w", "g"]].assign(flag=lambda d: d.w * d.x > 0).convert_dtypes()
    for row, column in enumerate(frame):
        frame.loc[row, column] = pd.NA
    return frame


KINDS = {
    "nullable": lambda d: d,
    "arrow-backed": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object),
    "repeated index": lambda d: d.set_axis(["same"] * len(d)),
    "multi-index": lambda d: d.set_axis(pd.MultiIndex.from_product([range(50), range(3)])),
    "unused levels": lambda d: d.astype({"g": pd.CategoricalDtype(["none", "a", "b", "c", "spare"])}),
    "decimals": lambda d: d.assign(x=[None if x is pd.NA else decimal.Decimal(str(x)) for x in d.x]),
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).with_columns(pl.col("g").cast(pl.Categorical)),
    "polars enum": lambda d: pl.from_pandas(d).with_columns(pl.col("g").cast(pl.Enum(["a", "b", "c"]))),
    "pyarrow in chunks": lambda d: pa.Table.from_batches(pa.Table.from_pandas(d).to_batches(40)),
    "dict of lists": lambda d: pa.Table.from_pandas(d).to_pydict(),
    "list of dicts": lambda d: pa.Table.from_pandas(d).to_pylist(),
    "dict of Series": lambda d: dict(d.items()),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_model(kind):
    complete = with_gaps().dropna().astype({"event": int, "x": float, "w": int, "g": str, "flag": bool})
    expected, data = dv.glm(FORMULA, complete), KINDS[kind](with_gaps())
    model = dv.glm(FORMULA, data)
    pd.testing.assert_frame_equal(model.table(), expected.table(), rtol=1e-9)
    assert model.n == 145 and any("5 rows of 150 dropped" in note for note in model.notes)
    predicted = model.predict(data)
    assert predicted.isna().tolist()[:6] == [False, True, True, True, True, False]
    assert predicted.index.equals(data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(150))
    close(predicted.iloc[5:], expected.fitted)


@pytest.mark.parametrize("kind", ["frame", "arrays"])
def test_editing_the_table_or_a_result_does_not_change_the_model(kind):
    frame = table()
    data = frame if kind == "frame" else {name: frame[name].to_numpy(copy=True) for name in frame}
    model = dv.lm("size ~ x", data)
    before = str(model), str(model.update("~ . + z"))
    if kind == "frame":
        frame.loc[:, ["x", "z"]] = 0.0
    else:
        data["x"][:] = data["z"][:] = 0
    for result in (model.coef, model.se, model.vcov, model.table()):
        result.iloc[0], result.index.name = 99, "edited"
    assert (str(model), str(model.update("~ . + z"))) == before
    assert model.coef.index.name is None


@pytest.mark.parametrize(
    ("response", "family", "event"),
    [
        ("event", "binomial", 1),
        ("I(event + 1)", "binomial", 2),
        ("I(x > z - 2)", "binomial", True),
        ("h", "binomial", "v"),
        ("cbind(hits, trials - hits)", "binomial", "hits"),
        ("kind", "multinomial", None),
        ("count", "gaussian", None),
        ("I(2 * event)", "gaussian", None),
    ],
)
def test_the_response_decides_the_family_and_the_output_says_so(response, family, event):
    model = dv.glm(f"{response} ~ years", table())
    assert (model.family, model.event) == (family, event)
    assert f"The family is {family}" in model.notes[0]
    assert event is None or (model.predict(table()).name == event and "Event:" in str(model))


@pytest.mark.parametrize(("response", "first"), [("h", "u"), ("event", 0), ("I(event == 1)", False)])
def test_positive_chooses_the_event(response, first):
    usual, flipped = (dv.glm(f"{response} ~ x", table(), positive=each) for each in (None, first))
    close(flipped.coef, -usual.coef)
    assert flipped.event == first == flipped.refit(table()[:90]).event
    assert flipped.predict(table(), type="class").equals(usual.predict(table(), type="class"))


def test_a_probability_at_the_threshold_predicts_the_event():
    model = dv.glm("h ~ x", table())
    chance = model.predict({"x": [1.0]})[0]
    assert model.with_threshold(chance).predict({"x": [1.0, None]}, type="class").tolist()[0] == "v"
    assert model.with_threshold(chance + 1e-9).predict({"x": [1.0]}, type="class")[0] == "u"
    assert dv.glm("event ~ x", table()).predict({"x": [9, None]}, type="class").tolist() == [1, pd.NA]


def test_the_reference_class_changes_coefficients_but_not_predictions():
    first, last = (dv.multinom("kind ~ x + h", table(), reference=each) for each in (None, "r"))
    assert list(last.coef.index[:4]) == ["p:(Intercept)", "p:x", "p:hv", "q:(Intercept)"]
    close(last.coef["p:x"], -first.coef["r:x"])
    pd.testing.assert_frame_equal(first.predict(table()), last.predict(table()))
    assert last.predict(table(), type="class").tolist() == first.predict(table()).idxmax(axis=1).tolist()
    assert list(last.predict(table(), type="link").columns) == ["p", "q"]


def test_a_multinomial_of_two_classes_is_the_logistic_fit():
    multinomial, logistic = dv.multinom("h ~ x", table()), dv.glm("h ~ x", table())
    close(multinomial.table(), logistic.table())
    close([multinomial.aic, multinomial.bic], [logistic.aic, logistic.bic])
    pd.testing.assert_series_equal(multinomial.predict(table()), logistic.predict(table()))


def test_new_rows_are_read_as_the_training_types():
    model = dv.lm("size ~ x + factor(w) + flag", table().assign(flag=lambda d: d.z > 2))
    expected = model.predict({"x": 1.5, "w": 2, "flag": True})
    close(model.predict({"x": "1.5", "w": 2.0, "flag": "TRUE"}), expected)
    close(model.predict(pd.Series({"x": 1.5, "w": 2, "flag": True})), expected)
    assert model.columns == ["x", "w", "flag"]
    assert model.predict({"x": [1, np.inf], "w": [7, 2], "flag": True}, unseen="missing").isna().all()
    assert len(model.predict(table().assign(flag=True)[:0])) == 0
    with refuses("factor(w)", "'7'", "unseen="):
        model.predict({"x": 1, "w": 7, "flag": True})
    with refuses("Column x held numbers", "'many'"):
        model.predict({"x": "many", "w": 2, "flag": True})
    with refuses("no column 'flag'"):
        model.predict({"x": 1, "w": 2})


def test_composed_and_decomposed_hangul_match():
    frame = dv.read(DATA / "cases/awkward_names.csv")
    apart = frame.assign(지역=frame["지역"].str.normalize("NFD")).rename(
        columns=lambda name: unicodedata.normalize("NFD", name)
    )
    model = dv.lm("혈압 ~ 지역", frame)
    close(model.predict(apart), model.fitted)


def test_a_pickled_model_leaves_its_rows_behind():
    model = dv.glm("event ~ x + g", table())
    back = pickle.loads(pickle.dumps(model))
    assert str(back) == str(model) and back.predict(table()).equals(copy.deepcopy(model).fitted)
    with refuses("needs the training rows"):
        back.residuals()


def test_update_and_refit():
    frame = table()
    model = dv.glm("count ~ x + g + offset(log(years))", frame, family="Poisson", weights="w", baseline={"g": "b"})
    smaller = model.update("~ . - g + z")
    assert smaller.formula == "count ~ x + z + offset(log(years))"
    close(smaller.coef, dv.glm(smaller.formula, frame, family="poisson", weights="w").coef)
    assert list(smaller.update("~ .^2 + g - offset(log(years))").coef.index[1:]) == ["x", "z", "ga", "gc", "x:z"]
    assert model.update("~ .^2").formula == "count ~ x + g + x:g + offset(log(years))"
    assert dv.lm("size ~ x", frame).update("log(.) ~ . * g").formula == "log(size) ~ x + g + x:g"
    again = dv.glm(model.formula, frame[:80], family="poisson", weights="w", baseline={"g": "b"})
    assert model.refit(frame[:80]).table().equals(again.table())
    assert dv.lm("size ~ .", frame[["size", "x"]]).refit(frame[["size", "z"]]).terms == ["z"]


def test_weights_as_an_array_or_a_series():
    frame = table()[["size", "x", "w"]]
    expected = dv.lm("size ~ x", frame, weights="w")
    for weights in (frame.w.tolist(), frame.w[::-1]):
        model = dv.lm("size ~ .", frame[["size", "x"]], weights=weights)
        close(model.table(), expected.table())
    with refuses("pass weights="):
        model.refit(frame)
    close(model.refit(frame[["size", "x"]][:50], weights=frame.w[:50]).coef, expected.refit(frame[:50]).coef)


def test_odds_ratios_per_unit():
    model = dv.glm("event ~ x + z", table())
    ratios, limits = model.odds_ratios(per={"x": 10, "z": -1}), model.confint()
    close(ratios.loc["x"], np.exp(10 * np.array([model.coef["x"], *limits.loc["x"]])))
    close(ratios.loc["z"], np.exp(-np.array([model.coef["z"], *limits.loc["z"][::-1]])))


def changed(**columns):
    frame = table()
    for name, (row, value) in columns.items():
        frame[name] = frame[name].astype(object if isinstance(value, str) else float)
        frame.loc[row, name] = value
    return frame


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda: dv.lm("size ~ x", changed(x=(4, np.inf))), ["x is infinite in row 5"]),
        (lambda: dv.lm("size ~ log(count)", table()), ["log(count) is infinite"]),
        (lambda: dv.lm("size ~ x", changed(x=(4, 1e200))), ["1e+200", "Rescale"]),
        (lambda: dv.glm("count ~ x", changed(count=(2, -1)), family="poisson"), ["negative", "-1 in row 3"]),
        (lambda: dv.glm("count ~ x", table(), family="gamma"), ["above 0"]),
        (lambda: dv.glm("count ~ x", table(), family="binomial"), ["proportion", "cbind"]),
        (lambda: dv.glm("cbind(hits, 5 - hits) ~ x", table()), ["Counts cannot be negative"]),
        (lambda: dv.glm("kind ~ x", table(), family="binomial"), ["has 3", "multinom"]),
        (lambda: dv.glm("h ~ x", table().query("h == 'u'"), family="binomial"), ["only one class, 'u'"]),
        (lambda: dv.glm("event ~ x", table(), family="binomial", weights="event"), ["only one class"]),
        (lambda: dv.glm("h ~ x", table(), positive="V"), ["no class 'V'", "'v'"]),
        (lambda: dv.lm("h ~ x", table()), ["must hold numbers", "binomial"]),
        (lambda: dv.multinom("size ~ x", table()), ["whole-number codes"]),
        (lambda: dv.lm("size ~ x", table(), weights=-table().w), ["cannot be negative", "row 1"]),
        (lambda: dv.lm("size ~ x", table(), weights=[1, 2]), ["2 weights for 150 rows"]),
        (lambda: dv.lm("size ~ x", table(), weights=np.zeros(150)), ["every weight is zero"]),
        (lambda: dv.lm("size ~ x + z", table().assign(z=np.nan)), ["No rows are left", "z (150)"]),
        (lambda: dv.lm("size ~ x", table()[:0]), ["no rows"]),
        (lambda: dv.lm("size ~ x", table()[["size", "x", "x"]]), ["duplicate column names: 'x'"]),
        (
            lambda: dv.lm("size ~ day", table().assign(day=pd.Timestamp("2024-01-01"))),
            ["date", "as.numeric(day)"],
        ),
        (
            lambda: dv.lm("size ~ x", changed(x=(6, "lost"))),
            ["mostly numbers", "'lost' in row 7", "factor(x)"],
        ),
        (lambda: dv.lm("size ~ .", changed(x=(6, "lost"))[["size", "x"]]), ["mostly numbers"]),
        (lambda: dv.glm("size ~ x", changed(size=(6, "lost"))), ["mostly numbers"]),
        (lambda: dv.lm("size ~ g", changed(g=(6, "b."))), ["punctuation", "'b.' in row 7"]),
        (lambda: dv.lm("size ~ g", changed(g=(6, "B"))), ["letter case", "'B' in row 7"]),
        (lambda: dv.lm("size ~ g", table(), baseline={"g": "d"}), ["no level 'd'"]),
        (lambda: dv.lm("size ~ g", table(), baseline={"gg": 1}), ["not a factor"]),
        (lambda: dv.glm("event ~ x", table(), family="binomal"), ["no family 'binomal'", "binomial, poisson"]),
        (lambda: dv.glm("count ~ x", table(), family="poisson", link="logit"), ["log, identity, sqrt"]),
        (lambda: dv.glm("count ~ x", table(), family="quasipoisson").aic, ["no likelihood"]),
        (lambda: dv.glm("event ~ x", table(), link="probit").odds_ratios(), ["logit link"]),
        (lambda: dv.lm("size ~ x", table()).confint(95), ["between 0 and 1"]),
        (lambda: dv.lm("size ~ x", table()).predict(table(), type="class"), ["no classes"]),
        (lambda: dv.lm(table(), "size ~ x"), ["comes first"]),
        (lambda: dv.lm("size ~ x", np.zeros((3, 2))), ["ndarray", "dict of columns"]),
        (lambda: dv.lm("~ x", table()), ["needs a response"]),
        (lambda: dv.dataset("germany"), ["Did you mean 'german'"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_input_is_named(job, words):
    with refuses(*words):
        job()


def test_factor_says_that_odd_text_is_meant():
    assert "factor(g)B" in dv.lm("size ~ factor(g)", changed(g=(6, "B"))).coef


def test_summaries_show_rs_figures():
    logistic = str(dv.glm("y ~ x1 + x2 + x3 + x5", table("german"), family="binomial"))
    assert "x1A14       -1.898800   0.206327  -9.203  < 2e-16 ***" in logistic
    assert "Residual deviance: 1019.3  on 990  degrees of freedom\nAIC: 1039.3" in logistic
    linear = str(dv.lm("y ~ .", table("cement")))
    assert "-3.1750 -1.6709 0.2508 1.3783 3.9254" in linear
    assert "F-statistic: 111.5 on 4 and 8 DF,  p-value: 4.756e-07" in linear


def test_hangul_names_stay_aligned():
    lines = str(dv.lm("혈압 ~ body.mass + 지역", DATA / "cases/awkward_names.csv")).splitlines()
    rows = [line.rstrip("*. ") for line in lines if line.startswith(("(Int", "body", "지역"))]
    assert len(rows) == 4 and len(set(map(wcswidth, rows))) == 1


def test_users_text_stays_text():
    model = dv.lm("size ~ g", table().replace({"g": {"b": "x<script>", "c": "y\x1b[2J\n"}}))
    assert "<script>" not in model._repr_html_() and "x&lt;script&gt;" in model._repr_html_()
    assert "\x1b" not in str(model)


@pytest.mark.parametrize("stray", ["unknown", "2024-02-30"])
def test_dates_with_a_stray_cell_never_become_a_factor(stray):
    days = [f"2024-01-{day:02}" for day in range(1, 6)] * 4 + [stray]
    with refuses("mostly dates", repr(stray), "row 21"):
        dv.lm("y ~ day", {"y": range(21), "day": days})
