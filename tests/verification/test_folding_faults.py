"""A fault in carrying cuts back through any kind of step must fail a verification."""

import numpy as np
import pytest
import xgboost

import treec
from tests.support.libraries import blobs
from treec import ir
from treec.ir import steps
from treec.lowering import folding
from treec.lowering.preimage import carry_back
from treec.reference import answer
from treec.witness.unfolded import unfolded_rows

# Each case of `carry_back`: steps that end in the tested feature, and the cut that it is tested at.
SCALED = steps.Arithmetic([0], "multiply", [0.37])
CASES = {
    "cast": ([steps.Cast([0], "float32")], 0.1),
    "truncate": ([steps.Truncate([0])], 70.5),
    "arithmetic": ([steps.Arithmetic([0], "add", [-1000.1])], 0.3),
    "abs": ([steps.Function([0], "abs")], 1e-3),
    "log": ([steps.Function([0], "log")], -9.0),
    "impute": ([steps.Impute([0], [-77.0])], -76.5),
    "replace": ([steps.Replace([0], [-999.0], [-999.0], [5.0])], 0.3),
    "replace behind a scaler": ([SCALED, steps.Replace([1], [-37.0], [-37.0], [5.0])], 0.3),
    "lookup": ([steps.Lookup([0], [41.0, 97.0], [0.0, 1.0, 0.0, 0.0], match=True)], 0.5),
    "bins": ([steps.Lookup([0], [41.0, 41.001], [0.0, 1.0, 0.0, 0.0], match=False)], 0.5),
    "one-hot": ([steps.OneHot([0], 60)], 0.5),
}


def stump(chain, cut):
    feature = sum(step.width for step in chain)
    tests = [[ir.Test(feature, [cut], [1, 2], missing=2)], [], []]
    return ir.Model(
        inputs=(ir.Input("x"),),
        steps=tuple(chain),
        trees=(ir.tree_from_tests([-1, 0, 0], tests, [0.0, 1.0, 2.0]),),
        combine=ir.Combine((0.0,)),
        outputs=(ir.Output(),),
    )


def break_case(monkeypatch, kind, keeps_cuts):
    """Make `carry_back` lose the cuts, or hand them back as they came, for one kind of step."""

    def broken(step, outputs, input_type, owner, cuts):
        if not isinstance(step, kind):
            return carry_back(step, outputs, input_type, owner, cuts)
        return (owner, cuts) if keeps_cuts else (owner[:0], cuts[:0])

    monkeypatch.setattr(folding, "carry_back", broken)


@pytest.mark.parametrize("case", CASES)
def test_each_case_of_carrying_back_is_caught_when_broken(case, monkeypatch):
    chain, cut = CASES[case]
    model = stump(chain, cut)
    assert treec.verify(model, backend="branches").ok
    for keeps_cuts in [False] if case == "impute" else [False, True]:  # for an imputer it is right
        break_case(monkeypatch, type(chain[-1]), keeps_cuts)
        assert not treec.verify(model, backend="branches").ok


def test_every_kind_of_folded_step_has_a_case():
    assert {type(chain[-1]) for chain, _ in CASES.values()} == set(steps.UnaryStep.__args__)


def test_a_lost_missing_code_is_caught(monkeypatch):
    X, y = blobs()
    X[y == 1, 0] = np.where(np.arange((y == 1).sum()) % 2, -999, 3)
    booster = xgboost.XGBClassifier(n_estimators=1, max_depth=2, missing=-999).fit(X, y)
    break_case(monkeypatch, steps.Replace, keeps_cuts=True)
    result = treec.verify(booster, backend="branches")
    assert not result.ok and -999 in result.difference.row.values()


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_the_search_finds_a_single_value_behind_other_steps(dtype):
    model = stump([steps.Arithmetic([0], "divide", [-4.0]), steps.OneHot([1], 60)], 0.5)
    starts = np.zeros((1, 1), dtype)
    arithmetic = np.result_type(dtype, np.float32)
    rows = unfolded_rows(model, starts, arithmetic, missing=True, max_tests=None)
    assert rows.dtype == dtype
    assert set(rows[answer(model, rows).scores == 2].tolist()) == {-236}
