"""Budgets that have no peer: one prediction, first calls and the memory of scoring. python benchmarks/latency.py"""

import os
import resource
import subprocess
import sys
import tempfile
import time

from apart import timed
from files import command, to_score

import deviance as dv

FIRST_CALLS = {
    "tree": 'dv.tree("y ~ .", credit)',
    "forest": 'dv.forest("y ~ .", credit, trees=10).predict(credit)',
    "knn": 'dv.Impute("knn").fit(credit).apply(credit.assign(x2=None))',
}


def one_row():
    credit = dv.dataset("german")
    for steps in ([], [dv.Impute(), dv.Scale(), dv.PoolRare()]):
        model = dv.glm("y ~ .", credit, prepare=steps)
        for kind, row in (("frame", credit.head(1)), ("dict", credit.iloc[0].to_dict())):
            seconds = timed(lambda model=model, row=row: model.predict(row), 2_001)[0]
            print(f"one row, as a {kind}, with {len(steps)} steps: {seconds * 1e3:.2f} ms (budget 0.3)")


def first_calls():
    """Whole processes, with an empty cache of compiled code and then with a full one."""
    for name, call in FIRST_CALLS.items():
        code, times = f'import deviance as dv; credit = dv.dataset("german"); {call}', []
        with tempfile.TemporaryDirectory() as cache:
            for _ in range(2):
                start = time.perf_counter()
                subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
                times.append(time.perf_counter() - start)
        print(f"{name}: first process {times[0]:.1f} s (budget 10), later ones {times[1]:.1f} s")


def scoring_memory():
    command(to_score(10_000_000))
    print(
        f"scoring 10M rows: peak {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3:,.0f} MB (budget 1,000)"
    )


if __name__ == "__main__":
    one_row()
    scoring_memory()
    first_calls()
