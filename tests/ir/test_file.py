import json

import numpy as np
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from msgspec.structs import asdict, replace
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import treec
from tests.support import ROOT, assert_same_bits
from tests.support.ir_models import probe_rows, random_ir
from treec.errors import ModelError
from treec.ir import Output, Provenance, file
from treec.reference import answer


@pytest.mark.parametrize("seed", range(30))
def test_a_saved_model_opens_whole(seed):
    model = random_ir(seed, blends=seed % 3 == 0)
    loaded = file.loads(file.dumps(model))
    assert file.dumps(loaded) == file.dumps(model)
    assert file.digest(loaded) == file.digest(model)
    rows = probe_rows(model, model.value_type, 100)
    assert_same_bits(answer(loaded, rows).scores, answer(model, rows).scores)


def test_different_models_have_different_digests():
    assert len({file.digest(random_ir(seed)) for seed in range(20)}) == 20


def test_the_wording_of_notes_does_not_change_a_digest():
    plain = random_ir(0)
    noted = replace(plain, provenance=replace(plain.provenance, notes=("use --all-rounds",)))
    assert file.digest(noted) == file.digest(plain)


def test_a_new_field_changes_a_digest_only_where_it_is_set():
    class LaterOutput(Output, frozen=True):
        offset: float = 0.0
        table: tuple[Provenance, ...] = ()

    model = random_ir(0)

    def digest_with(**fields):
        outputs = tuple(LaterOutput(**asdict(output), **fields) for output in model.outputs)
        return file.digest(replace(model, outputs=outputs))

    assert digest_with() == digest_with(offset=float("0")) == file.digest(model)
    assert len({digest_with(), digest_with(offset=1.0), digest_with(table=(Provenance(),))}) == 3


def test_a_stored_model_keeps_its_digest():
    """Firmware holds it, so a change here is one that users must be told of."""
    assert file.digest(file.loads(stump()))[:16] == "7a3f586633655692"


def stump(**changes):
    tree = {
        "parent": [-1, 0, 0],
        "values": [[0], [1.5], [2.5]],
        "first_test": [0, 1, 1, 1],
        "feature": [0],
        "match": [False],
        "missing": [2],
        "first_cut": [0, 1],
        "cuts": [0.5],
        "routes": [1, 2],
    }
    model = {"inputs": [{"name": "x"}], "combine": {"base": [0]}, "outputs": [{}]}
    return json.dumps({"treec": 1, "model": {**model, "trees": [tree | changes]}}).encode()


def test_the_documented_layout_loads():
    rows = np.array([[0.5], [0.6], [np.nan]])
    assert answer(file.loads(stump()), rows).scores.tolist() == [[1.5], [2.5], [2.5]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"routes": [0, 2]}, "another's child"),
        ({"routes": [1, 3]}, "out of its tree"),
        ({"routes": [1, -4]}, "jumps out"),
        ({"routes": [1, -3]}, "no weight"),
        ({"routes": [1]}, "routes"),
        ({"parent": [-1, 2, 0]}, "precedes"),
        ({"feature": [1]}, "feature is unknown"),
        ({"feature": [2**40]}, "out of range"),
        ({"feature": [0.5]}, "out of range"),
        ({"cuts": ["nan"]}, "NaN"),
        ({"first_cut": [0, 9]}, "first_cut"),
        ({"values": [[0], [1], [2, 3]]}, "damaged"),
        ({"first_score": 1}, "no score"),
        ({"colour": 1}, "colour"),
    ],
)
def test_a_damaged_file_is_refused(changes, cause):
    with pytest.raises(ModelError, match=cause):
        file.loads(stump(**changes))


def test_a_cut_off_file_is_refused():
    with pytest.raises(ModelError, match="cut off"):
        file.loads(stump()[:-20])


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(ModelError, match=r"format 99.*upgrade"):
        file.loads(stump().replace(b'"treec": 1', b'"treec": 99'))


def scaled(final):
    return make_pipeline(StandardScaler(), final)


@pytest.mark.parametrize(
    ("source", "numbers", "dates", "cuts"),
    [
        (treec.CARTRegressor(), "neither", False, "midway"),
        (RandomForestRegressor(2), "neither", True, "midway"),
        (ExtraTreesRegressor(2), "neither", True, "random"),
        (XGBRegressor(n_estimators=2), "codes", False, "at_value"),
        (LGBMRegressor(n_estimators=2, verbose=-1), "codes", False, "midway"),
        (CatBoostRegressor(2, verbose=0, allow_writing_files=False), "labels", False, "midway"),
        (scaled(XGBRegressor(n_estimators=2)), "neither", True, "at_value"),
        (scaled(ExtraTreesRegressor(2)), "neither", True, "random"),
        (scaled(treec.CARTRegressor()), "neither", True, "midway"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_file_without_conventions_gets_those_of_its_library(source, numbers, dates, cuts):
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = treec.load(source.fit(X, X[:, 0])).to_ir()
    older = json.loads(file.dumps(model))
    stated = older["model"].pop("conventions")
    assert list(stated.values())[:3] == [numbers, dates, cuts]
    for version in (1, 2):
        loaded = file.loads(json.dumps(older | {"treec": version}).encode())
        assert asdict(loaded.conventions) == stated


def test_stated_conventions_outrank_the_name_of_the_library():
    model = replace(random_ir(0), provenance=Provenance("XGBoost"))
    assert not file.loads(file.dumps(model)).conventions.takes_codes


def answers_on_any_cpu(model, rows):
    """The answers with numpy's log1p as it is, then one float lower, then one float higher.

    Its last bit depends on the CPU, and one released model has a row that this bit decides.
    """
    found, log1p = [answer(model, rows, leaves=True)], np.log1p
    for direction in (-np.inf, np.inf):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                np, "log1p", lambda x, direction=direction: np.nextafter(log1p(x), direction)
            )
            found.append(answer(model, rows, leaves=True))
    return found


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/ir/released/*/*.json")), ids=lambda p: p.stem
)
def test_files_of_released_formats_give_the_answers_they_gave(path):
    with np.load(path.with_suffix(".npz")) as kept:
        candidates = answers_on_any_cpu(treec.load(path).to_ir(), kept["rows"])
        fitting = np.argmax([(c.leaves == kept["leaves"]).all(1) for c in candidates], axis=0)
        for number, found in enumerate(candidates):
            rows = fitting == number  # a row that none fits is held to the first
            assert_same_bits(found.scores[rows], kept["scores"][rows])
            assert_same_bits(found.leaves[rows], kept["leaves"][rows])
            expected = kept["predictions"][rows]
            np.testing.assert_allclose(found.predictions[rows], expected, rtol=1e-6)
