"""Which columns a formula offers to its preparation steps."""

from collections.abc import Callable, Iterator, Sequence

from deviance.data.columns import Array, Column, Factor, as_factor
from deviance.data.table import Table
from deviance.design.blueprint import as_weights
from deviance.design.expressions import Scope, learn_states
from deviance.design.learn import expanded
from deviance.explore.tables import check_text
from deviance.formula import nodes
from deviance.formula.nodes import Call, Name, Node
from deviance.formula.parse import Formula
from deviance.formula.terms import expand
from deviance.prepare.step import Training
from deviance.runtime.errors import DevianceError

FACTOR_FUNCTIONS = ("factor", "as.factor", "ordered", "relevel", "interaction")


def roles_in(
    formula: Formula, later: Sequence[Formula], table: Table, weights: str | None, aside: str | None, classes: bool
) -> Training:
    """`later` are formulas from which a search or an update may take terms. `classes` is true of a class family."""
    assert formula.response is not None
    terms = expanded(formula, table, weights, aside)[0]
    fixed = {*nodes.names_in(formula.response), *([weights] if weights else [])}
    free = set(terms.predictor_names) - set(nodes.names_in(formula.predictors))
    variables = [*terms.variables, *terms.offsets]
    for other in later:
        # As in `step`, a dot stands for every column if the first formula has no terms.
        more = (
            expand(other) if terms.terms else expanded(Formula(formula.response, other.predictors), table, weights)[0]
        )
        variables += [*more.variables, *more.offsets]
        if not terms.terms:
            free |= set(more.predictor_names) - set(nodes.names_in(other.predictors))
    uses = [use for variable in variables for use in _uses(variable) if use[0] in table.names and use[0] not in fixed]
    by_role = {role: {name for name, each in uses if each == role} for role in ("bare", "factor", "call")}
    used = list(dict.fromkeys(name for name, _ in uses))
    for name in used:
        if name in by_role["bare"]:  # before a step can pool or drop the evidence of a stray word among numbers
            check_text(table, name)
    for name in fixed - {"T", "F", "pi"}:
        table.require(name)
    calls = (part for variable in variables for part in nodes.walk(variable) if isinstance(part, Call))
    return Training(
        table,
        used,
        free,
        fixed,
        response=lambda rows: response_of(formula.response, rows, weights, classes),
        labels=by_role["factor"] - by_role["bare"] - by_role["call"],
        in_calls=by_role["call"] | (by_role["factor"] & by_role["bare"]),
        probed={name for call in calls if call.function == "is.na" for name in nodes.names_in(call)},
        weighty=_weighty_rows(table, weights),
    )


def _uses(variable: Node) -> Iterator[tuple[str, str]]:
    if isinstance(variable, Name):
        yield variable.name, "bare"
    elif isinstance(variable, Call) and _takes_labels(variable):
        inner = (use for argument in variable.arguments for use in _uses(argument))
        yield from ((name, "factor" if role == "bare" else role) for name, role in inner)
    else:
        yield from ((name, "call") for name in nodes.names_in(variable))


def _takes_labels(call: Call) -> bool:
    return call.function == "interaction" or (call.function in FACTOR_FUNCTIONS and len(call.arguments) == 1)


def _weighty_rows(table: Table, weights: str | None) -> Callable[[Table], Array] | None:
    if weights is None:
        return None

    def counts(part: Table) -> Array:
        return as_weights(part.column(weights), weights) > 0

    if not table.parts.reduce(lambda part: counts(part).any(), max):
        raise DevianceError("No rows are left: no weight is above 0. Give some rows a weight above 0.")
    return counts


def response_of(node: Node | None, table: Table, weights: str | None, classes: bool) -> tuple[Column, Array | None]:
    """The response, as a factor if it is whole-number codes of classes, and the weights."""
    assert node is not None
    column = Scope(table.column, table.names, learn_states([node], table.chunks, table.names)).variable(node)
    if classes and not isinstance(column, Factor) and column.suffixes is None and not (column.floats() % 1 > 0).any():
        column = as_factor(column)
    return column, None if weights is None else as_weights(table.column(weights), weights)
