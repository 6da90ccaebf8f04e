"""The public functions that fit a model from a formula."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from deviance.data.table import as_table
from deviance.design.learn import learn
from deviance.design.matrix import spelled_out
from deviance.fitting.recipes import fit_to, recipe_from
from deviance.formula.parse import parse
from deviance.models.likelihood import LikelihoodModel
from deviance.prepare.step import Step
from deviance.runtime.threads import Computing

Baseline = Mapping[str, Any] | None
Steps = Sequence[Step]


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    prepare: Steps = (),
    baseline: Baseline = None,
    contrasts: str = "polynomial",
) -> LikelihoodModel:
    """Linear regression, as R's `lm`.

    `data` is a pandas, polars or pyarrow table, a dict of columns, or a file path. `weights` is a column
    name or an array. `prepare` lists steps, such as `Impute()`, that the model learns and replays.
    `baseline={"stage": "II"}` picks the level that a factor's others are compared with.
    `contrasts="treatment"` codes ordered factors like unordered ones.
    """
    return LikelihoodModel(
        fit_to(recipe_from("lm", formula, "gaussian", baseline, contrasts=contrasts, prepare=prepare), data, weights)
    )


def glm(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    weights: Any = None,
    prepare: Steps = (),
    positive: Any = None,
    baseline: Baseline = None,
    contrasts: str = "polynomial",
) -> LikelihoodModel:
    """A generalised linear model, as R's `glm`.

    `family` is gaussian, binomial, poisson, gamma, quasibinomial or quasipoisson; without it the response
    decides. `link` is one of R's links for that family, by default its first. A binomial response is two classes,
    `cbind(successes, failures)`, or proportions with the trials as `weights`. The event is the second class unless
    `positive` names it. Other arguments are as in `lm`.
    """
    recipe = recipe_from(
        "glm", formula, family, baseline, link=link, positive=positive, contrasts=contrasts, prepare=prepare
    )
    return LikelihoodModel(fit_to(recipe, data, weights))


def multinom(
    formula: str,
    data: Any,
    *,
    reference: Any = None,
    weights: Any = None,
    prepare: Steps = (),
    baseline: Baseline = None,
    contrasts: str = "polynomial",
) -> LikelihoodModel:
    """Multinomial logistic regression, as `nnet::multinom` run to convergence.

    Each class is compared with `reference`, by default the first. The response is a column of classes, or
    `cbind` of a count for each class. Other arguments are as in `lm`.
    """
    recipe = recipe_from(
        "multinom", formula, "multinomial", baseline, reference=reference, contrasts=contrasts, prepare=prepare
    )
    return LikelihoodModel(fit_to(recipe, data, weights))


def firth(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    prepare: Steps = (),
    positive: Any = None,
    reference: Any = None,
    baseline: Baseline = None,
    contrasts: str = "polynomial",
) -> LikelihoodModel:
    """Logistic regression by Firth's penalised likelihood, whose estimates are finite even under separation.

    With two classes it is R's `logistf`, and takes `positive`; with more it is `brglm2::brmultinom`, and takes
    `reference`. Intervals and p-values come from the profile of the penalised likelihood. Other arguments are
    as in `lm`.
    """
    recipe = recipe_from(
        "firth", formula, None, baseline, positive=positive, reference=reference, contrasts=contrasts, prepare=prepare
    )
    return LikelihoodModel(fit_to(recipe, data, weights))


def model_matrix(formula: str, data: Any, *, baseline: Baseline = None, contrasts: str = "polynomial") -> pd.DataFrame:
    """The design as R's `model.matrix` gives it, for the rows without gaps.

    The response is optional. Other arguments are as in `lm`.
    """
    recipe, table = recipe_from("lm", formula, None, baseline), as_table(data)
    with Computing():
        return spelled_out(learn(parse(formula), table, None, recipe.baseline, contrasts), table)
