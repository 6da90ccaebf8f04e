"""A recipe says how to fit; a fit is a recipe with what it learned. Here is what all kinds share."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

from deviance.data.columns import Array, Levels
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.blueprint import Blueprint
from deviance.design.rows import Rows
from deviance.fitting.response import Response
from deviance.formula import nodes
from deviance.prepare.preparation import Preparation, PreparedTable
from deviance.prepare.step import Step
from deviance.runtime.errors import DevianceError
from deviance.solve.families import family_named
from deviance.solve.family import Family
from deviance.solve.multinomial import Multinomial
lazy from deviance.fitting.likelihood import fit_likelihood


class Learner(Protocol):
    """The options of a kind of model, as a frozen dataclass that checks them when it is made.

    Its fields have the names of the fitter's arguments, which is how `tune` varies them. One named `folds`
    is a count or the name of a column of labels.
    """

    whole_columns: ClassVar[bool]  # it splits on the variables as they are, gaps included, and needs no contrasts

    def fit(self, recipe: Recipe, table: Table) -> BaseFit: ...


@dataclass(frozen=True)
class Recipe:
    """Plain data, with `.` unexpanded, so that it can be repeated on any rows."""

    fitter: str  # the name of the public function
    formula: str
    family: str | None = None  # None lets the response decide
    link: str | None = None
    weights: str | None = None
    baseline: dict[str, Any] = field(default_factory=dict)
    contrasts: str = "polynomial"
    positive: Any = None
    reference: Any = None
    prepare: tuple[Step, ...] = ()
    learner: Learner | None = None  # None for a likelihood fit
    later: tuple[str, ...] = ()  # formulas from which a search may take more terms, which the steps must prepare too

    def reaching(self, formula: str | None) -> Recipe:
        return replace(self, later=(*self.later, formula)) if formula and self.prepare else self

    @property
    def aside(self) -> str | None:
        """The column of folds, which `.` leaves out."""
        folds = getattr(self.learner, "folds", None)
        return folds if isinstance(folds, str) else None

    def fit(self, table: Table) -> Any:
        if self.learner is not None:
            return self.learner.fit(self, table)
        return fit_likelihood(self, table)


class Search(Protocol):
    """A recipe that wraps another, and chooses its terms or its options."""

    @property
    def start(self) -> Recipe: ...
    def with_start(self, start: Recipe) -> Search: ...
    def fit(self, table: Table) -> Any: ...


def family_of(name: str, link: str | None, response: Response) -> Family:
    return Multinomial(len(response.classes)) if name == "multinomial" else family_named(name, link)


@dataclass(frozen=True, eq=False)
class BaseFit:
    recipe: Recipe
    blueprint: Blueprint
    response: Response
    family_name: str
    link_name: str
    _: KW_ONLY
    n: int  # the rows used
    notes: tuple[str, ...]
    preparation: Preparation | None = None
    threshold: float = 0.5
    table: Table | None = None  # a snapshot of the training table after its preparation, which is never saved
    usable: Any = None  # a mask, or a function for each streamed chunk, if gaps in unchosen columns ruled rows out
    search: Search | None = None  # how the terms or options were chosen
    memo: dict[str, Any] = field(default_factory=dict)  # what the summary needed the table for

    def means(self, rows: Source[Rows], size: int, link: bool = False) -> tuple[Array, Array]:
        """The rows' positions in their table of `size` rows, and their predictions along the last axis.

        That is a mean, or the event's probability; under the multinomial family, a probability for each class
        in `response.order`. With `link`, it is the linear predictors.
        """
        raise NotImplementedError

    @property
    def chosen_terms(self) -> tuple[str, ...]:
        """The terms that the predictions depend on."""
        return self.blueprint.terms.labels

    @property
    def lasting_memo(self) -> dict[str, Any]:
        """What stays true of a fit that is derived from this one."""
        return {name: self.memo[name] for name in ("tuning", "fingerprint", "date formats") if name in self.memo}

    def remembered(self, name: str, compute: Callable[[Self], Any]) -> Any:
        if name not in self.memo:
            self.memo[name] = compute(self)
        return self.memo[name]

    @cached_property
    def family(self) -> Family:
        return family_of(self.family_name, self.link_name, self.response)

    @property
    def response_name(self) -> str:
        assert self.blueprint.terms.response is not None
        return self.blueprint.terms.response.text

    @property
    def plan(self) -> Recipe | Search:
        """All that made it."""
        return self.search or self.recipe

    @property
    def start(self) -> Recipe:
        """The recipe as the user gave it, before any search."""
        return self.recipe if self.search is None else self.search.start

    @property
    def training_table(self) -> Table:
        """After its preparation."""
        if self.table is None:
            raise DevianceError(
                "This needs the training rows, and the model does not hold them. "
                "Load it with load(path, data=), or refit it on them."
            )
        return self.table

    @property
    def raw_table(self) -> Table:
        """The training table as the user gave it."""
        table = self.training_table
        return table.raw if isinstance(table, PreparedTable) else table

    @cached_property
    def columns(self) -> list[str]:
        """What a table needs in order to be scored."""
        return self.blueprint.columns if self.preparation is None else self.preparation.plan(self.blueprint.columns)[0]

    def kind_of(self, name: str) -> str | Levels:
        """How one of `columns` was typed in training."""
        return (self.preparation and self.preparation.kinds.get(name)) or self.blueprint.kinds[name]

    @cached_property
    def kinds(self) -> dict[str, str | Levels]:
        """Of `columns`, and of the response's."""
        response = nodes.names_in(self.blueprint.terms.response) if self.blueprint.terms.response else []
        return {name: self.kind_of(name) for name in self.columns + [n for n in response if n in self.blueprint.kinds]}

    def prepared(self, table: Table) -> Table:
        if self.preparation is None or isinstance(table, PreparedTable):
            return table
        return self.preparation.apply(table, self.blueprint.columns)
