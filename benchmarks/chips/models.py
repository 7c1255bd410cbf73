"""The benchmark's models, fitted once and then read from the cache."""

import importlib.metadata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from benchmarks.chips.memo import remember
from treec.toolchain.cache import make_key

DATA = Path(__file__).parents[3] / "shared" / "data"


@dataclass(frozen=True)
class Case:
    name: str
    key: str  # changes whenever the model might
    kind: str  # tree, forest or boosted
    input_type: str  # what treec's C takes
    estimator: Any
    train: np.ndarray  # float32
    held_out: np.ndarray


_tree = partial(DecisionTreeClassifier, random_state=0)
_forest = partial(RandomForestClassifier, random_state=0)
_xgboost = partial(XGBClassifier, random_state=0, n_jobs=1)
_lightgbm = partial(LGBMClassifier, random_state=0, n_jobs=1, verbose=-1)


def _table(name):
    if name == "synthetic":
        return datasets.make_classification(20000, 20, n_informative=10, random_state=0)
    if name in ("breast_cancer", "digits"):
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    table = pd.read_csv(DATA / name)
    return table.iloc[:, :-1].to_numpy(), np.unique(table.iloc[:, -1], return_inverse=True)[1]


# name: (kind, table, input type, estimator)
RECIPES: dict[str, tuple[str, str, str, Callable[[], Any]]] = {
    "A": ("tree", "breast_cancer", "float", lambda: _tree(max_depth=5)),
    "B": ("forest", "digits", "uint8", lambda: _forest(n_estimators=10, max_depth=8)),
    "C": ("forest", "breast_cancer", "float", lambda: _forest(n_estimators=54)),
    "D": ("forest", "digits", "uint8", lambda: _forest(n_estimators=30, max_depth=10)),
    "E": ("boosted", "breast_cancer", "float", lambda: _xgboost(n_estimators=66, max_depth=2)),
    "F": ("boosted", "synthetic", "float", lambda: _lightgbm(n_estimators=100, num_leaves=31)),
    "shuttle-forest": ("forest", "shuttle.csv.gz", "int16", lambda: _forest(n_estimators=20)),
    "shuttle-xgboost": ("boosted", "shuttle.csv.gz", "int16", lambda: _xgboost(n_estimators=50)),
    "satellite-forest": ("forest", "satellite.csv", "uint8", lambda: _forest(n_estimators=20)),
    "satellite-xgboost": ("boosted", "satellite.csv", "uint8", lambda: _xgboost(n_estimators=50)),
}
MAX_HELD_OUT = 2000


def load_case(name: str) -> Case:
    versions = [
        f"{package.name} {package.version}"
        for library in ("scikit-learn", "xgboost", "xgboost-cpu", "lightgbm")
        for package in importlib.metadata.distributions(name=library)
    ]
    key = make_key(name, Path(__file__).read_bytes(), *versions)
    kind, _, input_type, _ = RECIPES[name]
    return Case(name, key, kind, input_type, *remember(key, ".case", lambda: _fit(name)))


def _fit(name: str) -> tuple[Any, np.ndarray, np.ndarray]:
    _, table, _, make = RECIPES[name]
    X, y = _table(table)
    train, held_out, y_train, _ = train_test_split(
        X.astype(np.float32),
        y,
        test_size=0.1 if table == "synthetic" else 0.3,
        stratify=y,
        random_state=0,
    )
    return make().fit(train, y_train), train, held_out[:MAX_HELD_OUT]
