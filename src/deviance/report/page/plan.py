"""The searches that made a fit, and how much validation a report can afford."""

import math

from deviance.fitting.base import BaseFit, Recipe, Search
from deviance.fitting.fit import Fit
from deviance.fitting.updating import Updated
from deviance.selection.stepwise import Stepwise
from deviance.selection.subsets import BestSubset
from deviance.validation.resampling import Resampling, holdout, kfold
from deviance.validation.tune import Tuned

# Work is counted, never timed, so that a model gets the same report on any machine.
# Its unit is one cell of the design in one logistic fit.
_BUDGET = 200_000_000
_LARGE = 100_000  # rows, from which one hold-out is precise enough
_OVERHEAD = 20_000  # of any fit, however small
_DEARER = {"firth": 4, "elastic_net": 20, "tree": 10, "network": 500}


def searches_of(fit: BaseFit) -> list[Search]:
    """In the order in which they ran."""
    found, search = list[Search](), fit.search
    while search is not None:
        found.insert(0, search)
        search = getattr(search, "before", None)
    return found


def first_recipe(fit: BaseFit) -> Recipe:
    """What the first search began with, which is before any `update` transformed the response."""
    start = fit.start
    for search in reversed(searches_of(fit)):
        start = search.earlier(start) if isinstance(search, Updated) else start
    return start


def work_of(fit: BaseFit) -> float:
    """Roughly, to make the fit again."""
    terms = max(len(fit.blueprint.terms.terms), 1)
    if fit.table is not None and fit.search is not None and "." in fit.start.formula:
        terms = max(terms, len(fit.table.names) - 1)
    width = terms if fit.blueprint.keeps_gaps else max(fit.blueprint.layout.width, terms)
    width *= math.prod(fit.family.leading)
    work = float(_OVERHEAD + fit.n * width)
    work *= getattr(fit.start.learner, "trees", _DEARER.get(fit.start.fitter, 1))
    work *= max(width / 100, 1) if fit.start.learner is None else 1
    for search in searches_of(fit):
        if isinstance(search, Tuned):
            work *= len(search.grid) * len(search.resampling)
        elif isinstance(search, BestSubset):
            work *= terms if fit.family.is_least_squares else 2 ** min(terms / 2, 12)
        elif isinstance(search, Stepwise):
            work *= 2 if fit.family.is_least_squares else terms
    return work


def is_cheap(fit: BaseFit) -> bool:
    """Whether it can be made ten times over."""
    return fit.n < _LARGE and 10 * work_of(fit) <= _BUDGET


def resampling_for(fit: BaseFit) -> Resampling:
    """Ten folds, five for a dear model, or one hold-out. Rows that the model treats as a group stay together."""
    tunings = [each.resampling for each in searches_of(fit) if isinstance(each, Tuned)]
    if tunings and tunings[-1].kind == "rolling":
        return tunings[-1]
    groups, units = next((each.groups for each in tunings if isinstance(each.groups, str)), None), fit.n
    if isinstance(fit, Fit) and fit.robust and fit.table is not None and fit.robust.cluster in fit.table.names:
        groups, units = fit.robust.cluster, fit.robust.clusters
    if is_cheap(fit):
        return kfold(max(min(10, units), 2), groups=groups)
    # A hold-out of a small table is too noisy to report, whatever it saves.
    if fit.n < 5000 or (fit.n < _LARGE and work_of(fit) <= _BUDGET):
        return kfold(max(min(5, units), 2), groups=groups)
    return holdout(0.7, groups=groups)
