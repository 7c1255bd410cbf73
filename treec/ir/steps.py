"""Steps make new features from earlier ones.

A model's features are its input slots, then each step's outputs in order. Every feature is float32
or float64: slots take the caller's type, and a step keeps its input's type unless it says
otherwise. NaN is a missing value, and passes through unless a step says otherwise.
"""

from typing import Literal

import numpy as np

from treec.ir.arrays import Array, FloatType, Record, demand, demand_shape


class BaseStep(Record, frozen=True, tag_field="step", tag=str.lower):
    features: Array  # what it reads

    def __post_init__(self) -> None:
        self._coerce(np.int32, "features")

    @property
    def width(self) -> int:
        """How many features it makes."""
        return len(self.features)

    def sources(self, output: int) -> list[int]:
        """The features that one output depends on."""
        return [int(self.features[output])]

    def check(self) -> None:
        """Refuse fields that do not fit each other."""


class Cast(BaseStep, frozen=True):
    """Round each feature to a float type."""

    to: FloatType


class Truncate(BaseStep, frozen=True):
    """Drop each feature's fraction, as libraries do to make a number a category code."""


class Arithmetic(BaseStep, frozen=True):
    """Apply one operation with a constant to each feature, rounding once to the feature's type.

    The constant is first rounded to that type too, unless `wide`: then the operation is in float64.
    """

    operation: Literal["add", "multiply", "divide"]
    operands: Array
    wide: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce(np.float64, "operands")

    def check(self) -> None:
        demand_shape(self.operands, (self.width,), "operands")
        demand(np.isfinite(self.operands), "a step's constant is not finite")
        demand(self.operation == "add" or self.operands.all(), "a step scales by zero")


class Impute(BaseStep, frozen=True):
    """Put a value, rounded to the feature's type, in place of NaN."""

    values: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce(np.float64, "values")

    def check(self) -> None:
        demand_shape(self.values, (self.width,), "values")


class Replace(BaseStep, frozen=True):
    """Put a value (perhaps NaN), rounded to the feature's type, where `low <= x <= high`.

    This is a missing-value code, a band that counts as zero, an outlier rule or half of a clip.
    """

    lows: Array
    highs: Array
    values: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce(np.float64, "lows", "highs", "values")

    def check(self) -> None:
        for name in ("lows", "highs", "values"):
            demand_shape(getattr(self, name), (self.width,), name)
        demand(self.lows <= self.highs, "a step's range is empty")


class Lookup(BaseStep, frozen=True):
    """Map one feature through a table, to float64: ordinal encoding, or binning.

    The bucket is found as a tree's test finds it, by `cuts` and `match`. `values` has an entry
    for each of the `len(cuts) + 1` buckets, then one for NaN.
    """

    cuts: Array
    values: Array
    match: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce(np.float64, "cuts", "values")

    def check(self) -> None:
        demand(self.width == 1 and self.cuts.ndim == 1, "a lookup is misshapen")
        demand_shape(self.values, (len(self.cuts) + 2,), "values")
        demand(~np.isnan(self.cuts), "a lookup's key is NaN")
        demand(self.cuts[1:] > self.cuts[:-1], "a lookup's keys are out of order")


class OneHot(BaseStep, frozen=True):
    """From one feature, `count` features: number j is 1 where x is j, else 0 (for NaN too)."""

    count: int

    @property
    def width(self) -> int:
        return self.count

    def sources(self, output: int) -> list[int]:
        return [int(self.features[0])]

    def check(self) -> None:
        demand(len(self.features) == 1 and self.count > 0, "a one-hot step is misshapen")


class Affine(BaseStep, frozen=True):
    """Each output is its offset plus each `weight * feature` in order, unfused, in float64."""

    weights: Array  # outputs x features
    offsets: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce(np.float64, "weights", "offsets")

    @property
    def width(self) -> int:
        return self.offsets.size

    def sources(self, output: int) -> list[int]:
        return list(self.features.tolist())

    def check(self) -> None:
        demand_shape(self.offsets, (self.width,), "offsets")
        demand_shape(self.weights, (self.width, len(self.features)), "weights")


# Each output of these is a function of one feature, so lowering folds it into the tests.
UnaryStep = Cast | Truncate | Arithmetic | Impute | Replace | Lookup | OneHot
Step = UnaryStep | Affine
