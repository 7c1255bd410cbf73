"""How long `importers.load` takes, by source and size: python -m benchmarks.importing

The models are fitted once and kept in the given folder, so that a second run only times.
"""

import argparse
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import lightgbm
import numpy as np
import xgboost
from sklearn.ensemble import ExtraTreesRegressor

from treec import importers

_FITTERS: dict[str, Callable[[int, int], Any]] = {
    "scikit-learn": lambda trees, leaves: ExtraTreesRegressor(
        trees, max_leaf_nodes=leaves, max_features=1, random_state=0
    ),
    "XGBoost": lambda trees, leaves: xgboost.XGBRegressor(
        n_estimators=trees, max_leaves=leaves, max_depth=0, learning_rate=0.001, reg_lambda=0
    ),
    "LightGBM": lambda trees, leaves: lightgbm.LGBMRegressor(
        n_estimators=trees, num_leaves=leaves, min_child_samples=1, learning_rate=0.001, verbose=-1
    ),
}
_SUFFIXES = {"XGBoost": ("json", "ubj"), "LightGBM": ("txt",)}
_SIZES = ((300, 31), (200, 256), (2000, 256))  # trees, and leaves in each


def sources(folder: Path, library: str, trees: int, leaves: int) -> Iterator[tuple[str, Any]]:
    """The live model, then each of its files."""
    stem = folder / f"{library}-{trees}-{leaves}"
    if not stem.exists():
        table = np.random.default_rng(0).normal(size=(1000, 5)).round(1)
        fitted = _FITTERS[library](trees, leaves).fit(table[:, 1:], table[:, 0])
        for suffix in _SUFFIXES.get(library, ()):
            getattr(fitted, "booster_", fitted).save_model(f"{stem}.{suffix}")
        joblib.dump(fitted, stem)
    yield "live", joblib.load(stem)
    yield from ((suffix, f"{stem}.{suffix}") for suffix in _SUFFIXES.get(library, ()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="where to keep the fitted models")
    parser.add_argument("--library", choices=_FITTERS, action="append")
    arguments = parser.parse_args()
    print(f"{'source':20}{'trees':>8}{'nodes':>12}{'seconds':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for library in arguments.library or _FITTERS:
            for trees, leaves in _SIZES:
                for form, source in sources(folder, library, trees, leaves):
                    nodes = importers.load(source).node_count
                    repeat = 1 if trees * leaves > 100_000 else 3
                    times = timeit.repeat(partial(importers.load, source), number=1, repeat=repeat)
                    print(f"{f'{library} {form}':20}{trees:8,}{nodes:12,}{min(times):10.3f}")


if __name__ == "__main__":
    main()
