"""A regressor, for the cost of an answer in fixed point."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from xgboost import XGBRegressor

from benchmarks.chips.models import Case


def regressor_case() -> Case:
    X, y = load_diabetes(return_X_y=True)
    train, held_out, y_train, _ = train_test_split(X.astype(np.float32), y, random_state=0)
    estimator = XGBRegressor(n_estimators=30, max_depth=4, random_state=0, n_jobs=1)
    return Case("regressor", "", "boosted", "float", estimator.fit(train, y_train), train, held_out)
