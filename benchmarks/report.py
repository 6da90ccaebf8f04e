"""The report against its budgets, as whole processes. It has no peer, so it runs alone: python benchmarks/report.py."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import make_table


def measure(name, data, options, seconds, page):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "deviance", "report", data, "y ~ .", *options, "-o", page], check=True)
    took, size = time.perf_counter() - started, page.stat().st_size / 1e6
    is_whole = 'class="failure"' not in page.read_text(encoding="utf-8")
    print(f"{name}: {took:.1f} s (budget {seconds}), {size:.2f} MB (budget 2){'' if is_whole else ', INCOMPLETE'}")
    return is_whole and took < seconds and size < 2


def main(rows=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        page, data = Path(folder, "report.html"), Path(folder, "rows.parquet")
        passed = [measure("German credit, stepwise", "example:german", ["--step"], 5, page)]
        for name, table, options in (
            ("logistic, mixed", {"numbers": 20, "factors": (4, 6, 12, 20, 40)}, []),
            ("logistic, stepwise", {"numbers": 20}, ["--step"]),
            ("linear", {"numbers": 50, "response": "number"}, []),
        ):
            make_table(rows, **table, seed=81).to_parquet(data)
            passed.append(measure(f"{rows:,} rows, {name}", data, options, 60, page))
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
