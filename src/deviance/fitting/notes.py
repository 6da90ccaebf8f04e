"""What a user should know before trusting a fit."""

from itertools import compress

from deviance.data.source import Source
from deviance.fitting.fit import Fit
from deviance.runtime.errors import counted, listing
from deviance.solve.families import are_whole
from deviance.solve.family import Family
from deviance.solve.sample import Part

OPTIMISM = "p-values and intervals after selection are optimistic"


def invalidating(fit: Fit) -> list[str]:
    """The doubts that also raise a warning."""
    estimates, notes = fit.estimates, []
    if estimates.divergence is not None:
        names = list(compress(fit.names, fit.separated))
        notes.append(
            f"Separation: the likelihood keeps rising as {counted(len(names), 'coefficient')} "
            f"{'goes' if len(names) == 1 else 'go'} to infinity, so there is no finite estimate or p-value for "
            f"{listing(names, 8)}. The other estimates, the deviance and the fitted values are the limiting ones. "
            "New rows are scored along one direction that separates the training rows; "
            "another could give some of them the opposite limit. "
            + ("Use firth() for finite estimates, or pool" if fit.link_name == "logit" else "Pool")
            + " sparse levels."
        )
    if estimates.on_boundary:
        notes.append(
            f"The maximum is on the boundary: some fitted means are at the limit of what the {fit.link_name} link "
            "allows. Standard errors and p-values do not hold there and are left out. Consider another link."
        )
    if not estimates.converged:
        notes.append(
            f"The fit did not converge in {counted(estimates.steps, 'step')}, so the estimates are not the optimum "
            "and have no standard errors. Check the link, and look for extreme values."
        )
    return notes


def on_design(fit: Fit) -> list[str]:
    basis, names, notes = fit.estimates.basis, fit.blueprint.layout.names, []
    if len(basis.aliases):
        aliased = fit.aliased_columns
        notes.append(
            f"Aliased, being constant or a combination of earlier columns, and so not estimated: {listing(aliased, 8)}."
        )
    if len(basis.nearly_collinear):
        notes.append(
            f"Nearly a combination of earlier columns: {listing((names[j] for j in basis.nearly_collinear), 8)}. "
            "The estimates are accurate for these data, but a small change in the data could change them greatly."
        )
    if fit.family.estimates_dispersion:
        if fit.df_residual <= 0:
            notes.append("There are no residual degrees of freedom, so there are no standard errors or p-values.")
        elif fit.is_exact:
            notes.append("The fit is essentially perfect, so its standard errors and p-values reflect only rounding.")
    return notes


def on_counts(family: Family, parts: Source[Part], weighted: bool) -> list[str]:
    if family.name == "poisson" and not parts.reduce(lambda part: are_whole(part[1].values), min):
        return [
            "Some counts are not whole numbers, so the likelihood is 0 and the AIC infinite, as in R. "
            'Use family="quasipoisson", or counts with an offset for rates.'
        ]
    if family.name != "binomial" or (not weighted and parts.first()[1].values.dtype == bool):
        return []
    if parts.reduce(lambda part: are_whole(part[1].weighted(part[1].values * 1.0)), min):
        return []
    return [
        "Some numbers of successes (response times weight) are not whole; the AIC rounds them, as in R. "
        'Give the trials as weights, or use family="quasibinomial".'
    ]
