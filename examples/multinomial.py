"""More than two classes: the party that a voter leans to, and the type of a fragment of glass.

python examples/multinomial.py FOLDER
"""

import sys
from pathlib import Path

import deviance as dv

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

print("== Party, against Republican as in VGAM")
party = dv.multinom("PID ~ .", dv.dataset("pid"), reference="Republican")
print(party)
print(party.odds_ratios().round(4))

print("\n== By education, and then by income, with the other columns at their means")
print(party.effects("Education")[["Education", *party.classes]].round(4))
print(party.effects("Income", [20, 40, 60, 80, 100], at={"Education": "low"})[["Income", *party.classes]].round(4))

# These are the rows of R's set.seed(123); sample(214, 149). Scale learns from them alone, and not from the test rows.
print("\n== Glass")
train, test = dv.split(dv.dataset("fgl"), 0.7, seed=dv.RSeed(123))
print("Training rows:", train["type"].value_counts(sort=False).to_dict())

# Some types can be told apart without error, so no finite estimate is best. nnet stops after 100 iterations, at a
# deviance of 140.2764, and prints coefficients in the thousands with p-values. Here the fit warns, and names them.
glass = dv.multinom("type ~ .", train, prepare=[dv.Scale()])
print(f"Deviance {glass.deviance:.4f}; {len(glass.separated)} of {len(glass.coef)} coefficients are not finite")
print(glass.evaluate(test).confusion)

print("\n== Firth's penalty keeps every estimate finite")
finite = dv.firth("type ~ .", train, prepare=[dv.Scale()])
print(f"The largest is {finite.coef.abs().max():.1f}, and the test accuracy {finite.evaluate(test).accuracy:.3f}")

print("\n== One split is luck, so take 100")
print(dv.validate(glass.refit(dv.dataset("fgl")), dv.holdout(0.7, repeats=100, seed=dv.RSeed(123))))

party.plot("effects").savefig(folder / "party_effects.png")
