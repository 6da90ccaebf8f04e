"""What the figures of descriptions, gaps and components need from their results."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deviance.data.columns import label
from deviance.display.figures import estimates, features, marks, style, tables
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.explore.describe import Description
from deviance.explore.gaps import Gaps
from deviance.explore.pca import Components
from deviance.runtime.errors import DevianceError, check_choice, whole_number

_SPREAD = ["min", "5%", "25%", "50%", "75%", "95%", "max"]
_PANELS, _MOST_PANELS, _MOST_PATTERNS, _RUNS = 12, 36, 20, 300


def of_description(result: Description) -> Drawings:
    present = [name for name, each in result.columns.items() if each["n"]]
    labels = [name for name in present if "counts" in result[name]]
    groups = {"columns": present, "box": [name for name in present if name not in labels], "counts": labels}
    gaps = pd.Series({name: each["missing"] for name, each in result.columns.items()}, dtype=int)
    found: dict[str, Any] = {kind: partial(_columns, result, names) for kind, names in groups.items() if names}
    return found | {"gaps": partial(_gap_counts, gaps, result.n)}


def _columns(result: Description, names: list[str], say: Say, *, columns: Any = None) -> Figure:
    shown = ([name for name in names if name not in result.identifiers] or names)[:_PANELS]
    notes = [say("The first {:,} of {:,} columns.", len(shown), len(names)) * (len(shown) < len(names))]
    if columns is not None:
        shown, notes = list(columns) if pd.api.types.is_list_like(columns) else [columns], []
        whole_number("The number of columns", len(shown), 1, _MOST_PANELS)
        for name in shown:
            check_choice("columns", name, names)
    keys = list(result.groups)
    kept = features.commonest(np.array([each.n for each in result.groups.values()]), len(style.COLOURS))
    groups = {_group_name(result, keys[at]): result.groups[keys[at]] for at in kept} or {"": result}
    every = style.panels(len(shown), (style.PANEL[0], 2.9))
    for axes, name in zip(every, shown, strict=True):
        if "counts" in result[name]:
            counts = pd.DataFrame(
                {group: each[name]["counts"] for group, each in groups.items()}, list(result[name]["counts"])
            )
            features.stacked(axes, say, counts.fillna(0), name, levels=result[name]["distinct"])
        else:
            rows = [[_as_number(each[name].get(key)) for key in _SPREAD] for each in groups.values()]
            tables.spreads(axes, pd.DataFrame(rows, list(groups)))
            style.labelled(axes, title=style.short(name, 30))
            notes.append(say("Boxes are quartiles, whiskers reach 5% and 95%, and dots are the extremes."))
    if keys and any("counts" in result[name] for name in shown):
        style.key(every[0], list(groups), ", ".join(result.by), "bars")
    notes.append(say("The {:,} largest of {:,} groups.", len(kept), len(keys)) * (len(kept) < len(keys)))
    return style.finished(every[0], say("Columns of {:,} rows", result.n), notes)


def _group_name(result: Description, key: Any) -> str:
    return ", ".join("NA" if each is None else label(each) for each in (key if len(result.by) > 1 else [key]))


def _as_number(value: Any) -> float:
    """Dates in years, and durations in days."""
    if pd.isna(value):
        return np.nan
    if isinstance(value, pd.Timestamp):
        return 1970 + value.timestamp() / (86_400 * 365.2425)
    return value / pd.Timedelta(days=1) if isinstance(value, pd.Timedelta) else value


def _gap_counts(counts: pd.Series, rows: int, say: Say) -> Figure:
    shown = counts[counts > 0].sort_values(ascending=False, kind="stable")
    note = say("Columns with gaps: {:,} of {:,}.", len(shown), len(counts))
    return estimates.bars(say, shown, say("Gaps in {:,} rows", rows), say("Rows"), [note])


def of_gaps(result: Gaps) -> Drawings:
    counts = partial(_gap_counts, result.counts, result.n)
    if result.complete == result.n:
        return dict.fromkeys(("counts", "patterns", "rows"), counts)
    return {"counts": counts, "patterns": partial(_patterns, result), "rows": partial(_gap_map, result)}


def _gappiest(result: Gaps, say: Say) -> tuple[pd.Index, str]:
    counts = result.counts[result.counts > 0].sort_values(ascending=False, kind="stable")
    names = counts.index[: estimates.MOST_ROWS]
    return names, say("The {:,} of {:,} columns with most gaps.", len(names), len(counts)) * (len(names) < len(counts))


def _patterns(result: Gaps, say: Say) -> Figure:
    """Among the columns that are shown."""
    names, note = _gappiest(result, say)
    bits = 1 << np.arange(len(names))
    keys = sum(result.mask[name].to_numpy() * bit for name, bit in zip(names, bits, strict=True))
    found, counts = np.unique(np.append(keys, np.zeros(result.complete, int)), return_counts=True)
    shown = marks.largest(counts.astype(float), _MOST_PATTERNS)
    flags = pd.DataFrame(found[shown, None] & bits > 0, columns=names)
    return tables.gap_patterns(say, flags, counts[shown], [marks.selection_note(say, len(shown), len(found)), note])


def _gap_map(result: Gaps, say: Say) -> Figure:
    (names, note), count = _gappiest(result, say), min(result.n, _RUNS)
    runs, sizes = result.positions * count // result.n, np.bincount(np.arange(result.n) * count // result.n)
    shares = pd.DataFrame({name: np.bincount(runs, result.mask[name], count) / sizes for name in names})
    return tables.gap_map(say, shares, result.n, [note])


def of_components(result: Components) -> Drawings:
    found: dict[str, Any] = {"scree": lambda say: tables.scree(say, result.proportion.to_numpy())}
    return found | ({"biplot": partial(_biplot, result)} if len(result.table) > 1 else {})


def _biplot(result: Components, say: Say, *, components: Any = (1, 2)) -> Figure:
    if not pd.api.types.is_list_like(components) or not len(components) == len(set(map(str, components))) == 2:
        raise DevianceError(f"components must be two different numbers, as in (1, 3), not {components!r}.")
    places = [whole_number("A component", each, 1, len(result.table)) - 1 for each in components]
    labels = [f"{say('Component')} {at + 1} ({result.proportion.iloc[at]:.1%})" for at in places]
    return tables.biplot(say, result.scores.iloc[:, places], result.loadings.iloc[:, places], labels)
