"""Time every public function and command beside its nearest peer, and see how its cost grows with the rows.

python benchmarks/everything.py [WORD ...] [--rows 200 20000] [--shapes narrow text] runs the jobs whose names contain
any of the words. A line for each goes to standard error, and a Markdown table of them all to standard output.
"""

import argparse
import contextlib
import resource
import sys
import warnings

import pandas as pd
from sweep.cases import SHAPES, Case
from sweep.files_and_commands import FILES
from sweep.fits import FITS
from sweep.job import fastest_peer, peak_of, seconds_of
from sweep.methods import METHODS
from sweep.tables_and_scores import EXPLORING

import deviance as dv

JOBS = [*FITS, *METHODS, *EXPLORING, *FILES]
GROWTH = (200_000, 2_000_000)  # the smaller of these is run without peers


def measured(job, case):
    row = {"job": job.name, "shape": case.shape, "rows": case.rows}
    try:
        if case.rows in GROWTH:
            row["peak"] = peak_of(job.ours, case)
        row["ours"] = seconds_of(job.ours, case)
    except dv.DevianceError as error:
        print(f"{job.name:<26}{case.shape:<13}{case.rows:>10,}  refused: {str(error)[:100]}")
        return row
    words = f"{job.name:<26}{case.shape:<13}{case.rows:>10,}{row['ours'] * 1e3:>11,.2f} ms"
    if case.rows != GROWTH[0] and (peer := fastest_peer(job, case, row["ours"])):
        row |= {"ratio": peer[0] / row["ours"], "peer": peer[1], "stopped": peer[2]}
        words += f"{'>' * peer[2]:>2}{row['ratio']:>7.2f}x {peer[1]}{'  SLOWER' * (row['ratio'] < 1)}"
    print(words + (f"  {row['peak'] / 1e6:,.0f} MB" if "peak" in row else ""), flush=True)
    return row


def lowest(rows):
    """The ratio in the shape that suits us least."""
    if rows["ratio"].isna().all():
        return "" if rows["ours"].isna().all() else f"{rows['ours'].max() * 1e3:,.0f} ms"
    worst = rows.loc[rows["ratio"].idxmin()]
    decimals = int(worst["ratio"] < 10) + int(worst["ratio"] < 1)
    words = f"{'>' * int(worst['stopped'])}{worst['ratio']:.{decimals}f}"
    return f"**{words}** ({worst['shape']})" if worst["ratio"] < 1 else words


def growth(rows, figure):
    """In memory only: between the two sizes a file begins to be streamed, which is a step and not a slope."""
    rows = rows[~rows["shape"].isin(["csv", "parquet"])]
    small, large = (rows[rows["rows"] == size].set_index("shape")[figure] for size in GROWTH)
    factors = (large[large > (0.02 if figure == "ours" else 5e6)] / small).dropna()
    return f"{factors.max():.0f}" if len(factors) else ""


def summary(results):
    sizes = sorted(set(results["rows"]) - {GROWTH[0]})
    lines = [["Job", "Peer", *(f"{size:,} rows" for size in sizes), "Time", "Memory"], ["---"] * (len(sizes) + 4)]
    for name, rows in results.groupby("job", sort=False):
        ratios = [lowest(rows[rows["rows"] == size]) for size in sizes]
        peers = ", ".join(sorted(rows["peer"].dropna().unique()))
        lines.append([name, peers, *ratios, growth(rows, "ours"), growth(rows, "peak")])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def results_of(jobs, options):
    warm = set()
    for rows in options.rows:
        for shape in options.shapes:
            if chosen := [job for job in jobs if job.suits(shape, rows)]:
                case = Case(shape, rows, options.seed)
            for job in chosen:
                if job.name not in warm:  # imports and compiled code
                    with contextlib.suppress(dv.DevianceError):
                        fastest_peer(job, small := Case(job.shapes[0], 200, 0), 2 + seconds_of(job.ours, small))
                    warm.add(job.name)
                yield measured(job, case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 20_000, *GROWTH])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--seed", type=int, default=71)
    parser.add_argument("--csv", help="a file for every measurement")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (18 * 2**30,) * 2)  # so that a greedy peer fails, not the machine
    jobs = [job for job in JOBS if not options.words or any(word in job.name for word in options.words)]
    with contextlib.redirect_stdout(sys.stderr):
        columns = ["job", "shape", "rows", "ours", "peak", "ratio", "peer", "stopped"]
        results = pd.DataFrame(results_of(jobs, options), columns=columns)
    if options.csv:
        results.to_csv(options.csv, index=False)
    print(summary(results))


if __name__ == "__main__":
    main()
