import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treec
from tests.support import assert_same_bits, dataset
from tests.support.ir_models import probe_rows, random_ir
from treec.reference import answer
from treec.witness import find_witnesses


def reached(model, rows):
    return {
        (tree, n) for row in answer(model, rows, leaves=True).leaves for tree, n in enumerate(row)
    }


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_witnesses_reach_every_leaf_that_blind_probing_does(dtype):
    for seed in range(20):
        model = random_ir(seed, computed=False)
        rows = find_witnesses(model, dtype).rows
        assert rows.dtype == dtype
        assert reached(model, probe_rows(model, dtype)) <= reached(model, rows)


def test_they_hold_the_awkward_values_and_each_category():
    ward = find_witnesses(random_ir(0), "float32").rows[:, -1]
    assert {0, 1, 2, 3, 4, np.inf, -np.inf} <= set(ward.tolist())
    assert np.isnan(ward).any() and (np.signbit(ward) & (ward == 0)).any()


def test_they_reach_the_leaves_behind_a_projection():
    pipeline = make_pipeline(StandardScaler(), PCA(4), DecisionTreeClassifier(random_state=0))
    model = treec.load(pipeline.fit(*dataset("wdbc"))).to_ir()
    assert len(reached(model, find_witnesses(model).rows)) == pipeline[-1].get_n_leaves()


def test_they_are_the_same_on_every_run():
    assert_same_bits(find_witnesses(random_ir(5)).rows, find_witnesses(random_ir(5)).rows)


def test_a_large_model_is_sampled():
    noise = np.random.default_rng(0).integers(0, 16, (2000, 9))
    model = treec.load(
        DecisionTreeClassifier(random_state=0).fit(noise[:, 1:], noise[:, 0])
    ).to_ir()
    some, every = (find_witnesses(model, max_splits=most) for most in (50, None))
    assert (some.sampled_splits, every.sampled_splits) == (50, every.splits)
    assert len(some.rows) < len(every.rows) / 2
