"""A streamed table must give what the same rows give in memory, which the other tests hold to R."""

import os
import sqlite3
import tempfile
from functools import partial
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from helpers import close, quietly, random_table, refuses

import deviance as dv
from deviance.cli.main import main
from deviance.data import blocks, quantiles, scan, spool, stream
from deviance.data.table import as_table
from deviance.design import matrix
from deviance.inference import altered
from deviance.metrics import tallies
from deviance.validation import streamed


def awkward(rows=1500, seed=3):
    """Sorted by the response, with gaps, and with a level that only the last rows have."""
    data = random_table(rows, seed).sort_values("event", ignore_index=True)
    data.loc[rows - 40 :, "many"] = "늦은"
    data.loc[rows - 10 :, "event"] = 0
    data.loc[:60, "v"], data.loc[::37, "x"], data.loc[::41, "many"] = np.nan, np.nan, None
    return data


DATA = awkward()
CUTS = [0, 1, 1, 50, 700, 1300, 1500]


def pieces(data=DATA, cuts=CUTS):
    return [data.iloc[start:stop] for start, stop in pairwise(cuts)]


def written(folder, data=DATA, cuts=CUTS):
    for at, piece in enumerate(pieces(data, cuts)):
        piece.to_parquet(folder / f"part.{at * 3}.parquet", index=False)
    (folder / "_SUCCESS").touch()
    return folder


def as_dask(data=DATA, cuts=CUTS):
    return dd.from_map(lambda piece: piece, pieces(data, cuts), meta=data[:0])


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    """So that up to three columns are held, and more are read on every pass."""
    monkeypatch.setattr(stream, "MOST_HELD", 3 * len(DATA))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return written(tmp_path_factory.mktemp("parts"))


def same(ours, theirs):
    ours = ours.compute() if hasattr(ours, "compute") else ours
    check = pd.testing.assert_series_equal if isinstance(theirs, pd.Series) else pd.testing.assert_frame_equal
    check(ours, theirs, rtol=1e-8, atol=1e-10, check_index_type=False)


MODELS = {
    "lm": lambda d: dv.lm("number ~ poly(u, 2) + ns(x, 4) + many + few * z + scale(v)", d, weights="w"),
    "logistic": lambda d: dv.glm("event ~ . - number - cost - count - kind", d),
    "poisson": lambda d: dv.glm("count ~ x + relevel(few, 'mid') + cut(z, 3) + offset(log(u))", d, family="poisson"),
    "gamma": lambda d: dv.glm("cost ~ bs(x, 5) + factor(w)", d, family="gamma", link="log"),
    "multinom": lambda d: dv.multinom("kind ~ x + z + few", d),
    "prepared": lambda d: dv.glm(
        "event ~ x + v + many", d, weights="w", prepare=[dv.Impute(indicator=True), dv.Scale(), dv.PoolRare()]
    ),
    "means": lambda d: dv.lm("number ~ x + v", d, prepare=[dv.Impute("mean")]),
    "stepwise": lambda d: dv.step(dv.glm("event ~ x + z + u + v + few", d)),
    "linear stepwise": lambda d: dv.step(dv.lm("number ~ x + z + u + v + few", d)),
    "separated": lambda d: dv.glm("I(event == 1 | many == 'm03') ~ x + many", d),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("source", ["parquet", "dask"])
def test_a_fit_equals_the_one_in_memory(name, source, folder):
    ours, theirs = (quietly(MODELS[name], d) for d in (folder if source == "parquet" else as_dask(), DATA))
    same(ours.table(), theirs.table())
    assert str(ours) == str(theirs)
    same(ours.residuals(), theirs.residuals())
    same(ours.predict(dv.scan(folder) if source == "parquet" else as_dask()), theirs.predict(DATA))


def test_inference_equals_that_in_memory(folder):
    def results(data):
        small, model = (dv.glm(f"event ~ x + few{more}", data) for more in ("", " + z + u"))
        robust = [model.robust("HC3").table(), model.robust(cluster="w").table()]
        return [model.confint(), dv.anova(model), dv.drop1(model), dv.anova(small, model), *robust, model.influence()]

    for ours, theirs in zip(results(folder), results(DATA), strict=True):
        same(ours, theirs)
    with refuses("not nested"):
        dv.anova(dv.lm("number ~ u", folder), dv.lm("number ~ z + few", folder))


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "number ~ x + z + u + many", "folds": 3},
        {"formula": "number ~ x + z + v", "folds": "w", "prepare": [dv.Impute()]},
        {"formula": "event ~ x + z + few", "penalty": 0.1, "alpha": 0.5},
    ],
)
def test_an_elastic_net_equals_the_one_in_memory(options, folder):
    ours, theirs = (dv.elastic_net(data=data, **options) for data in (folder, DATA))
    same(ours.coef, theirs.coef)
    close(ours.path, theirs.path, 1e-6, 1e-7)  # the path is solved to squared steps of 1e-13, and only `coef` fully


def test_a_large_fit_starts_from_a_sample_of_every_partition(tmp_path):
    data = awkward(40_000)
    same(*(dv.glm("event ~ x + z + many", d).table() for d in (written(tmp_path, data, [0, 15_000, 40_000]), data)))


@pytest.mark.parametrize("seed", range(6))
def test_quantiles_by_narrowing_are_exact(seed, monkeypatch, tmp_path):
    monkeypatch.setattr(quantiles, "_FEW", 5)
    random = np.random.default_rng(seed)
    x = [random.normal(size=999), random.integers(-2, 3, 999) * 1.0, 1e9 + random.random(999) * 1e-5][seed % 3]
    x[:3] = -0.0
    x[random.random(999) < 0.1] = np.nan
    table, shares = as_table(written(tmp_path, pd.DataFrame({"x": x}), [0, 10, 400, 999])), [0, *random.random(5), 1]
    close(
        quantiles.quantiles(table.chunks.view(lambda chunk: [chunk["x"].values]), shares)[0],
        np.nanquantile(x, shares),
        1e-15,
    )


def test_text_and_queries_are_read_once_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 20_000)
    monkeypatch.setattr(tempfile, "tempdir", str(room := tmp_path / "spool"))
    room.mkdir()
    data = DATA.assign(few=DATA["few"].astype(str), code=["7", "8", "9"] * 499 + ["07"] * 3)
    data.to_csv(path := tmp_path / "rows.csv", index=False, encoding="cp949")
    connection = sqlite3.connect(":memory:")
    data.to_sql("rows", connection, index=False)
    expected = dv.lm(formula := "number ~ x + v + many + factor(code)", data).table()
    for source, ruin in (
        (dv.scan(path), path.unlink),
        (dv.scan(connection, query="SELECT * FROM rows"), connection.close),
    ):
        assert len(source) == 1500
        ruin()
        same(dv.lm(formula, source).table(), expected)
        assert not os.listdir(room)


def test_a_large_file_streams_by_itself_and_reads_only_the_used_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "LARGE", 1000)
    DATA.to_parquet(path := tmp_path / "rows.parquet", row_group_size=400)
    read, original = set(), pq.ParquetFile.iter_batches
    monkeypatch.setattr(
        pq.ParquetFile, "iter_batches", lambda *given, **more: read.update(given[3]) or original(*given, **more)
    )
    same(dv.lm("number ~ z + few", path).table(), dv.lm("number ~ z + few", DATA).table())
    assert read == {"number", "z", "few"}


def test_folders_name_columns_and_options_apply(tmp_path):
    DATA.to_parquet(tmp_path, partition_cols=["w", "kind"], index=False)
    source = dv.scan(tmp_path, levels={"kind": ["c", "a", "b"]})
    same(
        dv.lm("number ~ w + kind", source).table(),
        dv.lm("number ~ w + kind", DATA.astype({"kind": pd.CategoricalDtype(list("cab"))})).table(),
    )
    assert dv.lm("number ~ kind", str(tmp_path / "w=1" / "*" / "*.parquet")).n == (DATA["w"] == 1).sum()


def test_a_column_that_is_empty_in_the_first_file_keeps_its_type(tmp_path):
    pq.write_table(pa.table({"y": [1.0, 2.0], "g": pa.nulls(2)}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"y": [1.0, 3.0, 6.0], "g": ["u", "u", "v"]}), tmp_path / "b.parquet")
    close(dv.lm("y ~ g", tmp_path).coef, [2, 4])


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda path: DATA[:9].drop(columns="u").to_parquet(path), ["other columns", "u"]),
        (lambda path: DATA[:9].assign(z="text").to_parquet(path), ["z holds text"]),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), ["cannot be read"]),
        (
            lambda path: path.write_bytes(path.read_bytes()[:4] + bytes(3000) + path.read_bytes()[3004:]),
            ["cannot be read"],
        ),
    ],
)
def test_a_bad_file_among_many_is_named(spoil, words, tmp_path):
    spoil(written(tmp_path) / "part.12.parquet")
    with refuses("part.12.parquet", *words):
        dv.lm("number ~ x + z", tmp_path)


def test_columns_that_fit_are_read_once_for_each_model(tmp_path):
    model, expected = dv.lm("number ~ z", written(tmp_path)), dv.lm("number ~ z", DATA).robust().table()
    DATA[50:700].assign(z=0.0).to_parquet(tmp_path / "part.9.parquet")
    same(model.robust().table(), expected)
    changed = DATA.assign(z=DATA["z"].mask((DATA.index >= 50) & (DATA.index < 700), 0.0))
    same(dv.lm("number ~ z", tmp_path).table(), dv.lm("number ~ z", changed).table())


def test_a_long_text_file_whose_cells_fit_is_a_table_in_memory(tmp_path, monkeypatch):
    data = DATA.assign(late=[None] * 1400 + ["a", "b"] * 50, mixed=np.array([1, 2] * 749 + [0.5, 3], object))
    data.assign(day=pd.Timestamp("2020-01-01"), flag=data["late"] == "a").to_csv(
        path := tmp_path / "a.csv", index=False
    )
    expected = dv.describe(path).to_dict(), str(dv.tree("event ~ . - day", path, seed=1))
    for module, name, value in ((scan, "LARGE", 1000), (blocks, "BLOCK", 20_000), (spool, "_PARTITION_BYTES", 1)):
        monkeypatch.setattr(module, name, value)
    assert as_table(path).is_streamed
    monkeypatch.setattr(stream, "MOST_HELD", 30 * len(DATA))
    assert (dv.describe(path).to_dict(), str(dv.tree("event ~ . - day", path, seed=1))) == expected
    assert as_table(dv.scan(path)).is_streamed


def test_a_small_file_of_many_rows_streams_too(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "LARGE", 200_000)
    pd.DataFrame({"x": np.arange(100_000) % 2}).to_parquet(many := tmp_path / "many.parquet")
    pd.DataFrame({"x": np.random.default_rng(1).random(20_000)}).to_parquet(few := tmp_path / "few.parquet")
    assert many.stat().st_size < few.stat().st_size
    assert as_table(many).is_streamed
    assert not as_table(few).is_streamed


def test_a_file_that_changes_is_named(tmp_path):
    model = dv.lm("number ~ z + u + w", written(tmp_path))
    DATA[:650].assign(z=0.0).to_parquet(tmp_path / "part.9.parquet")
    with refuses("part.9.parquet", "changed"):
        model.robust()


@pytest.mark.parametrize(
    "job",
    [
        lambda d: dv.tree("event ~ z", d),
        lambda d: dv.network("event ~ z", d),
        lambda d: dv.lm("number ~ x + z", d, prepare=[dv.Impute("knn")]),
        lambda d: dv.lm("number ~ .", d, prepare=[dv.KeepBest(1)]),
        lambda d: dv.validate(dv.lm("number ~ z", d), dv.bootstrap(2)),
        lambda d: dv.split(d),
        lambda d: dv.pca(d),
    ],
)
def test_what_cannot_stream_says_so(job):
    with refuses("in memory", "sample"):
        job(as_dask())


def test_results_by_row_are_lazy_on_dask():
    reads = []
    frame = dd.from_map(lambda piece: reads.append(1) or piece, pieces(), meta=DATA[:0])
    model = dv.multinom("kind ~ z", DATA)
    chances, classes = model.predict(frame), model.predict(frame, "class")
    assert not reads and list(chances.columns) == ["a", "b", "c"]
    same(classes, model.predict(DATA, "class"))
    assert isinstance(dv.lm("number ~ z", frame).fitted, dd.Series)


def test_scores_on_dask_equal_those_in_memory(monkeypatch):
    model, frame = dv.glm("event ~ x + z", DATA), as_dask()
    for score, options in (
        (dv.roc, {}),
        (dv.confusion, {}),
        (dv.confusion, {"threshold": 0.3}),
        (dv.roc, {"weights": "w"}),
    ):
        ours, theirs = (
            score(d["event"], model.predict(d), **{k: d[v] if k == "weights" else v for k, v in options.items()})
            for d in (frame, DATA)
        )
        same(ours.scores, theirs.scores)
        assert (ours.n, ours.event) == (theirs.n, theirs.event)
    several = dv.multinom("kind ~ z", DATA)
    same(*(dv.confusion(d["kind"], several.predict(d, "class")).scores for d in (frame, DATA)))
    monkeypatch.setattr(tallies, "MOST_SCORES", 300)
    merged = [dv.roc(d["event"], d["z"]) for d in (frame, as_dask(cuts=[0, 1500]))]
    assert merged[0].auc == merged[1].auc == pytest.approx(dv.roc(DATA["event"], DATA["z"]).auc, abs=1e-3)
    with refuses("paired test"):
        merged[0].test(merged[1])


def test_describe_equals_that_in_memory(folder):
    for data, by in ((as_dask(), None), (folder, "few")):
        ours, theirs = dv.describe(data, by), dv.describe(DATA, by)
        same(ours.table.drop(columns=["gmd", "info"]), theirs.table.drop(columns=["gmd", "info"]))
        assert str(ours) == str(theirs) and ours["x"]["highest"] == theirs["x"]["highest"]


@pytest.mark.parametrize("response, groups", [("event", None), ("kind", None), ("number", "w")])
def test_validation_equals_that_in_memory(response, groups, folder):
    ours, theirs = (
        dv.validate(dv.glm(f"{response} ~ x + v", d, prepare=[dv.Impute(columns="v")]), dv.kfold(3, groups=groups))
        for d in (as_dask() if response == "event" else folder, DATA)
    )
    same(ours.summary(), theirs.summary())
    assert str(ours) == str(theirs)


def test_hashed_folds_test_each_row_once_and_keep_groups_together(folder, monkeypatch):
    monkeypatch.setattr(streamed, "MOST_GATHERED", 100)
    found = [dv.validate(dv.lm("number ~ z", d), dv.kfold(3)) for d in (folder, as_dask(cuts=[0, 900, 1500]))]
    same(found[0].scores, found[1].scores)
    assert found[0].resamples["scored"].sum() == 1500 and found[0].resamples["scored"].min() > 400
    with refuses("No held-out row could be scored"):
        dv.validate(dv.lm("number ~ many", as_dask(DATA.fillna({"many": "m00"}))), dv.kfold(2, groups="many"))


def test_a_streamed_model_saves_and_refits(folder, tmp_path):
    model = dv.step(dv.lm("number ~ x + z + v", folder))
    model.save(path := tmp_path / "model")
    assert str(dv.load(path)) == str(model)
    same(dv.load(path).refit(as_dask()).table(), model.table())
    with refuses("refit"):
        dv.load(path, folder)


def stream_of(source, folder, data=DATA, cuts=CUTS):
    return dv.scan(written(folder, data, cuts)) if source == "parquet" else as_dask(data, cuts)


@pytest.mark.parametrize("source", ["parquet", "dask"])
@pytest.mark.parametrize("name", ["lm", "prepared", "multinom"])
def test_effects_and_scores_equal_those_in_memory(name, source, tmp_path, monkeypatch):
    monkeypatch.setattr(altered, "MOST_ROWS", 400)
    stream = stream_of(source, tmp_path)
    prepared = partial(
        dv.glm, "event ~ x * few + log(u) + v", weights="w", prepare=[dv.Impute(), dv.Scale(columns=["x"])]
    )
    ours, theirs = (quietly((MODELS | {"prepared": prepared})[name], d) for d in (stream, DATA))
    same(ours.margins(), theirs.margins())
    same(ours.effects("x"), theirs.effects("x"))
    same(ours.effects("x", average=True), theirs.effects("x", average=True))
    same(ours.importance(seed=1, repeats=1), theirs.importance(seed=1, repeats=1))
    same(theirs.importance(data=stream, seed=1, repeats=1), theirs.importance(data=DATA, seed=1, repeats=1))
    found, expected = ours.evaluate(stream), theirs.evaluate(DATA)
    same(found.scores, expected.scores)
    assert str(found) == str(expected)
    if name == "prepared":
        same(found.roc.scores, expected.roc.scores)
        with refuses("streamed"):
            print(found.calibration)


def test_evaluating_a_stream_refuses_a_class_that_the_model_lacks():
    model = dv.multinom("kind ~ x", DATA)
    other = DATA.assign(kind=DATA["kind"].astype(str).mask(DATA.index == 1400, "새"))
    with refuses("'새'"):
        model.evaluate(as_dask(other))


def test_a_streamed_model_is_explained_as_a_loaded_one(folder, tmp_path):
    model = dv.glm("event ~ x + few", folder)
    model.save(tmp_path / "model")
    loaded, row = dv.load(tmp_path / "model"), DATA.iloc[[900]]
    assert str(model.explain()) == str(loaded.explain())
    close(model.explain(row).prediction, model.predict(row).iloc[0])
    with refuses("Pass the row itself"):
        model.explain(900)


def test_a_linear_lasso_of_a_dask_frame():
    same(*(dv.lasso("number ~ x + z + few", d, folds=3, seed=1).coef for d in (as_dask(), DATA)))


def test_first_rows_that_are_all_gaps_do_not_type_a_column():
    logical, text = (each.astype(object).mask(DATA.index < 60, None) for each in (DATA["z"] > 0, DATA["many"]))
    data = DATA.assign(logical=logical, text=text)
    with dask.config.set({"dataframe.convert-string": False}):
        same(*(dv.lm("number ~ logical + text", d).coef for d in (as_dask(data), data)))


def test_partitions_without_weight_or_trials(tmp_path):
    data = DATA.assign(trials=(DATA.index >= 50) * 1)
    written(tmp_path, data)
    for formula, weights in (("event ~ x", "trials"), ("cbind(event * trials, (1 - event) * trials) ~ x", None)):
        ours, theirs = (dv.glm(formula, d, weights=weights) for d in (tmp_path, data))
        same(ours.fitted, theirs.fitted)
        same(ours.influence(), theirs.influence())
        same(*(each.robust(cluster="few").se for each in (ours, theirs)))


def test_checks_name_rows_by_their_labels():
    data = DATA.set_axis([f"r{at}" for at in DATA.index])
    data.loc["r900", ["x", "number"]] = 1e4, -1e4
    ours, theirs = (dv.lm("number ~ x", d, prepare=[dv.Impute()]).check() for d in (as_dask(data), data))
    assert "r900" in str(ours)
    assert str(ours) == str(theirs)


def test_prediction_weights_of_a_dask_frame_are_a_column():
    predict = partial(dv.lm("number ~ x", DATA).predict, interval="prediction")
    same(predict(as_dask(), weights="u"), predict(DATA, weights="u"))
    with refuses("one of its columns"):
        predict(as_dask(), weights=DATA["u"].to_numpy())


def test_small_test_sets_are_pooled_and_unscored_rows_are_noted(tmp_path):
    data = DATA.sample(30, random_state=1, ignore_index=True)
    data.loc[3, "number"] = np.nan
    sources = written(tmp_path, data, [0, 10, 30]), data
    ours, theirs = (str(dv.validate(dv.lm("number ~ z", d), dv.kfold(10, seed=1))) for d in sources)
    assert "pooled" in ours
    assert "never scored" in ours
    assert ours == theirs


def test_refusals_say_how_to_load_a_file(folder, monkeypatch):
    monkeypatch.setattr(scan, "LARGE", 100)
    with refuses("large file"):
        dv.tree("event ~ x", folder / "part.12.parquet")
    with refuses("scan()"):
        dv.read(folder)


def test_a_text_file_of_no_bytes_is_an_empty_partition(tmp_path):
    DATA.to_csv(tmp_path / "1.csv", index=False)
    (tmp_path / "0.csv").touch()
    same(*(dv.lm("number ~ x", d).coef for d in (tmp_path, DATA)))


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_the_command_scores_a_folder(kind, output, tmp_path):
    data = DATA[["number", "x", "count", "many"]]
    for at, piece in enumerate(pieces(data)):
        (place := tmp_path / "data" / f"year={at}").mkdir(parents=True)
        piece = piece.astype({"count": float if at > 3 else int})
        getattr(piece, f"to_{kind}")(last := place / f"part.{kind}", index=False)
    (model := dv.lm("number ~ x + count + many", data)).save(tmp_path / "model")
    command = ["predict", str(tmp_path / "model"), str(tmp_path / "data"), "-o"]
    assert CliRunner().invoke(main, [*command, str(tmp_path / output)], catch_exceptions=False).output == ""
    scored = dv.read(tmp_path / output)
    same(scored["predicted"], model.predict(data).rename("predicted"))
    assert ("year" in scored) == (kind == "parquet")
    assert "would replace the data" in CliRunner().invoke(main, [*command, str(last)]).output


def test_counts_are_checked_and_evaluated_as_in_memory():
    ours, theirs = (dv.glm("cbind(count, w) ~ x", d) for d in (as_dask(), DATA))
    assert ours.evaluate(as_dask()).n == theirs.evaluate(DATA).n == theirs.n
    same(ours.check().table, theirs.check().table)
    assert "curvature in x" in str(ours.check())


def test_what_would_gather_the_table_refuses_before_any_work(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "MOST_GATHERED", 1000)
    model, page = dv.glm("event ~ x", folder), tmp_path / "page.html"
    jobs = {
        "A report": lambda: model.report(page),
        "compare": lambda: dv.compare({"first": model, "second": model}),
        "tune": lambda: dv.tune(model, {"formula": ["event ~ x", "event ~ z"]}),
        "model matrix": lambda: dv.model_matrix("~ x", folder),
    }
    for name, job in jobs.items():
        with refuses(name, "sample"):
            job()
    assert "one file" in CliRunner().invoke(main, ["report", str(folder), "event ~ x", "-o", str(page)]).output
    assert not page.exists()


@pytest.mark.parametrize("declared", [0, 1])
def test_text_beside_a_factor_does_not_order_its_levels(declared, tmp_path):
    for at, piece in enumerate(pieces(cuts=[0, 700, 1500])):
        piece.astype({"many": "category" if at == declared else "str"}).to_parquet(tmp_path / f"{at}.parquet")
    same(*(dv.lm("number ~ many", d).coef for d in (tmp_path, DATA)))
