"""Time each workload beside its peers, check that the answers agree, and print ratios and peak memory.

python benchmarks/run.py [NAME ...] runs the workloads whose names contain any of the words.
"""

import sys
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import apart
import numpy as np
import peers
from apart import timed
from files import FILES
from network import NETWORK
from scores import SCORES
from selection import SELECTION
from tables import make_table
from trees import TREES
from validation import VALIDATION

import deviance as dv

MILLION = 1_000_000
FACTORS = (4, 6, 12, 20, 40)


@dataclass
class Workload:
    name: str
    target: float
    table: Callable
    ours: Callable
    python_peers: dict[str, Callable]
    r_peers: dict[str, str] = field(default_factory=dict)
    repeats: int = 5
    compare: Callable | None = None  # two answers to how they differ, in words, and whether they agree
    r_setup: str = ""  # not timed


def fit(table, family):
    formula = peers.formula_of(table)
    model = dv.lm(formula, table) if family == "gaussian" else dv.glm(formula, table, family=family)
    return model.coef.values, model.se.values


def firth(table):
    figures = dv.firth(peers.formula_of(table), table).summary().table
    return [figures[name].values for name in ("estimate", "se", "lower", "upper", "p")]


def profile(table):
    model = dv.glm(peers.formula_of(table), table, family="binomial")
    return model.coef.values, model.se.values, *model.confint().values.T


def fitting(name, target, table, family, rivals, **options):
    python_peers = {rival.__name__.replace("_", "-"): partial(rival, family=family) for rival in rivals}
    return Workload(name, target, table, partial(fit, family=family), python_peers, **options)


def logistic(name, *shape, **options):
    rivals = (peers.glum, peers.scikit_learn, peers.rustystats)
    return fitting(name, 6, partial(make_table, MILLION, *shape, **options), "binomial", rivals)


WORKLOADS = [
    logistic("logistic", 50, seed=11),
    fitting(
        "logistic, sorted",
        6,
        lambda: make_table(MILLION, 50, seed=12).sort_values(["y", "x0"]),
        "binomial",
        (peers.glum, peers.scikit_learn, peers.rustystats),
    ),
    logistic("mixed", 20, FACTORS, seed=13),
    logistic("mixed, text", 20, FACTORS, text=True, seed=14),
    logistic("mixed, 1% events", 20, FACTORS, rate=0.01, seed=15),
    fitting(
        "small",
        2,
        partial(make_table, 1_000, 4, (3, 5), seed=16),
        "binomial",
        (peers.rustystats, peers.statsmodels),
        r_peers={"fastglm": peers.FASTGLM},
        repeats=1_001,
    ),
    fitting(
        "linear",
        2,
        partial(make_table, MILLION, 50, (), "number", seed=17),
        "gaussian",
        (peers.scikit_learn, peers.glum),
    ),
    fitting(
        "multinomial",
        5,
        partial(make_table, 200_000, 20, (4, 12), "classes", 6, seed=18),
        "multinomial",
        (peers.scikit_learn, peers.statsmodels),
    ),
    Workload("firth", 3, partial(make_table, 20_000, 15, (4, 8), seed=19), firth, {"firthmodels": peers.firthmodels}),
    Workload(
        "profile",
        10,
        partial(make_table, 20_000, 30, seed=20),
        profile,
        {},
        {"confint": peers.CONFINT},
        repeats=3,
        r_setup=peers.CONFINT_SETUP,
    ),
    *(Workload(**each) for each in (*SELECTION, *SCORES, *VALIDATION, *TREES, *NETWORK, *FILES)),
]


def diagnostics():
    """What `influence` and `margins` cost, in fits. The target is at most three."""
    for response, family in (("binary", "binomial"), ("number", "gaussian")):
        table = make_table(MILLION, 50, (), response, seed=21)
        seconds, model = timed(partial(dv.glm, peers.formula_of(table), table, family=family), 5)
        for job in (model.influence, model.margins, model.check):
            cost = timed(job, 3)[0]
            print(f"diagnostics, {family}: {job.__name__} {cost * 1e3:,.0f} ms, {cost / seconds:.1f} fits")


def peak_memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def disagreement(ours, theirs):
    """The largest difference in any figure that the peer gives, in our standard errors."""
    pairs = [(mine, other) for mine, other in zip(ours, theirs, strict=True) if other is not None]
    gap = max(float(np.max(np.abs(mine - other) / ours[1])) for mine, other in pairs)
    return f"differs by {gap:.0e} se", gap < 0.01


def timed_peer(name, job, repeats):
    if name not in apart.PEERS:
        return timed(job, repeats)
    return apart.call(timed, job, repeats) if apart.PYTHON else None


def run(workload):
    table = workload.table()
    seconds, ours = timed(partial(workload.ours, table), workload.repeats)
    peer_repeats = workload.repeats if workload.repeats > 5 else 3 if workload.repeats == 5 else 1
    results = {name: timed_peer(name, partial(job, table), peer_repeats) for name, job in workload.python_peers.items()}
    results |= {
        name: peers.in_r(table, code, peer_repeats, workload.r_setup) for name, code in workload.r_peers.items()
    }
    peak, size = peak_memory(partial(workload.ours, table)), table.memory_usage(deep=True, index=False).sum()
    print(f"{workload.name}: {seconds * 1e3:,.2f} ms; peak {peak / 1e6:,.1f} MB beside a table of {size / 1e6:,.1f} MB")
    times, agree = [], True
    for name, result in results.items():
        if result is None:
            print(f"  {name:<14}skipped: it needs {'PEER_PYTHON' if name in apart.PEERS else 'R'}")
            continue
        words, agrees = (workload.compare or disagreement)(ours, result[1])
        times.append(result[0])
        agree &= agrees
        print(f"  {name:<14}{result[0] * 1e3:>10,.2f} ms {result[0] / seconds:>6.1f}x   {words}")
    if times:
        ratio = min(times) / seconds
        verdict = "met" if ratio >= workload.target else "MISSED"
        print(
            f"  {ratio:.1f}x the fastest; target {workload.target}x {verdict}{'' if agree else '; ANSWERS DIFFER'}",
            flush=True,
        )
    return agree


def main(words):
    warnings.simplefilter("ignore")
    chosen = [each for each in WORKLOADS if not words or any(word in each.name for word in words)]
    agreed = [run(workload) for workload in chosen]
    if not words or "diagnostics" in words:
        diagnostics()
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
