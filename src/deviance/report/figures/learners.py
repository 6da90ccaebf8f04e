"""The figures that only trees, forests and networks have. Their modules load only for such a fit."""

import heapq
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deviance.data.columns import Array, label
from deviance.display import numbers
from deviance.display.figures import diagrams, searches, style
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.display.text import width
from deviance.fitting.predict import class_codes
from deviance.report.conditions import Condition, condition_of
from deviance.report.explaining.paths import condition_at, quantity_of
from deviance.report.explaining.quantities import Quantities
from deviance.report.figures.effects import subject
from deviance.runtime.errors import whole_number
lazy from deviance.report.network import loss_curve, weights

_BESIDE_A_SHARE = diagrams.ROOM - len(" (100%)")


def suited_to(fit: Any) -> Drawings:
    match fit.recipe.fitter:
        case "tree":
            return {"tree": _tree} | ({"pruning": _pruning} if "xerror" in fit.pruning else {})
        case "forest":
            return {"oob": _out_of_bag} if fit.has_oob else {}
        case "network":
            return {"network": _network, "loss": _loss}
    return {}


def _tree(fit: Any, say: Say, *, leaves: int = 10) -> Figure:
    """Of a larger tree, the splits that pruning would keep longest."""
    records, nodes, quantities = fit.cart.nodes, {}, Quantities(fit)
    shown = _strongest(records, whole_number("leaves", leaves, 1, 64))
    outcomes = _outcomes(fit, fit.cart.values[list(shown.values())])
    for (number, at), (outcome, series, strength) in zip(shown.items(), outcomes, strict=True):
        record = records[at]
        answer = _answer(condition_at(fit, at), quantities) if at else ()
        question = condition_of(fit, record["split"], 0).name if record["left"] else ""
        nodes[number] = diagrams.Node(answer, [outcome, f"n = {record['size']:,}"], question, series, strength)
    note = say("A box has the predicted class and its share.") if fit.response.classes else say("A box has the mean.")
    return diagrams.tree(say, nodes, f"{say('Tree')}: {style.short(fit.response_name)}", [note])


def _outcomes(fit: Any, values: Array) -> list[tuple[str, int, float]]:
    """For each node: what it predicts with that class's share, its colour, and how strong that is."""
    if not (classes := fit.response.classes):
        means = values[:, 0]
        texts, strengths = numbers.together(means, 3), (means - means.min()) / (np.ptp(means) or 1)
        return [(text, 0, strength) for text, strength in zip(texts, strengths, strict=True)]
    codes = class_codes(fit, fit.as_means(values))
    names, present = style.shortened(map(label, classes), diagrams.ROOM), np.unique(codes)
    colours = codes if len(classes) <= len(style.COLOURS) else present.searchsorted(codes) % len(style.COLOURS)
    shares = values[np.arange(len(codes)), codes]
    return [
        (names[code] + ("\n" if width(names[code]) > _BESIDE_A_SHARE else " ") + f"({share:.0%})", colour, share)
        for code, share, colour in zip(codes, shares, colours, strict=True)
    ]


def _answer(condition: Condition, quantities: Quantities) -> tuple[str, ...]:
    """In the data's own units."""
    if condition.levels is not None:
        return condition.levels
    sign, cut = ("<", condition.high) if condition.low == -np.inf else ("≥", condition.low)
    if (quantity := quantity_of(condition, quantities)) is not None:
        first, *time = quantity.brief(quantity.unscaled(cut)).rsplit(" ", quantity.kind == "date")
        return (f"{sign} {first}", *time)
    return (f"{sign} {numbers.number(cut, 6)}",)


def _strongest(records: Any, leaves: int) -> dict[int, int]:
    """The places of nodes by their numbers, depth first."""
    found, waiting = {1: 0}, [(0.0, 1)] * bool(records["left"][0])
    while waiting and len(found) < 2 * leaves - 1:
        number = heapq.heappop(waiting)[1]
        for side in (0, 1):
            found[2 * number + side] = at = records["left"][found[number]] + side
            if records["left"][at]:
                heapq.heappush(waiting, (-records["complexity"][at], 2 * number + side))
    return {number: found[number] for number in sorted(found, key=bin)}


def _pruning(fit: Any, say: Say) -> Figure:
    table = pd.DataFrame(fit.pruning, fit.pruning["nsplit"] + 1)[["xerror", "xstd"]]
    labels = f"{say('Cross-validation')}: {subject(fit)}", say("Leaves"), say("Error, relative to no split")
    chosen, level = (table.index[-1], table.iloc[-1, 0]), table.loc[table["xerror"].idxmin()].sum()
    return searches.errors(say, {"": table}, chosen, labels, "log" if table.index[-1] > 100 else "whole", level)


def _out_of_bag(fit: Any, say: Say) -> Figure:
    measure = say("Error rate") if fit.response.classes else say("Mean squared error")
    labels = f"{say('Out-of-bag error')}: {subject(fit)}", say("Trees"), measure
    return searches.progress(say, pd.DataFrame(fit.errors, np.arange(1, len(fit.errors) + 1)), labels)


def _network(fit: Any, say: Say) -> Figure:
    shape = "-".join(map(str, fit.architecture.sizes))
    notes = [say("The weights are on the scaled columns.") * fit.settings.scale]
    return diagrams.network(say, weights(fit), f"{say('Network')} ({shape}): {subject(fit)}", notes)


def _loss(fit: Any, say: Say) -> Figure:
    table = loss_curve(fit).rename(columns={"training": say("Training"), "held_out": say("Held out")})
    unit = say("Iteration") if fit.settings.solver == "lbfgs" else say("Epoch")
    labels = f"{say('Loss curve')}: {subject(fit)}", unit, say("Mean loss")
    return searches.progress(say, table, labels, fit.trained.epoch if table.shape[1] > 1 else None)
