"""Classification and regression trees, and random forests."""

from typing import Any

import pandas as pd

from deviance.data.table import as_table
from deviance.fitting import forest as forests
from deviance.fitting import splittable
from deviance.fitting import tree as trees
from deviance.fitting.recipes import fit_to, recipe_from, with_folds
from deviance.fitting.tree_options import ForestOptions, TreeOptions
from deviance.models.fitters import Steps
from deviance.models.model import Model
from deviance.report import forest as forest_report
from deviance.report import tree as tree_report
from deviance.runtime.errors import DevianceError, check_choice


def _is_permutation(method: str, own: tuple[str, ...], data: Any) -> bool:
    check_choice("method", method, (*own, "permutation"))
    if method in own and data is not None:
        raise DevianceError('This importance is of the training rows. For others, use method="permutation".')
    return method not in own


class TreeModel(Model[trees.TreeFit]):
    """What `tree` returns."""

    @property
    def nodes(self) -> pd.DataFrame:
        """A row for each node, numbered as in rpart. `variable` is what it splits on, and is missing for a leaf."""
        return tree_report.nodes(self._fit)

    @property
    def splits(self) -> pd.DataFrame:
        """Each node's primary, competitor and surrogate splits, with rpart's `count`, `improve` and `adj`."""
        return tree_report.splits(self._fit)

    @property
    def cptable(self) -> pd.DataFrame:
        """For each subtree: `cp`, `nsplit`, `rel_error`, and from cross-validation `xerror` and `xstd`."""
        return pd.DataFrame(self._fit.pruning)

    @property
    def fitted(self) -> pd.Series | pd.DataFrame:
        """The predictions for the training rows."""
        return splittable.fitted(self._fit)

    def residuals(self, type: str = "response") -> pd.Series | pd.DataFrame:
        """The response less `fitted`."""
        return splittable.residuals(self._fit, type)

    def leaves(self, data: Any, *, unseen: str = "error") -> pd.Series:
        """The number of the node at which each row stops."""
        return tree_report.leaves(self._fit, self._typed(data), unseen)

    def prune(self, cp: float | None = None, *, rule: str | None = None) -> TreeModel:
        """A smaller tree: at `cp`, or else by the cross-validated error.

        `rule` takes the smallest subtree within a standard error of the best ("1se", the default), or the best
        ("min"). A refit applies the rule afresh.
        """
        return TreeModel(trees.prune(self._fit, cp, rule))

    def text(self) -> tree_report.Listing:
        """The whole tree, a line for each node."""
        return tree_report.text(self._fit)

    def rules(self) -> tree_report.Listing:
        """The conditions that lead to each leaf. `.table` has them as data."""
        return tree_report.rules(self._fit)

    def importance(self, method: str = "rpart", data: Any = None, *, repeats: int = 5, seed: Any = None) -> pd.Series:
        """rpart's `variable.importance`, unscaled; "caret" for caret's `varImp`; or "permutation", as for any model."""
        if _is_permutation(method, ("rpart", "caret"), data):
            return super().importance(method, data, repeats=repeats, seed=seed)
        return tree_report.importance(self._fit, method)

    def summary(self) -> tree_report.TreeSummary:
        """The tree, its pruning table and its main variables. Printing the model shows the same."""
        return tree_report.summarise(self._fit)


class ForestModel(Model[forests.ForestFit]):
    """What `forest` returns."""

    @property
    def oob_error(self) -> float:
        """The out-of-bag share of wrong classes, or mean squared error. After `KeepBest`, it is cross-validated."""
        return float(self._fit.errors[-1])

    @property
    def oob_errors(self) -> pd.Series:
        """The out-of-bag error as the trees are added."""
        errors = self._fit.errors
        return pd.Series(errors, pd.RangeIndex(1, len(errors) + 1, name="trees"), name="oob_error")

    @property
    def fitted(self) -> pd.Series | pd.DataFrame:
        """Out-of-bag predictions: for each training row, from the trees that did not draw it."""
        return splittable.fitted(self._fit)

    @property
    def oob_predictions(self) -> pd.Series | pd.DataFrame:
        """The same as `fitted`."""
        return self.fitted

    def residuals(self, type: str = "response") -> pd.Series | pd.DataFrame:
        """The response less its out-of-bag prediction."""
        return splittable.residuals(self._fit, type)

    def importance(self, method: str = "oob", data: Any = None, *, repeats: int = 5, seed: Any = None) -> pd.Series:
        """The mean rise in a tree's out-of-bag error when a variable is shuffled, unscaled.

        "impurity" is the mean fall in impurity, which favours columns with many values. "permutation" shuffles
        for the forest as a whole, as for any model; it stands in when there is no out-of-bag error.
        """
        fit = self._fit
        if _is_permutation(method, ("oob", "impurity"), data) or (method == "oob" and not fit.has_oob):
            return super().importance("permutation", data, repeats=repeats, seed=seed)
        return fit.by_term(fit.gains if method == "impurity" else fit.rises)

    def summary(self) -> forest_report.ForestSummary:
        """The settings and the out-of-bag error. Printing the model shows the same."""
        return forest_report.summarise(self._fit)


def tree(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    cp: float = 0.01,
    minsplit: int | None = None,
    minbucket: int | None = None,
    maxdepth: int = 30,
    split: str = "gini",
    maxcompete: int = 4,
    maxsurrogate: int = 5,
    folds: Any = 10,
    prune: str | float | None = None,
    seed: Any = None,
    weights: Any = None,
    prepare: Steps = (),
    positive: Any = None,
) -> TreeModel:
    """A classification or regression tree, as R's `rpart` grows it. Rows with gaps in predictors are kept.

    `family` is "gaussian", "binomial" or "multinomial"; by default the response decides. A split must cut the error
    by `cp` of the root's. A node needs `minsplit` rows (20) to be split and a leaf `minbucket` (7); either one
    implies the other. The root has depth 0, and no node is deeper than `maxdepth`. `split` is "gini" or "entropy".
    Each node keeps `maxcompete` runners-up, and `maxsurrogate` splits that stand in at a gap.

    `folds` (a count, a column name, a label for each row, or 0 for none) cross-validates the subtrees, and `seed`
    draws them. Each fold repeats the `prepare` steps, and on a table of counts it holds out cases, not rows.
    `prune` is a rule or a cp, as in `.prune`. `weights`, `prepare` and `positive` are as in `glm`.
    """
    unfolded = folds is None or (pd.api.types.is_integer(folds) and folds == 0)
    table, folds = (as_table(data), 0) if unfolded else with_folds(data, folds)
    learner = TreeOptions(cp, minsplit, minbucket, maxdepth, split, maxcompete, maxsurrogate, folds, prune, seed)
    recipe = recipe_from("tree", formula, family, None, positive=positive, prepare=prepare, learner=learner)
    return TreeModel(fit_to(recipe, table, weights))


def forest(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    trees: int = 500,
    mtry: int | None = None,
    nodesize: int | None = None,
    maxdepth: int | None = None,
    seed: Any = None,
    weights: Any = None,
    prepare: Steps = (),
    positive: Any = None,
) -> ForestModel:
    """A random forest, with the defaults of R's `randomForest`. Predictors may have gaps and any number of levels.

    `family` is as in `tree`. Each of the `trees` grows on a bootstrap sample that `seed` draws, and each split
    tries `mtry` predictors: by default the square root of their number for classes, and a third for numbers. A node
    of `nodesize` draws or fewer (1 for classes, 5 for numbers), or at `maxdepth`, is a leaf. A leaf of one row holds
    a blurred number, and never that row's own.

    `weights` are the rows' chances of being drawn; from a table of counts, the trees draw the cases. `prepare` and
    `positive` are as in `glm`.
    """
    learner = ForestOptions(trees, mtry, nodesize, maxdepth, seed)
    recipe = recipe_from("forest", formula, family, None, positive=positive, prepare=prepare, learner=learner)
    return ForestModel(fit_to(recipe, data, weights))
