"""What the figures of scores need from their results.

Each takes a function that gives the result, so that nothing is computed until one is chosen, and `basis`, the English
of a note on which rows were scored.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deviance.data.columns import Array, label
from deviance.display.figures import estimates, marks, scores, style
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.thinning import along
from deviance.display.figures.words import Say
from deviance.metrics.result import ByClass
from deviance.runtime.errors import DevianceError

Result = Callable[[], Any]
_MOST_CUTS = 25


def of_roc(result: Result, is_pair: bool, basis: str = "") -> Drawings:
    found: Drawings = {"roc": _roc, **({"thresholds": _thresholds} if is_pair else {}), "precision_recall": _precision}
    return {kind: partial(draw, result, basis) for kind, draw in found.items()}


def of_calibration(result: Result, basis: str = "") -> Drawings:
    return {"calibration": partial(_calibration, result, basis)}


def of_confusion(result: Result, basis: str = "") -> Drawings:
    return {"confusion": partial(_confusion, result, basis)}


def of_evaluation(result: Result, classes: int, basis: str = "") -> Drawings:
    if not classes:
        return {"predicted": lambda say: scores.predicted(say, result()._numbers, [say(basis)])}
    return {
        **of_roc(lambda: result().roc, classes == 2, basis),
        **of_calibration(lambda: result().calibration, basis),
        **of_confusion(lambda: result().confusion, basis),
    }


def _each(result: Any, say: Say, basis: str, title: str) -> tuple[dict[str, Any], str, list[str]]:
    """A result for each class, or the one for the event; a title; and notes."""
    if not isinstance(result, ByClass):
        return {"": result}, f"{title}: {say('event {}', style.short(label(result.event), 24))}", [say(basis)]
    sizes = np.array([result._sizes[each] for each in result.classes], float)
    shown = [result.classes[at] for at in np.sort(marks.largest(sizes, len(style.COLOURS)))]
    cut = say("The {:,} commonest of {:,} classes.", len(shown), len(sizes)) * (len(shown) < len(sizes))
    names = style.shortened(map(label, shown), 16)
    notes = [say(basis), say("Each class against the rest."), cut]
    return {name: result[each] for name, each in zip(names, shown, strict=True)}, title, notes


def _roc(result: Result, basis: str, say: Say, *, thresholds: Any = None) -> Figure:
    each, title, notes = _each(result(), say, basis, say("ROC curve"))
    points = [(own.curve["fpr"].to_numpy(), own.curve["tpr"].to_numpy()) for own in each.values()]
    if len(each) > 1:
        if thresholds is not None:
            raise DevianceError("Cut-offs are marked on one curve. Pick a class first, as in result[name].plot().")
        names = [f"{name} (AUC {own.auc:.3f})" for name, own in each.items()]
        return scores.roc(say, dict(zip(names, points, strict=True)), None, title, notes)
    (own,) = each.values()
    name = f"AUC {own.auc:.3f}" + " ({:g}%: {:.3f}-{:.3f})".format(100 * own.level, *own.auc_interval) * bool(
        own.variance > 1e-30
    )
    notes.append(say("The numbers are cut-offs, and the ring marks the best by Youden's index."))
    return scores.roc(say, {name: points[0]}, _cuts(own, thresholds), title, notes)


def _cuts(roc: Any, thresholds: Any) -> pd.DataFrame:
    """The best, and either those given or round ones that are spread along the curve."""
    best = float(roc.best_threshold())
    given = roc.at(_round_cuts(roc.curve, best) if thresholds is None else thresholds)["threshold"].tolist()
    if len(given) > _MOST_CUTS:
        raise DevianceError(f"There is room to mark {_MOST_CUTS} thresholds, not {len(given):,}. Give fewer.")
    table = roc.at(list(dict.fromkeys([best] * bool(np.isfinite(best)) + given)))
    cuts = table["threshold"].tolist()
    digits = next((count for count in range(3, 10) if len({f"{cut:.{count}g}" for cut in cuts}) == len(cuts)), 10)
    texts = [f"{cut:.{digits}g}" if abs(cut) < 1000 or digits > 3 else estimates.brief(cut) for cut in cuts]
    rates = {"fpr": 1 - table["specificity"], "tpr": table["sensitivity"]}
    return pd.DataFrame({"text": texts, **rates, "best": table["threshold"] == best})


def _round_cuts(curve: pd.DataFrame, best: float) -> Array:
    thresholds, travelled = curve["threshold"].to_numpy(), (curve["fpr"] + curve["tpr"]).to_numpy()
    places = np.unique(travelled.searchsorted(np.linspace(0, 2, 10)[1:-1]))
    places = places[np.abs(travelled[places] - travelled[np.argmax(thresholds <= best)]) > 0.12]
    cuts = thresholds[places][np.isfinite(thresholds[places])]
    rounded = (np.array([float(f"{cut:.{digits}g}") for cut in cuts]) for digits in range(2, 10))
    return next((each for each in rounded if len(set(each)) == len(cuts)), cuts)


def _thresholds(result: Result, basis: str, say: Say) -> Figure:
    each, title, notes = _each(result(), say, basis, say("Metrics by cut-off"))
    (own,) = each.values()
    cuts, fpr, tpr = own.curve[np.isfinite(own.curve["threshold"])].to_numpy().T
    table = own.at(cuts[along(cuts, fpr, tpr)][::-1]).set_index("threshold")
    names = {"sensitivity": say("Sensitivity"), "specificity": say("Specificity")}
    names |= {"accuracy": say("Accuracy"), "precision": say("Precision")}
    notes.append(say("The dotted line marks the best by Youden's index."))
    return scores.by_threshold(say, table[list(names)].rename(columns=names), own.best_threshold(), title, notes)


def _precision(result: Result, basis: str, say: Say) -> Figure:
    each, title, notes = _each(result(), say, basis, say("Precision against recall"))
    curves = {name: tuple(own.precision_recall[["recall", "precision"]].to_numpy().T) for name, own in each.items()}
    from_zero = {name: (np.append(0, x), np.append(y[0], y)) for name, (x, y) in curves.items()}
    return scores.precision_recall(say, from_zero, title, notes)


def _calibration(result: Result, basis: str, say: Say) -> Figure:
    each, title, notes = _each(result(), say, basis, say("Calibration"))
    if len(each) == 1 and np.isfinite((own := each[""]).slope):
        notes.append(say("Intercept {:z.2f} and slope {:z.2f}, ideally 0 and 1.", own.intercept, own.slope))
    return scores.calibration(say, {name: own.curve for name, own in each.items()}, title, notes)


def _confusion(result: Result, basis: str, say: Say) -> Figure:
    found = result()
    totals = found.table.sum().to_numpy(float)
    shown = np.sort(marks.largest(totals, estimates.MOST_ROWS))
    notes = [
        say(basis),
        say("Accuracy {:.3f}, kappa {:z.3f}.", found.accuracy, found.kappa),
        "" if found.threshold is None else say("Cut-off {:.4g}.", found.threshold),
        say("The {:,} commonest of {:,} classes.", len(shown), len(totals)) * (len(shown) < len(totals)),
    ]
    counts = found.table.iloc[shown, shown].rename(index=label, columns=label)
    return scores.confusion(say, counts, totals[shown], say("Confusion matrix"), notes)
