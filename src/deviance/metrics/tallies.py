"""Scores of streamed rows, from how much weight each pair of outcome and prediction has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import dask.dataframe

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, gaps_in
from deviance.data.frames import to_values
from deviance.data.table import Table, as_table, is_dask
from deviance.design.blueprint import as_weights
from deviance.design.factors import Tally, recoded
from deviance.metrics.classes import MOST_CLASSES
from deviance.metrics.inputs import has_columns
from deviance.metrics.ranks import in_precision_of
from deviance.runtime.errors import DevianceError, counted

MOST_SCORES = 1_000_000  # distinct ones in a class; past that, neighbours are merged
MERGED = (
    f"Neighbouring scores were merged, to at most {MOST_SCORES:,} in a class, which can move an area by about 1e-8."
)


@dataclass(frozen=True)
class ScoreTally:
    """The weight at each distinct score of one class's rows. However the rows are divided, it is the same."""

    scores: Array
    weights: Array
    lost_bits: int = 0

    @staticmethod
    def of(scores: Array, weights: Array | None, lost_bits: int = 0) -> ScoreTally:
        distinct, owners = np.unique(_cut(scores.astype(np.float64) + 0.0, lost_bits), return_inverse=True)
        tally = ScoreTally(distinct, np.bincount(owners, weights, len(distinct)).astype(np.float64), lost_bits)
        while len(distinct) > MOST_SCORES:
            distinct = distinct[np.append(True, np.diff(_cut(distinct, lost_bits := lost_bits + 1)) != 0)]
        return tally.coarser(lost_bits)

    def coarser(self, lost_bits: int) -> ScoreTally:
        return self if lost_bits <= self.lost_bits else ScoreTally.of(self.scores, self.weights, lost_bits)

    def __add__(self, other: ScoreTally) -> ScoreTally:
        both = np.append(self.scores, other.scores), np.append(self.weights, other.weights)
        return ScoreTally.of(*both, max(self.lost_bits, other.lost_bits))


def _cut(scores: Array, bits: int) -> Array:
    return (scores.view(np.uint64) >> np.uint64(bits) << np.uint64(bits)).view(np.float64) if bits else scores


def stacked(tallies: tuple[ScoreTally, ...]) -> tuple[Array, Array, Array, bool]:
    """As weighted rows: which tally each is from, its score and its weight; and whether any scores were merged."""
    lost = max(each.lost_bits for each in tallies)
    alike = [each.coarser(lost) for each in tallies]
    owners = np.repeat(np.arange(len(alike)), [len(each.scores) for each in alike])
    return (
        owners,
        np.concatenate([each.scores for each in alike]),
        np.concatenate([each.weights for each in alike]),
        lost > 0,
    )


def of_tallies(score: Callable[..., Any], actual: Any, given: Any, weights: Any, threshold: float | None = None) -> Any:
    """`confusion` or `roc` of Dask columns. With a `threshold`, only a probability's side of it is kept."""
    table = _joined(actual, given, weights)
    classes = Tally.over(table, "actual").levels()
    are_labels = isinstance(first := table.chunks.first()["given"], Factor)
    labels = Tally.over(table, "given").levels() if are_labels else None
    if not 0 < len(classes.values) <= MOST_CLASSES:
        raise DevianceError(f"actual has {len(classes.values):,} distinct values, so it does not hold classes.")

    def tallied(part: Table) -> tuple[int, int, tuple[ScoreTally, ...]]:
        codes, column = recoded(part.column("actual"), classes, "actual", "error").codes, part.column("given")
        sizes = np.ones(part.size) if weights is None else as_weights(part.column("weights"), "weights")
        if (sizes < 0).any() or np.isinf(sizes).any():
            raise DevianceError("Weights must be finite, from 0 up.")
        known = (codes >= 0) & ~gaps_in(column) & ~np.isnan(sizes)
        values = recoded(column, labels, "", "error").codes if labels else _sides(column, threshold)
        rows = (known & (sizes > 0) & (codes == code) for code in range(len(classes.values)))
        return (
            int((known & (sizes > 0)).sum()),
            int((~known).sum()),
            tuple(ScoreTally.of(values[each], sizes[each]) for each in rows),
        )

    n, gaps, tallies = table.parts.reduce(tallied)
    codes, values, sizes, merged = stacked(tallies)
    predictions = (
        Factor(values.astype(np.intp), labels.values, as_factor(first).declared)
        if labels
        else Numbers(values, getattr(first, "kind", ""))
    )
    truth = to_values(Factor(codes, classes.values, isinstance(table.chunks.first()["actual"], Factor)))
    result = score(truth, pd.Series(to_values(predictions), name=given.name), weights=sizes)
    result.n, result.is_tallied = n, True
    result.notes += [f"Left out {counted(gaps, 'row')} with gaps."] * bool(gaps) + [MERGED] * merged
    return result


def _sides(column: Column, threshold: float | None) -> Array:
    """Whole numbers may be classes, and one outside 0 to 1 must still be refused, so those stay."""
    assert isinstance(column, Numbers)
    values = column.floats()
    if threshold is None:
        return values
    inside, reaches = (values > 0) & (values < 1), values >= in_precision_of(column.values, threshold)
    return np.where(inside, np.where(reaches, min(max(threshold, 0.5), 1), min(threshold, 1) / 2), values)


def _joined(actual: Any, given: Any, weights: Any) -> Table:
    columns = {"actual": actual, "given": given} | ({} if weights is None else {"weights": weights})
    if not all(map(is_dask, columns.values())) or len({each.npartitions for each in columns.values()}) > 1:
        raise DevianceError("If one of the columns is Dask's, all must be, with the same partitions.")
    if has_columns(given):
        raise DevianceError('On Dask, pass one class\'s column with positive=, or labels from predict(type="class").')
    meta = pd.DataFrame({name: each._meta for name, each in columns.items()})
    return as_table(dask.dataframe.map_partitions(_side_by_side, *columns.values(), meta=meta, enforce_metadata=False))


def _side_by_side(*columns: pd.Series) -> pd.DataFrame:
    if not all(each.index.equals(columns[0].index) for each in columns):
        raise DevianceError(
            "The columns' indexes disagree, so their rows may not correspond. Take them from one frame."
        )
    return pd.DataFrame({name: each.array for name, each in zip(("actual", "given", "weights"), columns, strict=False)})
