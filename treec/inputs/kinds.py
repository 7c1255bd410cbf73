"""The one rule for what kind of column a frame holds, when a model is fitted on it."""

from typing import Literal

import pandas as pd

Kind = Literal["number", "ordinal", "nominal"]

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def column_kind(series: pd.Series) -> Kind:
    """Numbers are a quantity, an ordered Categorical is ordinal, and anything else is nominal."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return "ordinal" if series.dtype.ordered else "nominal"
    return "number" if holds_numbers(series) else "nominal"


def holds_numbers(cells: pd.Series | pd.Index) -> bool:
    """Whatever their dtype. True and False are not numbers."""
    return pd.api.types.infer_dtype(cells) in _NUMBERS
