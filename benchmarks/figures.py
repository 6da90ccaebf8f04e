"""Each kind of figure on a million rows, drawn and saved as a PNG. The target is about two seconds.

Run `python benchmarks/figures.py [WORD ...]`. Fitting is not timed.
"""

import io
import sys
import time
from functools import partial

from tables import make_table

import deviance as dv
from deviance.report import plots

TARGET = 2


def drawings(rows):
    """The name of each figure, and a function that makes it."""
    classes, numbers = (make_table(rows, 20, (6, 40), response, seed=51) for response in ("binary", "number"))
    models = {
        "lm": partial(dv.lm, "y ~ .", numbers),
        "glm": partial(dv.glm, "y ~ .", classes),
        "lasso": partial(dv.lasso, "y ~ .", numbers, seed=1),
        "tree": partial(dv.tree, "y ~ .", classes, folds=0),
        "network": partial(dv.network, "y ~ .", classes, solver="adam", epochs=2, seed=1),
    }
    for name, make in models.items():
        fit = make()._fit
        yield from ((f"{name} {kind}", partial(plots.figure, fit, kind)) for kind in plots.kinds(fit))
    for kind in ("density", "box", "strip", "rows", "pairs", "correlations", "counts", "scatter"):
        yield f"features {kind}", partial(dv.plot_features, "y ~ .", numbers if kind == "scatter" else classes, kind)
    gappy = numbers.assign(x0=numbers["x0"].where(classes["y"] == 0), x1=numbers["x1"][::2])
    for look in (dv.describe, dv.gaps, dv.pca, dv.near_zero_variance, dv.find_correlated):
        result = look(gappy)
        yield from ((f"{look.__name__} {kind}", partial(result.plot, kind)) for kind in result.plot_kinds)


def main(words, rows=1_000_000):
    dv.roc([0, 1], [0, 1]).plot().savefig(io.BytesIO())  # loads matplotlib and the font
    for name, draw in drawings(rows):
        if not words or any(word in name for word in words):
            start = time.perf_counter()
            draw().savefig(io.BytesIO(), format="png")
            seconds = time.perf_counter() - start
            print(f"{name:<32}{seconds:>6.2f} s{'  OVER' * (seconds > TARGET)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
