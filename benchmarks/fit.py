"""Fit time and held-out accuracy of treec's learners beside their peers, on one thread.

    python -m benchmarks.fit [--data adult flights] [--race cart c45] [--folds 5]

The peers are scikit-learn, R's rpart and C50, and the PyPI package CHAID; one that is not
installed is skipped. Times are the median CPU time of a fit. Each program gets text columns in its
own form: pandas categories, R factors, one-hot columns or integer codes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import treec

HERE = Path(__file__).parent
TABLES = ("titanic", "adult", "letter", "shuttle", "satellite", "flights")
TITANIC = ["pclass", "sex", "age", "sibsp", "parch", "fare", "embarked", "survived"]
FOLDS = 5
PEER_MISSING = 3  # the exit code of a peer's script that lacks its package


class Fit(NamedTuple):
    seconds: float
    leaves: int
    right: int
    tested: int


class Job(NamedTuple):
    table: pd.DataFrame  # the target is last
    fold: np.ndarray  # per row
    arguments: argparse.Namespace


class PeerMissingError(Exception):
    pass


Runner = Callable[[Job], list[Fit]]


def in_process(model: Any, X: Any, y: Any, job: Job) -> list[Fit]:
    fits = []
    model.fit(X[::10], y[::10])  # loads, or compiles, the code
    for fold in range(job.arguments.folds):
        held = job.fold == fold
        rows, answers, times = X[~held], y[~held], []
        for _ in range(job.arguments.repeats):
            start = time.process_time()
            model.fit(rows, answers)
            times.append(time.process_time() - start)
        leaves, right = model.get_n_leaves(), (model.predict(X[held]) == y[held]).sum()
        fits.append(Fit(statistics.median(times), leaves, right, held.sum()))
    return fits


def ours(model: Any) -> Runner:
    return lambda job: in_process(model, job.table.iloc[:, :-1], job.table.iloc[:, -1], job)


def scikit_learn(job: Job) -> list[Fit]:
    X = pd.get_dummies(job.table.iloc[:, :-1]).to_numpy(np.float32)
    y = pd.factorize(job.table.iloc[:, -1])[0]
    limits = {"max_depth": 30, "min_samples_split": 20, "min_samples_leaf": 7}
    return in_process(DecisionTreeClassifier(random_state=0, **limits), X, y, job)


def in_another_program(program: str, script: str, settings: list[str], job: Job) -> list[Fit]:
    """The script reads a table with a first column of folds, and prints each fit as JSON."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        job.table.set_index(pd.Index(job.fold, name="fold")).to_csv(path)
        counts = [str(job.arguments.folds), str(job.arguments.repeats)]
        command = [getattr(job.arguments, program), HERE / script, path, *counts, *settings]
        try:
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        except OSError as error:
            raise PeerMissingError(f"cannot run {command[0]}") from error
    if done.returncode == PEER_MISSING:
        raise PeerMissingError(done.stderr.strip())
    if done.returncode:
        sys.exit(done.stderr)
    return [Fit(*json.loads(line)) for line in done.stdout.splitlines()]


def in_r(*settings: str) -> Runner:
    return partial(in_another_program, "rscript", "fit_peers.R", list(settings))


def races() -> dict[str, tuple[Runner, str, Runner]]:
    """Each at matching settings. rpart looks for surrogates at every split, or at none.

    By default treec looks only where a column has missing values, which gives the same tree.
    """
    cart, c45 = treec.CARTClassifier, treec.C45Classifier
    pypi_chaid = partial(in_another_program, "chaid_python", "fit_pypi_chaid.py", [])
    deep = "rpart, cp 0.0001", in_r("rpart", "0.0001", "5")
    shallow = "rpart, cp 0.01", in_r("rpart", "0.01", "5")
    bare = "rpart, cp 0.0001, no surrogates", in_r("rpart", "0.0001", "0")
    return {
        "chaid": (ours(treec.CHAIDClassifier()), "PyPI CHAID", pypi_chaid),
        "cart": (ours(cart()), "scikit-learn", scikit_learn),
        "cart-pruned": (ours(cart(cp=1e-4)), *deep),
        "cart-all-surrogates": (ours(cart(cp=1e-4, expect_missing=True)), *deep),
        "cart-no-surrogates": (ours(cart(cp=1e-4, max_surrogates=0)), *bare),
        "cart-small": (ours(cart(cp=0.01)), *shallow),
        "c45": (ours(c45()), "C50", in_r("C50", "1")),
        "c45-boosted": (ours(c45(trials=10)), "C50, 10 trials", in_r("C50", "10")),
    }


def load(folder: Path, name: str) -> pd.DataFrame:
    paths = sorted(folder.glob(f"{name}.csv*")) or sys.exit(f"{folder} has no table {name}")
    table = pd.read_csv(paths[0], keep_default_na=False, na_values=[""])
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    return table[TITANIC] if name == "titanic" else table


def summarize(fits: list[Fit]) -> tuple[float, str]:
    seconds, leaves, right, tested = zip(*fits, strict=True)
    median = statistics.median(seconds)
    return median, f"{sum(right) / sum(tested):.4f} | {np.mean(leaves):,.0f} | {median:.3f}"


def report(arguments: argparse.Namespace) -> Iterator[str]:
    metrics = "accuracy | leaves | seconds"
    yield f"| table | race | {metrics} | peer | {metrics} | speed-up |"
    yield "|---|---|--:|--:|--:|---|--:|--:|--:|--:|"
    for name in arguments.data:
        table = load(arguments.folder, name)
        # Within each class, in file order, rows are dealt to the folds in turn.
        job = Job(table, table.groupby(table.columns[-1]).cumcount().to_numpy() % FOLDS, arguments)
        for race in arguments.race:
            run, peer, run_peer = races()[race]
            seconds, metrics = summarize(run(job))
            try:
                peer_seconds, peer_metrics = summarize(run_peer(job))
                peer_metrics += f" | {peer_seconds / seconds:.1f}x"
            except PeerMissingError as error:
                peer_metrics = f"skipped: {error} | | |"
            yield f"| {name} | {race} | {metrics} | {peer} | {peer_metrics} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--folder", type=Path, default=HERE.resolve().parents[1] / "shared" / "data"
    )
    parser.add_argument("--data", nargs="+", default=TABLES, help="tables in the folder")
    parser.add_argument("--race", nargs="+", default=list(races()), choices=list(races()))
    parser.add_argument("--folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1))
    parser.add_argument("--repeats", type=int, default=1, help="fits on each fold")
    parser.add_argument("--rscript", default="Rscript", help="an R that has rpart and C50")
    parser.add_argument("--chaid-python", default=sys.executable, help="a Python that has CHAID")
    for line in report(parser.parse_args()):
        print(line, flush=True)


if __name__ == "__main__":
    main()
