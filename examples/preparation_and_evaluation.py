"""Looking at a table, preparing it, choosing its columns, and scoring a model honestly.

python examples/preparation_and_evaluation.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import deviance as dv

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
iris, vehicle = dv.dataset("iris"), dv.dataset("vehicle")

print("== A first look")
print(dv.describe(iris))
print(dv.Scale().fit(iris).apply(iris).head(2).round(4))
print(dv.pca(iris))

print("\n== Gaps, filled with medians and then from the ten nearest rows")
gappy = iris.drop(columns="Species")
gappy.loc[[9, 19, 24, 31, 39], "Petal.Length"] = np.nan
gappy.loc[[32, 99, 122], "Sepal.Length"] = np.nan
found = dv.gaps(gappy)
for method in ("median", "knn"):
    filled = dv.Impute(method).fit(gappy).apply(gappy)
    print(method, filled.to_numpy()[gappy.isna()].round(3), "in rows", list(found.rows))

print("\n== Columns that say little, or repeat others")
print("Nearly constant:", list(dv.near_zero_variance(dv.dataset("soybean"))))
print("Correlated:", list(dv.find_correlated(vehicle)))
print(dv.rank_features("Class ~ .", vehicle).head(3).round(4).to_string())

# Given the patient's Id, rpart splits on nothing else and ranks it first. Here the dot leaves identifiers out.
print("\n== What a tree relies on")
tumours = dv.tree("Class ~ .", dv.dataset("breast_cancer"))
print(*tumours.notes, sep="\n")
print(tumours.importance().head(3).round(1).to_string())

# caret takes the first class as the event, and we the second, so this names caret's.
print("\n== A confusion table")
actual = [1, 0, 0, 1, 1, 0, 1, 1, 0, 1, 1, 1]
predicted = [1, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1]
print(dv.confusion(actual, predicted, positive=0))

print("\n== The folds of cvTools::cvFolds after set.seed(719), before R 3.6")
_, first_fold = dv.kfold(10, repeats=3, seed=dv.RSeed(719, "Rounding")).indices(iris)[0]
print("The first tests R's rows", *first_fold + 1)

# Nothing here predicts y. Columns chosen on all the rows seem to, even under cross-validation.
print("\n== Why preparation belongs inside the model")
random = np.random.default_rng(1)
noise = pd.DataFrame(random.normal(size=(200, 500))).add_prefix("x").assign(y=np.arange(200) % 2)
chosen_first = dv.glm("y ~ .", dv.KeepBest(20).fit(noise, response="y").apply(noise))
chosen_within = dv.glm("y ~ .", noise, prepare=[dv.KeepBest(20)])
for name, model in {"before": chosen_first, "within": chosen_within}.items():
    print(f"AUC with columns chosen {name} the folds: {dv.validate(model).scores['auc'].mean():.2f}")

tumours.plot("importance").savefig(folder / "tumour_importance.png")
