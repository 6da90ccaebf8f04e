"""Seeded tables: correlated numbers on different scales, uneven factors, about half of them active."""

import numpy as np
import pandas as pd


def make_table(rows, numbers, factors=(), response="binary", classes=2, rate=0.35, text=False, active=None, seed=1):
    random = np.random.default_rng(seed)
    shared = random.standard_normal((3, rows))
    columns, eta = {}, np.zeros((classes - 1, rows))
    for j in range(numbers):
        z = random.standard_normal(rows) + random.uniform(-0.7, 0.7, 3) @ shared
        columns[f"x{j}"] = (z + random.uniform(-3, 3)) * 10 ** random.uniform(-1, 2)
        if j % 2 == 0 and (active is None or j < 2 * active):
            eta += random.normal(0, 1.3 / (active or numbers) ** 0.5, (classes - 1, 1)) * z
    for j, levels in enumerate(factors):
        shares = np.arange(1, levels + 1) ** -1.2
        codes = random.choice(levels, rows, p=random.permutation(shares / shares.sum()))
        column = pd.Categorical.from_codes(codes, [f"level{k:03}" for k in range(levels)])
        columns[f"f{j}"] = column.astype(str) if text else column
        if j % 2 == 0:
            eta += random.normal(0, 0.4, (classes - 1, levels))[:, codes]
    if response == "number":
        y = 10 + eta[0] + random.standard_normal(rows)
    elif response == "binary":
        latent = eta[0] + random.logistic(size=rows)
        y = (latent > np.quantile(latent, 1 - rate)).astype(np.int64)
    else:
        codes = (np.vstack([np.zeros(rows), eta]) + random.gumbel(size=(classes, rows))).argmax(axis=0)
        y = pd.Categorical.from_codes(codes, [f"class{k}" for k in range(classes)])
    return pd.DataFrame({"y": y, **columns}).copy()
