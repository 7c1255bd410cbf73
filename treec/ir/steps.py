"""Steps make new features from earlier ones.

A model's features are its input slots, then each step's outputs in order. Every feature is float32
or float64: slots take the caller's type, and a step keeps its input's type unless it says
otherwise. NaN is a missing value, and passes through unless a step says otherwise.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np

from treec.ir.arrays import Array, Flags, Floats, FloatType, Ints, Record
from treec.ir.floats import just_below
from treec.ir.guards import require, require_shape

KEY_FACTOR = 0x4906BA494954CB65  # the multiplier with which CatBoost combines hashes

Operation = Literal["add", "multiply", "divide"]
Calculation = Literal["add", "subtract", "multiply", "divide", "min", "max", "choose"]
FunctionName = Literal[
    "abs", "ceil", "floor", "rint", "sqrt", "exp", "expm1", "log", "log10", "log1p"
]


class BaseStep(Record, frozen=True, tag_field="step", tag=str.lower):
    """Unless a subclass says otherwise, output k is a function of `features[k]` alone."""

    features: Ints

    @property
    def width(self) -> int:
        """How many features it makes."""
        return len(self.features)

    def sources(self, output: int) -> list[int]:
        """The features that one output depends on."""
        return [int(self.features[output])]

    def check(self) -> None:
        """Refuse fields that do not fit each other."""


class JointStep(BaseStep, frozen=True):
    """A step whose every output depends on all of its features."""

    def sources(self, output: int) -> list[int]:
        return list(self.features.tolist())


class Cast(BaseStep, frozen=True):
    """Round each feature to a float type.

    Without `to`, the type is the common type of the features `like`. All the slots of a row have
    one type, so such a cast does nothing. For a table whose columns differ in type,
    `inputs.number_types` makes a copy of the model with `to` filled in.
    """

    to: FloatType | None
    like: tuple[int, ...] = ()
    widens_other_frames: bool = False  # whether it is float64 for a Polars or Arrow table


class Truncate(BaseStep, frozen=True):
    """Drop each feature's fraction, as libraries do to make a number a category code."""


class Arithmetic(BaseStep, frozen=True):
    """Apply one operation with a constant to each feature, rounding once to the feature's type.

    The constant is first rounded to that type too, unless `wide`: then the operation is in float64.
    """

    operation: Operation
    operands: Floats
    wide: bool = False

    def check(self) -> None:
        require_shape(self.operands, (self.width,), "operands")
        require(np.isfinite(self.operands), "a step's constant is not finite")
        require(self.operation == "add" or self.operands.all(), "a step scales by zero")


class Function(BaseStep, frozen=True):
    """Apply numpy's function of this name to each feature. Outside its domain it gives NaN."""

    name: FunctionName


class Impute(BaseStep, frozen=True):
    """Put a value, rounded to the feature's type, in place of NaN."""

    values: Floats

    def check(self) -> None:
        require_shape(self.values, (self.width,), "values")


class Replace(BaseStep, frozen=True):
    """Put a value (perhaps NaN), rounded to the feature's type, where `low <= x <= high`.

    This is a missing-value code, a band that counts as zero, an outlier rule or half of a clip.
    """

    lows: Floats
    highs: Floats
    values: Floats

    def check(self) -> None:
        for name in ("lows", "highs", "values"):
            require_shape(getattr(self, name), (self.width,), name)
        require(self.lows <= self.highs, "a step's range is empty")


class Lookup(BaseStep, frozen=True):
    """Map one feature through a table, to float64: ordinal encoding, or binning.

    The bucket is found as a tree's test finds it, by `cuts` and `match`. `values` has an entry
    for each of the `len(cuts) + 1` buckets, then one for NaN.
    """

    cuts: Floats
    values: Floats
    match: bool
    keep_type: bool = False  # round to the feature's own type, in place of float64
    # The table for a float32 feature, where the source computes something else in that type.
    float32_cuts: Floats | None = None
    float32_values: Floats | None = None

    @property
    def edges(self) -> Array:
        """The largest value in each range over which the result is constant, but for the last."""
        return np.union1d(self.cuts, just_below(self.cuts)) if self.match else self.cuts

    def for_type(self, dtype: np.dtype) -> "Lookup":
        """The step with just the table for a feature of this type."""
        if self.float32_cuts is None or self.float32_values is None or dtype != np.float32:
            return self
        table = (self.float32_cuts, self.float32_values)
        return Lookup(self.features, *table, self.match, self.keep_type)

    def check(self) -> None:
        require((self.float32_cuts is None) == (self.float32_values is None), "a table is cut off")
        if self.float32_cuts is not None:
            self.for_type(np.dtype(np.float32)).check()
        require(self.width == 1 and self.cuts.ndim == 1, "a lookup is misshapen")
        require_shape(self.values, (len(self.cuts) + 2,), "values")
        require(~np.isnan(self.cuts), "a lookup's key is NaN")
        require(self.cuts[1:] > self.cuts[:-1], "a lookup's keys are out of order")


class OneHot(BaseStep, frozen=True):
    """From one feature, `count` features: number j is 1 where x is j, else 0 (for NaN too)."""

    count: int

    @property
    def width(self) -> int:
        return self.count

    def sources(self, output: int) -> list[int]:
        return [int(self.features[0])]

    def check(self) -> None:
        require(len(self.features) == 1 and self.count > 0, "a one-hot step is misshapen")


class Affine(JointStep, frozen=True):
    """Each output is its offset plus each `weight * feature` in order, unfused, in float64."""

    weights: Floats  # outputs x features
    offsets: Floats

    @property
    def width(self) -> int:
        return self.offsets.size

    def check(self) -> None:
        require_shape(self.offsets, (self.width,), "offsets")
        require_shape(self.weights, (self.width, len(self.features)), "weights")


class Calculate(JointStep, frozen=True):
    """One float64 from two features. "min" and "max" pass over NaN, unless both are NaN.

    "choose" takes three features, as `b if a else c`, and gives NaN if a is NaN.
    """

    operation: Calculation
    keep_type: bool = False  # round to the first feature's type, in place of float64

    @property
    def width(self) -> int:
        return 1

    def check(self) -> None:
        require_shape(self.features, (3 if self.operation == "choose" else 2,), "features")


class HashLookup(JointStep, frozen=True):
    """Look a combination of texts and conditions up in a table: CatBoost's category statistics.

    The features are the high and low halves of each text's hash, then one for each condition,
    which is 1 where `x > threshold` and 0 elsewhere, and `missing` for NaN. From a key of 0, each
    hash (as a signed 32-bit number) and then each condition makes
    `key = KEY_FACTOR * (key + KEY_FACTOR * part)`, modulo 2 ** 64.

    `values` has a row of whole numbers for each key, and a last one for any other key and for
    halves that are not from 0 to 65535. The outputs are float32.
    """

    thresholds: Floats
    missing: Flags
    keys: Annotated[Array, np.int64]  # sorted, as signed numbers
    values: Annotated[Array, np.uint16]  # (keys + 1) x outputs

    @property
    def width(self) -> int:
        return int(self.values.shape[-1])

    @property
    def text_count(self) -> int:
        return (len(self.features) - len(self.thresholds)) // 2

    def inverse_weight(self, part: int) -> Array:
        """A key is a weighted sum of its parts, modulo 2 ** 64, and each weight is odd."""
        power = len(self.features) - self.text_count - part + 1
        return np.array([pow(KEY_FACTOR, -power, 1 << 64)], np.uint64).view(np.int64)

    def check(self) -> None:
        dimensions = (self.thresholds.ndim, self.keys.ndim, self.values.ndim)
        require(dimensions == (1, 1, 2) and self.text_count > 0, "a hash table is misshapen")
        require_shape(self.features, (2 * self.text_count + len(self.thresholds),), "features")
        require_shape(self.missing, self.thresholds.shape, "missing")
        require_shape(self.values, (len(self.keys) + 1, max(self.width, 1)), "values")
        require(~np.isnan(self.thresholds), "a threshold is NaN")
        require(self.keys[1:] > self.keys[:-1], "a hash table's keys are out of order")


class Feedback(JointStep, frozen=True):
    """Values of the output steps, as float64 features for the later trees of a stack or a chain.

    It has no `features`. The trees that its values depend on read no feature from this step on.
    """

    values: tuple[int, ...]
    names: tuple[str, ...]  # for people to read

    @property
    def width(self) -> int:
        return len(self.values)

    def check(self) -> None:
        require(
            not len(self.features) and len(self.names) == self.width > 0, "feedback is misshapen"
        )


# Each output of these is a function of one feature, so lowering folds it into the tests.
UnaryStep = Cast | Truncate | Arithmetic | Function | Impute | Replace | Lookup | OneHot
Step = UnaryStep | Affine | Calculate | HashLookup | Feedback
Origin = tuple[Step, int] | None  # the step and output that make a feature; None for a slot
UnaryChain = list[tuple[UnaryStep, int]]  # steps with their outputs, in the order that they apply


def rounds_by_type(step: Step) -> bool:
    """Whether it computes, so that a number may give another result in float32 than in float64."""
    if isinstance(step, Lookup):
        return step.float32_cuts is not None
    return (
        step.keep_type if isinstance(step, Calculate) else isinstance(step, Arithmetic | Function)
    )


def unary_chain(origins: Sequence[Origin], feature: int) -> tuple[int, UnaryChain]:
    """The nearest earlier feature that no unary step makes, and the steps from it to this one."""
    chain: UnaryChain = []
    while (origin := origins[feature]) and isinstance(origin[0], UnaryStep):
        chain.append((origin[0], origin[1]))
        [feature] = origin[0].sources(origin[1])
    return feature, chain[::-1]
