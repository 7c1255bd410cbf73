"""Other people's XGBoost and LightGBM files."""

import numpy as np
import pytest

import treec
from tests.support import assert_same_bits, read_csv, shared
from tests.support.libraries import assert_matches_library
from treec.errors import UnsupportedError
from treec.verification.libraries import open_library

FILES = [
    *(f"lightgbm/{name}/model.txt" for name in (
        "airline", "audit_missing", "constant_tree", "forest_iris", "linear_tree_auto",
        "mixed_categorical", "mtpl2", "nyc_taxi", "toy_categorical", "tweedie_mtpl",
    )),
    *(f"xgboost/{name}/model.json" for name in (
        "v1.3.2_audit", "v1.4.0_toy_categorical", "v1.5.0_iris", "v2.0.3_survival", "v3.4.1_dart",
        "v3.4.1_multi_output", "v3.4.1_multiclass_categorical",
    )),
    *(f"xgboost/{name}/model.ubj" for name in (
        "v1.7.2_poisson", "v2.1.0_multi_target_forest", "v3.2.0_audit_categorical",
    )),
]  # fmt: skip


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_recorded_outputs(name):
    folder = f"models/{name.rpartition('/')[0]}"
    model, X = treec.load(shared(f"models/{name}")), read_csv(shared(f"{folder}/input.csv"))
    X = X.to_numpy() if "mtpl2" in name else X  # it holds codes, not labels
    recorded = read_csv(shared(f"{folder}/computed.csv"))
    raw = model.predict_raw(X).reshape(len(X), -1)
    assert_same_bits(raw, recorded.filter(like="raw").to_numpy(raw.dtype))
    outputs = recorded.filter(like="output").to_numpy()
    linked = model.predict_proba(X) if model.to_ir().is_classifier else model.predict(X)
    linked = linked.reshape(len(X), -1)[:, -outputs.shape[1] :]
    np.testing.assert_allclose(linked, outputs, rtol=1e-6 if raw.itemsize == 4 else 1e-14)


@pytest.mark.parametrize(
    "name",
    [n for n in FILES if not any(part in n for part in ("v3.4", "mtpl", "_iris", "taxi", "air"))],
)
def test_a_file_matches_its_library_on_witness_rows(name):
    assert_matches_library(shared(f"models/{name}"), row_types=[None])


def test_an_older_xgboost_is_no_reference_for_a_newer_file(tmp_path):
    text = shared("models/xgboost/v3.4.1_dart/model.json").read_text()
    path = tmp_path / "model.json"
    path.write_text(text.replace("[3,4,1]", "[3,99,0]"))
    assert open_library(path, treec.load(path).to_ir()) is None


def test_a_dump_is_refused_with_the_way_to_save():
    with pytest.raises(UnsupportedError, match=r"dump.*objective.*save_model"):
        treec.load(shared("models/xgboost/dump_iris/model.json"))
