"""Time `treec fit` as a whole process, with its defaults, from a first run to a million rows.

    python -m benchmarks.fit_command [--runs NAME ...] [--checkout FOLDER]

The tables are made once. `--checkout` times another copy of treec on the same tables.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
MILLION = 1_000_000


def real(name: str) -> Callable[[], pd.DataFrame]:
    return lambda: pd.read_csv(next(DATA.glob(f"{name}.csv*")))


def measurements(is_quantity: bool = False) -> pd.DataFrame:
    """20 columns with three decimals, of which four bear on a noisy target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(MILLION, 20)).round(3)
    y = X[:, 0] * X[:, 1] + X[:, 2] + np.sin(3 * X[:, 3]) + rng.normal(size=MILLION)
    table = pd.DataFrame(X).add_prefix("x")
    return table.assign(y=y.round(3) if is_quantity else np.where(y > 0, "yes", "no"))


def many_flights() -> pd.DataFrame:
    """Flights drawn with replacement, which makes copies that must stay in one fold."""
    return real("flights")().sample(MILLION, replace=True, random_state=0)


# The first run starts with an empty cache of compiled loops, which the others then share.
RUNS = {
    "first-run": real("wbcd"),
    "biopsies": real("wbcd"),
    "adult": real("adult"),
    "flights": real("flights"),
    "million-flights": many_flights,
    "million-classes": measurements,
    "million-quantity": lambda: measurements(is_quantity=True),
}


def fit(table: Path, checkout: Path, cache: str) -> str:
    """The cells of its line: time, memory, and the tree's size and held-out metric."""
    target = pd.read_csv(table, nrows=0).columns[-1]
    command = [sys.executable, "-m", "treec", "fit", table, "--target", target, "--json"]
    environment = os.environ | {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": cache}
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "-o", Path(cache, "model.json")],
        cwd=checkout,
        env=environment,
        stdout=subprocess.PIPE,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"fitting {table} failed")
    seconds, result = time.perf_counter() - start, json.loads(output)["methods"]["cart"]
    metric = "accuracy" if "accuracy" in result else "r2"
    quality = f"{result['leaves']:,} | {metric} {result[metric]['mean']:.4f}"
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    cpu = usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} | {cpu:.1f} | {megabytes:,.0f} | {quality}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--runs", nargs="+", default=list(RUNS), choices=list(RUNS))
    parser.add_argument("--checkout", type=Path, default=ROOT)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "treec-fit"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print("| run | seconds | CPU seconds | MB | leaves | held-out |\n|---|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as cache:
        for name in arguments.runs:
            if not (table := arguments.folder.resolve() / f"{name}.csv").exists():
                RUNS[name]().to_csv(table, index=False)
            print(f"| {name} | {fit(table, arguments.checkout.resolve(), cache)} |", flush=True)


if __name__ == "__main__":
    main()
