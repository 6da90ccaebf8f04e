"""Logistic fits of tables that are never held whole. It runs alone: python benchmarks/scale.py [files] [cluster]."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from apart import timed
from tables import make_table

import deviance as dv
from deviance.data import stream

FILE_ROWS = 1_000_000


def write(folder, files):
    """Each file has the same model, and rows of its own."""
    table = make_table(FILE_ROWS, 20, seed=91)
    numbers = table.drop(columns="y")
    for at in range(files):
        noise = np.random.default_rng(at).standard_normal(numbers.shape) * numbers.std().to_numpy() * 0.1
        (numbers + noise).assign(y=table["y"]).to_parquet(Path(folder, f"part.{at:02}.parquet"), row_group_size=250_000)


def counting_passes():
    sizes, run = [], stream.Reading.everywhere

    def counted(reading, work, merge):
        import cloudpickle

        found = run(reading, work, merge)
        sizes.append((len(cloudpickle.dumps(reading.job(work, merge))), len(cloudpickle.dumps(found))))
        return found

    stream.Reading.everywhere = counted
    return sizes


def peak_memory():
    """Of this process, in MB. Unlike `getrusage`, it does not count the parent's before the process began."""
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    return int(status["VmHWM"].split()[0]) / 1e3


def fit_alone(*paths):
    sizes, start = counting_passes(), time.perf_counter()
    model = dv.glm("y ~ .", dv.scan(list(paths)), family="binomial")
    seconds, peak = time.perf_counter() - start, peak_memory()
    print(
        f"{model.n:,} rows: {seconds:.1f} s, {seconds / model.n * 1e6:.2f} s a million; peak {peak:,.0f} MB; "
        f"{len(sizes)} passes, of bytes (sent, returned) {sizes}"
    )


def files():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, __file__, "write", folder, "50"], check=True)
        for count in (5, 50):
            subprocess.run([sys.executable, __file__, "fit", *sorted(Path(folder).iterdir())[:count]], check=True)


def cluster():
    """Both start from the same rows, held by the workers."""
    import dask.dataframe as dd
    import distributed
    from dask_glm import algorithms
    from dask_glm.families import Logistic

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as folder, distributed.Client(**options) as client:
        write(folder, 5)
        dv.glm("y ~ .", dd.read_parquet(folder, split_row_groups=True), family="binomial")
        print(f"from the files, a worker's peak is {max(client.run(peak_memory).values()):,.0f} MB")
        frame = dd.read_parquet(folder, split_row_groups=True).persist()
        x = frame.assign(one=1.0)[["one", *frame.columns.drop("y")]].to_dask_array(lengths=True).persist()
        y = frame["y"].to_dask_array(lengths=True).persist()
        distributed.wait([frame, x, y])
        ours, model = timed(lambda: dv.glm("y ~ .", frame, family="binomial"), 3)
        print(f"{model.n:,} rows on two workers: {ours:.1f} s")
        start = time.perf_counter()
        found = np.asarray(algorithms.newton(x, y, family=Logistic, tol=1e-8))  # its L-BFGS fails with SciPy 1.18
        seconds, gap = time.perf_counter() - start, np.max(np.abs(found - model.coef) / model.se)
        print(f"  dask-glm: {seconds:.1f} s, {seconds / ours:.1f}x; differs by {gap:.0e} se")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder, count]:
            write(folder, int(count))
        case ["fit", *paths]:
            fit_alone(*paths)
        case words:
            for job in (files, cluster):
                if not words or job.__name__ in words:
                    job()
