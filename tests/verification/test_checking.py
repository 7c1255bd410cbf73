"""A verification must be able to fail, and give the row that shows the fault."""

import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support.rigs import need_chip
from treec.codegen.common.literals import number
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import DataError
from treec.verification.checking import check
from treec.verification.libraries import open_library


def readings(rows):
    values = np.random.default_rng(rows).normal(20, 8, (rows, 4)).round(2)
    return pd.DataFrame(values, columns=["flow", "heat", "load", "wear"])


@pytest.fixture(scope="module")
def fitted():
    X = readings(500)
    forest = RandomForestRegressor(3, max_depth=6, random_state=0)
    return forest.fit(X, X.flow * X.heat + X.load * X.wear)


def verify_damaged(fitted, damage):
    model = treec.load(fitted).to_ir()
    sources = generate(model, CodeOptions(backend="branches"))
    damaged = damage(sources.files["model.c"])
    assert damaged != sources.files["model.c"]
    result = check(model, replace(sources, files=sources.files | {"model.c": damaged}))
    assert not result.ok
    assert "FAILED" in str(result) and result.difference.origin in str(result)
    return result.difference


def threshold_tests(source):
    return re.finditer(r"( +)if \((x\[MODEL_(\w+)\]) > ([-\d.]+)f\)", source)


def deepest_test(source):
    return max(threshold_tests(source), key=lambda test: len(test[1]))


@pytest.mark.parametrize("towards", [np.inf, -np.inf])
def test_a_threshold_moved_by_one_float_is_caught(fitted, towards):
    seen = {}

    def damage(source):
        test = deepest_test(source)
        moved = np.nextafter(np.float32(test[4]), np.float32(towards))
        seen.update(name=test[3].lower(), value=max(moved, np.float32(test[4])))
        return source[: test.start(4)] + number(moved, np.float32) + source[test.end(4) + 1 :]

    assert verify_damaged(fitted, damage).row[seen["name"]] == seen["value"]


def test_a_flipped_missing_direction_is_caught(fitted):
    def damage(source):
        # The first test of this column, as an earlier one could keep missing values from it.
        test = next(test for test in threshold_tests(source) if test[3] == "WEAR")
        return f"{source[: test.start()]}if (!({test[2]} <= {test[4]}f)){source[test.end() :]}"

    assert math.isnan(verify_damaged(fitted, damage).row["wear"])


def test_a_changed_leaf_is_caught(fitted):
    def damage(source):
        value = re.search(r"model__leaf_values\[\d+\] = \{\s+[\d.]+, ([\d.]+),", source)
        return source[: value.start(1)] + repr(float(value[1]) + 1e-6) + source[value.end(1) :]

    difference = verify_damaged(fitted, damage)
    row = np.array([list(difference.row.values())])
    assert treec.load(fitted).predict(row).tolist() == difference.expected != difference.actual


def test_a_library_that_disagrees_is_caught():
    X = np.arange(8.0)[:, None]
    ours, theirs = (DecisionTreeRegressor().fit(X + shift, X[:, 0]) for shift in (0, 1e-3))
    model = treec.load(ours).to_ir()
    result = check(model, generate(model, CodeOptions()), library=open_library(theirs, model))
    assert [c.name.split()[0] for c in result.comparisons if c.difference] == ["scikit-learn"]


def test_a_sound_model_passes_with_every_leaf_and_branch_covered(fitted):
    result = treec.verify(fitted, readings(100), backend="branches")
    assert result.ok and result.data_rows == 100
    assert result.leaves[0] == result.leaves[1] and result.branches[0] == result.branches[1]
    pairs = [(c.name.split()[0], c.against.split()[0]) for c in result.comparisons]
    assert pairs == [
        ("C,", "the"),
        ("scikit-learn", "the"),
        ("the", "scikit-learn"),
        ("C,", "scikit-learn"),
    ]


def test_sampling_is_reported_and_can_be_turned_off(fitted, monkeypatch):
    monkeypatch.setattr("treec.verification.checking.MAX_SPLITS", 10)
    assert "sample of 10 " in str(treec.verify(fitted, backend="branches"))
    assert not treec.verify(fitted, backend="branches", everything=True).notes


def test_a_chip_may_overflow_a_score_and_still_owes_the_class():
    need_chip("cortex-m4f")
    X, y = load_iris(return_X_y=True)
    assert treec.verify(LinearDiscriminantAnalysis().fit(X, y), cpu="cortex-m4f").ok


def test_data_that_the_input_type_cannot_hold_is_refused():
    model = DecisionTreeRegressor().fit([[0], [9]], [0, 1])
    with pytest.raises(DataError, match=r"uint8 cannot hold 2\.5, in row 2"):
        treec.verify(model, [[1], [2.5]], input_type="uint8")
