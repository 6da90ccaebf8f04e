"""Choosing the predictors and classes that `plot_features` has room for."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, gaps_in, taken
from deviance.display.figures import estimates, features, marks, style, tables
from deviance.display.figures.features import Classes
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.thinning import equal_groups, sample
from deviance.display.figures.words import Say
from deviance.explore.entropy import chi_square
from deviance.explore.pearson import correlation_table
from deviance.runtime.errors import DevianceError, check_flag, whole_number

_PANELS, _PAIRS, _MOST_PANELS, _MOST_PAIRS = 9, 5, 36, 10
_JUDGED_ROWS = 20_000


class Features:
    """The rows that have a response, if there is one."""

    def __init__(self, response: dict[str, Column], predictors: dict[str, Column]) -> None:
        self.name, column = next(iter(response.items()), ("", None))
        known = np.ones(len(gaps_in(next(iter(predictors.values())))), bool) if column is None else ~gaps_in(column)
        self.positions, self.lost = np.flatnonzero(known), int((~known).sum())
        if column is not None and self.lost:
            column, predictors = taken(column, known), {name: taken(each, known) for name, each in predictors.items()}
            predictors = {name: each for name, each in predictors.items() if not gaps_in(each).all()}
        self.response = None if column is None else _typed(column, True)
        typed = {name: _typed(each) for name, each in predictors.items()}
        self.numbers = {name: each for name, each in typed.items() if isinstance(each, Numbers)}
        self.factors = {name: each for name, each in typed.items() if isinstance(each, Factor)}

    def drawings(self) -> Drawings:
        found: dict[str, Any] = {}
        if isinstance(self.response, Numbers):
            found["scatter"] = self._scatter
        if self.numbers:
            found |= {"density": self._density, "box": self._box, "rows": self._rows}
            found |= {"strip": self._strip} if isinstance(self.response, Factor) else {}
        if len(self.numbers) + isinstance(self.response, Numbers) > 1:
            found |= {"pairs": self._pairs, "correlations": self._correlations}
            found |= {"ellipse": partial(self._pairs, ellipses=True)}
        found |= {"counts": self._counts} if self.factors else {}
        if not self.numbers and not self.factors:
            raise DevianceError(f"No row has both {self.name} and a predictor, so there is nothing to draw.")
        return found

    def _classes(self, say: Say) -> Classes:
        """The rarest are pooled if the colours run out."""
        if not isinstance(self.response, Factor):
            return Classes(np.zeros(len(self.positions), np.intp), [""])
        counts, labels = self.response.counts(), self.response.labels
        is_pooled = int(np.count_nonzero(counts)) > len(style.COLOURS)
        kept = features.commonest(np.where(counts > 0, counts, np.nan), len(style.COLOURS) - is_pooled)
        codes = np.full(len(counts), len(kept))
        codes[kept] = np.arange(len(kept))
        return Classes(
            codes[self.response.codes], [labels[at] for at in kept] + [say("(others)")] * is_pooled, self.name
        )

    def _chosen(self, say: Say, columns: dict[str, Any], top: int, most: int) -> tuple[dict[str, Any], list[str]]:
        notes = [say("Rows without a response are left out: {:,}.", self.lost) * bool(self.lost)]
        if len(columns) <= whole_number("top", top, 1, most):
            return columns, notes
        if self.response is None:
            return dict(list(columns.items())[:top]), [say("The first {:,} of {:,} columns.", top, len(columns))]
        rows = sample(len(self.positions), getattr(self.response, "codes", None), _JUDGED_ROWS)
        outcome, names = _grouped(taken(self.response, rows)), list(columns)
        scores = np.array([_association(_grouped(taken(each, rows)), outcome) for each in columns.values()])
        notes.append(say("The {:,} of {:,} columns most related to the response.", top, len(columns)))
        return {names[at]: columns[names[at]] for at in np.sort(marks.largest(scores, top))}, notes

    def _panels(
        self, say: Say, columns: dict[str, Any], top: int, title: str, draw: Callable[..., Any]
    ) -> tuple[Axes, str, list[str]]:
        """`draw` takes axes, a name and a column, and says whether it thinned the rows."""
        shown, notes = self._chosen(say, columns, top, _MOST_PANELS)
        every = style.panels(len(shown))
        thinned = [
            draw(axes, style.short(name, 30), each) for axes, (name, each) in zip(every, shown.items(), strict=True)
        ]
        return every[0], title + f": {self.name}" * bool(self.name), [*notes, marks.thinning_note(say, any(thinned))]

    def _density(self, say: Say, *, top: int = _PANELS) -> Figure:
        def draw(axes: Axes, name: str, column: Numbers) -> None:
            features.density(axes, column.values, classes)
            style.labelled(axes, name, say("Density") * style.starts_a_row(axes))

        classes = self._classes(say)
        axes, title, notes = self._panels(say, self.numbers, top, say("Density"), draw)
        classes.key(axes, "lines")
        return style.finished(axes, title, notes)

    def _box(self, say: Say, *, top: int = _PANELS) -> Figure:
        def draw(axes: Axes, name: str, column: Numbers) -> None:
            marks.boxes(axes, [column.values[rows] for rows in classes.rows], classes.names)
            axes.tick_params(labelleft=style.starts_a_row(axes))
            style.labelled(axes, name)

        classes = self._classes(say)
        return style.finished(*self._panels(say, self.numbers, top, say("Box plots"), draw))

    def _strip(self, say: Say, *, top: int = _PANELS) -> Figure:
        def draw(axes: Axes, name: str, column: Numbers) -> bool:
            style.labelled(axes, name)
            axes.tick_params(labelleft=style.starts_a_row(axes))
            return features.strip(axes, column.values, classes)

        classes = self._classes(say)
        axes, title, notes = self._panels(say, self.numbers, top, say("Classes against values"), draw)
        share = say("The line is the share of the upper class.")
        return style.finished(axes, title, [share * (len(classes.names) == 2), *notes])

    def _rows(self, say: Say, *, top: int = _PANELS) -> Figure:
        def draw(axes: Axes, name: str, column: Numbers) -> bool:
            style.labelled(axes, say("Row"), name)
            style.whole_numbers(axes.xaxis, 4)
            return marks.points(axes, self.positions, column.values, classes.codes, 1500)

        classes = self._classes(say)
        axes, title, notes = self._panels(say, self.numbers, top, say("Values by row"), draw)
        classes.key(axes)
        return style.finished(axes, title, notes)

    def _counts(self, say: Say, *, top: int = _PANELS) -> Figure:
        def draw(axes: Axes, name: str, column: Factor) -> None:
            levels, width = [*column.labels, "NA"], len(classes.names)
            cells = column.codes.astype(np.intp) % len(levels) * width + classes.codes
            counts = pd.DataFrame(np.bincount(cells, minlength=len(levels) * width).reshape(-1, width), levels)
            most = features.MOST_LEVELS if min(len(self.factors), top) > 1 else 20
            features.stacked(axes, say, counts[counts.any(axis=1)], name, most)

        classes = self._classes(say)
        axes, title, notes = self._panels(say, self.factors, top, say("Level counts"), draw)
        classes.key(axes, "bars")
        return style.finished(axes, title, [*notes, *self._on_levels(say)])

    def _on_levels(self, say: Say) -> Iterator[str]:
        if any(len(each.levels) > features.MOST_LEVELS for each in self.factors.values()):
            yield say("Of many levels, the commonest are shown.")

    def _scatter(self, say: Say, *, top: int = _PANELS) -> Figure:
        def draw(axes: Axes, name: str, column: Column) -> bool:
            if isinstance(column, Numbers) and not _has_few_values(column.values):
                style.labelled(axes, name, response)
                return features.against(axes, column.values, y)
            column = as_factor(column)
            kept, labels = features.commonest(column.counts()), column.labels
            marks.boxes(axes, [y[column.codes == code] for code in kept], [labels[code] for code in kept], 14, False)
            style.labelled(axes, response, features.with_share(name, len(kept), len(labels)))
            return False

        assert isinstance(self.response, Numbers)
        y, response = self.response.values, style.short(self.name, 26)
        axes, title, notes = self._panels(
            say, self.numbers | self.factors, top, say("Response against predictors"), draw
        )
        return style.finished(axes, title, [*notes, *self._on_levels(say)])

    def _with_response(self, say: Say, top: int, most: int) -> tuple[dict[str, Array], list[str]]:
        shown, notes = self._chosen(say, self.numbers, top, most)
        own = {self.name: self.response} if isinstance(self.response, Numbers) else {}
        return {name: column.values for name, column in (shown | own).items()}, notes

    def _pairs(self, say: Say, *, top: int = _PAIRS, ellipses: bool | None = None) -> Figure:
        columns, notes = self._with_response(say, top, _MOST_PAIRS)
        ellipses = isinstance(self.response, Factor) if ellipses is None else ellipses
        check_flag("ellipses", ellipses)
        return features.pairs(say, columns, self._classes(say), ellipses, notes)

    def _correlations(self, say: Say, *, top: int = estimates.MOST_ROWS) -> Figure:
        columns, notes = self._with_response(say, top, 100)
        return tables.correlations(say, correlation_table(list(columns.values()), list(columns)), notes)


def _typed(column: Column, is_response: bool = False) -> Column:
    """As in a model, a response of 0 and 1, or of 1 and 2, is classes. Dates become years."""
    if isinstance(column, Factor) or column.kind == "logical":
        return as_factor(column)
    if is_response and any(np.isin(column.values, pair).all() for pair in ((0, 1), (1, 2))):
        return as_factor(column)
    return Numbers(1970 + column.floats() / 365.2425 if column.kind == "date" else column.floats())


def _has_few_values(values: Array) -> bool:
    """So few that points would pile up in stripes. The first rows usually settle it."""
    return all(pd.Series(each).nunique() <= 5 for each in (values[:1000], values))


def _grouped(column: Column) -> Array:
    """Up to 30 groups from 0, with gaps as one of them."""
    if isinstance(column, Factor):
        ranks = np.argsort(np.argsort(-column.counts(), kind="stable"))
        return column.looked_up(np.minimum(ranks + 1, 29), 0, np.intp)
    return equal_groups(np.nan_to_num(column.values, nan=-np.inf), 8)


def _association(first: Array, second: Array) -> float:
    """Pearson's chi-square, less what chance alone would give."""
    statistic, (rows, columns) = chi_square(np.bincount(first * 30 + second, minlength=900).reshape(30, 30))
    return statistic - (rows - 1) * (columns - 1)
