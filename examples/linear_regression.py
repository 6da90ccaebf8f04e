"""Linear regression and the choice of variables, on the heat that 13 batches of cement gave off.

python examples/linear_regression.py FOLDER
"""

import sys
from pathlib import Path

import deviance as dv

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
cement = dv.dataset("cement")

print("== All four ingredients")
full = dv.lm("y ~ .", cement)
print(full)

# The model explains 98% of the variance, yet no ingredient is significant: the four add up to nearly 100%.
print("\n== Why no term stands out")
print(full.vif().round(1).to_string())

print("\n== Dropping the largest p-value, one term at a time")
without_x3 = full.update("~ . - x3")
print(without_x3)
by_p = dv.step(full, criterion="p")
print(by_p)

print("\n== Adding terms by AIC, which keeps x4")
by_aic = dv.step(dv.lm("y ~ 1", cement), "~ x1 + x2 + x3 + x4", direction="forward")
print(by_aic.trace)

print("\n== Every subset")
print(dv.best_subsets("y ~ .", cement, keep=2))

print("\n== Assumptions")
print(by_p.check())

# A search flatters the rows that it was run on. Here each batch is predicted by a search that never saw it.
print("\n== The error to expect on a new batch")
errors = dv.validate(by_p, dv.kfold(len(cement))).summary().loc["rmse"]
print(f"RMSE {errors['apparent']:.2f} on the same batches, and {errors['validated']:.2f} on one left out")

print("\n== Side by side")
print(dv.regression_table({"All": full, "By AIC": by_aic, "By p-value": by_p}))

by_p.plot().savefig(folder / "cement_diagnostics.png")
