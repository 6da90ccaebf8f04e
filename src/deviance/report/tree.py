"""A tree as tables, as indented text and as rules, and its summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, label
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.rows import Rows
from deviance.display import numbers
from deviance.display.document import Document, Grid, Lines, Section
from deviance.display.text import printable
from deviance.fitting.predict import class_codes, for_every_row
from deviance.fitting.splittable import row_by_row
from deviance.fitting.tree import TreeFit
from deviance.report.base import ModelSummary
from deviance.report.conditions import Condition, condition_of
from deviance.runtime.errors import counted
from deviance.solve.trees.records import LEFT, RIGHT

_MOST_NODES, _MOST_SUBTREES, _MOST_VARIABLES = 63, 20, 10  # in a summary


@dataclass(frozen=True)
class Indented(Lines):
    """Lines whose leading spaces matter."""

    def text(self) -> str:
        return "\n".join(map(printable, self.lines))

    def html(self) -> str:
        return f"<pre>{escape(self.text())}</pre>"


@dataclass(frozen=True, repr=False, eq=False)
class Listing(Document):
    """Text about a tree. `table` holds the same as data."""

    table: pd.DataFrame
    lines: list[str]

    def _sections(self) -> list[Section]:
        return [Indented(self.lines)]


def in_order(fit: TreeFit) -> dict[int, int]:
    """Each node's number, depth first. As in rpart, the children of node k are 2k and 2k + 1."""
    left, found, waiting = fit.cart.nodes["left"].tolist(), {}, [(0, 1)]
    while waiting:
        at, number = waiting.pop()
        found[at] = number
        if left[at]:
            waiting += [(left[at] + RIGHT, 2 * number + RIGHT), (left[at], 2 * number)]
    return found


def _leading_to(fit: TreeFit, at: int) -> Condition:
    parent = fit.cart.nodes[fit.cart.nodes["parent"][at]]
    return condition_of(fit, parent["split"], at - parent["left"])


def nodes(fit: TreeFit) -> pd.DataFrame:
    numbered = in_order(fit)
    found, values = fit.cart.nodes[list(numbered)], fit.cart.values[list(numbered)]
    splits, classes = fit.cart.splits, fit.response.classes
    table = {
        "condition": [_leading_to(fit, at).text(brief=True) if at else "root" for at in numbered],
        "variable": [fit.predictors[splits["column"][each["split"]]].name if each["left"] else None for each in found],
        "depth": found["depth"],
        "n": found["size"],
        "weight": found["weight"],
        "loss": found["risk"],
        "predicted": values[:, 0],
        "complexity": found["complexity"] / (found["risk"][0] or 1),
    }
    if classes:
        codes = class_codes(fit, fit.as_means(values))
        table["predicted"] = [classes[code] for code in codes]
        if fit.threshold != 0.5:
            table["loss"] = found["weight"] * (1 - values[np.arange(len(codes)), codes])
        table |= {f"p_{label(name)}": shares for name, shares in zip(classes, values.T, strict=True)}
    return pd.DataFrame(table, pd.Index(list(numbered.values()), name="node"))


def leaves(fit: TreeFit, table: Table, unseen: str) -> pd.Series:
    def ends(rows: Source[Rows]) -> tuple[Array, Array]:
        return row_by_row(rows, fit.ends)

    return pd.Series(for_every_row(fit, table, unseen, ends), table.index, name="node").map(in_order(fit))


def _improvements(fit: TreeFit) -> tuple[Array, Array]:
    """rpart's `improve` for each split, and for a surrogate its adjusted agreement."""
    owners, scores = fit.cart.nodes[fit.owners], fit.cart.splits["score"]
    is_surrogate, judged, majority = fit.roles == "surrogate", owners["judged"], owners["majority"]
    improve = scores / np.where(is_surrogate, judged, 1 if fit.response.classes else owners["risk"])
    return improve, np.where(is_surrogate, (scores - majority) / (judged - majority), 0)


def splits(fit: TreeFit) -> pd.DataFrame:
    numbered, found, counts = in_order(fit), fit.cart.splits, fit.cart.split_counts
    order = [fit.cart.nodes["split"][at] + k for at in numbered for k in range(counts[at])]
    sides = [[condition_of(fit, k, side) for k in order] for side in (LEFT, RIGHT)]
    improve, adjusted = _improvements(fit)
    return pd.DataFrame(
        {
            "node": [numbered[at] for at in fit.owners[order]],
            "role": fit.roles[order],
            "variable": [each.name for each in sides[LEFT]],
            "count": found["count"][order],
            "improve": improve[order],
            "adj": adjusted[order],
            "cut": np.where([each.levels is None for each in sides[LEFT]], found["cut"][order], np.nan),
            "left": [each.values() for each in sides[LEFT]],
            "right": [each.values() for each in sides[RIGHT]],
        }
    )


def importance(fit: TreeFit, method: str) -> pd.Series:
    found, (improve, adjusted) = fit.cart.splits, _improvements(fit)
    if method == "caret":
        credit = improve * (fit.roles != "surrogate")
    else:
        credit = found["score"][fit.cart.nodes["split"][fit.owners]] * (adjusted + (fit.roles == "primary"))
    return fit.by_term(np.bincount(found["column"], credit, len(fit.predictors)))


def _outcomes(fit: TreeFit, table: pd.DataFrame) -> list[str]:
    if not fit.response.classes:
        return [numbers.number(value, 7) for value in table["predicted"]]
    shares = table.iloc[:, -len(fit.response.classes) :].to_numpy()
    if len(fit.response.classes) > 6:
        shares = shares.max(axis=1, keepdims=True)
    pairs = zip(table["predicted"], shares, strict=True)
    return [f"{label(name)} ({' '.join(f'{share:.3f}' for share in row)})" for name, row in pairs]


def _outline(fit: TreeFit, table: pd.DataFrame) -> list[str]:
    classes = fit.response.classes
    shares = "its share" if len(classes) > 6 else f"shares of {', '.join(map(label, classes))}"
    lines = [f"node) split, n, {f'loss, class ({shares})' if classes else 'deviance, mean'}; * marks a leaf"]
    for node, outcome in zip(table.itertuples(), _outcomes(fit, table), strict=True):
        figures = f"{node.n} {numbers.number(node.loss, 7)} {outcome}{' *' * pd.isna(node.variable)}"
        lines.append(f"{'  ' * node.depth}{node.Index}) {node.condition} {figures}")
    return lines


def text(fit: TreeFit) -> Listing:
    return Listing(table := nodes(fit), _outline(fit, table))


def rules(fit: TreeFit) -> Listing:
    paths: dict[int, dict[str, Condition]] = {0: {}}
    for at in list(in_order(fit))[1:]:
        above, last = paths[fit.cart.nodes["parent"][at]], _leading_to(fit, at)
        paths[at] = above | {last.name: above[last.name] & last if last.name in above else last}
    table = nodes(fit)
    is_leaf = table["variable"].isna().to_numpy()
    leaves = [path.values() for path, leaf in zip(paths.values(), is_leaf, strict=True) if leaf]
    table = table[is_leaf].drop(columns=["condition", "variable", "depth", "complexity"])
    table.insert(0, "rule", [" & ".join(each.text() for each in path) or "always" for path in leaves])
    lines = [
        f"{fit.response_name} = {outcome} in {counted(size, 'row')}"
        + f" when {' & '.join(each.text(brief=True) for each in path)}" * bool(path)
        for outcome, size, path in zip(_outcomes(fit, table), table["n"], leaves, strict=True)
    ]
    return Listing(table, lines)


def _importance_grid(title: str, ranked: pd.Series) -> list[Section]:
    ranked = ranked[ranked != 0]
    shown = ranked.head(_MOST_VARIABLES)
    footer = f"and {len(ranked) - len(shown):,} more in importance()" * (len(ranked) > len(shown))
    return [Grid(title, [("", list(shown.index)), ("Importance", numbers.column(shown))], footer)] * bool(len(shown))


class TreeSummary(ModelSummary[TreeFit]):
    """A tree's summary. `table` holds each variable's importance; `statistics` and `notes` hold the rest."""

    def to_dict(self) -> dict[str, Any]:
        found = nodes(self._fit).reset_index().astype(object)
        pruning = {name: values.tolist() for name, values in self._fit.pruning.items()}
        return super().to_dict() | {"nodes": found.where(found.notna(), None).to_dict("records"), "cptable": pruning}

    def _title(self) -> str:
        return f"{'Classification' if self._fit.response.classes else 'Regression'} tree"

    def _particulars(self) -> Iterator[str]:
        leaves, steps = self.statistics["leaves"], self._fit.options.prune
        pruning = [f"by the {step} rule" if isinstance(step, str) else f"at cp {step:g}" for step in steps]
        yield f"Size: {leaves:,} {'leaf' if leaves == 1 else 'leaves'}" + f", pruned {' then '.join(pruning)}" * bool(
            steps
        )

    def _body(self) -> list[Section]:
        fit, table = self._fit, nodes(self._fit)
        depth = table["depth"].sort_values().iloc[_MOST_NODES] if len(table) > _MOST_NODES else np.inf
        shown = table[table["depth"] < depth]
        more = [f"and {len(table) - len(shown):,} deeper nodes in text()"] * (len(shown) < len(table))
        return [
            Indented(_outline(fit, shown) + more),
            self._pruning(),
            *_importance_grid("Variables:", self.table["importance"]),
        ]

    def _pruning(self) -> Grid:
        fit, count = self._fit, len(self._fit.pruning["cp"])
        rows = np.unique(np.geomspace(1, count, _MOST_SUBTREES).round().astype(int) - 1)
        rows = rows if count > _MOST_SUBTREES else np.arange(count)
        columns = [(name.replace("_", " "), numbers.column(values[rows])) for name, values in fit.pruning.items()]
        title = "Subtrees, with errors against the root's" + f" ({fit.folds}-fold cross-validation)" * bool(fit.folds)
        return Grid(f"{title}:", columns, f"and {count - len(rows):,} more in cptable" * (count > len(rows)))


def summarise(fit: TreeFit) -> TreeSummary:
    found = fit.cart.nodes
    statistics = {"n": fit.n, "leaves": int((found["left"] == 0).sum()), "depth": int(found["depth"].max())}
    statistics |= {name: values[-1].item() for name, values in fit.pruning.items()}
    return TreeSummary(importance(fit, "rpart").to_frame(), statistics, list(fit.notes), fit)
