import msgspec
import numpy as np
import pytest

from tests.support import libraries
from tests.support.libraries import assert_matches_library
from tests.support.random_models import KINDS, draw_model
from treec import importers


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "treec_learner"])
def test_a_drawn_model_matches_its_library(kind, seed):
    drawn = draw_model(seed, kind)
    assert_matches_library(drawn.source, drawn.X)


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
