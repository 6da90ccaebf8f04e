"""A credit score from 1,000 German loans, where y = 1 is a loan that went bad.

python examples/credit_scoring.py FOLDER
"""

import sys
from pathlib import Path

import deviance as dv

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
credit = dv.dataset("german")

print("== Forward selection")
model = dv.step(dv.glm("y ~ 1", credit), "~ x1 + x2 + x3 + x4 + x5 + x6", direction="forward")
print(model.trace)
print(model)
print(model.test(model.terms))

print("\n== The second applicant, by hand")
parts = dv.model_matrix(model.formula, credit).iloc[1] * model.coef
print(parts[parts != 0].round(6).to_string())
print(f"Log-odds {parts.sum():.7f}, so a probability of {dv.inverse_logit(parts.sum()):.8f}")
print(model.explain(row=1))

print("\n== Firth's penalised likelihood")
print(dv.firth("y ~ x1 + x2 + x3 + x5", credit))

print("\n== Refusing the loans with a risk of a half or more")
risk = model.predict(credit)
at_half = dv.confusion(credit["y"], risk)
print(at_half)

# SDMTools calls the first figure "AUC", but it belongs to one threshold. The curve's area is over them all.
curve = dv.roc(credit["y"], risk)
print(f"\nBalanced accuracy {at_half.balanced_accuracy:.4f}; area under the ROC curve {curve.auc:.4f}")

print("\n== If a bad loan costs five times as much as a good one refused")
threshold = curve.best_threshold("cost", false_negative=5)
print(f"Refuse from a risk of {threshold:.3f}")

# Every score so far is of the rows that chose the terms. Each bootstrap sample chooses its own.
print("\n== On applicants that the search never saw")
print(dv.validate(model, dv.bootstrap(50, seed=1)))

model.with_threshold(threshold).save(folder / "credit.model")
print(dv.load(folder / "credit.model").predict(credit.head(), "class").to_string())
model.report(folder / "credit.html")
