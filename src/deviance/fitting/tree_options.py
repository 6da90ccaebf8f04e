"""The options of a tree and of a forest."""

from dataclasses import dataclass
from typing import Any, ClassVar

from deviance.data.table import Table
from deviance.fitting.base import BaseFit, Recipe
from deviance.runtime.errors import DevianceError, check_choice, is_within, whole_number
from deviance.runtime.seeds import Seed, checked_seed
lazy from deviance.fitting.forest import fit_forest
lazy from deviance.fitting.tree import fit_tree

RULES = ("1se", "min")


def _checked_cp(cp: Any) -> float:
    if isinstance(cp, bool) or not is_within(cp, 0, 1):
        raise DevianceError(f"cp is a share of the root's error, so it must be one number from 0 to 1, not {cp!r}.")
    return float(cp)


def _whole_numbers(options: Any, least: dict[str, int], optional: bool) -> dict[str, int]:
    given = {name: getattr(options, name) for name in least}
    return {name: whole_number(name, n, least[name]) for name, n in given.items() if n is not None or not optional}


@dataclass(frozen=True)
class TreeOptions:
    cp: float
    minsplit: int | None
    minbucket: int | None
    maxdepth: int
    split: str
    maxcompete: int
    maxsurrogate: int
    folds: int | str  # a count, or the column of labels; 0 for no cross-validation
    prune: Any  # a tuple of the rules and values of cp by which it is pruned, in turn
    seed: Seed

    whole_columns: ClassVar[bool] = True

    def __post_init__(self) -> None:
        split = "entropy" if self.split == "information" else self.split  # rpart's word
        check_choice("split", split, ("gini", "entropy"))
        steps = () if self.prune is None else self.prune if isinstance(self.prune, tuple) else (self.prune,)
        for rule in (step for step in steps if isinstance(step, str)):
            check_choice("The pruning rule", rule, RULES)
            if self.folds == 0:
                raise DevianceError(f"The {rule} rule needs cross-validation. Fit with folds=10, or prune by cp.")
        vars(self).update(
            _whole_numbers(self, {"minsplit": 1, "minbucket": 1}, optional=True),
            **_whole_numbers(self, {"maxdepth": 1, "maxcompete": 0, "maxsurrogate": 0}, optional=False),
            cp=_checked_cp(self.cp),
            split=split,
            prune=tuple(step if isinstance(step, str) else _checked_cp(step) for step in steps),
            seed=checked_seed(self.seed),
        )

    @property
    def sizes(self) -> tuple[int, int]:
        """`minsplit` and `minbucket`. As in rpart, either implies the other."""
        minsplit = self.minsplit or (3 * self.minbucket if self.minbucket else 20)
        return minsplit, self.minbucket or max(round(minsplit / 3), 1)

    def fit(self, recipe: Recipe, table: Table) -> BaseFit:
        return fit_tree(recipe, self, table)


@dataclass(frozen=True)
class ForestOptions:
    trees: int
    mtry: int | None
    nodesize: int | None
    maxdepth: int | None
    seed: Seed

    whole_columns: ClassVar[bool] = True

    def __post_init__(self) -> None:
        vars(self).update(
            _whole_numbers(self, {"mtry": 1, "nodesize": 1, "maxdepth": 1}, optional=True),
            trees=whole_number("trees", self.trees, 1, 100_000),
            seed=checked_seed(self.seed),
        )

    def fit(self, recipe: Recipe, table: Table) -> BaseFit:
        return fit_forest(recipe, self, table)
