"""Which kind of interval a table, figure or page gives a fit's coefficients."""

from deviance.fitting.fit import Fit

_MOST_PROFILED = 2e7  # rows times coefficients squared; beyond it, profiles are slow and hardly differ from Wald's


def interval_method(fit: Fit, level: float, only_if_quick: bool = True) -> str:
    """As `confint` chooses, but a model without its rows has only the profiles that were saved."""
    if fit.robust is not None or fit.family.is_least_squares:
        return "wald"
    can_profile = fit.table is not None and not (only_if_quick and fit.n * fit.rank**2 > _MOST_PROFILED)
    return "profile" if can_profile or f"limits {float(level)}" in fit.memo else "wald"
