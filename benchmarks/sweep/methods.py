"""What is asked of a fitted model. The fit itself is not timed, unless the name says so."""

import io
import pickle

import numpy as np
import statsmodels.api as sm
from sklearn import inspection, metrics
from statsmodels.iolib.summary2 import summary_col
from statsmodels.stats.outliers_influence import variance_inflation_factor

import deviance as dv
from sweep.job import Job, whole

DESIGNS = ("narrow", "wide", "interactions", "levels")
INPUTS = (*DESIGNS, "text", "gaps", "polars", "csv", "parquet")


def method(name, ours, theirs=None, response="y", shapes=DESIGNS, peer="statsmodels", **limits):
    """Both calls take the fitted model and the case."""

    def our_side(case):
        model = case.fit(dv.lm if response == "amount" else dv.glm, response)
        return lambda: ours(model, case)

    def their_side(case):
        model = case.their_fit(response) if peer == "statsmodels" else case.their_classifier
        return lambda: theirs(model, case)

    return Job(name, our_side, {peer: their_side} if theirs else {}, shapes, **limits)


def with_fit(name, ours, theirs, response="y"):
    """For what statsmodels reads off the design and the fitted values that its fit keeps, and we work out anew."""
    return Job(
        f"fit and {name}",
        whole(lambda case: ours(case.fit(dv.lm if response == "amount" else dv.glm, response), case)),
        {"statsmodels": whole(lambda case: theirs(case.statsmodels(response).fit(), case))},
        DESIGNS,
    )


def their_influence(fit, _):
    found = fit.get_influence()
    return found.hat_matrix_diag, found.cooks_distance, found.resid_studentized_internal


def their_vif(fit, _):
    return [variance_inflation_factor(fit.model.exog, j) for j in range(1, fit.model.exog.shape[1])]


def their_scores(fitted, case):
    design, y, _ = case.arrays(dense=True)
    chances = fitted[0].predict_proba(design)[:, 1]
    scores = metrics.roc_auc_score, metrics.log_loss, metrics.brier_score_loss
    return [score(y, chances) for score in scores], metrics.confusion_matrix(y, chances > 0.5)


def their_plot(fit, _):
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes, x = figure.add_subplot(xlabel="Fitted values", ylabel="Residuals", title="Residuals"), fit.fittedvalues
    axes.plot(x, fit.resid, ".")
    axes.plot(*sm.nonparametric.lowess(fit.resid, x, delta=0.01 * np.ptp(x)).T)
    return drawn(figure)


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=100)


def saved(model, case):
    model.save(case.path("saved.model"))
    return dv.load(case.path("saved.model"))


def pickled(fit, case):
    case.path("saved.pickle").write_bytes(pickle.dumps(fit))
    return pickle.loads(case.path("saved.pickle").read_bytes())


METHODS = [
    method("summary", lambda m, _: repr(m), lambda f, _: str(f.summary())),
    method("summary, linear", lambda m, _: repr(m), lambda f, _: str(f.summary()), "amount"),
    method("predict", lambda m, c: m.predict(c.data), lambda f, c: f.predict(c.frame()), shapes=INPUTS),
    method(
        "predict, interval",
        lambda m, c: m.predict(c.data, interval="confidence"),
        lambda f, c: f.get_prediction(c.frame()).conf_int(),
        "amount",
    ),
    with_fit("residuals", lambda m, _: m.residuals(), lambda f, _: f.resid_deviance),
    with_fit("Wald confint", lambda m, _: m.confint(method="wald"), lambda f, _: f.conf_int()),
    method("odds_ratios", lambda m, _: m.odds_ratios(), shapes=DESIGNS[:3], large_shapes=("narrow",)),
    method("refit", lambda m, c: m.refit(c.data), lambda _, c: c.statsmodels().fit()),
    method("confint, profile", lambda m, _: m.confint(), shapes=DESIGNS[:3], large_shapes=("narrow",)),
    with_fit("robust", lambda m, _: m.robust("HC1").se, lambda f, _: f.get_robustcov_results("HC1").bse, "amount"),
    with_fit(
        "clustered robust",
        lambda m, _: m.robust("HC1", cluster="group").se,
        lambda f, c: f.get_robustcov_results("cluster", groups=c.table["group"]).bse,
        "amount",
    ),
    method("vif", lambda m, _: m.vif(), their_vif, "amount"),
    with_fit("influence", lambda m, _: m.influence(dfbetas=False), their_influence, "amount"),
    method("margins", lambda m, _: m.margins(), lambda f, _: f.get_margeff(dummy=True)),
    method("test", lambda m, _: m.test(["x4", "x5"]), lambda f, _: f.f_test("x4 = 0, x5 = 0"), "amount"),
    method("anova", lambda m, _: dv.anova(m), lambda f, _: sm.stats.anova_lm(f), "amount"),
    method("drop1", lambda m, _: dv.drop1(m), lambda f, _: sm.stats.anova_lm(f, typ=2), "amount"),
    method("drop1, logistic", lambda m, _: dv.drop1(m), large_shapes=("narrow",)),
    method("check", lambda m, _: m.check()),
    method("update", lambda m, _: m.update("~ . - x5"), lambda _, c: c.statsmodels().fit()),
    method("evaluate", lambda m, c: m.evaluate(c.data), their_scores, shapes=INPUTS, peer="scikit-learn"),
    method(
        "importance",
        lambda m, _: m.importance(repeats=2),
        lambda f, _: inspection.permutation_importance(*f, scoring="neg_log_loss", n_repeats=2),
        peer="scikit-learn",
        large_shapes=("narrow", "levels"),
    ),
    method(
        "effects",
        lambda m, _: m.effects("x0", np.arange(20.0)),
        lambda f, _: inspection.partial_dependence(*f[:2], [0], grid_resolution=20),
        peer="scikit-learn",
    ),
    method("regression_table", lambda m, _: str(dv.regression_table(m)), lambda f, _: str(summary_col([f]))),
    method("explain", lambda m, _: str(m.explain()), large_shapes=("narrow", "interactions", "levels")),
    method("plot", lambda m, _: drawn(m.plot("residuals")), their_plot, "amount", ("narrow", "levels")),
    method("report", lambda m, c: m.report(c.path("report.html")), large_shapes=("narrow",)),
    method("save and load", saved, pickled, large_shapes=("narrow",)),
    method("to_sql", lambda m, _: m.to_sql("postgresql", table="applicants"), large_shapes=("narrow",)),
]
