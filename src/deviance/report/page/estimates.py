"""What the model learned: its coefficients or its structure, and what each column does to its predictions."""

from collections.abc import Iterator

import numpy as np

from deviance.data.columns import Array, label
from deviance.fitting.fit import Fit
from deviance.inference import profile, ratios, wald
from deviance.report import net, wording
from deviance.report.explaining.paths import conditions_to
from deviance.report.explaining.quantities import Quantities
from deviance.report.intervals import interval_method
from deviance.report.page.blocks import MOST_ROWS, Block, Grid, Text, Tiles, figure_text, p_text
from deviance.report.page.subject import Subject
lazy from deviance.fitting.network import NetworkFit
lazy from deviance.report import forest, tree

_MOST_LEAVES, _MOST_SEPARATED = 20, 10


def section(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    if subject.private:
        yield Text(subject.say("withheld", names=subject.listed(subject.private)))
    if fit.preparation is not None and fit.recipe.fitter != "tree":  # whose splits are in the data's own units
        yield Text(subject.say("as_prepared"), "aside")
    if subject.likelihood is not None:
        yield from _coefficients(subject, subject.likelihood)
    elif isinstance(fit, Fit):
        yield from _shrunk(subject, fit)
    else:
        yield from {"tree": _tree, "forest": _forest, "network": _network}[fit.recipe.fitter](subject)


def _strongest(subject: Subject, strength: Array) -> Array:
    """Positions of the coefficients to show, in their own order."""
    ranked = (at for at in np.argsort(-strength, kind="stable") if strength[at] >= 0 and subject.is_public(at))
    return np.sort(np.fromiter(ranked, int)[:MOST_ROWS])


def _coefficients(subject: Subject, fit: Fit) -> Iterator[Block]:
    say, method = subject.say, interval_method(fit, 0.95)
    table = (profile if method == "profile" else wald).coefficient_table(fit)
    limits = profile.intervals(fit, 0.95, method)
    ratio = {"logit": "odds_ratio", "log": "ratio"}.get(fit.link_name)
    scaled = ratios.ratios(fit, fit.link_name, None, lambda: limits) if ratio else limits
    evidence = np.nan_to_num(np.abs(fit.coefficients / wald.standard_errors(fit)))
    is_example = fit.separated & (fit.separated.cumsum() <= _MOST_SEPARATED)  # more would crowd out the finite ones
    shown, rows = _strongest(subject, np.where(is_example, 1e300, evidence)), []
    if len(table) > MOST_ROWS:
        shown = shown[is_example[shown] | ~fit.separated[shown]]
    for at in shown:
        *point, lower, upper = map(_ratio_text if ratio else figure_text, scaled.iloc[at])
        estimate, se, _, p = table.iloc[at]
        interval = "–" if lower == upper == "–" else f"{lower}, {upper}"
        text = say("aliased") if fit.aliased[at] else figure_text(estimate)
        text = say("undetermined") if fit.separated[at] and np.isnan(estimate) else text
        rows.append([fit.names[at], text, figure_text(se), *point, interval, p_text(p)])
    caption = [
        say("intervals_t" if fit.recipe.fitter == "lm" else f"intervals_{method}"),
        say(f"interval_of_{ratio}") if ratio else "",
        _against(subject),
    ]
    caption += [say("robust_errors", kind=fit.robust.kind)] if fit.robust else []
    caption += [
        say("p_penalised" if fit.is_penalised and method == "profile" else "p_t" if wald.uses_t(fit) else "p_wald")
    ]
    is_lacking = method == "profile" and (limits.isna().any(axis=1) & table["se"].notna()).any()
    caption += [say("no_limit")] * bool(is_lacking)
    caption += [say("strongest", shown=len(shown), total=len(table))] * (len(shown) < len(table))
    headings = [say("coefficient"), say("estimate"), say("se"), *([say(ratio)] if ratio else []), say("interval"), "p"]
    yield Tiles(_statistics(subject, fit))
    if rows:
        marked = [row for row, at in enumerate(shown) if fit.separated[at] or fit.aliased[at]]
        yield Grid(headings, rows, " ".join(filter(None, [*caption, _baselines(subject)])), marked=marked)
    if not subject.private and fit.separated.sum() <= _MOST_SEPARATED:
        kind = {"logit": "odds_ratios", "log": "ratios"}.get(fit.link_name, "coefficients")
        yield from subject.pictures(kind, is_panel=False, method=method, top=20)


def _ratio_text(value: float) -> str:
    return wording.ratio(value) if abs(value - 1) < 0.1 else figure_text(value)


def _against(subject: Subject) -> str:
    response = subject.fit.response
    return subject.say("against", name=label(response.classes[response.reference])) if len(response.classes) > 2 else ""


def _baselines(subject: Subject) -> str:
    blueprint = subject.fit.blueprint
    firsts = [
        f"{node.text} = {coding.labels[0]}"
        for node, coding in zip(blueprint.terms.variables, blueprint.codings, strict=True)
        if not isinstance(coding, tuple) and not coding.ordered and not any(n in node.text for n in subject.private)
    ]
    return subject.say("baselines", levels=subject.listed(firsts, 20)) if firsts and blueprint.terms.intercept else ""


def _statistics(subject: Subject, fit: Fit) -> list[tuple[str, str, str]]:
    say, estimates = subject.say, fit.estimates
    freedom = say("on_df", df=fit.df_residual)
    if fit.family.is_least_squares:
        found = wald.linear_statistics(fit)
        tiles = [
            (
                say("r_squared_training"),
                f"{found['r_squared']:z.3f}",
                say("adjusted", value=figure_text(found["adj_r_squared"])),
            ),
            (say("sigma"), figure_text(found["sigma"], 4), freedom),
        ]
    else:
        tiles = [
            (say("deviance"), figure_text(estimates.deviance, 5), freedom),
            (say("null_deviance"), figure_text(estimates.null_deviance, 5), say("on_df", df=fit.df_null)),
        ]
        tiles += [(say("dispersion"), figure_text(fit.dispersion), "")] * fit.family.estimates_dispersion
    if not (fit.family.is_quasi or fit.is_penalised):
        tiles.append(("AIC", figure_text(fit.criterion("aic"), 5), f"BIC {figure_text(fit.criterion('bic'), 5)}"))
    return tiles


def _shrunk(subject: Subject, fit: Fit) -> Iterator[Block]:
    say, values = subject.say, net.coefficients(fit)
    shown, kept = _strongest(subject, np.where(values != 0, values.abs(), -1)), int((values != 0).sum())
    yield Text(say("not_zero", kept=kept, total=len(values)))
    caption = [say("largest", shown=len(shown), total=kept) * (len(shown) < kept), _baselines(subject)]
    rows = [[name, figure_text(value)] for name, value in values.iloc[shown].items()]
    if rows:
        yield Grid([say("coefficient"), say("estimate")], rows, " ".join(filter(None, caption)))


def _tree(subject: Subject) -> Iterator[Block]:
    nodes = tree.nodes(subject.fit)  # type: ignore[arg-type]
    leaves = nodes[nodes["variable"].isna()]
    yield Text(subject.say("tree_size", leaves=len(leaves), depth=nodes["depth"].max()))
    if subject.private or len(nodes) == 1:
        return
    yield from subject.pictures("tree", is_panel=False)
    places = dict(zip(nodes.index, tree.in_order(subject.fit), strict=True))  # type: ignore[arg-type]
    rows, quantities = [], Quantities(subject.fit)
    for number, leaf in leaves.nlargest(_MOST_LEAVES, "n").iterrows():
        path = conditions_to(subject.fit, places[number], quantities)  # type: ignore[arg-type]
        value = leaf["predicted"]
        value = (
            f"{label(value)} ({leaf[f'p_{label(value)}']:.0%})" if subject.fit.response.classes else figure_text(value)
        )
        rows.append(["; ".join(path), f"{leaf['n']:,}", value])
    caption = subject.say("largest_leaves", shown=len(rows), total=len(leaves)) * (len(rows) < len(leaves))
    yield Grid([subject.say("conditions"), subject.say("rows"), subject.say("prediction")], rows, caption, (2,))


def _forest(subject: Subject) -> Iterator[Block]:
    found = forest.summarise(subject.fit).statistics  # type: ignore[arg-type]
    error = subject.say(
        "oob_classes" if subject.fit.response.classes else "oob_numbers", value=figure_text(found["oob_error"])
    )
    yield Text(f"{subject.say('forest_size', **found)} {error}")


def _network(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    assert isinstance(fit, NetworkFit)
    used, layers = fit.settings, "-".join(map(str, fit.architecture.sizes))
    sizes = {"layers": layers, "weights": fit.architecture.count, "epochs": len(fit.trained.curve)}
    yield Text(subject.say("network_size", **sizes, activation=used.activation, solver=used.solver, decay=used.decay))
    if not subject.private:
        yield from subject.pictures("network", is_panel=False)
