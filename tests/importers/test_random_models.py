import msgspec
import numpy as np
import pytest

import treec
from tests.support import libraries
from tests.support.libraries import assert_matches_library
from tests.support.random_models import KINDS, draw_model
from treec import importers


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "treec_learner"])
def test_a_drawn_model_matches_its_library(kind, seed):
    drawn = draw_model(seed, kind)
    model = assert_matches_library(drawn.source, drawn.X)
    if model.is_classifier and hasattr(drawn.source, "fit"):  # also from the table, to its labels
        labels = drawn.source.predict(drawn.X)
        np.testing.assert_array_equal(
            treec.load(drawn.source).predict(drawn.X).ravel(), labels.ravel()
        )


@pytest.mark.parametrize("kind", ["sklearn_forest", "xgboost_model", "lightgbm_model"])
def test_the_comparison_sees_thresholds_that_are_one_float_off(kind, monkeypatch):
    source = draw_model(1, kind).source
    model = importers.load(source)
    trees = [
        msgspec.structs.replace(
            tree, cuts=np.nextafter(tree.cuts.astype(model.value_type), np.inf).astype(float)
        )
        for tree in model.trees
    ]
    moved = msgspec.structs.replace(model, trees=tuple(trees))
    monkeypatch.setattr(libraries.importers, "load", lambda source: moved)
    with pytest.raises(AssertionError, match="differ on"):
        assert_matches_library(source)
