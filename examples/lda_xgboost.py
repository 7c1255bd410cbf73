"""An LDA projection, then XGBoost, on the Wisconsin diagnostic table.

    python examples/lda_xgboost.py [--splits 200] [--out DIR]

This follows a paper by Ruan and others, 2022, which docs/papers.md cites.

The paper reports 0.987, and a gain of 2.7 points from the projection. Neither reproduces when the
projection is fitted on the training rows alone. It appears to project the whole table before
splitting it; the column "leaked" shows how much of the difference that would explain.

The data are by W. H. Wolberg, W. N. Street and O. L. Mangasarian (UCI Machine Learning Repository),
in scikit-learn's copy.
"""

import argparse
import sys

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import treec

PAPER_SETTINGS = {
    "n_estimators": 66,
    "max_depth": 2,
    "learning_rate": 0.1,
    "min_child_weight": 5,
    "subsample": 0.9,
    "colsample_bytree": 0.3,
}
CLASSIFIERS = {
    "XGBoost": XGBClassifier(**PAPER_SETTINGS, n_jobs=1),
    "AdaBoost": AdaBoostClassifier(n_estimators=25, random_state=0),
    "Random forest": RandomForestClassifier(30, random_state=0),
    "Naive Bayes": GaussianNB(),
}


def compare(X, y, splits):
    leaked, scores = LinearDiscriminantAnalysis().fit_transform(X, y), []
    splitter = ShuffleSplit(splits, test_size=0.3, random_state=0)
    for number, (train, test) in enumerate(splitter.split(X), 1):
        print(f"Split {number} of {splits}", end="\r", file=sys.stderr)
        projected = LinearDiscriminantAnalysis().fit(X[train], y[train]).transform(X)
        for form, table in {"30 columns": X, "projected": projected, "leaked": leaked}.items():
            for name, classifier in CLASSIFIERS.items():
                accuracy = classifier.fit(table[train], y[train]).score(table[test], y[test])
                scores.append({"method": name, "form": form, "accuracy": accuracy})
    means = pd.DataFrame(scores).pivot_table("accuracy", "method", "form", sort=False)
    print(f"Test accuracy over {splits:,} splits of 70/30")
    print(means.assign(paper=pd.Series({"XGBoost": 0.987})).round(4).to_string(na_rep=""))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--out", default="out", help="the folder for the C")
    options = parser.parse_args()
    X, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
    y = 1 - is_benign
    compare(X.to_numpy(), y.to_numpy(), options.splits)

    # The search is around the whole pipeline, so each of its folds has a projection of its own.
    pipeline = make_pipeline(LinearDiscriminantAnalysis(), CLASSIFIERS["XGBoost"])
    grid = {"xgbclassifier__n_estimators": [33, 66, 132], "xgbclassifier__max_depth": [2, 4]}
    search = GridSearchCV(pipeline, grid).fit(X, y)
    print("\nThe search chose", search.best_params_)
    print("Wrote", *treec.emit(search.best_estimator_, options.out, name="nuclei").paths)
    print(verification := treec.verify(search.best_estimator_, X))
    raise SystemExit(not verification.ok)


if __name__ == "__main__":
    main()
