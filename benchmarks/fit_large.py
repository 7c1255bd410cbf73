"""Peak memory and time to fit a million rows by 20 columns, in which no value repeats.

python -m benchmarks.fit_large [--missing 0.1]
"""

import argparse
import time
import tracemalloc

import numpy as np

import treec

ROWS, COLUMNS = 1_000_000, 20


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit a million rows with each learner.")
    parser.add_argument("--missing", type=float, default=0.0, help="the share of cells left empty")
    missing, rng = parser.parse_args().missing, np.random.default_rng(0)
    X = rng.normal(size=(COLUMNS, ROWS)).T
    y = X[:, 0] * X[:, 1] + X[:, 2] + np.sin(3 * X[:, 3]) + rng.normal(size=ROWS) > 0
    X[rng.random(X.shape) < missing] = np.nan
    for model in (treec.CHAIDClassifier(), treec.CARTClassifier(), treec.C45Classifier()):
        model.fit(X[:1000], y[:1000])  # loads, or compiles, the code
        tracemalloc.start()
        start = time.process_time()
        model.fit(X, y)
        seconds, (_, peak) = time.process_time() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(
            f"{model}: {peak / 1e6:.0f} MB, {seconds:.0f} s, {model.get_n_leaves():,} leaves",
            flush=True,
        )


if __name__ == "__main__":
    main()
