"""The columns that flow through a pipeline, as features of the IR.

A fitted pipeline does not say what its raw columns hold. Each stays undecided until a step reads it
as numbers, labels or text. Features have provisional numbers until `Builder.finish`, since a text
column takes several slots.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from msgspec import structs

from treec.errors import UnsupportedError
from treec.importers.common import replacing
from treec.ir import Array, Input, Label, StepList, Tree
from treec.ir.steps import Cast, Impute, Lookup, Step
from treec.ir.text import TextEncoder

# The dtype that scikit-learn holds a column in. "caller" is float32 or float64, as the rows are;
# "small" is a bool or short integer, which gives way to any float.
Precision = Literal["caller", "float32", "float64", "small"]
Key = Label | None  # None is a missing value


@dataclass(frozen=True)
class Column:
    feature: int
    precision: Precision = "caller"
    follows_caller: bool = True  # whether the IR's feature has the type of the rows
    labels: tuple[Label, ...] = ()  # if the feature is a code of these
    swaps: tuple[tuple[Key, Label], ...] = ()  # imputations that wait for the column's reader
    stored: int | None = None  # in a sparse matrix: the same feature, but NaN where it is absent


def common_precision(columns: Iterable[Column]) -> Precision:
    """What numpy promotes the columns to, when they are put in one array."""
    present = {column.precision for column in columns}
    order: tuple[Precision, ...] = ("float64", "caller", "float32")
    return next((precision for precision in order if precision in present), "small")


def number_type(dtype: Any) -> np.dtype:
    """The numpy type in which scikit-learn gets a frame's column of numbers."""
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(np.float64)


def precision_of(dtype: np.typing.DTypeLike) -> Precision:
    if np.dtype(dtype) == np.float32:
        return "float32"
    return "small" if np.can_cast(dtype, np.float32) else "float64"


def are_numbers(labels: Iterable[Key]) -> bool:
    return all(
        label is None or (not isinstance(label, str) and float(label) == label) for label in labels
    )


class Builder:
    """Collects a pipeline's inputs and steps."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.steps = StepList(len(names))
        self.reads_numbers = False  # whether any step computes with a raw number
        self.reads_groups = False  # whether one computes in the type of only some of the columns
        self._inputs: dict[int, Input] = {}
        self._text_slots: dict[int, range] = {}

    def raw_columns(self, dtypes: Mapping[str, Any] | None) -> list[Column]:
        """Without `dtypes`, all have the type of the rows."""
        if dtypes is None:
            return [Column(place) for place in range(len(self.names))]
        precisions = [precision_of(number_type(dtypes.get(name))) for name in self.names]
        return [Column(place, precision, False) for place, precision in enumerate(precisions)]

    def is_raw(self, column: Column) -> bool:
        return column.feature < len(self.names)

    def is_undecided(self, column: Column) -> bool:
        return self.is_raw(column) and column.feature not in self._inputs

    def declare(self, column: Column, description: Input) -> None:
        """Say what a raw column holds."""
        self._inputs[column.feature] = structs.replace(description, name=self.names[column.feature])

    def text(self, column: Column, encoder: TextEncoder) -> list[Column]:
        if not self.is_undecided(column) or column.swaps:
            raise UnsupportedError(
                "a text encoder must be the only step that reads its column; "
                "hand the column to it untouched"
            )
        self.declare(column, Input("", "text", encoder=encoder))
        first = self.steps.feature_count
        self.steps.feature_count += len(encoder.slot_names)
        self._text_slots[column.feature] = range(first, self.steps.feature_count)
        return [Column(feature) for feature in self._text_slots[column.feature]]

    def codes(self, column: Column, description: Input) -> Column:
        """The column as codes of the description's categories."""
        labels = description.categories
        if self.is_undecided(column) and not column.swaps:
            self.declare(column, description)
        if self._labels(column) != labels or column.swaps:
            table = {label: float(code) for code, label in enumerate(labels)}
            column = Column(self.lookup(column, table, len(labels), np.nan), "float64", False)
        return replace(column, labels=labels)

    def number(self, column: Column) -> Column:
        """The column as a plain numeric feature."""
        if self.is_undecided(column):
            self.declare(column, Input(""))
        if labels := self._labels(column):
            self._demand_numbers(column, labels)
            feature = self.lookup(column, {label: float(label) for label in labels}, np.nan, np.nan)
            return Column(feature, "float64", False)
        self._demand_numbers(column, [key for swap in column.swaps for key in swap])
        swaps, column = column.swaps, replace(column, swaps=())
        for old, new in swaps:
            [column] = self.apply([column], lambda features: Cast(features, "float64"))
            [column] = self.apply([column], imputing(old, np.array([new], float)))
        return replace(column, follows_caller=False) if swaps else column

    def operands(self, columns: Sequence[Column]) -> list[Column]:
        """The columns as the float array that scikit-learn makes of them."""
        numbers = [self.number(column) for column in columns]
        self.reads_numbers = True
        precision = common_precision(numbers)
        if precision == "caller":
            self.reads_groups |= len(numbers) != len(self.names)
            if not all(column.follows_caller for column in numbers):
                raise UnsupportedError(
                    "an encoder's narrow dtype is mixed with raw columns; leave its dtype as it is"
                )
            return [replace(column, precision="caller") for column in numbers]
        to: Literal["float32", "float64"] = "float32" if precision == "float32" else "float64"
        cast = self.apply(numbers, lambda features: Cast(features, to))
        return [replace(column, precision=to, follows_caller=False) for column in cast]

    def apply(self, columns: Sequence[Column], make: Callable[[Array], Step]) -> list[Column]:
        """The columns after a step that maps each one to another."""
        made = self.steps.add(make(np.array([column.feature for column in columns]))).tolist()
        stored = [column.stored for column in columns]
        if None not in stored:
            stored = self.steps.add(make(np.array(stored))).tolist()
        return [
            replace(c, feature=f, stored=s) for c, f, s in zip(columns, made, stored, strict=True)
        ]

    def lookup(
        self,
        column: Column,
        table: Mapping[Label, float],
        unseen: float,
        missing: float,
        keep_type: bool = False,
    ) -> int:
        """The feature that maps a column's labels, or its exact numbers, through a table."""
        known: dict[Key, float] = {None: missing}
        known.update(table.items())
        for old, new in reversed(column.swaps):
            known[old] = known.get(new, unseen)
        missing = known.pop(None)
        by_feature = self._by_feature(column, {k: v for k, v in known.items() if k is not None})
        cuts = sorted(by_feature)
        values = [*(by_feature[cut] for cut in cuts), unseen, missing]
        step = Lookup(np.array([column.feature]), np.array(cuts), np.array(values), True, keep_type)
        return int(self.steps.add(step)[0])

    def finish(
        self, trees: Sequence[Tree], keep_unread: bool
    ) -> tuple[tuple[Input, ...], tuple[Step, ...], tuple[Tree, ...]]:
        """The inputs, steps and trees, with their final feature numbers."""
        read = {int(feature) for step in self.steps.steps for feature in step.features}
        places = [
            p for p in range(len(self.names)) if keep_unread or p in self._inputs or p in read
        ]
        slots = [slot for place in places for slot in self._text_slots.get(place, [place])]
        made = np.setdiff1d(np.arange(len(self.names), self.steps.feature_count), slots)
        final = np.full(self.steps.feature_count, -1)
        final[[*slots, *made]] = np.arange(len(slots) + len(made))
        return (
            tuple(self._inputs.get(place) or Input(self.names[place]) for place in places),
            tuple(renumber_step(step, final) for step in self.steps.steps),
            tuple(renumber_tree(tree, final) for tree in trees),
        )

    def _by_feature(self, column: Column, table: dict[Label, float]) -> dict[float, float]:
        """The table, keyed by what the column's feature holds for each label."""
        if table and self.is_undecided(column):
            self.declare(column, Input("", "nominal", () if are_numbers(table) else tuple(table)))
        labels = self._labels(column)
        if not labels:
            self._demand_numbers(column, table)
            self.reads_numbers |= bool(table)
            return {float(label): value for label, value in table.items()}
        if not column.labels:  # a label that only this reader knows is unseen to earlier ones
            labels = tuple(dict.fromkeys([*labels, *table]))
            self.declare(column, structs.replace(self._inputs[column.feature], categories=labels))
        return {code: table[label] for code, label in enumerate(labels) if label in table}

    def _labels(self, column: Column) -> tuple[Label, ...]:
        declared = self._inputs.get(column.feature)
        if declared and declared.encoder:
            raise self._two_readings(column)
        return column.labels or (declared.categories if declared else ())

    def _demand_numbers(self, column: Column, labels: Iterable[Key]) -> None:
        if not are_numbers(labels):
            raise self._two_readings(column)

    def _two_readings(self, column: Column) -> UnsupportedError:
        which = repr(self.names[column.feature]) if self.is_raw(column) else "one of its columns"
        return UnsupportedError(
            f"the pipeline reads {which} both as text and in another way; "
            "give each reading its own column"
        )


def imputing(missing: Key, fills: Array) -> Callable[[Array], Step]:
    """A maker of the step that fills in for NaN, or for the number that stands for it."""
    if missing is None:
        return lambda features: Impute(features, fills)
    code = replacing(float(missing), float(missing), 0.0)
    return lambda features: structs.replace(code(features), values=fills)


def renumber_step(step: Step, numbers: Array) -> Step:
    return structs.replace(step, features=numbers[step.features].astype(np.int32))


def renumber_tree(tree: Tree, numbers: Array) -> Tree:
    linear = tree.linear and structs.replace(
        tree.linear, feature=numbers[tree.linear.feature].astype(np.int32)
    )
    return structs.replace(tree, feature=numbers[tree.feature].astype(np.int32), linear=linear)
