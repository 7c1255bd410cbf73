"""DirtyCategoryEncoder beside one-hot columns and skrub's encoders, and on 100,000 strings.

    python -m benchmarks.encoders [--tasks midwest_survey tate-period tate-year] [--smooth]
    python -m benchmarks.encoders --scale

Each encoder gets the one column of free text, at its defaults. It and the same forest are fitted
afresh on each of five folds. Times are CPU seconds for one fit and transform. skrub is left out if
it is not installed.
"""

import argparse
import importlib.util
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder

import treec

DATA = Path(__file__).parents[2] / "shared" / "data"
TASKS = ("midwest_survey", "tate-period", "tate-year")
SMOOTH = {"max_features": "sqrt", "min_samples_split": 10}


def load(task: str) -> tuple[pd.Series, pd.Series, Any]:
    """The text, the target, and the kind of forest."""
    if task == "midwest_survey":
        table = treec.read_table(DATA / "midwest_survey.csv")
        return table.iloc[:, 0].fillna(""), table.Census_Region, RandomForestClassifier
    table = treec.read_table(DATA / "tate.csv")
    if task == "tate-period":
        return table.medium, table.year >= 2000, RandomForestClassifier
    return table.medium, table.year, RandomForestRegressor


def encoders() -> Iterator[tuple[str, Any, bool]]:
    """Each one's name, itself, and whether it takes a frame rather than a column."""
    yield "one-hot", OneHotEncoder(handle_unknown="ignore"), True
    yield "treec", treec.DirtyCategoryEncoder(), True
    if importlib.util.find_spec("skrub"):
        import skrub

        yield "skrub StringEncoder", skrub.StringEncoder(random_state=0), False
        yield "skrub MinHashEncoder", skrub.MinHashEncoder(), False
        yield "skrub GapEncoder", skrub.GapEncoder(random_state=0), False


def compact(table: Any) -> Any:
    """A forest fits mostly empty columns far sooner in sparse form."""
    if sparse.issparse(table):
        return table
    table = np.asarray(table)
    return sparse.csr_matrix(table) if (table == 0).mean() > 0.9 else table


def compare(task: str, settings: dict[str, Any]) -> None:
    text, y, forest = load(task)
    folds = list(KFold(5, shuffle=True, random_state=0).split(text))
    scored = "R²" if forest is RandomForestRegressor else "accuracy"
    print(f"\n{task}: {text.nunique():,} distinct cells\n{'':22}columns  seconds  {scored}")
    for name, encoder, takes_frame in encoders():
        X, scores = text.to_frame() if takes_frame else text, []
        for train, test in folds:
            model = forest(**settings, random_state=0)
            model.fit(compact(encoder.fit_transform(X.iloc[train])), y.iloc[train])
            scores.append(model.score(compact(encoder.transform(X.iloc[test])), y.iloc[test]))
        start = time.process_time()
        columns = encoder.fit_transform(X).shape[1]
        seconds = time.process_time() - start
        print(f"{name:22}{columns:7}{seconds:9.2f}  {np.mean(scores):.3f} ± {np.std(scores):.3f}")


def scale(count: int = 100_000) -> None:
    """Lists of up to four of the Tate's materials, half of them mistyped; then random letters."""
    import resource

    random = np.random.default_rng(0)
    materials = load("tate-year")[0].str.split(", | and | on ").explode().unique().tolist()
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz "))

    def mistyped() -> str:
        word = materials[random.integers(len(materials))]
        at = random.integers(2 * len(word))
        return word if at >= len(word) else word[:at] + random.choice(letters) + word[at + 1 :]

    makers = {
        "mistyped lists": lambda: ", ".join(mistyped() for _ in range(random.integers(1, 5))),
        "random letters": lambda: ",".join(map("".join, random.choice(letters, (3, 20)))),
    }
    for name, make in makers.items():
        cells: dict[str, None] = {}
        while len(cells) < count:
            cells[make()] = None
        start = time.process_time()
        columns = treec.DirtyCategoryEncoder().fit_transform(pd.DataFrame(list(cells))).shape[1]
        seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"{count:,} {name}: {columns} columns, {seconds:.1f} s, peak {megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--trees", type=int, default=50)
    parser.add_argument("--smooth", action="store_true", help=f"give each forest {SMOOTH}")
    parser.add_argument("--scale", action="store_true", help="time 100,000 distinct strings")
    options = parser.parse_args()
    if options.scale:
        scale()
        return
    for task in options.tasks:
        compare(task, {"n_estimators": options.trees, **(SMOOTH if options.smooth else {})})


if __name__ == "__main__":
    main()
