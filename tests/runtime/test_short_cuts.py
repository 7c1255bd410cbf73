"""The quick ways from records, one-row frames and Arrow's text give the library's own answers."""

import functools
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treec
from treec.errors import DataError
from treec.inputs import RowEncoder
from treec.runtime.dictionary import MOST_TEXTS

LONG = "a label that is longer than the thirty-two bytes of a key"
LABELS = ["a", "b c", "twelve bytes", "thirteen byte", "é", f"{LONG} 1", f"{LONG} 2"]


@functools.cache
def fitted(library):
    """A regressor, its predictor and its table."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=300), "kind": rng.choice(LABELS, 300)})
    X = X.assign(count=rng.integers(0, 9, 300), grade=rng.integers(1, 4, 300) * 10)
    y = X["size"] + X["kind"].map(LABELS.index) + X["count"] % 3 + X["grade"] % 20
    if library == "lightgbm":
        X = X.mask(rng.random(X.shape) < [0.1, 0.1, 0, 0])
        X = X.astype({"kind": "category", "grade": "category"})
        model = pytest.importorskip(library).LGBMRegressor(
            n_estimators=9, min_data_per_group=5, verbose=-1
        )
    elif library == "catboost":
        model = pytest.importorskip(library).CatBoostRegressor(
            20, cat_features=["kind", "grade"], verbose=0, allow_writing_files=False, thread_count=1
        )
    else:
        X = X.astype({"size": np.float32})
        steps = (StandardScaler(), ["size"]), (OneHotEncoder(), ["kind", "grade"])
        prepare = make_column_transformer(*steps, remainder="passthrough")
        model = make_pipeline(prepare, GradientBoostingRegressor(n_estimators=9))
    return model.fit(X, y), treec.compile(model, threads=1), X


def as_records(X):
    return X.astype(object).where(X.notna(), None).to_dict("records")


@pytest.mark.filterwarnings("ignore:records and text files")
@pytest.mark.parametrize("library", ["lightgbm", "catboost", "sklearn"])
def test_records_and_single_rows_take_a_short_cut_to_the_same_answers(library, monkeypatch):
    model, fast, X = fitted(library)
    expected, records = model.predict(X[:60]).tolist(), as_records(X[:60])
    monkeypatch.setattr(RowEncoder, "encode", None)  # the general way
    assert fast.predict(records).tolist() == expected
    assert [fast.predict([record]).item() for record in records] == expected
    assert [fast.predict_one(dict(reversed(record.items()))) for record in records] == expected
    assert [fast.predict(X[row : row + 1]).item() for row in range(60)] == expected


@pytest.mark.filterwarnings("ignore:records and text files")
def test_an_unusual_cell_gets_its_note_or_error_every_time():
    _, fast, X = fitted("lightgbm")
    record = as_records(X.dropna())[0]
    for _ in range(2):
        with pytest.warns(treec.TreecWarning, match="not seen in 1 row"):
            fast.predict([record, record | {"kind": "new"}])
        with pytest.raises(DataError, match="must hold numbers"):
            fast.predict([record | {"size": "big"}])
    with warnings.catch_warnings(action="error"):
        lacking = {name: cell for name, cell in record.items() if name != "size"}
        assert fast.predict([record, lacking])[1] == fast.predict([record | {"size": None}])
        assert fast.predict([record | {"count": "3"}]) == fast.predict([record | {"count": 3}])

    _, fast, X = fitted("sklearn")
    for gap in None, np.nan:
        with pytest.raises(DataError, match="has a missing value"):
            fast.predict([as_records(X)[0] | {"count": gap}])


@pytest.mark.parametrize("library", ["lightgbm", "catboost"])
def test_text_in_polars_arrow_and_pandas_gets_the_librarys_answers(library):
    model, fast, X = fitted(library)
    plain = X.astype({"kind": "string[pyarrow]", "grade": int})
    for table in plain, pl.from_pandas(plain), pa.Table.from_pandas(plain):
        for rows in slice(0, 300), slice(13, 200), slice(7, 9):
            assert fast.predict(table[rows]).tolist() == model.predict(X[rows]).tolist()


@pytest.mark.parametrize("instructions", [None, "plain"])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_the_c_dictionary_encodes_any_text(kind, instructions):
    fast = treec.Predictor(fitted("lightgbm")[1].to_ir(), instructions=instructions)
    encode = fast.library(np.dtype(np.float64)).encode_texts
    rng = np.random.default_rng(0)
    texts = ["x" * length for length in range(70)] + ["x" * n + "\0" for n in range(70)]
    texts += ["x" * n + "y" + "x" * (69 - n) for n in range(70)] + [None]
    texts += [letter * length for letter in "\0ÿ語" for length in range(1, 40)]
    for cells in [texts[i] for i in rng.integers(0, len(texts), 3000)], [None] * 9, [""], []:
        for start in 0, 5:
            found = encode(pa.array(cells, kind)[start:])
            assert [found.values[index] for index in found.indices] == cells[start:]
            assert len(set(found.values)) == len(found.values)
    numbers = pa.array(map(str, range(MOST_TEXTS + 1)), kind)
    assert len(encode(numbers[1:]).values) == MOST_TEXTS + 1
    assert encode(numbers) is None


def test_the_view_of_a_null_text_is_not_followed():
    encode = fitted("lightgbm")[1].library(np.dtype(np.float64)).encode_texts
    views = np.array([[1, ord("a"), 0, 0], [20, 0, 2**30, 2**30]] * 50, np.int32)
    buffers = [pa.py_buffer(b"\x55" * 13), pa.py_buffer(views)]
    found = encode(pa.Array.from_buffers(pa.string_view(), 100, buffers))
    assert [found.values[index] for index in found.indices] == ["a", None] * 50


def test_records_of_samples_are_cut_into_windows():
    y = np.arange(40) % 2
    windows = np.random.default_rng(0).normal(size=(40, 8, 2)) * (1 + 3 * y[:, None, None])
    features = treec.WindowFeatures(channels=["ax", "ay"], step=8)
    pipeline = make_pipeline(features, DecisionTreeClassifier()).fit(windows, y)
    records = pd.DataFrame(windows.reshape(-1, 2), columns=["ax", "ay"]).to_dict("records")
    assert treec.compile(pipeline).predict(records).tolist() == pipeline.predict(windows).tolist()
