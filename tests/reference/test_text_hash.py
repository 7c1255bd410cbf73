import json

import numpy as np
import pytest

from treec.reference.text_hash import hash_slots, join_halves, text_hash, text_with_hash

TEXTS = ["".join(np.random.default_rng(n).choice(list("ab é1"), n)) for n in range(200)]


def test_every_length_hashes_as_in_catboost(tmp_path):
    catboost = pytest.importorskip("catboost")
    pool = catboost.Pool([[text] for text in TEXTS], np.arange(len(TEXTS)), cat_features=[0])
    library_model = catboost.CatBoostRegressor(
        1, verbose=0, thread_count=1, allow_writing_files=False
    )
    library_model.fit(pool).save_model(tmp_path / "model.json", "json", pool=pool)
    names = json.loads((tmp_path / "model.json").read_bytes())["features_info"]["cat_features_hash"]
    assert {n["value"]: n["hash"] for n in names} == {t: text_hash(t.encode()) for t in TEXTS}


def test_slots_hold_the_halves():
    slots = hash_slots(["some", "A", "some"])
    assert join_halves(*slots.T).tolist() == [-1517163656, 1343633897, -1517163656]
    assert hash_slots([]).shape == (0, 2)


@pytest.mark.parametrize("wanted", [0, 1, -1, 2**31, 1343633897])
def test_every_hash_has_a_printable_text(wanted):
    text = text_with_hash(wanted)
    assert text_hash(text) == wanted % 2**32
    assert text.decode("ascii").isprintable()
