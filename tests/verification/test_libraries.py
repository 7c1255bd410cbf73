"""Which rows each library is asked about."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import treec
from tests.support.libraries import blobs
from treec import importers
from treec.verification.libraries import open_library

ODD_ROWS = np.array([[0.5], [np.nan], [np.inf], [1e300]])


def answers(estimator, row):
    try:
        estimator.predict(xgboost.DMatrix(row) if isinstance(estimator, xgboost.Booster) else row)
    except ValueError:
        return False
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "fit",
    [
        ensemble.RandomForestClassifier(2).fit,
        ensemble.GradientBoostingClassifier(n_estimators=2).fit,
        ensemble.HistGradientBoostingClassifier(max_iter=2).fit,
        ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=[0]).fit,
        ensemble.AdaBoostClassifier(n_estimators=2).fit,
        ensemble.IsolationForest(n_estimators=2).fit,
        xgboost.XGBClassifier(n_estimators=2).fit,
        lambda X, y: xgboost.train({}, xgboost.DMatrix(X, y), 2),
        make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(2)).fit,
    ],
)
def test_a_source_accepts_just_the_rows_that_its_library_answers(fit):
    estimator = fit(*blobs(columns=1))
    source = open_library(estimator, importers.load(estimator))
    assert source.accepts(ODD_ROWS).tolist() == [answers(estimator, row[None]) for row in ODD_ROWS]


def test_a_pipeline_is_asked_only_about_codes_that_stand_for_a_label():
    X = pd.DataFrame({"kind": ["a", "b"]})
    pipeline = make_pipeline(OrdinalEncoder(), ensemble.RandomForestClassifier(2)).fit(X, [0, 1])
    source = open_library(pipeline, importers.load(pipeline))
    codes = np.array([[0], [1], [2], [np.nan], [0.5], [3], [-1]])
    assert source.accepts(codes).tolist() == [True] * 4 + [False] * 3
    assert pipeline[0].handle_unknown == "error", "the user's own pipeline must stay as it was"


def test_treecs_own_models_have_no_other_library():
    estimator = treec.CARTClassifier().fit(*blobs())
    model = importers.load(estimator)
    assert [open_library(source, model) for source in (estimator, model, None)] == [None] * 3


WITHOUT_PANDAS = """
import numpy as np, treec
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
X, y = np.array([["a", "x"], ["b", "x"], ["b", "y"]], object), [0, 1, 0]
pipeline = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)
print(treec.verify(pipeline, X, "branches"))
"""


def test_a_pipeline_of_arrays_is_compared_without_pandas(tmp_path):
    for package in Path(np.__file__).parents[1].iterdir():
        if not package.name.startswith(("pandas", "pyarrow", "treec")):
            (tmp_path / package.name).symlink_to(package)
    (tmp_path / "treec").symlink_to(Path(treec.__file__).parent)
    command = [sys.executable, "-S", "-c", WITHOUT_PANDAS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("OK"), done.stderr
    assert re.search(r"scikit-learn [\d.]+: same predictions", done.stdout)
    assert "given the table untouched" in done.stdout
