"""Figures are checked by what their artists hold, against figures worked out here."""

import ast
import io
import pickle
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import deviance as dv
from deviance.display.figures import style, thinning
from deviance.display.figures.words import KOREAN

COST, LONG = r"$\frac{ 비용$", "아주 긴 이름 Café " * 8


@cache
def awkward():
    random, n = np.random.default_rng(1), 200
    x, z = random.normal(size=(2, n))
    columns = {COST: x, "_z": np.where(z > 2, np.nan, z), LONG: random.choice(["_$a^$", "똠방각하", "<b>"], n)}
    classes = np.where(x + z + random.normal(size=n) > 0, r"$\예$", "_아니오")
    return pd.DataFrame({**columns, "y": x + z + random.normal(size=n), "c": classes}, [f"${at}^$" for at in range(n)])


@cache
def model(name):
    data, folds = awkward(), dv.kfold(3, seed=1)
    return {
        "lm": lambda: dv.step(dv.lm("y ~ . - c", data)),
        "glm": lambda: dv.glm("c ~ . - y", data),
        "multinom": lambda: dv.multinom(f"`{LONG}` ~ y", data),
        "lasso": lambda: dv.lasso("y ~ . - c", data, folds=3, seed=1),
        "tree": lambda: dv.tree("c ~ . - y", data, folds=3, seed=1),
        "forest": lambda: dv.forest("c ~ . - y", data, trees=20, seed=1, positive=r"$\예$"),
        "network": lambda: dv.network("c ~ . - y", data, hidden=2, decay=0.1, restarts=1, seed=1),
        "curves": lambda: dv.tune(model("tree"), {"cp": [0.001, 0.01, 0.1]}, folds),
        "listed": lambda: dv.tune(dv.lm("y ~ c", data), {"formula": ["~ c", "~ `_z`"]}, folds),
    }[name]()


@cache
def result(name):
    data, folds = awkward(), dv.kfold(3, seed=1)
    return {
        "describe": lambda: dv.describe(data, by="c"),
        "gaps": lambda: dv.gaps(data),
        "pca": lambda: dv.pca(data),
        "variance": lambda: dv.near_zero_variance(data.assign(k=1)),
        "correlated": lambda: dv.find_correlated(data.assign(k=0.1), 0.4),
        "validation": lambda: dv.validate(model("glm"), folds),
        "comparison": lambda: dv.compare({COST: model("glm"), "_tree": model("tree")}, folds),
        "subsets": lambda: dv.best_subsets("y ~ . - c", data),
    }[name]()


MODELS = {
    "lm": "diagnostics cooks coefficients trace predicted",
    "glm": "diagnostics odds_ratios effects importance roc thresholds calibration confusion",
    "multinom": "binned effects precision_recall",
    "lasso": "path cv coefficients",
    "tree": "tree pruning",
    "forest": "importance oob",
    "network": "network loss",
    "curves": "tuning",
    "listed": "tuning",
}
RESULTS = {
    "describe": "columns",
    "gaps": "counts patterns rows",
    "pca": "scree biplot",
    "variance": "variety",
    "correlated": "correlations",
    "validation": "scores selected",
    "comparison": "scores differences",
    "subsets": "criteria terms",
}
FEATURES = {"c ~ . - y": "density box strip rows pairs counts", "y ~ `_z` + c": "scatter"}


def cases(table):
    return [(name, kind) for name, kinds in table.items() for kind in kinds.split()]


def texts(figure):
    return [each.get_text() for each in figure.findobj(Text) if each.get_text()]


def assert_draws_whole(figure):
    """A missing glyph or a collapsed layout would warn, and a name read as mathematics would raise."""
    assert isinstance(figure, Figure)
    figure.draw_without_rendering()
    (left, bottom), (right, top) = figure.get_tightbbox().get_points()
    assert min(left, bottom, figure.get_figwidth() - right, figure.get_figheight() - top) > -0.02
    assert re.search("[가-힣]", " ".join(texts(figure)))


@pytest.mark.parametrize(("name", "kind"), cases(MODELS))
def test_figures_of_models_draw_with_awkward_names(name, kind):
    assert_draws_whole(model(name).plot(kind, language="ko"))


@pytest.mark.parametrize(("name", "kind"), cases(RESULTS))
def test_figures_of_results_draw_with_awkward_names(name, kind):
    assert_draws_whole(result(name).plot(kind, "ko"))


@pytest.mark.parametrize(("formula", "kind"), cases(FEATURES))
def test_figures_of_features_draw_with_awkward_names(formula, kind):
    assert_draws_whole(dv.plot_features(formula, awkward(), kind, "ko"))


def test_every_phrase_has_korean_and_is_used():
    said, constants = set(), set()
    for path in Path(dv.__file__).parent.rglob("*.py"):
        if path.name != "words.py" and "figures.words import" in (source := path.read_text("utf-8")):
            calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
            firsts = (call.args[0] for call in calls if getattr(call.func, "id", "") == "say")
            said |= {first.value for first in firsts if isinstance(first, ast.Constant)}
            constants |= {node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}
    assert said <= set(KOREAN) <= constants
    assert all(english.count("{") == korean.count("{") for english, korean in KOREAN.items())


def test_names_stay_text_in_every_format_and_nothing_global_changes():
    settings, fonts = dict(matplotlib.rcParams), len(font_manager.fontManager.ttflist)
    with matplotlib.rc_context({"text.usetex": True, "axes.formatter.use_mathtext": True}):
        figure = dv.plot_features(f"c ~ `{COST}`".replace("\\", "\\\\"), awkward())
    assert {COST, "_아니오", r"$\예$"} <= set(texts(figure))
    figure.axes[0].set_xticks(np.arange(-9, 9))  # more than there were
    assert {Path(tick.get_fontproperties().get_file()).name for tick in figure.axes[0].get_xticklabels()} == {
        "DevianceSans.ttf"
    }
    for format, start in (("svg", b"<?xml"), ("pdf", b"%PDF")):
        pickle.loads(pickle.dumps(figure)).savefig(file := io.BytesIO(), format=format)
        assert file.getvalue().startswith(start)
    assert (settings, fonts) == (dict(matplotlib.rcParams), len(font_manager.fontManager.ttflist))


def test_matplotlib_loads_late_and_a_notebook_needs_no_pyplot():
    code = """
import sys, deviance as dv, deviance.report.plots
curve = dv.roc([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.8])
repr(curve), dv.plot_features, dv.find_correlated, dv.describe, dv.validate, dv.step
assert "matplotlib" not in sys.modules
assert curve.plot()._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_weighted_diagnostics_follow_the_textbook():
    data = dv.dataset("cement").assign(w=[1, 2, 3] * 4 + [0]).set_axis(list("abcdefghijklm"))
    panels = dv.lm("y ~ x1 + x2", data, weights="w").plot(labels=1).axes
    used = data[:12]
    x, root = np.column_stack([np.ones(12), used["x1"], used["x2"]]), np.sqrt(used["w"].to_numpy())
    hat = (weighted := x * root[:, None]) @ np.linalg.pinv(weighted)
    fitted, leverage = hat @ (root * used["y"].to_numpy()) / root, hat.diagonal()
    left = root * (used["y"].to_numpy() - fitted)
    scaled = left / np.sqrt(left @ left / 9 * (1 - leverage))
    normal = stats.norm.ppf((np.arange(12) + 0.5) / 12)
    expected = [(fitted, left), (normal, np.sort(scaled)), (fitted, np.sqrt(abs(scaled))), (leverage, scaled)]
    for axes, points, badness in zip(
        panels, expected, [left, scaled, scaled, scaled**2 / (1 / leverage - 1)], strict=True
    ):
        np.testing.assert_allclose(axes.lines[0].get_data(), points, atol=1e-9)
        assert [text.get_text() for text in axes.texts] == [used.index[abs(badness).argmax()]]


def test_binned_residuals_keep_equal_probabilities_together():
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 100), "y": np.repeat([0, 1, 0, 1], [80, 20, 40, 60])})
    axes = dv.glm("y ~ g", data).plot("binned").axes[0]
    np.testing.assert_allclose(axes.lines[1].get_data(), [[0.2, 0.6], [0, 0]], atol=1e-8)
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(2 * np.sqrt(0.24 / 100))


def test_the_forest_plot_has_the_ratio_of_a_table_and_marks_separation():
    data = pd.DataFrame(
        {"g": np.repeat(["a", "b", "c"], [100, 100, 5]), "y": np.repeat([0, 1, 0, 1], [80, 20, 40, 65])}
    )
    with pytest.warns(dv.DevianceWarning):
        axes = dv.glm("y ~ g", data).plot("odds-ratios", method="wald").axes[0]
    reach = np.exp(stats.norm.ppf(0.975) * np.sqrt(1 / 80 + 1 / 20 + 1 / 40 + 1 / 60))
    assert [text.get_text() for text in axes.texts] == [f"6.00 ({6 / reach:.2f}, {6 * reach:.1f})", "∞ (NA, NA)"]
    assert [line.get_ydata().tolist() for line in axes.lines if line.get_marker() == ">"] == [[1]]


def test_effects_have_a_line_for_each_group_with_the_rest_at_their_means():
    data = dv.dataset("iris").set_axis(["y", "a", "b", "c", "s"], axis=1)
    fitted = dv.lm("y ~ a * s + b", data)
    figure = fitted.plot("effects", at={"s": ["virginica", "setosa"]})
    for axes, (name, other) in zip(figure.axes, ["ab", "ba"], strict=True):
        for line, species in zip(axes.lines, ["virginica", "setosa"], strict=True):
            grid = pd.DataFrame({name: line.get_xdata(), other: data[other].mean(), "s": species})
            np.testing.assert_allclose(line.get_ydata(), fitted.predict(grid))
    assert [text.get_text() for text in figure.legends[0].texts] == ["virginica", "setosa"]


def test_cut_offs_sit_where_they_put_the_curve():
    actual, score = np.array([0, 0, 1, 0, 1, 1, 1]), np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
    axes = dv.roc(actual, score).plot(thresholds=[0.25]).axes[0]
    marked = {text.get_text(): tuple(text.xy) for text in axes.texts[:-1]}
    assert marked == {"0.5": (0, 0.75), "0.25": pytest.approx((1 / 3, 1))}


def test_a_forest_is_scored_out_of_bag():
    forest, data = model("forest"), awkward()
    assert f"AUC {dv.roc(data['c'], forest.fitted).auc:.3f}" in " ".join(texts(forest.plot("roc")))


def test_a_tree_shows_its_strongest_splits():
    figure = dv.tree("Species ~ .", dv.dataset("iris"), folds=0).plot(leaves=2)
    words = [text.get_text() for text in figure.axes[0].texts]
    assert words[1:] == ["Petal.Length", "setosa (100%)\nn = 50", "< 2.45", "versicolor (50%)\nn = 100", "≥ 2.45"]
    assert "dashed" in figure.get_supxlabel()


def test_the_trace_names_each_move():
    axes = dv.step(dv.lm("y ~ 1", dv.dataset("cement")), "~ x1 + x2 + x3 + x4").trace.plot().axes[0]
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["Start", "+ x4", "+ x1", "+ x2"]


def test_ellipses_and_densities_are_those_of_each_class():
    iris = dv.dataset("iris")
    density, scatter, _ = dv.plot_features("Species ~ Sepal.Length + Sepal.Width", iris, "pairs").axes
    for at, (_, own) in enumerate(iris.groupby("Species")):
        values = own.iloc[:, :2].to_numpy()
        offsets = scatter.lines[3 + at].get_xydata() - values.mean(axis=0)
        distances = np.einsum("ij,jk,ik->i", offsets, np.linalg.inv(np.cov(values.T)), offsets)
        np.testing.assert_allclose(distances, stats.chi2.ppf(0.95, 2))
        x, (grid, heights) = values[:, 0], density.lines[at].get_data()
        width = 0.9 * min(x.std(ddof=1), stats.iqr(x) / 1.34) * 50**-0.2
        np.testing.assert_allclose(heights, stats.norm.pdf(grid[:, None], x, width).mean(axis=1), atol=0.03)


def test_hundreds_of_terms_and_levels_give_a_selection():
    random = np.random.default_rng(2)
    data = pd.DataFrame(random.normal(size=(900, 120))).add_prefix("x").assign(g=[f"g{at % 150}" for at in range(900)])
    data["y"] = 3 * data["x77"] + random.normal(size=900)
    fitted = dv.lm("y ~ .", data)
    forest = fitted.plot("coefficients")
    names = [tick.get_text() for tick in forest.axes[0].get_yticklabels()]
    assert len(names) == 30 and "x77" in names and "30 of 269" in forest.get_supxlabel()
    assert len(fitted.plot("effects", columns="g").axes[0].get_xticks()) == 30
    assert dv.plot_features("y ~ .", data, top=1).axes[0].get_xlabel() == "x77"


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_outliers_rare_classes_and_the_shape_of_curves(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=100_000)
    y, classes = x + random.normal(size=len(x)) / 10, np.zeros(len(x), int)
    x[7], y[7], x[8], classes[50:55] = 2, -2, np.nan, 1  # the first is extreme in neither coordinate
    rows = set(thinning.thinned(x, y, classes))
    assert len(rows) < 4000 and 8 not in rows and {7, *range(50, 55), np.nanargmax(x), np.nanargmin(x)} <= rows
    across, up = np.linspace(0, 1, len(x)), np.sort(random.random(len(x)) ** 9).round(1)
    kept = thinning.along(across, up)
    assert len(kept) < 2100 and abs(np.interp(across, across[kept], up[kept]) - up).max() < 1e-3


def test_shortened_names_fit_and_stay_distinct():
    first, second = style.shortened([f"{'가' * 30}{middle}{'나' * 30}" for middle in "ab"], 20)
    assert first != second and style.width(first) <= 24
    assert style.short("a\nb") == "a\\nb"


def test_a_loaded_model_draws_what_needs_no_rows(tmp_path):
    dv.glm("c ~ `_z`", awkward()).save(tmp_path / "model")
    loaded = dv.load(tmp_path / "model")
    assert "Wald" in loaded.plot("odds_ratios").get_supxlabel()
    for kind in set(loaded.plot_kinds) - {"odds_ratios", "coefficients"}:
        with pytest.raises(dv.DevianceError, match="training rows"):
            loaded.plot(kind)


def test_a_pickled_list_of_correlated_columns_still_draws():
    copy = pickle.loads(pickle.dumps(result("correlated")))
    assert copy == result("correlated") and "* y" in texts(copy.plot())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: model("lm").plot("odds_ratios"), "Choose from: diagnostics, residuals, qq"),
        (lambda: model("lm").plot(language="fr"), "Choose from: en, ko"),
        (lambda: model("lm").plot(colour="red"), "no option 'colour'. Choose from: labels"),
        (lambda: model("glm").plot("effects", columns="z"), "Did you mean '_z'"),
        (lambda: model("tree").plot(leaves=0), "leaves must be"),
        (lambda: result("pca").plot("biplot", components=(1, 9)), "from 1 to 3"),
        (lambda: result("validation").plot(metrics="rmse"), "Choose from: accuracy"),
        (lambda: dv.plot_features("y ~ c", awkward(), "density"), "Choose from: scatter, counts"),
    ],
)
def test_bad_requests_say_what_there_is(draw, message):
    with pytest.raises(dv.DevianceError, match=message):
        draw()


def test_a_tree_is_cut_in_the_units_of_the_data():
    figure = dv.tree("Species ~ .", dv.dataset("iris"), folds=0, prepare=[dv.Scale()]).plot(leaves=2)
    assert {"< 2.45", "≥ 2.45"} <= set(texts(figure))


@pytest.mark.parametrize(
    ("values", "shown"), [([10 / 3, 4], {"3.333", "4"}), ([3.00001, 3.00002], {"3.00001", "3.00002"})]
)
def test_a_legend_has_the_digits_that_it_needs(values, shown):
    model = dv.lm("Sepal.Length ~ Petal.Length * Sepal.Width + Petal.Width", dv.dataset("iris"))
    figure = model.plot("effects", at={"Sepal.Width": values, "Petal.Width": 2 / 3})
    assert shown <= set(texts(figure))
    assert "Petal.Width = 0.6667." in " ".join(figure.get_supxlabel().split())


def test_an_exposure_has_no_panel_unless_it_is_named():
    data = {"claims": [1, 5, 30, 2, 9, 80], "kind": list("aaabbb"), "holders": [10, 100, 900] * 2}
    model = dv.glm("claims ~ kind + offset(log(holders))", data, family="poisson")
    assert [axes.get_xlabel() for axes in model.plot("effects").axes] == ["kind"]
    assert model.plot("effects", columns="holders").axes[0].get_xlabel() == "holders"


def test_estimates_say_how_they_are_to_be_read():
    def note(formula, fitter=dv.lm, **options):
        return " ".join(fitter(formula, dv.dataset("iris"), **options).plot("coefficients").get_supxlabel().split())

    assert note("Sepal.Length ~ Species + Sepal.Width") == "With 95% confidence intervals."
    assert "at their baseline" in note("Sepal.Length ~ Species * Sepal.Width")
    for fitter in (dv.lm, dv.ridge):
        assert "standard deviations" in note("Sepal.Length ~ .", fitter, prepare=[dv.Scale()])


def test_a_tree_is_cut_at_a_date():
    data = {"y": [0.0] * 20 + [5.0] * 20, "day": pd.date_range("2020-01-01", periods=40)}
    assert "< 2020-01-20\n12:00:00" in texts(dv.tree("y ~ as.numeric(day)", data, folds=0).plot())
