"""A library whose compiler fused `learning_rate * value + sum`, as on Apple Silicon."""

from fractions import Fraction

import pytest
from sklearn.ensemble import GradientBoostingRegressor, _gb

import treec
from tests.support import dataset
from treec.verification import compare


@pytest.fixture(scope="module")
def booster():
    X = dataset("wbcd")[0].dropna()
    booster = GradientBoostingRegressor(n_estimators=8, max_depth=2, init="zero")
    return booster.fit(X.iloc[:, 1:], X.iloc[:, 0])


def library_line(booster, monkeypatch, may_fuse, error=0):
    def fused_stages(stages, X, scale, out):
        for [tree] in stages:
            for row, value in enumerate(tree.tree_.predict(X)[:, 0]):
                out[row] = float(Fraction(scale) * Fraction(value) + Fraction(out[row, 0])) + error

    monkeypatch.setattr(compare, "LIBRARIES_MAY_FUSE", may_fuse)
    if error is not None:
        monkeypatch.setattr(_gb, "predict_stages", fused_stages)
    result = treec.verify(booster, backend="branches")
    [line] = (c.lines()[0] for c in result.comparisons if c.name.startswith("scikit-learn"))
    assert result.ok == ("DIFFERS" not in line)
    return line


@pytest.mark.parametrize(
    ("may_fuse", "error", "words"),
    [
        (True, 0, "scores (to rounding)"),
        (True, None, "scores (bit for bit)"),  # this build does not fuse
        (True, 1e-9, "DIFFERS"),
        (False, 0, "DIFFERS"),
    ],
)
def test_verify_allows_for_fusing_only_where_it_can_happen(
    booster, monkeypatch, may_fuse, error, words
):
    assert words in library_line(booster, monkeypatch, may_fuse, error)
