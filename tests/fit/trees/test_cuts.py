import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.learners import tree_of
from treec import C45Classifier, CARTClassifier, CHAIDClassifier

LEARNERS = [CHAIDClassifier, CARTClassifier, C45Classifier]
CLASSES = [0] * 20 + [1] * 20


def two_values(low, high):
    return np.repeat([low, high], 20)[:, None]


@pytest.mark.parametrize("learner", LEARNERS)
@given(st.floats(allow_nan=False), st.floats(allow_nan=False), st.sampled_from([0, 1, 2**29]))
def test_a_cut_parts_any_two_values_and_their_float32_copies(learner, low, high, steps):
    with np.errstate(all="ignore"):
        high = low + steps * np.spacing(low) if steps else high
        X = two_values(low, high)
        copies = X.astype(np.float32)
    if low != high and not np.isnan(high):
        fitted = learner().fit(X, CLASSES)
        assert fitted.predict(X).tolist() == CLASSES
        if copies[0] == copies[-1]:
            assert fitted.to_ir().value_type == "float64"
        else:
            assert fitted.predict(copies).tolist() == CLASSES


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("nominal", [None, [0]])
@pytest.mark.parametrize("pair", [(0.1, 0.2), (0.7, 0.9), (25.736815, 25.736818), (-0.3, -0.1)])
def test_decimals_keep_their_side_in_float32(learner, nominal, pair):
    fitted = learner(nominal=nominal).fit(two_values(*pair), CLASSES)
    assert fitted.to_ir().value_type == "float32"
    for dtype in (np.float32, np.float64):
        assert fitted.predict(two_values(*pair).astype(dtype)).tolist() == CLASSES


def test_a_midpoint_is_the_decimal_that_one_would_write():
    assert tree_of(CARTClassifier().fit(two_values(0.6, 0.8), CLASSES)).cuts.tolist() == [0.7]
