"""A thesis's three trees for breast cancer, CHAID, Exhaustive CHAID and CART, from table to C.

    python examples/thesis.py [--emit FOLDER]

The thesis is J. A. Rodríguez Vega, "Clasificación de células cancerosas mediante el uso de árboles
de decisión" (Universidad Central de Las Villas, 2011). It grew the trees in Statistica, on the 683
complete Wisconsin biopsies (wisconsin.py credits the data), and printed each as a C function.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold, cross_val_score
from wisconsin import SCORES, load

import treec

LIMITS = {"max_depth": 5, "min_samples_split": 35, "min_samples_leaf": 15}
LEARNERS = {
    "chaid": treec.CHAIDClassifier(ordinal=SCORES, **LIMITS),
    "exhaustive_chaid": treec.CHAIDClassifier(exhaustive=True, ordinal=SCORES, **LIMITS),
    "cart": treec.CARTClassifier(cp=0.01, **LIMITS),
}
# The root; leaves; true negatives, false alarms, missed cancers, true positives; 10-fold accuracy.
THESIS = {
    "chaid": ("mitoses", 8, (425, 19, 31, 208), 0.9121),
    "exhaustive_chaid": ("cell_size", 5, (430, 14, 20, 219), 0.9312),
    "cart": ("cell_size", 4, (424, 20, 17, 222), 0.9439),
}
ERRATA = """\
Where the thesis errs:
- Its CHAID root on mitoses does not follow from the steps that it describes. By those, cell_size
  has the smallest adjusted p of the nine scores, and mitoses the largest.
- Its confusion tables are transposed, which swaps sensitivity with precision. They are put right
  here, and it is CART that misses the fewest cancers of its three trees.
- It prints the benign deviation of clump_thickness as 0.9592."""


def complete_rows() -> tuple[pd.DataFrame, pd.Series]:
    table = load().dropna()
    return table[SCORES], table["class"]


def fit_trees() -> dict:
    """The three fitted estimators, by the names that their C files take."""
    X, y = complete_rows()
    return {name: clone(learner).fit(X, y) for name, learner in LEARNERS.items()}


def describe(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    return pd.concat({"mean": X.groupby(y).mean().T, "deviation": X.groupby(y).std().T}, axis=1)


def measures(root: str, leaves: int, counts: tuple[int, ...], validated: float) -> dict:
    cleared, false_alarms, missed, found = counts
    return {
        "root": root,
        "leaves": leaves,
        "alarms": false_alarms,
        "missed": missed,
        "accuracy": (cleared + found) / sum(counts),
        "sensitivity": found / (found + missed),
        "precision": found / (found + false_alarms),
        "F": 2 * found / (2 * found + missed + false_alarms),
        "10-fold": validated,
    }


def results(trees: dict, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """All on the training rows, but the last column."""
    folds, lines = StratifiedKFold(10, shuffle=True, random_state=0), {}
    for name, tree in trees.items():
        root = SCORES[tree.to_ir().trees[0].feature[0]]
        counts = tuple(confusion_matrix(y, tree.predict(X)).ravel())
        validated = cross_val_score(tree, X, y, cv=folds).mean()
        lines[name, "thesis"] = measures(*THESIS[name])
        lines[name, "treec"] = measures(root, tree.get_n_leaves(), counts, validated)
    return pd.DataFrame.from_dict(lines, orient="index")


def main() -> None:
    parser = argparse.ArgumentParser(description="Grow the thesis's trees, and compare results.")
    parser.add_argument("--emit", type=Path, metavar="FOLDER", help="write the three C classifiers")
    folder = parser.parse_args().emit
    (X, y), trees = complete_rows(), fit_trees()
    print(f"{len(y)} biopsies:", ", ".join(f"{n} {label}" for label, n in y.value_counts().items()))
    for table in (describe(X, y), results(trees, X, y)):
        print(f"\n{table.to_string(float_format='%.4f')}")
    print(f"\n{ERRATA}")
    if folder:
        for name, tree in trees.items():
            treec.emit(tree, folder, name=name)


if __name__ == "__main__":
    main()
