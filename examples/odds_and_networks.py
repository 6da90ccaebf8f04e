"""From odds to logistic regression, and from there to a neural network.

python examples/odds_and_networks.py FOLDER
"""

import sys
from pathlib import Path

import deviance as dv

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

print("== Odds")
print(f"A probability of 0.75 is odds of {dv.odds(0.75):g}, and log-odds of {dv.logit(0.75):.4f}")

print("\n== Two irises, told apart by the length of the sepal")
irises = dv.dataset("iris").query("Species != 'virginica'")
sepal = dv.glm("Species ~ Sepal.Length", irises)
print(sepal)
print(sepal.odds_ratios().round(2))
# With one flower to a row the deviance is not chi-squared, so it cannot show a good fit. Calibration is tested instead.
print(sepal.check())

print("\n== The shape of an engine")
engine = dv.glm("vs ~ mpg + am", dv.dataset("mtcars"))
print(engine)
print(engine.odds_ratios().round(2))
print(engine.explain())

# A coefficient is a change in log-odds, though it is often read as a change in probability. `margins` gives that.
print("\n== Do students default more?")
customers = dv.dataset("default")
for formula in ("default ~ student", "default ~ student + balance + income"):
    model = dv.glm(formula, customers)
    log_odds, chance = model.coef["studentYes"], model.margins("student")["estimate"].iloc[0]
    print(f"{formula}: {log_odds:+.4f} in log-odds, but {chance:+.4f} in probability")

print("\n== A network without a hidden layer is the same logistic regression")
print(dv.network("Species ~ Sepal.Length", irises, hidden=()).coef.round(3).to_string())

print("\n== Does a hidden layer help?")
network = dv.network("Species ~ Sepal.Length", irises, hidden=3, decay=0.1, restarts=1)
print(dv.compare({"logistic": sepal, "network": network}, dv.kfold(5)))

sepal.plot("effects").savefig(folder / "iris_effects.png")
