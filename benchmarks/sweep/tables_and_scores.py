"""Exploring, preparing, splitting and scoring."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special
from sklearn import (
    calibration,
    decomposition,
    feature_selection,
    impute,
    linear_model,
    metrics,
    model_selection,
    preprocessing,
)

import deviance as dv
from sweep.cases import CONTAINERS, TABLES
from sweep.job import Job, whole
from sweep.methods import drawn

ANY = (*TABLES, *CONTAINERS)
COMPLETE = ("narrow", "wide", "polars")
COLUMNS = ("narrow", "text", "polars")


def exploring(name, ours, theirs, shapes=ANY, peer="pandas"):
    """Ours takes the predictors as they come, and theirs takes them in pandas; both take the case too."""
    peers = {peer: whole(lambda case: theirs(case.frame(case.features), case))}
    return Job(name, lambda case: partial(ours, case.features, case), peers, shapes)


def preparing(step, theirs, shapes=COMPLETE, peer="scikit-learn"):
    return exploring(type(step).__name__, lambda data, _: step.fit(data).apply(data), theirs, shapes, peer)


def scoring(name, ours, theirs, shapes=COLUMNS, peer="scikit-learn"):
    """Both take actual classes, probabilities and predicted classes."""

    def side(call):
        return lambda case: partial(call, *case.scores)

    return Job(name, side(ours), {peer: side(theirs)}, shapes)


def standardised(frame, case):
    return preprocessing.StandardScaler().set_output(transform="pandas").fit_transform(frame[case.numbers])


def imputed(frame, case):
    return impute.SimpleImputer(strategy="median").fit_transform(frame[case.numbers]), frame[case.factors].mode()


def frequencies(frame, _):
    return [frame[name].value_counts(sort=False).nlargest(2) for name in frame]


def pooled(frame, case):
    return preprocessing.OrdinalEncoder(min_frequency=0.05).fit_transform(frame[case.factors])


def correlated(frame, case):
    """The usual pandas recipe, but with NumPy's much quicker correlations where there are no gaps."""
    numbers = frame[case.numbers]
    sizes = np.abs(numbers.corr().to_numpy() if case.shape == "gaps" else np.corrcoef(numbers.to_numpy().T))
    upper = pd.DataFrame(np.triu(sizes, 1), numbers.columns, numbers.columns)
    return upper.columns[(upper > 0.9).any()]


def ranked(case):
    frame = case.complete()
    return feature_selection.f_classif(frame[case.numbers], frame["y"])


def kept_best(case):
    frame = case.complete()
    return feature_selection.SelectKBest(k=3).fit_transform(frame[case.numbers], frame["y"])


def box_plots(case):
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    for name, axes in zip(case.numbers[:4], figure.subplots(2, 2).flat, strict=True):
        axes.set_title(name)
        axes.boxplot([values.dropna() for _, values in case.table.groupby("y")[name]])
    return drawn(figure)


def numbers_only(case):
    return "y ~ " + " + ".join(case.numbers)


def resampling(name, ours, theirs):
    their_side = whole(lambda case: list(theirs.split(case.table, case.table["y"], case.table["group"])))
    return Job(name, whole(lambda case: list(ours.indices(case.data))), {"scikit-learn": their_side}, ("narrow",))


def in_time(case):
    order = case.table["x0"].to_numpy().argsort()
    return [(order[train], order[test]) for train, test in model_selection.TimeSeriesSplit(5).split(order)]


def calibrated(actual, chances, _):
    """The curve, the line and the Brier score."""
    event = "yes" if isinstance(actual[0], str) else 1
    line = linear_model.LogisticRegression(alpha=0).fit(special.logit(np.asarray(chances))[:, None], actual)
    curve = calibration.calibration_curve(actual, chances, pos_label=event, n_bins=10, strategy="quantile")
    return curve, line, metrics.brier_score_loss(actual, chances, pos_label=event)


EXPLORING = [
    exploring("describe", lambda data, _: dv.describe(data), lambda frame, _: frame.describe(include="all")),
    exploring(
        "describe, by",
        lambda data, _: dv.describe(data, by="f1"),
        lambda frame, _: frame.groupby("f1").describe(),
        ("narrow", "text", "gaps", "levels"),
    ),
    exploring("gaps", lambda data, _: dv.gaps(data), lambda frame, _: frame.isna().value_counts()),
    exploring(
        "pca",
        lambda data, _: dv.pca(data),
        lambda frame, case: decomposition.PCA().fit(standardised(frame, case)),
        COMPLETE,
        "scikit-learn",
    ),
    exploring("near_zero_variance", lambda data, _: dv.near_zero_variance(data), frequencies),
    exploring("find_correlated", lambda data, _: dv.find_correlated(data), correlated, (*COMPLETE, "gaps")),
    Job(
        "rank_features",
        whole(lambda case: dv.rank_features(numbers_only(case), case.data)),
        {"scikit-learn": whole(ranked)},
        (*COMPLETE, "gaps"),
    ),
    Job(
        "plot_features",
        whole(lambda case: drawn(dv.plot_features("y ~ x0 + x1 + x2 + x3", case.data, "box"))),
        {"matplotlib": whole(box_plots)},
        ("narrow", "gaps"),
    ),
    preparing(dv.Impute(), imputed, ("gaps", "wide", "text")),
    preparing(dv.Scale(), standardised, (*COMPLETE, "gaps")),
    preparing(dv.PoolRare(0.05), pooled, ("narrow", "text", "gaps", "levels", "polars")),
    preparing(dv.DropNearZeroVariance(), frequencies, TABLES, "pandas"),
    preparing(dv.DropCorrelated(), lambda f, c: f.drop(columns=correlated(f, c)), (*COMPLETE, "gaps"), "pandas"),
    preparing(dv.PrincipalComponents(3), lambda f, case: decomposition.PCA(3).fit_transform(standardised(f, case))),
    Job(
        "KeepBest",
        whole(lambda case: dv.KeepBest(3, columns=case.numbers).fit(case.data, "y").apply(case.data)),
        {"scikit-learn": whole(kept_best)},
        COMPLETE,
    ),
    Job(
        "split",
        whole(lambda case: dv.split(case.data, stratify="y", seed=1)),
        {"scikit-learn": whole(lambda c: model_selection.train_test_split(f := c.frame(), stratify=f["y"]))},
        ("narrow", "wide", "text", "polars"),
    ),
    resampling("kfold", dv.kfold(10, seed=1, stratify="y"), model_selection.StratifiedKFold(10, shuffle=True)),
    resampling("kfold, groups", dv.kfold(10, seed=1, groups="group"), model_selection.GroupKFold(10)),
    resampling("holdout", dv.holdout(0.7, 10, seed=1), model_selection.ShuffleSplit(10, train_size=0.7)),
    resampling("bootstrap", dv.bootstrap(10, seed=1), model_selection.ShuffleSplit(10, train_size=0.63)),
    Job(
        "rolling",
        whole(lambda case: dv.rolling("x0", 5).indices(case.data)),
        {"scikit-learn": whole(in_time)},
        ("narrow",),
    ),
    Job(
        "splits",
        whole(lambda case: dv.splits(case.table["y"].to_numpy() == 1).indices(case.data)),
        {"scikit-learn": whole(lambda case: list(model_selection.PredefinedSplit(-case.table["y"]).split()))},
        ("narrow",),
    ),
    scoring("confusion", lambda a, _, p: dv.confusion(a, p).accuracy, lambda a, _, p: metrics.confusion_matrix(a, p)),
    scoring("roc", lambda a, c, _: dv.roc(a, c).auc, lambda a, c, _: metrics.roc_auc_score(a, c)),
    scoring("calibration", lambda a, c, _: dv.calibration(a, c), calibrated),
    *(
        scoring(ours.__name__, lambda a, c, _, f=ours: f(a, c), lambda a, c, _, f=theirs: f(a, c), ("narrow", "polars"))
        for ours, theirs in (
            (dv.rmse, metrics.root_mean_squared_error),
            (dv.mae, metrics.mean_absolute_error),
            (dv.r_squared, metrics.r2_score),
        )
    ),
    scoring("logit", lambda _, c, __: dv.logit(c), lambda _, c, __: special.logit(c), ("narrow",), "SciPy"),
    scoring(
        "inverse_logit", lambda _, c, __: dv.inverse_logit(c), lambda _, c, __: special.expit(c), ("narrow",), "SciPy"
    ),
    scoring("odds", lambda _, c, __: dv.odds(c), lambda _, c, __: c / (1 - c), ("narrow",), "pandas"),
]
