import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from msgspec.structs import replace
from scipy import sparse

from tests.support import ROOT, assert_same_bits
from tests.support.tables import small_model
from treec.errors import DataError
from treec.inputs import RowEncoder, encode
from treec.inputs.tables import as_table, one_row
from treec.ir import Input
from treec.ir.conventions import LIGHTGBM, XGBOOST
from treec.ir.text import TextHash

NAN = np.nan
MODEL = small_model()
NUMBERS = replace(MODEL, inputs=(Input("a"), Input("b")))


def with_inputs(*inputs, **fields):
    return replace(MODEL, inputs=inputs, **fields)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_a_float_array_is_not_copied(dtype, order):
    X = np.ones((3, 2), dtype, order)
    assert encode(MODEL, X) is X


def test_a_frames_columns_are_not_copied():
    frame = pd.DataFrame({"b": [1.0, 2.0], "a": [3.0, 4.0]})
    assert np.shares_memory(
        RowEncoder(NUMBERS).encode(as_table(frame)).slots[0], frame["a"].to_numpy()
    )


def test_arrays_need_no_pandas():
    script = "import sys, treec.inputs.rows; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_labels_become_codes(dtype, copies):
    wards = pd.Series(["east", "north", None, "west", "North"] * copies, dtype=dtype)
    frame = pd.DataFrame({"id": 0, " WARD ": wards, "Age": 40})
    expected = [[40, code] for code in [2, 0, NAN, 3, 3] * copies]
    assert_same_bits(encode(MODEL, frame), np.array(expected))


@pytest.mark.parametrize(
    ("labels", "cells", "codes"),
    [
        ((1, 2), [2.0, "1", "2.0", True, "one", pd.NA], [1, 0, 1, 0, 2, NAN]),
        (("1", "01", "2.5"), [1, 1.0, "01", 2.5, "1.0"], [0, 0, 1, 2, 3]),
        ((False, True), [True, np.False_, "true", "False", 1], [1, 0, 1, 0, 1]),
        (("false", "true"), [True, False], [1, 0]),
        (("(0, 5]", "NA"), [pd.Interval(0, 5), "NA", b"NA"], [0, 1, 1]),
    ],
)
def test_a_label_matches_however_it_is_typed(labels, cells, codes):
    model = with_inputs(Input("x", "nominal", labels))
    assert_same_bits(encode(model, [[cell] for cell in cells])[:, 0], np.array(codes, float))


def test_numeric_arrays_hold_codes_and_others_labels():
    model = with_inputs(Input("x", "nominal", (10, 0)))
    assert encode(model, np.array([[0]])).item() == 0
    assert encode(model, np.array([[0]], object)).item() == 1
    assert encode(MODEL, np.array([["7.5", "south"]])).tolist() == [[7.5, 1]]


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        (("float32", "float32"), "float32"),
        (("float32", "int16"), "float32"),
        (("float32", "bool"), "float32"),
        (("Float32", "float32"), "float64"),
        (("float32", "int64"), "float64"),
        (("float32", "float64"), "float64"),
        (("int8", "Int64"), "float64"),
    ],
)
def test_a_frame_is_promoted_as_numpy_does(types, expected):
    frame = pd.DataFrame({"a": [1], "b": [1]}).astype(dict(zip("ab", types, strict=True)))
    assert_same_bits(encode(NUMBERS, frame), np.ones((1, 2), expected))


def test_integer_arrays_follow_the_source():
    model = replace(NUMBERS, integers_as="float32")
    assert_same_bits(encode(model, np.array([[2**24 + 1, 0]])), np.float32([[2**24, 0]]))


def test_an_exact_name_wins():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=["A", "a", "my col", "a "])
    model = with_inputs(Input("a"), Input("my_col"), Input("A"))
    assert encode(model, frame).tolist() == [[2, 3, 1]]


def test_a_model_without_names_takes_positions():
    model = replace(NUMBERS, named_inputs=False)
    assert encode(model, pd.DataFrame({"b": [1], "a": [2]})).tolist() == [[1, 2]]
    assert encode(NUMBERS, pd.DataFrame([[1, 2]])).tolist() == [[1, 2]]


def test_a_categorical_gives_codes_only_to_a_booster_without_labels():
    frame = pd.DataFrame({"x": pd.Categorical([30, None, 10])})
    model = with_inputs(Input("x", "nominal"))
    assert_same_bits(encode(model, frame)[:, 0], [30, NAN, 10])
    assert_same_bits(encode(replace(model, conventions=XGBOOST), frame)[:, 0], [1, NAN, 0])


def test_numbers_in_place_of_words_are_a_boosters_codes():
    frame = pd.DataFrame({"age": 1, "ward": [2, 0.5, -1, 99, NAN]})
    booster = replace(MODEL, conventions=LIGHTGBM)
    assert_same_bits(encode(booster, frame)[:, 1], [2, 0, 3, 3, NAN])
    with pytest.raises(DataError, match="'ward' holds numbers, but the model's categories are"):
        encode(MODEL, frame)
    assert np.isnan(encode(MODEL, frame[4:])[0, 1])


def test_an_arrow_table():
    assert encode(MODEL, pa.table({"ward": ["east"], "age": [3]})).tolist() == [[3, 2]]


def test_one_row_in_each_form():
    encoder = pickle.loads(pickle.dumps(RowEncoder(MODEL)))
    named = {"ward": "south", "age": 3}
    for row in ([3, "south"], named, pd.Series(named), np.array([3.0, 1.0])):
        assert encoder.rows(one_row(row)).tolist() == [[3, 1]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"agee": [1], "ward": ["x"]}), "no column 'age'; did you mean 'agee'"),
        (pd.DataFrame({"AGE": [1], "Age": [1], "ward": ["x"]}), "cannot tell how 'AGE', 'Age'"),
        (pd.DataFrame({"age": ["old"], "ward": ["x"]}), "'age' must hold numbers, but has 'old'"),
        (pd.DataFrame({"age": pd.to_datetime(["2020"]), "ward": ["x"]}), "'age' holds datetime"),
        (np.zeros((1, 3)), "takes 2 columns by position, but got 3"),
        (np.zeros(2), r"pass one row as \[row\]"),
        ([[1, "x"], [2]], "equally long rows"),
        (sparse.csr_matrix((1, 2)), "sparse matrices are not supported"),
    ],
)
def test_bad_input_is_named(X, message):
    with pytest.raises(DataError, match=message):
        encode(MODEL, X)


@pytest.mark.parametrize("dtype", ["category", "string", "Int64", "float32"])
def test_a_long_column_of_text_is_encoded_as_its_cells_are(dtype):
    model = with_inputs(Input("x", "nominal", encoder=TextHash()))
    frame = pd.DataFrame({"x": pd.array([7, None, 12] * 30, "Int64")}).astype(dtype)
    assert_same_bits(encode(model, frame), encode(model, [["7"], [""], ["12"]] * 30))
