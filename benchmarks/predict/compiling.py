"""Times `treec.compile`, cold and cached: python -m benchmarks.predict.compiling"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.predict.environments import ONE_THREAD
from benchmarks.predict.models import RECIPES

SHAPES = {"boosted": (4000, 250), "forest": (50, 20_000)}  # trees, and splits in each
TITLES = {
    **{name: RECIPES[name].title for name in ("lightgbm", "xgboost")},
    **{name: f"{trees:,} trees of {splits:,} splits" for name, (trees, splits) in SHAPES.items()},
}


def synthetic(tree_count: int, splits: int) -> object:
    """Complete trees on 100 features, with no threshold or leaf value used twice."""
    from treec import ir

    rng, size = np.random.default_rng(0), 2 * splits + 1
    left = np.where(np.arange(size) < splits, 2 * np.arange(size) + 1, -1)
    trees = tuple(
        ir.binary_tree(
            left=left,
            right=np.where(left < 0, -1, left + 1),
            feature=rng.integers(0, 100, size),
            cut=rng.normal(size=size),
            missing_left=rng.random(size) < 0.5,
            values=rng.random((size, 1)),
        )
        for _ in range(tree_count)
    )
    inputs = tuple(ir.Input(f"x{index}") for index in range(100))
    return ir.Model(inputs=inputs, trees=trees, combine=ir.Combine((0.0,)), outputs=(ir.Output(),))


def measure(name: str) -> None:
    """Print the seconds that a live model takes to compile, imports included, and the peak MB."""
    import resource

    import treec

    model = synthetic(*SHAPES[name]) if name in SHAPES else RECIPES[name].make()[0]
    start = time.perf_counter()
    treec.compile(model)
    seconds = time.perf_counter() - start
    users = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(user).ru_maxrss for user in users)
    print(seconds, peak >> (20 if sys.platform == "darwin" else 10))


def measure_in_new_process(name: str, cache: str) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.predict.compiling", name]
    output = subprocess.check_output(command, env=os.environ | ONE_THREAD | {"TREEC_CACHE": cache})
    return [float(word) for word in output.split()]


def main() -> None:
    print("| model | first | cached | largest process |\n|---|--:|--:|--:|")
    for name, title in TITLES.items():
        with tempfile.TemporaryDirectory() as cache:
            (first, peak), (cached, _) = (measure_in_new_process(name, cache) for _ in range(2))
        print(f"| {title} | {first:.1f} s | {cached:.2f} s | {peak:,.0f} MB |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        main()
