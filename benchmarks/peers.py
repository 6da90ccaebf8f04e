"""The peers, each from a data frame to its full answer, with settings that reach our accuracy.

Each returns estimates and standard errors (None if it gives none), in the order of our own names.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
FOREST_SIZE = 100


def formula_of(table):
    """Through NumPy, since iterating over an Index takes a twentieth of a small fit, and R is handed its formula."""
    return "y ~ " + " + ".join(table.columns.to_numpy()[1:])


def predictors(table):
    frame = table.drop(columns="y")
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))


def dummies(table):
    return pd.get_dummies(predictors(table), drop_first=True, dtype=float)


def glum(table, family):
    from glum import GeneralizedLinearRegressor

    frame = predictors(table)
    model = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True, gradient_tol=1e-8)
    model.fit(frame, table["y"])
    dispersion = {"dispersion": 1} if family == "binomial" else {}
    errors = model.std_errors(frame, table["y"], robust=False, expected_information=True, **dispersion)
    return np.append(model.intercept_, model.coef_), errors


def glum_errors(options, *rows):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(alpha=0, drop_first=True, **options)
    return model.fit(*rows).std_errors(*rows, robust=False, expected_information=True)


def glum_net(*rows):
    from glum import GeneralizedLinearRegressorCV

    return GeneralizedLinearRegressorCV(family="binomial", l1_ratio=0.5).fit(*rows)


def scikit_learn(table, family):
    from sklearn.linear_model import LogisticRegression, Ridge

    if family == "gaussian":
        model = Ridge(alpha=0, solver="cholesky").fit(dummies(table), table["y"])
        return np.append(model.intercept_, model.coef_), None
    model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-8).fit(dummies(table), table["y"])
    estimates = np.column_stack([model.intercept_, model.coef_])
    return (estimates if family == "binomial" else estimates[1:] - estimates[0]).ravel(), None


def statsmodels(table, family):
    import statsmodels.api as sm

    design = sm.add_constant(dummies(table))
    if family == "multinomial":
        fit = sm.MNLogit(table["y"].cat.codes, design).fit(disp=False)
    else:
        fit = sm.Logit(table["y"], design).fit(disp=False) if family == "binomial" else sm.OLS(table["y"], design).fit()
    return fit.params.to_numpy().T.ravel(), fit.bse.to_numpy().T.ravel()


def rustystats(table, family):
    import polars as pl
    import rustystats as rs

    terms = {name: {"type": "categorical" if name[0] == "f" else "linear"} for name in table.columns[1:]}
    fit = rs.glm_dict(response="y", terms=terms, data=pl.from_pandas(table), family=family).fit()
    return np.asarray(fit.params), np.asarray(fit.bse())


def firthmodels(table):
    from firthmodels import FirthLogisticRegression

    model = FirthLogisticRegression().fit(dummies(table), table["y"])
    limits, p = model.conf_int(method="pl"), model.lrt().lrt_pvalues_
    figures = np.append(model.coef_, model.intercept_), None, *limits.T, p
    return [None if each is None else np.roll(each, 1) for each in figures]  # its intercept comes last


def is_number(table):
    return table["y"].dtype == float


def settings(table):
    """randomForest's `mtry` and node size."""
    columns = table.shape[1] - 1
    return (max(columns // 3, 1), 5) if is_number(table) else (int(columns**0.5), 1)


def ydf(table):
    import ydf

    task, (mtry, size) = ydf.Task.REGRESSION if is_number(table) else ydf.Task.CLASSIFICATION, settings(table)
    options = {"num_candidate_attributes": mtry, "min_examples": (size + 1) // 2, "max_depth": -1}
    learner = ydf.RandomForestLearner("y", task, num_trees=FOREST_SIZE, **options)
    scores = learner.train(table, verbose=0).self_evaluation()
    return [np.array([scores.rmse**2 if is_number(table) else 1 - scores.accuracy])]


def in_r(table, expression, repeats, setup=""):
    """Seconds (the median, timed inside R) and value of an R expression in `d` and `f`; None without R."""
    if RSCRIPT is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        script = f"""
            d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
            f <- if (ncol(d) < 1000) reformulate(names(d)[-1], "y")
            {setup}
            job <- function() suppressMessages({{ {expression} }})
            if ({repeats} > 1) value <- job()
            seconds <- numeric({repeats})
            for (i in seq_along(seconds)) {{
              start <- Sys.time(); value <- job(); seconds[i] <- difftime(Sys.time(), start, units = "secs")
            }}
            cat(jsonlite::toJSON(c(list(median(seconds)), lapply(value, as.vector)), digits = NA))
        """
        Path(folder, "job.R").write_text(script)
        output = subprocess.run([RSCRIPT, Path(folder, "job.R"), path], capture_output=True, check=True).stdout
    (seconds,), *values = json.loads(output)
    return seconds, tuple(np.array(each, float) for each in values)


CONFINT_SETUP = "m <- glm(f, binomial, d)"
CONFINT = "limits <- confint(m); list(coef(m), sqrt(diag(vcov(m))), limits[, 1], limits[, 2])"
FASTGLM = """
    m <- fastglm::fastglm(model.matrix(f, d), d$y, family = binomial(), method = 2)
    list(m$coefficients, m$se)
"""
