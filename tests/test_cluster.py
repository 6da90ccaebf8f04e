"""On a real cluster of worker processes, on loopback."""

import json
import os
import signal

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import close, refuses
from test_streaming import DATA, as_dask, pieces, same, written

import deviance as dv
from deviance.cli.main import main

# Dask leaves sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
FORMULA = "event ~ ns(x, 3) + z + many"


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def test_a_fit_and_its_scores_equal_those_in_memory(client, tmp_path):
    frame = dd.read_parquet(written(tmp_path))
    ours, theirs = (dv.glm(FORMULA, data, prepare=[dv.Impute()]).robust(cluster="w") for data in (frame, DATA))
    same(ours.table(), theirs.table())
    close(ours.fitted.compute(), theirs.fitted, 1e-8)
    close(dv.roc(frame["event"], ours.predict(frame)).auc, dv.roc(DATA["event"], theirs.predict(DATA)).auc, 1e-12)
    with refuses("z is infinite in row 1,002"):
        dv.glm(FORMULA, as_dask(DATA.assign(z=DATA["z"].mask(DATA.index == 1001, float("inf")))))


def test_a_starting_sample_comes_back_from_the_workers(client):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 6)), columns=list("abcdey"))
    same(dv.lm("y ~ .", dd.from_pandas(data, 2)).table(), dv.lm("y ~ .", data).table())


def test_a_worker_killed_during_a_fit_changes_nothing(client, tmp_path):
    parts, log = pieces(), tmp_path / "reads"

    def read(at):
        with open(log, "a") as file:
            file.write(".")
        if os.path.getsize(log) > 40 and not os.path.exists(killed := f"{log}.killed"):
            open(killed, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return parts[at]

    frame = dd.from_delayed([dask.delayed(read)(at) for at in range(len(parts))], meta=DATA[:0], verify_meta=False)
    disturbed = dv.glm(FORMULA, frame)
    assert (tmp_path / "reads.killed").exists()
    assert disturbed.table().equals(dv.glm(FORMULA, frame).table())
    same(disturbed.table(), dv.glm(FORMULA, DATA).table())


def test_resamples_of_a_table_in_memory_go_to_the_workers(cluster):
    model, folds = dv.step(dv.glm("event ~ x + z + u", DATA, prepare=[dv.Impute()])), dv.kfold(4)
    grid = {"method": ["median", "mean"]}
    alone = dv.validate(model, folds).scores, dv.tune(model, grid, folds).tuning
    with distributed.Client(cluster), distributed.get_task_stream() as tasks:
        spread = dv.validate(model, folds).scores, dv.tune(model, grid, folds).tuning
    assert sum("called" in str(task["key"]) for task in tasks.data) == 8
    assert spread[0].equals(alone[0]) and spread[1].equals(alone[1])


def test_the_command_takes_a_scheduler(cluster, tmp_path):
    arguments = ["fit", str(written(tmp_path)), FORMULA, "--json", "--scheduler", cluster.scheduler_address]
    before = cluster.scheduler.n_tasks
    found = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    close(list(found["coef"].values()), dv.glm(FORMULA, DATA).coef, 1e-8)
    assert cluster.scheduler.n_tasks > before
