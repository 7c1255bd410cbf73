"""What calibration adds to a batch of `predict_proba`: python -m benchmarks.calibration

Each booster is frozen, and calibrated by each method on rows that it was not fitted on.
"""

import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from xgboost import XGBClassifier

import treec

FLIGHTS = Path(__file__).parents[2] / "shared/data/flights.csv.gz"
ROWS, TRAINING_ROWS = 32_768, 10_000
BOOSTERS = {
    "XGBoost, 100 x depth 6": XGBClassifier(n_estimators=100, max_depth=6),
    "LightGBM, 100 x 31 leaves": LGBMClassifier(n_estimators=100, verbose=-1),
}
METHODS = ("sigmoid", "isotonic", "temperature")


def cases() -> Iterator[tuple[str, dict[str, Any], np.ndarray]]:
    """Each booster's name, the booster bare and calibrated, and the rows to predict."""
    table = pd.read_csv(FLIGHTS).sample(ROWS, random_state=0)
    X, y = table.iloc[:, :-1].to_numpy(np.float64), table.iloc[:, -1].to_numpy()
    training, held_out = slice(TRAINING_ROWS), slice(TRAINING_ROWS, 2 * TRAINING_ROWS)
    for name, booster in BOOSTERS.items():
        models = {"bare": booster.fit(X[training], y[training])}
        for method in METHODS:
            calibrated = CalibratedClassifierCV(FrozenEstimator(booster), method=method, cv=2)
            models[method] = calibrated.fit(X[held_out], y[held_out])
        yield name, models, np.ascontiguousarray(X, treec.load(booster).to_ir().value_type)


def nanoseconds_per_row(model: Any, rows: np.ndarray) -> float:
    predict = partial(treec.compile(model, threads=1).predict_proba, rows)
    return min(timeit.repeat(predict, number=1, repeat=200)) / len(rows) * 1e9


def main() -> None:
    print(f"| ns per row | bare | {' | '.join(METHODS)} |\n|---|{'--:|' * (1 + len(METHODS))}")
    for name, models, rows in cases():
        bare, *others = (nanoseconds_per_row(model, rows) for model in models.values())
        cells = (f"{time:.0f} ({time / bare - 1:+.0%})" for time in others)
        print(f"| {name} | {bare:.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
