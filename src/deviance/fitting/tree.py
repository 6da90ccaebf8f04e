"""Fitting one tree: growing it, cross-validating its subtrees, and pruning it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.fitting.base import Recipe
from deviance.fitting.holding import Folds, cannot_repeat_choice
from deviance.fitting.likelihood import Setup
from deviance.fitting.splittable import SplitFit, Training, level_counts, predictors_of, set_up_splits
from deviance.fitting.tree_options import TreeOptions
from deviance.runtime.errors import DevianceError, listing
from deviance.runtime.progress import Progress
from deviance.runtime.threads import Computing, ordered_map
from deviance.solve.trees import cart as carts
from deviance.solve.trees.cart import Cart
from deviance.solve.trees.groupings import MOST_SEARCHED
from deviance.solve.trees.ranks import ranked
from deviance.solve.trees.records import CLEARLY, LEFT, NEITHER, RIGHT, Rules, impurity_for

_FEW_CELLS = 10_000  # for which threads would only wait for each other
_WEIGHT_LIMIT = 1e30  # so that the fourth powers of their sums stay within floating point


@dataclass(frozen=True, eq=False)
class TreeFit(SplitFit):
    arrays: dict[str, Array]  # those of `cart`
    pruning: dict[str, Array]  # the columns of rpart's table
    folds: int  # 0 without cross-validation

    @cached_property
    def cart(self) -> Cart:
        return Cart.from_arrays(self.arrays)

    @property
    def options(self) -> TreeOptions:
        assert isinstance(self.recipe.learner, TreeOptions)
        return self.recipe.learner

    @property
    def used(self) -> Array:
        """With the surrogates, on which a row with a gap depends."""
        return np.unique(self.cart.splits["column"][self.roles != "competitor"])

    @cached_property
    def owners(self) -> Array:
        """The node of each split."""
        return np.repeat(np.arange(len(self.cart.nodes)), self.cart.split_counts)

    @cached_property
    def roles(self) -> Array:
        nodes = self.cart.nodes[self.owners]
        ranks = np.arange(len(nodes)) - nodes["split"]
        return np.select([ranks == 0, ranks <= nodes["competitors"]], ["primary", "competitor"], "surrogate")

    def ends(self, x: Array) -> Array:
        """The node at which each row stops. One that no split can judge follows the greater number of rows."""
        nodes = self.cart.nodes
        left, right = (nodes["size"].take(nodes["left"] + side, mode="clip") for side in (LEFT, RIGHT))
        return carts.descend(self.cart, x, np.select([left > right, left < right], [LEFT, RIGHT], NEITHER))

    def predictions(self, x: Array) -> Array:
        return self.cart.values[self.ends(x)]


class _Rows:
    """Training rows, ranked once for all the trees that are grown from them."""

    def __init__(self, setup: Setup) -> None:
        self.training, self.levels = Training.of(setup.parts, setup.response), level_counts(setup.blueprint)
        if not 1 / _WEIGHT_LIMIT <= (largest := self.training.weights.max()) <= _WEIGHT_LIMIT:
            raise DevianceError(
                f"The largest weight is {largest:g}, but a tree needs it within a factor of {_WEIGHT_LIMIT:g} of 1. "
                "Rescale the weights."
            )
        self.entries = ranked(self.training.x, self.levels, np.ones(len(self.levels), bool))
        self.needs_surrogates = bool(self.levels.any() or np.isnan(self.training.x.sum()))

    def grow(self, weights: Array, rules: Rules) -> Cart:
        cases = carts.cases_of(self.training.y, weights)
        return carts.grow_cart(self.training.x, self.entries, self.levels, cases, weights > 0, rules)

    def without(self, shares: Array, rules: Rules) -> tuple[Cart, Array, Array, float]:
        """A tree without these shares of the rows, the cases held out, where they stop in it, and its share in all."""
        kept, held = self.training.weights * (1 - shares), self.training.part(shares)
        share = float(kept.sum() / self.training.weights.sum())
        surrogates = rules.surrogates * self.needs_surrogates
        cart = self.grow(kept, rules._replace(price=rules.price * share, competitors=0, surrogates=surrogates))
        ends = carts.descend(cart, held.x, np.minimum(cart.nodes["default"], RIGHT))
        return cart, carts.cases_of(held.y, held.weights), ends, share


def fit_tree(recipe: Recipe, options: TreeOptions, table: Table) -> TreeFit:
    with Computing(), Progress("Tree", "trees") as progress:
        setup = set_up_splits(recipe, table)
        rows = _Rows(setup)
        folds = _folds(setup, options)
        root_risk = _root_risk(rows.training, len(setup.response.classes))
        rules, count = _rules(setup, options, len(rows.levels), root_risk), 0 if folds is None else folds.count

        def grown(fold: int) -> tuple:
            if fold < 0 or folds is None:
                return (rows.grow(rows.training.weights, rules),)
            own = _Rows(folds.setup_without(fold, set_up_splits)) if recipe.prepare else rows
            return own.without(folds.held(fold)[own.training.positions], rules)

        trees = (ordered_map if rows.training.x.size > _FEW_CELLS else map)(grown, range(-1, count))
        (cart,), unit = next(trees), root_risk or 1.0
        complexities, counts, risks = carts.sequence(cart, rules.price)
        pruning = {"cp": complexities / unit, "nsplit": counts, "rel_error": risks / unit}
        # Each subtree stands for the geometric middle of the complexities that give it.
        roots = np.sqrt(np.maximum(complexities, 0))
        typical, sums = np.append(np.inf, roots[1:] * roots[:-1]), np.zeros((2, len(complexities)))
        for own, cases, ends, share in trees:
            sums += carts.held_out_losses(own, ends, cases, typical * share, unit)
            progress.advance()
    if count:
        spread = np.maximum(sums[1] - sums[0] ** 2 / rows.training.weights.sum(), 0)
        pruning |= {"xerror": sums[0], "xstd": np.sqrt(spread)}
    setup.notes += _notes(setup, cart)
    fit = TreeFit(**setup.shared, arrays=_on_levels(cart, setup).to_arrays(), pruning=pruning, folds=count)
    for step in options.prune:
        fit = _cut_back(fit, step)
    return fit


def _folds(setup: Setup, options: TreeOptions) -> Folds | None:
    if options.folds == 0 or setup.rows < 2:
        return None
    if cannot_repeat_choice(setup):
        setup.notes.append(
            "KeepBest saw every row before the update, so there is no xerror. Use validate() for the error."
        )
        return None
    folds = Folds(setup, options.folds, options.seed)
    if folds.of_cases:
        setup.notes.append("The weights count cases, so the folds divide those and not the rows.")
    return folds


def _root_risk(training: Training, classes: int) -> float:
    y, weights = training.y, training.weights
    if classes:
        totals = np.bincount(y.astype(np.intp), weights)
        return float(totals.sum() - totals.max())
    return float(weights @ (y - y[0] - np.average(y - y[0], weights=weights)) ** 2)


def _rules(setup: Setup, options: TreeOptions, columns: int, root_risk: float) -> Rules:
    classes = len(setup.response.classes)
    if options.split == "entropy" and not classes:
        raise DevianceError('split="entropy" is for classes. A tree for numbers splits by the sum of squares.')
    return Rules(
        classes,
        impurity_for(classes, options.split == "entropy"),
        *options.sizes,
        max_depth=options.maxdepth,
        competitors=min(options.maxcompete, columns - 1),
        surrogates=min(options.maxsurrogate, columns - 1),
        price=options.cp * root_risk,
    )


def _on_levels(cart: Cart, setup: Setup) -> Cart:
    """Moves the cuts of ordered factors between levels. As in rpart, a level that lies on one goes with those below."""
    is_coded = np.array([each.levels is not None for each in predictors_of(setup.blueprint)])[cart.splits["column"]]
    cuts = np.where(is_coded, np.floor(cart.splits["cut"]) + 0.5, cart.splits["cut"])
    cart.splits["cut"] = cuts
    return cart


def _notes(setup: Setup, cart: Cart) -> list[str]:
    predictors, notes = predictors_of(setup.blueprint), []
    many = [each.name for each in predictors if each.unordered_levels > MOST_SEARCHED]
    if many and len(setup.response.classes) > 2:
        notes.append(
            f"Groupings of more than {MOST_SEARCHED} levels of {listing(many)} came from a quick search, "
            "which can miss the best."
        )
    split_on = np.unique(cart.splits["column"][cart.nodes["split"][cart.nodes["left"] > 0]])
    sparse = [predictors[k].name for k in split_on if predictors[k].unordered_levels > max(20, setup.rows / 5)]
    if sparse:
        notes.append(
            f"The tree splits on {listing(sparse)}, with under five rows a level, so it may only have memorised the "
            "training rows. Leave out identifiers, or pool rare levels."
        )
    return notes


def _cut_back(fit: TreeFit, step: str | float) -> TreeFit:
    table = fit.pruning
    if len(table["cp"]) == 1:
        return fit
    if isinstance(step, str):
        if not fit.folds:
            raise DevianceError(
                f"The {step} rule needs xerror, which a tree that was updated after KeepBest cannot give. "
                "Fit the new formula with tree(), or prune by cp."
            )
        errors = table["xerror"]
        best = int(np.argmax(errors <= errors.min() * CLEARLY))
        allowed = errors[best] + (table["xstd"][best] if step == "1se" else 0)
        step = float(table["cp"][np.argmax(errors <= allowed * CLEARLY)])
    if not (kept := np.flatnonzero(table["cp"][:-1] <= step * CLEARLY)).size:
        return fit
    pruning = {name: values[: kept[0] + 1].copy() for name, values in table.items()}
    pruning["cp"][-1] = step
    return replace(fit, arrays=carts.pruned(fit.cart, step * fit.cart.nodes["risk"][0]).to_arrays(), pruning=pruning)


def prune(fit: TreeFit, cp: float | None, rule: str | None) -> TreeFit:
    """The pruning joins the options, so that a refit repeats it."""
    if cp is not None and rule is not None:
        raise DevianceError("Prune by cp or by a rule, not both.")
    step = cp if cp is not None else "1se" if rule is None else rule

    def with_step(recipe: Recipe) -> Recipe:
        assert isinstance(recipe.learner, TreeOptions)
        return replace(recipe, learner=replace(recipe.learner, prune=(*recipe.learner.prune, step)))

    search = fit.search and fit.search.with_start(with_step(fit.start))
    return _cut_back(replace(fit, recipe=with_step(fit.recipe), search=search, memo=fit.lasting_memo), step)
