"""The columns that flow through a pipeline, as features of the IR."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal

import numpy as np

from treec.inputs.labels import as_label
from treec.ir import Label
from treec.reference.text import is_missing

# The dtype that scikit-learn holds a column in. "caller" is float32 or float64, as the rows are;
# "small" is a bool or short integer, which gives way to any float.
Precision = Literal["caller", "float32", "float64", "small"]


class Gap(Enum):
    """A kind of missing cell. scikit-learn's encoders and imputers tell None from NaN."""

    NAN = "NaN"
    NONE = "None"


Key = Label | Gap


@dataclass(frozen=True)
class TracedColumn:
    """A column between two steps: its feature, and how scikit-learn holds it there."""

    feature: int
    precision: Precision = "caller"
    has_row_type: bool = True  # whether the IR's feature has the type of the rows
    labels: tuple[Label, ...] = ()  # if the feature is a code of these
    swaps: tuple[tuple[Key, Key], ...] = ()  # imputed (old, new) labels, applied when it is read
    sparse_feature: int | None = None  # in a sparse matrix: the feature with NaN where absent
    like: frozenset[int] = frozenset()  # the features whose common type it has, for "caller"
    frame: Literal["user", "polars"] | None = None  # the frame that it is in, if not numpy's


Columns = Sequence[TracedColumn]


def as_key(cell: object) -> Key:
    if cell is None:
        return Gap.NONE
    return Gap.NAN if is_missing(cell) else as_label(cell)


def common_precision(columns: Iterable[TracedColumn]) -> Precision:
    """What numpy promotes the columns to, when they are put in one array."""
    present = {column.precision for column in columns}
    order: tuple[Precision, ...] = ("float64", "caller", "float32")
    return next((precision for precision in order if precision in present), "small")


def precision_of(dtype: np.typing.DTypeLike) -> Precision:
    if np.dtype(dtype) == np.float32:
        return "float32"
    return "small" if np.can_cast(dtype, np.float32) else "float64"


def are_numbers(labels: Iterable[Key]) -> bool:
    """Whether a float holds each label exactly, so that the column needs no codes."""
    return all(
        isinstance(label, Gap) or (not isinstance(label, str) and float(label) == label)
        for label in labels
    )
