"""A small made-up table of loans, with text, gaps, whole numbers and skewed amounts."""

import numpy as np
import pandas as pd

NUMBERS, LABELS = ["income", "debt", "age", "rate"], ["job", "region"]


def loans(rows=300, seed=0, gaps=True):
    """The columns, and whether each loan went bad."""
    rng = np.random.default_rng(seed)
    jobs = ["clerk", "nurse", "driver", "self employed", "pilot"]
    X = pd.DataFrame(
        {
            "job": rng.choice(jobs, rows, p=[0.4, 0.3, 0.15, 0.12, 0.03]),
            "income": rng.lognormal(10, 0.7, rows).round(-1),
            "debt": rng.lognormal(8, 1.5, rows).round(2) * (rng.random(rows) < 0.8),
            "region": rng.choice(["north", "south", "east"], rows),
            "age": rng.integers(18, 80, rows),
            "rate": rng.normal(1, 3, rows).round(1),
            "term": rng.choice([12, 36, 60], rows),
        }
    )
    risk = 1.0 * (X.debt / X.income > 0.15) + X.job.isin(jobs[2:]) + (X.region == "east")
    risk += 1.0 * (X.age < 30) + (X.rate > 2) + (X.term == 36) + rng.normal(0, 1, rows)
    for name in ("job", "income") if gaps else ():
        absent = rng.random(rows) < 0.1
        X[name], risk = X[name].mask(absent), risk + absent
    return X, (risk > risk.median()).astype(int)
