"""Choosing columns by a PCA importance index, with kNN and LDA, on the Wisconsin biopsies.

    python examples/pca_index_selection.py [--splits 1000] [--out DIR]

This follows a paper by Holsbach and others, 2014, which docs/papers.md cites.

The paper reports 97.77% with kNN and 97.07% with LDA, over 1,000 splits of 90/10. Those figures do
not reproduce when the subset is chosen on the training rows, as here. They are close to what
choosing it by the test rows gives, which is a leak. The paper's formula for its index was not at
hand, so ours may differ from it too.
"""

import argparse
import sys

import numpy as np
import pandas as pd
import wisconsin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline

import treec

PAPER = pd.DataFrame({"accuracy": [0.9777, 0.9707], "columns": [5.87, 5.95]}, ["kNN", "LDA"])


def best_knn(X, y):
    """Choose k by leave-one-out, which takes a single search for neighbours."""
    votes = y[NearestNeighbors(n_neighbors=9).fit(X).kneighbors(return_distance=False)]
    k = max((3, 5, 7, 9), key=lambda k: ((votes[:, :k].mean(1) > 0.5) == y).mean())
    return KNeighborsClassifier(k, algorithm="brute")


def compare(X, y, splits):
    accuracies, kept, curves = ({name: [] for name in PAPER.index} for _ in range(3))
    splitter = ShuffleSplit(splits, test_size=len(y) // 10, random_state=0)
    for number, (train, test) in enumerate(splitter.split(X), 1):
        print(f"Split {number} of {splits}", end="\r", file=sys.stderr)
        classifiers = {"kNN": best_knn(X[train], y[train]), "LDA": LinearDiscriminantAnalysis()}
        for name, classifier in classifiers.items():
            # As in the paper, a subset is scored on the training rows themselves.
            selector = treec.PCAImportanceSelector(classifier, cv=None)
            pipeline = make_pipeline(selector, classifier).fit(X[train], y[train])
            accuracies[name].append(pipeline.score(X[test], y[test]))
            kept[name].append(selector.get_support())
            curves[name].append(selector.scores_)

    kept = pd.DataFrame({name: np.mean(rows, 0) for name, rows in kept.items()}, wisconsin.SCORES)
    scores = pd.DataFrame(accuracies)
    ours = pd.DataFrame({"accuracy": scores.mean(), "error": scores.sem(), "columns": kept.sum()})
    print(f"Test accuracy over {splits:,} splits of 90/10, with its standard error")
    print(pd.concat({"paper": PAPER, "treec": ours}, axis=1).round(4))
    print("\nHow often each column was kept", kept.round(2), sep="\n")
    curve = pd.DataFrame({name: pd.DataFrame(rows).mean() for name, rows in curves.items()})
    print("\nTraining accuracy by the number of columns", curve.round(4), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--splits", type=int, default=1000)
    parser.add_argument("--out", default="out", help="the folder for the C")
    options = parser.parse_args()
    table = wisconsin.load().dropna()
    X, y = table[wisconsin.SCORES], table["class"]
    compare(X.to_numpy(), (y == "malignant").to_numpy(), options.splits)

    # kNN runs in Python only. Here it chooses the columns, and a tree on them becomes C.
    selector = treec.PCAImportanceSelector(KNeighborsClassifier())
    pipeline = make_pipeline(selector, treec.CARTClassifier(prune="cv")).fit(X, y)
    print("\nWrote", *treec.emit(pipeline, options.out, name="biopsy").paths)
    print(verification := treec.verify(pipeline, X))
    raise SystemExit(not verification.ok)


if __name__ == "__main__":
    main()
