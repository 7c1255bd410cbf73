"""The C that reads Python's own objects: what it takes and leaves, and that it leaks nothing."""

import gc
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import treec
from treec.errors import DataError
from treec.inputs import RowEncoder
from treec.inputs.cells import LabelInput
from treec.runtime import builtins

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
FRAME = pd.DataFrame({"size": X[:, 0], "kind": RNG.choice(["a", "b", "c"], 200)})


@pytest.fixture(scope="module")
def booster():
    return GradientBoostingClassifier(n_estimators=9).fit(X, np.where(X.sum(1) > 0, "up", "down"))


@pytest.fixture(scope="module")
def pipeline():
    prepare = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(prepare, GradientBoostingRegressor(n_estimators=9))
    return model.fit(FRAME, FRAME["size"] + (FRAME["kind"] == "b"))


def misaligned(rows):
    return np.frombuffer(b"." + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


LAYOUTS = {
    "rows": lambda rows: rows,
    "columns": np.asfortranarray,
    "backwards": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "gaps": lambda rows: rows.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "unpickled": lambda rows: pickle.loads(pickle.dumps(rows)),
    "swapped": lambda rows: rows.astype(rows.dtype.newbyteorder()),
    "misaligned": misaligned,
}


@pytest.mark.parametrize("backend", ["batch", "branches"])
def test_an_array_in_any_layout_gets_the_librarys_answers(booster, backend):
    fast = treec.compile(booster, backend, strict=False)
    for name, lay_out in LAYOUTS.items():
        for count in 1, 2, 9, 200:
            rows = lay_out(X[:count].astype(np.float32))
            assert fast.predict(rows).tolist() == booster.predict(rows).tolist(), name
            assert fast.predict_raw(rows).tolist() == booster.decision_function(rows).tolist(), name
            assert fast.predict_one(rows[-1]) == booster.predict(rows)[-1], name
    assert fast.predict_proba(np.empty((0, 3), np.float32)).shape == (0, 2)
    for shape in (), (3,), (2, 4), (1, 1, 3):
        with pytest.raises(DataError):
            fast.predict(np.zeros(shape, np.float32))


def test_a_small_array_is_answered_without_python(booster, monkeypatch):
    fast, rows = treec.compile(booster), X[:5].astype(np.float32)
    monkeypatch.setattr(RowEncoder, "table", None)  # the general way
    for given in rows, LAYOUTS["unpickled"](rows), LAYOUTS["columns"](rows):
        assert fast.predict(given).tolist() == booster.predict(rows).tolist()
    assert fast.predict_one(rows[0]) == booster.predict(rows)[0]
    assert fast.predict(rows.tolist()).tolist() == booster.predict(rows).tolist()
    assert fast.predict_one(rows[0].tolist()) == booster.predict(rows)[0]


def test_a_missing_value_that_the_library_refuses_is_refused_in_a_small_array(booster):
    fast, rows = treec.compile(booster), np.array([[0, 0, 0], [0, np.nan, 0]], np.float32)
    for given in rows, rows.tolist(), np.asfortranarray(rows):
        with pytest.raises(DataError, match="has a missing value"):
            fast.predict(given)
    with pytest.raises(DataError, match="has a missing value"):
        fast.predict_one(rows[1])


@pytest.mark.parametrize("cell", [3, True, -1, -1.0, np.int64(2), np.float32(0.5), 2**70, "0.5"])
def test_any_number_in_a_record_gets_the_librarys_answer(pipeline, cell):
    expected = pipeline.predict(pd.DataFrame({"size": [float(cell)], "kind": ["b"]}))
    assert treec.compile(pipeline).predict([{"size": cell, "kind": "b"}]) == expected


def test_a_record_with_other_keys_is_not_read_as_the_last_one_was(pipeline):
    fast = treec.compile(pipeline)
    expected = pipeline.predict(FRAME[:1]).item()
    size, kind = FRAME.iloc[0]
    assert fast.predict_one({"size": size, "kind": kind, "id": 1}) == expected
    assert fast.predict_one({"kind": kind, "size": size, "note": []}) == expected
    assert fast.predict_one([size, kind]) == fast.predict_one((size, kind)) == expected
    for record in {"size": size, "sort": kind, "id": 1}, {"size": 10**400, "kind": kind}, [size]:
        with pytest.raises(DataError):
            fast.predict_one(record)


def test_an_interrupt_while_a_label_is_read_gets_through(pipeline, monkeypatch):
    interrupts = [KeyboardInterrupt]
    read = LabelInput.read

    def interrupted_once(*arguments):
        if interrupts:
            raise interrupts.pop()
        return read(*arguments)

    monkeypatch.setattr(LabelInput, "read", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        treec.compile(pipeline).predict([{"size": 1.0, "kind": "a"}])


def test_calls_keep_no_reference_and_no_memory(pipeline):
    fast, size, kind = treec.compile(pipeline), float("1.5"), "".join(["b"] * 1)
    good, odd = {"size": size, "kind": kind}, {"size": np.float32(1), "kind": kind}
    watched = size, good, odd, np.dtype(np.float64)

    def call_often():
        for _ in range(300):
            fast.predict([good, good]), fast.predict_one(good), fast.predict([good, odd])
        gc.collect()
        return list(map(sys.getrefcount, watched)), sys.getallocatedblocks(), sys.getrefcount(None)

    call_often()
    before, after = call_often(), call_often()
    assert before[0] == after[0]
    assert abs(after[1] - before[1]) < 100 and abs(after[2] - before[2]) < 100


def test_the_first_frame_of_one_row_is_not_kept(pipeline):
    fast, frame = treec.compile(pipeline), FRAME[:1]
    alive = weakref.ref(frame)
    fast.predict(frame)
    del frame
    gc.collect()
    assert alive() is None


def test_threads_with_different_rows_get_their_own_answers(pipeline):
    fast, expected = treec.compile(pipeline), pipeline.predict(FRAME).tolist()
    forms = FRAME.to_dict("records"), FRAME.to_numpy().tolist()

    def agrees(count):
        rows = forms[count % 2][:count]
        return all(fast.predict(rows).tolist() == expected[:count] for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(1, 200)))


def test_another_abi_of_numpy_takes_the_general_way(pipeline, monkeypatch):
    monkeypatch.setattr(builtins, "_NUMPY_ABI", 0)
    fast, records = treec.compile(pipeline), FRAME[:3].to_dict("records")
    assert fast.library(np.dtype(np.float64)).builtins is builtins.NO_BUILTINS
    assert fast.predict(records).tolist() == pipeline.predict(FRAME[:3]).tolist()
    assert fast.predict_one(records[0]) == pipeline.predict(FRAME[:1])


def test_a_list_of_large_integers_is_rounded_as_its_library_rounds_it():
    numbers = np.arange(2**24 - 20, 2**24 + 20)[:, None]
    model = pytest.importorskip("lightgbm").LGBMRegressor(
        n_estimators=3, num_leaves=40, min_child_samples=1, min_data_in_bin=1, verbose=-1
    )
    fast = treec.compile(model.fit(numbers.astype(np.float64), np.arange(40)))
    for rows in numbers.tolist(), [*numbers.tolist(), [0.5]]:
        assert fast.predict(rows).tolist() == model.predict(np.array(rows)).tolist()
