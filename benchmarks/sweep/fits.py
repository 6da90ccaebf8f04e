"""Fitting, choosing and validating."""

from functools import partial

import apart
import firthmodels
import formulaic
import numpy as np
import peers
import statsmodels.api as sm
from sklearn import ensemble, linear_model, model_selection, neural_network, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deviance as dv
from deviance.sklearn import Classifier, Regressor
from sweep.job import Job, whole

SOME = ("narrow", "text", "gaps", "weights", "levels")
NO_LEVELS = ("narrow", "wide", "text", "gaps", "weights", "interactions")


def glum(fit, rows_of):
    """Its rows are made in this process and fitted in another. Both are timed, but not their passage."""

    def side(case):
        apart.call(apart.keep, partial(fit, *rows_of(case)))
        return lambda: (rows_of(case), apart.call(apart.run_kept))

    return {"glum": side} if apart.PYTHON else {}


def glum_arguments(case, response, family, link):
    frame = case.complete()
    frame = frame.astype(dict.fromkeys(case.factors, "category"))
    options = {"family": family, "link": link} | ({"formula": case.terms} if case.shape == "interactions" else {})
    return options, frame[case.names], frame[response], frame["w"] if case.weights else None


def regression(name, response, family, theirs, link=None):
    return Job(
        name,
        whole(lambda case: case.fit(dv.glm, response, family=family, link=link).se),
        {
            **glum(peers.glum_errors, lambda case: glum_arguments(case, response, family, link or "auto")),
            "statsmodels": whole(lambda case: case.statsmodels(response, theirs).fit().bse),
        },
    )


def scaled_arrays(case, response="y", dense=False):
    design, y, weights = case.arrays(response, dense)
    return StandardScaler(with_mean=isinstance(design, np.ndarray)).fit_transform(design), y, weights


def learned(make, response="y", dense=False, scaled=False):
    def fit(case):
        design, y, weights = scaled_arrays(case, response, dense) if scaled else case.arrays(response, dense)
        return make().fit(design, y, **({} if weights is None else {"sample_weight": weights}))

    return whole(fit)


def logistic():
    return linear_model.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-8)


def their_tree():
    return tree.DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7, min_impurity_decrease=1e-4)


def their_forest():
    return ensemble.RandomForestClassifier(10, n_jobs=-1, oob_score=True)


def their_network():
    return neural_network.MLPClassifier((8,), "tanh", max_iter=5, batch_size=200)


def our_tree(case):
    return case.fit(dv.tree, cp=0.001, folds=0)


def our_forest(case):
    return case.fit(dv.forest, trees=10, seed=1)


def our_network(case):
    return case.fit(dv.network, solver="adam", epochs=5, batch_size=200, early_stopping=False, restarts=1, decay=1e-4)


def predicting(name, ours, theirs, dense=False):
    def their_side(case):
        model = learned(theirs, dense=dense)(case)()
        return lambda: model.predict_proba(case.arrays(dense=dense)[0])

    def our_side(case):
        model = ours(case)
        return lambda: model.predict(case.data)

    shapes = ("narrow", "text", "levels")
    return Job(name, our_side, {"scikit-learn": their_side}, shapes, large_shapes=("narrow",))


def after_fit(call, fitter=dv.glm, response="y", **options):
    def side(case):
        model = case.fit(fitter, response, **options)
        return lambda: call(model)

    return side


def cross_validated(case, models):
    design, y, _ = case.arrays()
    scores = ["accuracy", "roc_auc", "neg_log_loss", "neg_brier_score"]
    return [model_selection.cross_validate(model, design, y, cv=5, scoring=scores) for model in models]


def compared(case):
    models = {"logistic": case.fit(), "tree": our_tree(case)}
    return lambda: dv.compare(models, dv.kfold(5, seed=1))


def searched(case):
    grid = {"min_samples_leaf": [7, 20, 60]}
    return model_selection.GridSearchCV(their_tree(), grid, cv=5, scoring="neg_log_loss").fit(*case.arrays()[:2])


def adapted(model, response="y", method="predict_proba"):
    def side(case):
        design, y, _ = case.arrays(response)
        return lambda: getattr(make_pipeline(StandardScaler(), model()).fit(design, y), method)(design)

    return side


def scikit(side):
    return {"scikit-learn": side}


FITS = [
    regression("glm, linear", "amount", "gaussian", None),
    regression("glm, logistic", "y", "binomial", sm.families.Binomial()),
    regression("glm, Poisson", "count", "poisson", sm.families.Poisson()),
    regression("glm, gamma", "amount", "gamma", sm.families.Gamma(sm.families.links.Log()), "log"),
    Job(
        "multinom",
        whole(lambda case: case.fit(dv.multinom, "kind").se),
        scikit(learned(logistic, "kind")),
        (*NO_LEVELS, "polars", "parquet"),
    ),
    Job(
        "firth",
        whole(lambda case: case.fit(dv.firth).se),
        {"firthmodels": learned(firthmodels.FirthLogisticRegression, dense=True)},
        (*NO_LEVELS, "levels"),
    ),
    Job(
        "lasso",
        whole(lambda case: case.fit(dv.lasso, "amount", seed=1)),
        scikit(learned(lambda: linear_model.LassoCV(cv=10), "amount", scaled=True)),
        (*NO_LEVELS, "levels", "polars"),
    ),
    Job(
        "ridge",
        whole(lambda case: case.fit(dv.ridge, "amount", seed=1)),
        scikit(learned(lambda: linear_model.RidgeCV(np.logspace(-2, 4, 100)), "amount", True, True)),
        (*NO_LEVELS, "levels"),
    ),
    Job(
        "elastic_net, logistic",
        whole(lambda case: case.fit(dv.elastic_net, alpha=0.5, folds=5, seed=1)),
        glum(peers.glum_net, scaled_arrays),
        (*NO_LEVELS, "levels"),
        large_shapes=("narrow",),
    ),
    Job(
        "tree",
        whole(our_tree),
        scikit(learned(their_tree)),
        (*SOME, "wide", "polars"),
        large_shapes=("narrow", "levels"),
    ),
    Job("forest", whole(our_forest), scikit(learned(their_forest)), (*SOME, "wide"), large_shapes=("narrow",)),
    Job(
        "network",
        whole(our_network),
        scikit(learned(their_network, scaled=True)),
        (*NO_LEVELS, "levels"),
        large_shapes=("narrow",),
    ),
    predicting("tree.predict", our_tree, their_tree),
    predicting("forest.predict", our_forest, their_forest),
    predicting("network.predict", our_network, their_network),
    Job("tree.prune", after_fit(lambda model: model.prune(0.01), dv.tree, cp=0.001, folds=0), shapes=("narrow",)),
    Job("tree.rules", after_fit(lambda model: model.rules(), dv.tree, cp=0.001, folds=0), shapes=("narrow",)),
    Job("step", after_fit(dv.step), shapes=(*NO_LEVELS, "levels"), large_shapes=("narrow", "interactions")),
    Job("best_subsets", whole(lambda case: case.fit(dv.best_subsets, "amount")), shapes=SOME),
    Job(
        "model_matrix",
        whole(lambda case: dv.model_matrix(case.formula(""), case.data)),
        {"formulaic": whole(lambda case: formulaic.model_matrix(case.terms, case.frame()))},
        ("narrow", "wide", "text", "gaps", "interactions", "polars"),
    ),
    Job(
        "validate",
        after_fit(lambda model: dv.validate(model, dv.kfold(5, seed=1))),
        scikit(whole(lambda case: cross_validated(case, [logistic()]))),
        (*NO_LEVELS, "polars"),
    ),
    Job(
        "compare",
        compared,
        scikit(whole(lambda case: cross_validated(case, [logistic(), their_tree()]))),
        ("narrow", "text"),
        large_shapes=("narrow",),
    ),
    Job(
        "tune",
        after_fit(lambda model: dv.tune(model, {"minbucket": [7, 20, 60]}, dv.kfold(5, seed=1)), dv.tree, folds=0),
        scikit(whole(searched)),
        ("narrow", "text"),
        large_shapes=("narrow",),
    ),
    Job("sklearn.Classifier", adapted(Classifier), scikit(adapted(logistic)), ("narrow", "wide")),
    Job(
        "sklearn.Regressor",
        adapted(Regressor, "amount", "predict"),
        scikit(adapted(linear_model.LinearRegression, "amount", "predict")),
        ("narrow", "wide"),
    ),
]
