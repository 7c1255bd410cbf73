"""What tests share: real data, third-party models and system tools, each skipped if absent."""

import functools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"


def shared(relative):
    """A file or folder in ../shared, or its gzipped form."""
    for path in (SHARED / relative, SHARED / f"{relative}.gz"):
        if path.exists():
            return path
    pytest.skip(f"../shared/{relative} is absent")


def read_csv(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


@functools.cache
def _dataset(name):
    return read_csv(shared(f"data/{name}.csv"))


def dataset(name, rows=None):
    """The features and target of a table in ../shared/data, or of a seeded sample of it."""
    table = _dataset(name)
    if rows and rows < len(table):
        table = table.sample(rows, random_state=0).reset_index(drop=True)
    return table.iloc[:, :-1].copy(), table.iloc[:, -1].copy()


def tool(name):
    """The path of a program from a system package."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(
        np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0)
    )
