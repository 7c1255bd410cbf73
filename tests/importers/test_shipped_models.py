"""Models as teams ship them, each judged by its own `predict` and `predict_proba`."""

import numpy as np
import pytest

import treec
from tests.support import credit_pipelines, meta_estimators
from tests.support.meta_estimators import TRAINING_ROWS, fitted

MODELS = meta_estimators.MODELS | credit_pipelines.MODELS
pytestmark = pytest.mark.filterwarnings("ignore:column .* has a category that the model has not")


def test_there_are_at_least_fifty():
    assert len(MODELS) >= 50


@pytest.mark.parametrize("name", MODELS)
def test_treec_answers_as_the_model_does(name):
    estimator, X = fitted(*MODELS[name])
    model, expected = treec.load(estimator), estimator.predict(X)
    assert len(np.unique(model.predict_raw(X[TRAINING_ROWS:]), axis=0)) > 1, "it reads nothing"
    if not model.to_ir().is_classifier:
        np.testing.assert_allclose(model.predict(X), expected, rtol=1e-6)
        return
    np.testing.assert_array_equal(model.predict(X), expected)
    assert model.to_ir().has_probabilities == hasattr(estimator, "predict_proba")
    if hasattr(estimator, "predict_proba"):
        ours, theirs = np.array(model.predict_proba(X)), np.array(estimator.predict_proba(X))
        if ours.ndim > theirs.ndim:  # for several labels, it gives each one's second class
            ours = ours[:, :, 1].T
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)
