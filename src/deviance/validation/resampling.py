"""Ways to divide a table into rows to train on and rows to test on."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, column_name
from deviance.data.frames import to_frame
from deviance.data.table import Table, as_table
from deviance.explore.tables import as_column
from deviance.runtime.errors import DevianceError, counted, is_within, whole_number
from deviance.runtime.seeds import RSeed, Seed, checked_seed, sampler
from deviance.validation import draws
from deviance.validation.draws import Resample

MAX_RESAMPLES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Resampling:
    """Plain data that gives the same resamples of the same table at every use."""

    kind: str  # the function that made it
    parts: int = 1  # folds or periods
    repeats: int = 1
    train: float = 0.0
    seed: Seed = 0
    stratify: str | bool | None = None
    groups: str | Array | None = None  # a column, or a code for each row
    time: str | None = None
    given: tuple[Array, ...] = ()
    # The index of the groups or of each split, if pandas gave one, to check that positions mean the same rows.
    labels: tuple[pd.Index | None, ...] = field(default=(), metadata={"rows": True})

    def __post_init__(self) -> None:
        if len(self) > MAX_RESAMPLES:
            raise DevianceError(f"That is {len(self):,} resamples, and the limit is {MAX_RESAMPLES:,}.")

    def __len__(self) -> int:
        return self.parts * self.repeats

    def __repr__(self) -> str:
        words = {
            "kfold": f"{self.parts}-fold cross-validation" + f", repeated {self.repeats:,} times" * (self.repeats > 1),
            "holdout": f"{counted(self.repeats, 'hold-out')} with {100 * self.train:g}% for training",
            "bootstrap": counted(self.repeats, "bootstrap sample"),
            "rolling": f"{counted(self.parts, 'period')} of {self.time}, each tested after training on those before",
            "splits": counted(self.repeats, "given split"),
        }[self.kind]
        groups = self.groups if isinstance(self.groups, str) else "groups"
        return words + f", keeping {groups} together" * (self.groups is not None)

    def indices(self, data: Any) -> list[tuple[Array, Array]]:
        """The training and test rows of each resample, as positions from 0.

        There is no response here to stratify by, so name it with `stratify=` to see what `validate` draws.
        """
        if self.stratify is True:
            raise DevianceError("Without a model there is no response to stratify by. Give stratify= a column name.")
        return [(each.train, each.test) for each in self.resamples(as_table(data))]

    def resamples(
        self, table: Table, by_response: Callable[[], Array] | None = None, classes: bool = False
    ) -> Iterator[Resample]:
        """`by_response` gives each row's stratum, which by default counts only if the response is `classes`."""
        if table.size < 2:
            raise DevianceError(f"A table of {counted(table.size, 'row')} cannot be divided.")
        self.check_labels(table)
        if self.kind == "rolling":
            return draws.in_time(table, str(self.time), self.parts)
        if self.kind == "splits":
            return draws.as_given(table, self.given)
        as_r, strata = isinstance(self.seed, RSeed), None
        if isinstance(self.stratify, str):
            strata = draws.strata_of(table.column(self.stratify))
        elif by_response and (self.stratify or (self.stratify is None and classes and not as_r)):
            strata = by_response()
        urn = draws.Urn(table, strata, self.groups, sampler(self.seed), as_r)
        if self.kind == "kfold":
            return (each for _ in range(self.repeats) for each in urn.folds(self.parts))
        return (urn.holdout(self.train) if self.kind == "holdout" else urn.bootstrap() for _ in range(self.repeats))

    def check_labels(self, table: Table) -> None:
        """That rows or groups given by position mean the same rows in this table."""
        if table.row_labels is None or table.whole is not None:
            return
        for labels, rows in zip(self.labels, self.given or [np.ones(table.size, bool)], strict=False):
            if labels is None or (rows.dtype == bool and len(labels) != table.size):  # refused later, by its length
                continue
            if rows.dtype == bool and not labels.equals(table.index):
                raise DevianceError(
                    f"The index of the {'mask' if self.given else 'groups'} disagrees with the table's, so their rows "
                    "may not correspond. Align them, or use to_numpy() to go by position."
                )
            if rows.dtype != bool and not labels.equals(table.index.take(rows.astype(np.intp) % table.size)):
                raise DevianceError(
                    "The training rows are an Index of labels, which in this table are not its positions. "
                    "Pass the mask data.index.isin(rows), or use to_numpy() if they are positions."
                )


def checked(resampling: object) -> Resampling:
    """A user's argument, which is ten folds by default."""
    if resampling is None:
        return kfold()
    if not isinstance(resampling, Resampling):
        raise DevianceError(f"The resampling must be such as kfold(10) or bootstrap(200), not {resampling!r}.")
    return resampling


def _random(kind: str, seed: Any, stratify: Any, groups: Any, **sizes: Any) -> Resampling:
    if not isinstance(stratify, str | bool | None):
        raise DevianceError("stratify must be a column name, True for the response, or False.")
    labels = (groups.index if isinstance(groups, pd.Series) else None,)
    if not isinstance(groups, str | None):
        if np.ndim(groups) != 1:
            raise DevianceError("groups must be a column name, or a label for each row.")
        groups = pd.factorize(pd.Series(groups))[0]
    stratify, groups = (column_name(each) if isinstance(each, str) else each for each in (stratify, groups))
    return Resampling(kind, seed=checked_seed(seed), stratify=stratify, groups=groups, labels=labels, **sizes)


def kfold(k: int = 10, repeats: int = 1, *, seed: Any = None, stratify: Any = None, groups: Any = None) -> Resampling:
    """Cross-validation: each of `k` folds is tested after training on the others, and that is done `repeats` times.

    `groups` names a column whose equal values stay on one side. `stratify` names a column, or is True for the
    response or False for none; by default `validate` stratifies by a class response, except under an `RSeed`.
    `seed` is a whole number or an `RSeed`; the draws are the same at every use, even without one.
    """
    sizes = {"parts": whole_number("k", k, 2), "repeats": whole_number("repeats", repeats, 1)}
    return _random("kfold", seed, stratify, groups, **sizes)


def holdout(
    train: float = 0.7, repeats: int = 1, *, seed: Any = None, stratify: Any = None, groups: Any = None
) -> Resampling:
    """`repeats` random splits with `floor(train * n)` of the rows, or of the groups, for training.

    `seed`, `stratify` and `groups` are as in `kfold`.
    """
    if not is_within(train, math.ulp(0), 1 - math.ulp(1)):
        raise DevianceError(f"train must be a share between 0 and 1, such as 0.7, not {train!r}.")
    return _random("holdout", seed, stratify, groups, train=float(train), repeats=whole_number("repeats", repeats, 1))


def bootstrap(times: int = 200, *, seed: Any = None, stratify: Any = None, groups: Any = None) -> Resampling:
    """`times` samples of rows, or of groups, with replacement, each tested on those it missed.

    `seed`, `stratify` and `groups` are as in `kfold`.
    """
    return _random("bootstrap", seed, stratify, groups, repeats=whole_number("times", times, 1))


def rolling(time_column: str, k: int = 5) -> Resampling:
    """For data in time: of `k + 1` periods, each but the first is tested after training on all those before it.

    `time_column` names a column of dates, numbers or ordered levels. Equal times share a period.
    """
    if not isinstance(time_column, str):
        raise DevianceError('time_column must name a column of the table, as in rolling("month").')
    return Resampling("rolling", parts=whole_number("k", k, 1), time=column_name(time_column))


def splits(training_rows: Any) -> Resampling:
    """Given training rows, as positions from 0 or a mask, or a list of such. The other rows are tested."""
    listed = np.asarray(training_rows) if hasattr(training_rows, "__array__") else training_rows
    if not isinstance(listed, Iterable) or getattr(listed, "shape", None) == ():
        listed = [training_rows]
    elif not isinstance(listed, np.ndarray) or listed.dtype == object:
        listed = list(listed)
    several = bool(len(listed) and np.ndim(listed[0]))
    given = tuple(np.array(rows) for rows in (listed if several else [listed]))
    if any(rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "iub" for rows in given):
        raise DevianceError("splits needs the training rows as whole-number positions or a mask, or a list of such.")
    labels = tuple(map(_labels_of, listed if several else [training_rows]))
    return Resampling("splits", repeats=len(given), given=given, labels=labels)


def _labels_of(rows: Any) -> pd.Index | None:
    if isinstance(rows, pd.Series | pd.Index) and pd.api.types.is_bool_dtype(rows):
        return getattr(rows, "index", None)
    return rows if isinstance(rows, pd.Index) else None


def split(
    data: Any, train: float = 0.7, stratify: str | None = None, *, seed: Any = None, groups: Any = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A training table of `floor(train * n)` rows and a test table of the rest, both keeping the index.

    `stratify` names a column whose shares both keep. With `groups`, whole groups are drawn instead of rows.
    `seed` is a whole number or an `RSeed`.
    """
    table = as_table(data := as_column(data))
    (rows,) = holdout(train, seed=seed, stratify=stratify, groups=groups).indices(table)
    frame = to_frame(table, data)
    return frame.take(rows[0]), frame.take(rows[1])
