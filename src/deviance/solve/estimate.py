"""From evaluated rows and a family to estimates: the whole of a likelihood fit, in order."""

import math
from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.design.block import Block, Places
from deviance.design.builder import Builder, builder_for
from deviance.design.layout import Layout
from deviance.solve.basis import Basis, learn_basis, reconditioned
from deviance.solve.family import Family, Outcome
from deviance.solve.firth import Firth
from deviance.solve.maximise import Supremum, maximise
from deviance.solve.newton import TOLERANCE, least_squares, newton
from deviance.solve.problem import Batch, Problem
from deviance.solve.sample import Part, sample, sample_size
from deviance.solve.start import starting_point

_KEPT_NUMBERS = 2_000_000  # a design up to this size is built once; a larger one on every pass. Four times
# as much is kept for a sample or a profile, which make many more passes.
_AMPLIFICATION = 1e6  # of rounding, by the cross-product
_FINE_AMPLIFICATION = 1e2  # for small least squares, where the last digits cost little
_POOR_INFLATION = 1e8
_PILOT_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Divergence:
    """How a separated fit goes to infinity."""

    direction: Array  # shaped like the coefficients
    tolerance: float  # a row that it moves by less than this is not moved
    limits: Array  # for each of the user's coefficients: 0 if it is finite, else inf, -inf or NaN


@dataclass(frozen=True, eq=False)
class Estimates:
    basis: Basis
    coefficients: Array  # of the basis; a row for each class if there are several
    covariance: Array  # of those, flattened, before the dispersion
    deviance: float
    null_deviance: float
    loglik: float
    pearson: float  # the sum of squared Pearson residuals, where the dispersion needs it
    n: int
    weight: float
    steps: int
    converged: bool
    on_boundary: bool = False
    divergence: Divergence | None = None
    penalty: float | None = None  # what Firth's penalty adds to the deviance

    def original(self, rows: Array) -> Array:
        """Each row, a flat vector like the coefficients, in terms of the user's own columns."""
        original = self.basis.original(rows.reshape(len(rows), *self.coefficients.shape))
        return original.reshape(len(rows), math.prod(original.shape[1:]))


def design_problem(
    parts: Source[Part], layout: Layout, family: Family, centres: Array | None = None
) -> tuple[Problem, Source[Part], Array]:
    """The likelihood of the centred design, with the parts as it holds them and the centres."""
    size, weight, total = parts.reduce(lambda part: (len(part[0]), part[1].weight, family.totals(part[1])))
    builder = builder_for(layout, size)
    if size > builder.block_rows():
        parts = parts.map(lambda part: (builder.pack(part[0]), part[1]))
    batches, centres = _batches(parts, builder, family, size, centres)
    mean = np.asarray(total / weight)
    return Problem(family, batches, builder.places, size, weight, mean, layout.intercept), parts, centres


def estimate_penalised(parts: Source[Part], layout: Layout, family: Family, precision: Array | float) -> Estimates:
    """By Firth's penalised likelihood."""
    design, _, centres = design_problem(parts, layout, family)
    basis = learn_basis(design, centres, precision, _AMPLIFICATION)[0]
    problem = basis.applied(design)
    optimum = newton(Firth(problem), starting_point(problem).coefficients)
    point = problem.at(optimum.coefficients, "expected")
    assert point.information is not None
    fisher = problem.factorised(point.information)
    found = Supremum(problem, replace(optimum, deviance=point.deviance, curvature=fisher))
    # Shrinkage can leave the deviance above the null model's, which is no sign of failure here.
    return replace(_estimates(design, basis, found), converged=optimum.converged, penalty=-fisher.log_determinant)


def estimate(
    parts: Source[Part], layout: Layout, family: Family, precision: Array | float, signs: bool = True
) -> Estimates:
    """`precision` is the relative rounding in each column of the design.

    Without `signs`, it skips the costly search for which way each separated coefficient diverges.
    """
    design, parts, centres = design_problem(parts, layout, family)
    builder = builder_for(layout, design.size)
    basis, gram, pilot = _basis_and_pilot(design, parts, builder, centres, precision)
    for attempt in range(3):
        found = _solved(basis.applied(design), gram, pilot)
        ordinary = found.separation is None and not found.on_boundary
        if attempt == 2 or not ordinary or found.optimum.curvature.inflation < _POOR_INFLATION:
            break
        better = reconditioned(basis, _summed_over_classes(found), _AMPLIFICATION)
        if better is basis:
            break
        basis, gram, pilot = better, None, None
    if _is_small_least_squares(design) and (len(basis.combined) or found.optimum.steps > 2):
        found = _polished(design, basis, found)
    return _estimates(design, basis, found, signs)


def _is_small_least_squares(design: Problem) -> bool:
    return design.family.is_least_squares and design.places.in_order and design.size * design.places.width**2 < 1e7


def _polished(design: Problem, basis: Basis, found: Supremum) -> Supremum:
    """One more step, on residuals in extended precision, for fits in which much has cancelled."""
    coefficients = basis.centred(found.coefficients).astype(np.longdouble)

    def residuals(batch: Batch) -> Outcome:
        left = batch.outcome.values - design.predictor(batch.block(), batch.outcome, coefficients)
        return Outcome(left.astype(np.float64), batch.outcome.weights)

    rest = basis.applied(design.with_outcomes(residuals))
    step = least_squares(rest, np.zeros(rest.shape), found.optimum.curvature.information)
    return Supremum(found.problem, replace(step, coefficients=found.coefficients + step.coefficients))


def _batches(
    parts: Source[Part], builder: Builder, family: Family, size: int, centres: Array | None = None
) -> tuple[Source[Batch], Array]:
    keep = not parts.is_streamed and size * len(builder.places.dense) <= _KEPT_NUMBERS * (1 if centres is None else 4)
    rows, outcome = parts.first()
    block_rows = builder.block_rows(family.working_rows)
    if centres is None and len(rows) == size <= block_rows:
        block = builder.build(rows)
        centres = _centres(builder, block.dense[:, :: max(size // 31, 1)])
        block.dense -= centres[builder.places.dense][:, None]
        return Source([Batch(outcome, lambda: block)]), centres
    if centres is None:
        centres = _centres(builder, builder.build(rows.taken(slice(None, None, max(len(rows) // 31, 1)))).dense)

    def batch(part: Part) -> Batch:
        if not keep:
            return Batch(part[1], lambda: builder.build(part[0], centres))
        block = builder.build(part[0], centres)
        return Batch(part[1], lambda: block)

    return _in_runs(parts, block_rows).map(batch), centres


def _in_runs(parts: Source[Part], size: int) -> Source[Part]:
    return parts.split(lambda part: [(part[0].taken(run), part[1].taken(run)) for run in part[0].runs(size)])


def _centres(builder: Builder, some_rows: Array) -> Array:
    """Medians of a few rows. Being values of the data, they subtract exactly from a constant column."""
    centres = np.zeros(builder.places.width)
    medians = np.sort(some_rows[builder.centrable])[:, some_rows.shape[1] // 2]
    centres[builder.places.dense[builder.centrable]] = medians
    return centres


def _basis_and_pilot(
    design: Problem, parts: Source[Part], builder: Builder, centres: Array, precision: Array | float
) -> tuple[Basis, Array | None, Supremum | None]:
    """A sample that has full rank proves that the whole table has, and spares a pass over it."""
    family = design.family
    wanted = sample_size(design.size, math.prod(design.shape), family)
    if wanted is None:
        fine = _is_small_least_squares(design)
        return *learn_basis(design, centres, precision, _FINE_AMPLIFICATION if fine else _AMPLIFICATION), None
    drawn = sample(_in_runs(parts, max(4_000 * design.size // wanted, 65_536)), family, wanted)
    size = drawn.reduce(lambda part: len(part[0]))
    small = replace(design, batches=_batches(drawn, builder, family, size, centres)[0], size=size)
    basis, small_gram = learn_basis(small, centres, precision, _AMPLIFICATION)
    if not len(basis.aliases):
        return basis, None, _solved(basis.applied(small), small_gram, None, tolerance=_PILOT_TOLERANCE)
    sampled_rank = len(basis.kept)
    basis, gram = learn_basis(design, centres, precision, _AMPLIFICATION)
    return (
        basis,
        gram,
        _solved(basis.applied(small), None, None, _PILOT_TOLERANCE) if len(basis.kept) == sampled_rank else None,
    )


def _solved(problem: Problem, gram: Array | None, pilot: Supremum | None, tolerance: float = TOLERANCE) -> Supremum:
    if problem.family.is_least_squares:
        start = np.zeros(problem.shape) if pilot is None else pilot.coefficients
        return Supremum(problem, least_squares(problem, start, gram))
    return maximise(problem, gram, pilot, tolerance)


def _summed_over_classes(found: Supremum) -> Array:
    width = found.problem.places.width
    classes = math.prod(found.problem.family.leading)
    return np.einsum("kikj->ij", found.optimum.curvature.information.reshape(classes, width, classes, width))


def _estimates(design: Problem, basis: Basis, found: Supremum, signs: bool = True) -> Estimates:
    problem, optimum, family = found.problem, found.optimum, design.family
    curvature, pearson = optimum.curvature, optimum.deviance
    if not family.is_canonical:  # R's standard errors are from the expected information
        expected = problem.at(optimum.coefficients, "expected").information
        assert expected is not None
        curvature = problem.factorised(expected)
    fitted = problem.fitted(optimum.coefficients)
    if family.estimates_dispersion and not family.is_least_squares:
        pearson = fitted.reduce(lambda pair: pair[0].total(family.pearson(pair[0].values, pair[1]) ** 2))
    null_deviance = _null_deviance(design)
    # Where the deviance has several dips, as with a Gaussian inverse link, this can show that ours is not the lowest.
    astray = design.intercept and optimum.deviance > null_deviance + 1e-6 * (null_deviance + design.unit)
    return Estimates(
        basis,
        found.coefficients.reshape(problem.shape),
        curvature.inverse,
        optimum.deviance,
        null_deviance,
        math.nan if family.is_quasi else family.loglik(optimum.deviance, design.outcomes, fitted),
        pearson,
        design.size,
        design.weight,
        optimum.steps,
        optimum.converged and not astray,
        found.on_boundary,
        _divergence(basis, found, signs),
    )


def _divergence(basis: Basis, found: Supremum, signs: bool) -> Divergence | None:
    if found.separation is None:
        return None
    shape = found.problem.shape
    functions = basis.original(np.eye(math.prod(shape)).reshape(-1, *shape)).reshape(math.prod(shape), -1).T
    limits = found.separation.limits(functions, signs).reshape(*shape[:-1], -1)
    return Divergence(found.separation.direction.reshape(shape), found.separation.tolerance, limits)


def _null_deviance(design: Problem) -> float:
    """Of the model with only the intercept, if there is one, and the offset."""
    if design.intercept and not design.has_offset:
        return design.constant_deviance
    places = Places(int(design.intercept), np.arange(int(design.intercept)))

    def constant(outcome: Outcome) -> Batch:
        return Batch(outcome, lambda: Block(places, np.ones((places.width, outcome.values.shape[-1]))))

    null = replace(design, batches=design.outcomes.view(constant), places=places)
    return _solved(null, None, None).optimum.deviance if design.intercept else null.at(np.zeros(0), None).deviance
