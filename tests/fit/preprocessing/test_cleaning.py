from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from treec import TreecError
from treec.fit.preprocessing.cleaning import TableCleaner


def test_gaps_take_the_training_mean_or_mode_and_mostly_missing_columns_go():
    frame = pd.DataFrame(
        {"n": [1, 2, 6, None], "c": ["b", "b", "a", None], "sparse": [1, None, None, None]}
    )
    cleaner = TableCleaner().fit(frame)
    new = pd.DataFrame({"n": [np.nan, 9], "c": ["never seen", "a"], "sparse": [1, 2]})
    assert cleaner.transform(new).to_dict("list") == {"n": [3, 9], "c": ["b", "a"]}


def test_outliers_and_rare_categories_count_as_missing_and_stay_out_of_the_mean():
    frame = pd.DataFrame(
        {
            "n": [1.0, 3.0] * 10 + [500],
            "flag": [0] * 20 + [1],
            "c": ["a"] * 12 + ["b"] * 8 + ["typo"],
            "code": pd.Categorical([7] * 8 + [3] * 12 + [99], [99, 7, 3], ordered=True),
        }
    )
    cleaned = TableCleaner(outliers=3, rare=0.1).fit_transform(frame)
    assert cleaned.iloc[-1].tolist() == [2, 1, "a", 3]
    assert cleaned.code.dtype == frame.code.dtype
    left_missing = TableCleaner(outliers=3, rare=0.1, impute=False).fit_transform(frame)
    assert left_missing.iloc[-1].isna().tolist() == [True, False, True, True]


def test_bins_are_of_equal_size_unless_their_tops_are_given():
    frame = pd.DataFrame({"n": np.arange(8.0), "years": [0, 0, 1, 10, 11, 20, 21, 60], "few": 0.5})
    binned = TableCleaner(bins=4, cuts={"years": [0, 10, 20]}).fit_transform(frame)
    assert binned.n.tolist() == binned.years.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert (binned.few == 0.5).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_missing": 0}, "every column is mostly missing"),
        ({"cuts": {"c": [1]}}, "holds categories"),
        ({"cuts": {"agee": [1]}}, "did you mean 'age'"),
        ({"bins": 1}, "at least 2 bins"),
    ],
)
def test_what_cannot_be_cleaned_says_why(options, cause):
    with pytest.raises(TreecError, match=cause):
        TableCleaner(**options).fit(pd.DataFrame({"age": [1, 2, None], "c": ["a", None, "b"]}))


@pytest.mark.parametrize("cells", [[1.0, None, 5.0], [1, pd.NA, 5], [Decimal(1), None, Decimal(5)]])
def test_numbers_held_as_objects_are_cleaned_as_numbers(cells):
    cleaner = TableCleaner().fit(pd.DataFrame({"x": cells}, dtype=object))
    assert cleaner.transform(pd.DataFrame({"x": [2, pd.NA]})).x.tolist() == [2, 3]


def test_an_arrow_dictionary_is_cleaned_as_categories():
    cells = pa.array(["a", None, "b", "b"]).dictionary_encode()
    frame = pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(cells)})
    assert TableCleaner().fit_transform(frame).x.tolist() == ["a", "b", "b", "b"]
