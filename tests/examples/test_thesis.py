import importlib

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import confusion_matrix

from tests.support import ROOT, read_csv, shared
from tests.support.learners import fold_accuracy, root_column, tree_of


@pytest.fixture
def thesis(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module("thesis")


def test_the_trees_split_on_cell_size_and_cart_has_the_thesis_counts(thesis):
    (X, y), trees = thesis.complete_rows(), thesis.fit_trees()
    assert [root_column(tree) for tree in trees.values()] == ["cell_size"] * 3
    assert confusion_matrix(y, trees["cart"].predict(X)).ravel().tolist() == [424, 20, 17, 222]


@pytest.mark.parametrize(
    ("name", "kind", "statistic", "p"),
    [
        ("chaid", "ordinal", 538.90, 3.25e-113),
        ("chaid", "nominal", 539.74, 4.81e-110),
        ("exhaustive_chaid", "ordinal", 538.90, 1.16e-113),
        ("exhaustive_chaid", "nominal", 539.46, 9.63e-113),
    ],
)
def test_the_roots_follow_the_thesis_own_steps(thesis, name, kind, statistic, p):
    options = {"ordinal": None, kind: thesis.SCORES, "min_samples_leaf": 1, "max_depth": 1}
    fitted = clone(thesis.LEARNERS[name]).set_params(**options).fit(*thesis.complete_rows())
    assert tree_of(fitted).statistics.statistic[0] == pytest.approx(statistic, abs=0.005)
    assert np.exp(tree_of(fitted).statistics.log_p[0]) == pytest.approx(p, 0.005, abs=0)


@pytest.mark.parametrize(
    ("name", "options", "least"),
    [("chaid", {}, 0.95), ("exhaustive_chaid", {}, 0.95), ("cart", {"cp": None}, 0.94)],
)
def test_cross_validated_accuracy(thesis, name, options, least):
    (X, y), folds = thesis.complete_rows(), read_csv(shared("data/wbcd_folds.csv"))
    learner = clone(thesis.LEARNERS[name]).set_params(**options)
    assert np.mean([fold_accuracy(learner, X, y, folds[r].to_numpy()) for r in folds]) >= least


def test_it_prints_its_tables_and_writes_the_c(thesis, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("sys.argv", ["thesis.py", "--emit", str(tmp_path)])
    thesis.main()
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("444 benign", "7.1883", "0.9439", "root on mitoses"))
    assert {path.stem for path in tmp_path.glob("*.c")} == set(thesis.LEARNERS)
