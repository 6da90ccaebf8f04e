"""Python that makes a fit again, written from its recipe and its searches."""

import dataclasses
import inspect
import json
import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

import deviance
from deviance.data.table import GIVEN_FOLDS, GIVEN_WEIGHTS
from deviance.fitting.base import BaseFit, Recipe, Search
from deviance.fitting.fit import Fit
from deviance.fitting.updating import Updated
from deviance.report.page.blocks import Block, Text
from deviance.report.page.plan import first_recipe, searches_of
from deviance.report.page.subject import Subject
from deviance.selection.stepwise import Stepwise
from deviance.selection.subsets import BestSubset
from deviance.validation.resampling import Resampling
from deviance.validation.tune import Tuned

_PACKAGES = ("deviance", "numpy", "scipy", "pandas", "pyarrow", "numba", "matplotlib")
_LINE = 88


@dataclasses.dataclass(frozen=True)
class Given:
    """A variable that the reader supplies, since the page must not hold its value."""

    name: str


@dataclasses.dataclass(frozen=True)
class Origin:
    """The call that read the table: a function of `deviance`, its first argument and its options."""

    function: str
    source: Any
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)


_ARRAYS = {GIVEN_WEIGHTS: Given("weights"), GIVEN_FOLDS: Given("folds"), "(clusters)": Given("clusters")}
_MODEL, _DATA = Given("model"), Given("data")


def section(subject: Subject, origin: Origin | None) -> Iterator[Block]:
    script = _Script()
    lines = [f"data = {script.call(origin.function, origin.source, **origin.options)}"] if origin else []
    lines += script.lines(subject.fit)
    lines += [
        f"validation = {script.call('validate', _MODEL, subject.resampling)}",
        "print(model)",
        "print(validation)",
    ]
    if given := [name for name in script.given if name != "model" and not (origin and name == "data")]:
        yield Text(subject.say("code_needs", names=", ".join(given)))
    yield Text("\n".join(["import deviance as dv", "", *lines]), "code")
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _PACKAGES)]
    yield Text(subject.say("versions", versions=", ".join(versions)), "aside")


class _Script:
    def __init__(self) -> None:
        self.given: dict[str, None] = {}

    def lines(self, fit: BaseFit) -> Iterator[str]:
        searches, start, threshold = searches_of(fit), first_recipe(fit), 0.5
        if searches and isinstance(first := searches[0], BestSubset):
            options = self._options("best_subsets", start) | {"force": first.force, "max_size": first.max_size}
            subsets = self.call("best_subsets", start.formula, _DATA, **options)
            yield f"model = {subsets}.best({self.literal(first.criterion)})"
            searches = searches[1:]
        else:
            yield f"model = {self.call(start.fitter, start.formula, _DATA, **self._options(start.fitter, start))}"
        for search in searches:
            if isinstance(search, Tuned) and search.threshold != threshold:
                yield f"model = model.with_threshold({(threshold := search.threshold)})"
            yield f"model = {self._search(search)}"
        if isinstance(fit, Fit) and (robust := fit.robust) is not None:
            cluster = f", cluster={self.literal(_ARRAYS.get(robust.cluster, robust.cluster))}" if robust.cluster else ""
            yield f"model = model.robust({self.literal(robust.kind)}{cluster})"
        if fit.threshold != threshold:
            yield f"model = model.with_threshold({fit.threshold})"

    def _options(self, function: str, recipe: Recipe) -> dict[str, Any]:
        options: dict[str, Any] = vars(recipe) | {
            "baseline": recipe.baseline or None,
            "prepare": list(recipe.prepare) or (),
        }
        options |= vars(recipe.learner) if recipe.learner else {}
        options |= {name: _ARRAYS[options[name]] for name in ("weights", "folds") if options.get(name) in _ARRAYS}
        options |= {name: None for name in ("seed", "prune", "penalty_factor") if not options.get(name)}
        return {name: options[name] for name in _defaults(function) if name in options and name != "formula"}

    def _search(self, search: Search) -> str:
        if isinstance(search, Updated):
            return f"model.update({self.literal(search.change)})"
        if isinstance(search, Tuned):
            return self.call("tune", _MODEL, list(search.grid), search.resampling, metric=search.metric)
        assert isinstance(search, Stepwise)
        scope = search.upper if search.lower is None else (search.lower, search.upper)
        options = {name: getattr(search, name) for name in ("direction", "criterion", "enter", "stay")}
        return self.call("step", _MODEL, scope=scope, **options)

    def _resampling(self, plan: Resampling) -> str:
        if plan.kind == "splits":
            return self.call("splits", Given("training_rows"))
        if plan.kind == "rolling":
            return self.call("rolling", plan.time, plan.parts)
        groups = Given("groups") if isinstance(plan.groups, np.ndarray) else plan.groups
        size = {"kfold": plan.parts, "holdout": plan.train, "bootstrap": plan.repeats}[plan.kind]
        repeats = {} if plan.kind == "bootstrap" else {"repeats": plan.repeats}
        return self.call(plan.kind, size, **repeats, seed=plan.seed, stratify=plan.stratify, groups=groups)

    def call(self, function: str, /, *arguments: Any, **options: Any) -> str:
        """Options at their defaults are left out."""
        defaults = _defaults(function)
        parts = [*map(self.literal, arguments)]
        parts += [f"{name}={self.literal(value)}" for name, value in options.items() if value != defaults[name]]
        if len(text := ", ".join(parts)) > _LINE:
            text = "\n" + "".join(f"    {part},\n" for part in parts)
        return f"dv.{function}({text})"

    def literal(self, value: Any) -> str:
        if isinstance(value, Given):
            self.given[value.name] = None
            return value.name
        if isinstance(value, Resampling):
            return self._resampling(value)
        if dataclasses.is_dataclass(value):  # a step, or an RSeed
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self.call(type(value).__name__, **fields)
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{self.literal(key)}: {self.literal(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list | tuple):
            items = ", ".join(map(self.literal, value))
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if isinstance(value, str) and value.isprintable():
            return json.dumps(value, ensure_ascii=False)
        return repr(value.item() if isinstance(value, np.generic) else value)


def _defaults(function: str) -> dict[str, Any]:
    """The code is a user's, so it goes by the public signatures."""
    return {name: each.default for name, each in inspect.signature(getattr(deviance, function)).parameters.items()}
