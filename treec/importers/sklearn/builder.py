"""Collecting the inputs and steps of a pipeline.

A fitted pipeline does not say what its raw columns hold. Each stays undecided until a step reads it
as numbers, labels or text. Features have provisional numbers until `StepBuilder.finish`, since a
text column takes several slots.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import msgpack, structs

from treec.errors import UnsupportedError
from treec.importers.common import replacing
from treec.importers.sklearn.columns import (
    Columns,
    Gap,
    Key,
    Precision,
    TracedColumn,
    are_numbers,
    common_precision,
)
from treec.importers.sklearn.hashed_text import after_imputing, hash_tables, knows_no_others
from treec.importers.sklearn.refusals import Guard, with_refusals
from treec.importers.tabulation import Curve, with_curves_tabulated
from treec.ir import Array, FloatType, Input, Label, Model, StepList, Tree
from treec.ir.build import renumber_step, renumber_tree
from treec.ir.model import GAP_LABELS
from treec.ir.steps import Cast, Impute, Lookup, Step
from treec.ir.text import TextEncoder, TextHash

Table = Mapping[Key, float]


class _Text(NamedTuple):
    """A reading of a raw column as text."""

    column: TracedColumn
    encoder: TextEncoder
    slots: range
    position: int  # how many steps came before it


class StepBuilder:
    """Collects a pipeline's inputs and steps."""

    def __init__(self, names: Sequence[str], none_columns: Collection[int] = ()) -> None:
        """`none_columns` are the raw columns whose gaps were None in training, and not NaN."""
        self.names = names
        self.steps = StepList(len(names))
        self.computes_with_numbers = False  # whether any step computes with a raw number
        self.none_columns = set(none_columns)  # grows as encoders reveal more of them
        self._gaps = dict.fromkeys(none_columns, Gap.NONE)
        self._inputs: dict[int, Input] = {}
        self._texts: dict[tuple[int, bytes], _Text] = {}  # by column and encoder
        self._guards: list[Guard] = []
        self._tell_gaps_apart: set[int] = set()  # the columns in which None and NaN differ
        self._one_gap: list[int] = []  # the positions of the tables that know both kinds of gap

    def raw_columns(self) -> list[TracedColumn]:
        indices = range(len(self.names))
        return [TracedColumn(index, like=frozenset([index]), frame="user") for index in indices]

    def is_raw(self, column: TracedColumn) -> bool:
        return column.feature < len(self.names)

    def is_undecided(self, column: TracedColumn) -> bool:
        return self.is_raw(column) and column.feature not in self._inputs

    def declare(self, column: TracedColumn, description: Input) -> None:
        """Say what a raw column holds."""
        self._inputs[column.feature] = structs.replace(description, name=self.names[column.feature])

    def text(self, column: TracedColumn, encoder: TextEncoder) -> list[TracedColumn]:
        """The slots of a column that is read as text."""
        if isinstance(encoder, TextHash):
            encoder, column = after_imputing(encoder, column.swaps), replace(column, swaps=())
            if labels := column.labels or self._table_values(column):
                return [self.lookup(column, half, np.nan) for half in hash_tables(encoder, labels)]
        if column.swaps or not self.is_raw(column):
            raise self._two_readings(column)
        key, first = (column.feature, msgpack.encode(encoder)), self.steps.feature_count
        if key not in self._texts:
            self.steps.feature_count += len(encoder.slot_names)
            slots = range(first, self.steps.feature_count)
            self._texts[key] = _Text(column, encoder, slots, len(self.steps.steps))
        return [TracedColumn(feature) for feature in self._texts[key].slots]

    def _table_values(self, column: TracedColumn) -> list[float]:
        """All the numbers that a column can hold, if it comes out of a table."""
        step, _ = self._origins().get(column.feature, (None, 0))
        if not isinstance(step, Lookup) or isinstance(step, Curve):
            return []
        return list(np.unique(step.values[~np.isnan(step.values)]).tolist())

    def codes(self, column: TracedColumn, description: Input) -> TracedColumn:
        """The column as codes of the description's categories."""
        labels = description.categories
        if self.is_undecided(column) and not column.swaps:
            self.declare(column, description)
        if self._labels(column) != labels or column.swaps:
            table: dict[Key, float] = {label: float(code) for code, label in enumerate(labels)}
            table |= dict.fromkeys(Gap, np.nan)
            if gap := description.labelled_gap:
                table[Gap(gap)] = table.get(GAP_LABELS[gap], len(labels))
            column = self.lookup(column, table, len(labels))
        return replace(column, labels=labels)

    def number(self, column: TracedColumn) -> TracedColumn:
        """The column as a plain numeric feature."""
        if self.is_undecided(column):
            self.declare(column, Input(""))
        if labels := self._labels(column):
            self._require_numbers(column, labels)
            return self.lookup(column, {label: float(label) for label in labels}, np.nan)
        self._require_numbers(column, [key for swap in column.swaps for key in swap])
        swaps, column = column.swaps, replace(column, swaps=())
        for old, new in swaps:
            fill = np.nan if isinstance(new, Gap) else float(new)
            [column] = self.apply([column], lambda features: Cast(features, "float64"))
            [column] = self.apply([column], imputing(old, np.array([fill])))
        return replace(column, has_row_type=False) if swaps else column

    def operands(self, columns: Columns, keeps_type: bool = False) -> list[TracedColumn]:
        """The columns as the float array that scikit-learn makes of them.

        A step that asks for floats gets float64 from any frame but pandas's, unless `keeps_type`.
        """
        numbers = [self.number(column) for column in columns]
        self.computes_with_numbers = True
        frames = set() if keeps_type else {column.frame for column in numbers}
        precision = "float64" if "polars" in frames else common_precision(numbers)
        if precision != "caller":
            to: FloatType = "float32" if precision == "float32" else "float64"
            cast = self.apply(numbers, lambda features: Cast(features, to))
            return [replace(c, precision=to, has_row_type=False, frame=None) for c in cast]
        if not all(column.has_row_type for column in numbers):
            raise UnsupportedError(
                "an encoder's narrow dtype is mixed with raw columns; leave its dtype as it is"
            )
        like = tuple(sorted(self.common_like(numbers)))
        cast = self.apply(numbers, lambda features: Cast(features, None, like, "user" in frames))
        own = frozenset([cast[0].feature])
        return [replace(column, precision="caller", like=own, frame=None) for column in cast]

    def common_like(self, columns: Columns) -> frozenset[int]:
        """The features whose common type one array of these columns has."""
        like = frozenset().union(*{column.like for column in columns})
        single = next((column for column in columns if column.precision == "float32"), None)
        if like and single:
            like |= {int(self.steps.add(Cast(np.array([single.feature]), "float32"))[0])}
        return like

    def apply(self, columns: Columns, make: Callable[[Array], Step]) -> list[TracedColumn]:
        """The columns after a step that maps each one to another."""
        made = self.steps.add(make(np.array([column.feature for column in columns]))).tolist()
        sparse = [column.sparse_feature for column in columns]
        if None not in sparse:
            sparse = self.steps.add(make(np.array(sparse))).tolist()
        parts = zip(columns, made, sparse, strict=True)
        return [replace(column, feature=f, sparse_feature=s) for column, f, s in parts]

    def lookup(
        self, column: TracedColumn, table: Table, unseen: float, precision: Precision = "float64"
    ) -> TracedColumn:
        """The column's labels, or its exact numbers, mapped through a table."""
        keep_type = precision != "float64"
        step = structs.replace(self._lookup_step(column, table, unseen), keep_type=keep_type)
        if self.is_raw(column) and all(gap in self._swapped(column, table, unseen) for gap in Gap):
            self._one_gap.append(len(self.steps.steps))
        [feature] = self.steps.add(step).tolist()
        return TracedColumn(feature, precision, keep_type and column.has_row_type)

    def note_numbers(self, column: TracedColumn, labels: Sequence[Label]) -> None:
        """Note an encoder's labels for a raw column, if they are numbers, to warn of any other."""
        if labels and self.is_undecided(column) and are_numbers(labels) and not column.swaps:
            self.declare(column, Input("", "nominal", known_numbers=tuple(map(float, labels))))

    def note_labels(self, column: TracedColumn, labels: Sequence[Label]) -> None:
        """Note the labels that a step knows, whether or not its tables list them all."""
        self.note_numbers(column, labels)
        self._by_feature(column, dict.fromkeys(labels, 0.0))

    def refuse_others(self, column: TracedColumn, accepted: Iterable[Key]) -> None:
        """Note that a step raises an error for any other cell."""
        step = self._lookup_step(column, dict.fromkeys(accepted, 0.0), np.nan)
        self._guards.append(Guard(column.feature, step))

    def refuse_missing(self, column: TracedColumn) -> None:
        """Note that a step raises an error for NaN."""
        if not any(isinstance(old, Gap) for old, _ in column.swaps):
            self._guards.append(Guard(column.feature))

    def refuse_as(self, column: TracedColumn, wanted: Input) -> None:
        """Note what a model refuses in the input that it reads this feature for."""
        if wanted.refuses_missing:
            self.refuse_missing(column)
        if wanted.refuses_unseen:
            known = np.array(wanted.known_numbers or range(len(wanted.categories)), np.float64)
            values = np.array([*np.zeros(len(known)), np.nan, 0])
            self._guards.append(Guard(column.feature, Lookup(np.zeros(1), known, values, True)))

    def _lookup_step(self, column: TracedColumn, table: Table, unseen: float) -> Lookup:
        """A row has one missing value, NaN, which stands for the kind of gap that training had.

        Where the table treats the other kind differently, that kind becomes a label.
        """
        known, index = self._swapped(column, table, unseen), column.feature
        is_raw = self.is_raw(column) and not column.labels
        if is_raw and Gap.NONE in table and Gap.NAN not in table:
            self.none_columns.add(index)
        gap = self._gaps.get(index, Gap.NAN) if is_raw else Gap.NAN
        other = Gap.NAN if gap is Gap.NONE else Gap.NONE
        missing = known.get(gap, unseen)
        labels = {key: value for key, value in known.items() if not isinstance(key, Gap)}
        if is_raw and not np.array_equal(known.get(other, unseen), missing, equal_nan=True):
            self._tell_gaps_apart.add(index)
            if other in known and (self._labels(column) or not are_numbers(labels)):
                labels[GAP_LABELS[other.value]] = known[other]
        by_feature = self._by_feature(column, labels)
        cuts = sorted(by_feature)
        values = [*(by_feature[cut] for cut in cuts), unseen, missing]
        return Lookup(np.array([index]), np.array(cuts), np.array(values), match=True)

    def finish(self, model: Model, trees: Sequence[Tree], named: bool) -> Model:
        """The model with the builder's inputs and steps, and these trees over them."""
        for position in self._one_gap:
            self.steps.steps[position] = self._with_gap_label(self.steps.steps[position])
        text_slots, read = self._settle_texts(), self._features_read()
        indices = list(range(len(self.names)))
        if named:  # columns that go by position are kept even if nothing reads them
            indices = [index for index in indices if index in self._inputs or index in read]
        slots = [slot for index in indices for slot in text_slots.get(index, [index])]
        made = np.setdiff1d(np.arange(len(self.names), self.steps.feature_count), slots)
        final = np.full(self.steps.feature_count, -1)
        final[[*slots, *made]] = np.arange(len(slots) + len(made))
        made_by = self._origins()
        origins = [made_by.get(feature) for feature in range(len(final))]
        inputs = with_refusals({i: self._input(i) for i in indices}, self._guards, origins)
        model = structs.replace(
            model,
            inputs=tuple(inputs.values()),
            steps=tuple(renumber_step(step, final) for step in self.steps.steps),
            trees=tuple(renumber_tree(tree, final) for tree in trees),
            named_inputs=named,
        )
        return with_curves_tabulated(model)

    def _features_read(self) -> set[int]:
        return {int(feature) for step in self.steps.steps for feature in step.features}

    def _origins(self) -> dict[int, tuple[Step, int]]:
        """The step and output that make each feature."""
        slots = [slot for text in self._texts.values() for slot in text.slots]
        made = np.setdiff1d(np.arange(len(self.names), self.steps.feature_count), slots)
        outputs = [(step, output) for step in self.steps.steps for output in range(step.width)]
        return dict(zip(made.tolist(), outputs, strict=True))

    def _swapped(self, column: TracedColumn, table: Table, unseen: float) -> dict[Key, float]:
        """The table for the cells as they were before an imputer."""
        known = dict(table)
        for old, new in reversed(column.swaps):
            known[old] = known.get(new, unseen)
        return known

    def _with_gap_label(self, step: Step) -> Lookup:
        """Where another step has made a label of one kind of gap, let this table know it too."""
        assert isinstance(step, Lookup)
        index = int(step.features[0])
        if not (gap := self._input(index).labelled_gap):
            return step
        table = self._by_feature(TracedColumn(index), {GAP_LABELS[gap]: step.values[-1]})
        table |= dict(zip(step.cuts.tolist(), step.values.tolist(), strict=False))
        cuts = sorted(table)
        values = np.array([*(table[cut] for cut in cuts), *step.values[-2:]])
        return structs.replace(step, cuts=np.array(cuts), values=values)

    def _settle_texts(self) -> dict[int, range]:
        """Declare each column that only a text encoder reads, and give its slots."""
        read, readings = self._features_read(), Counter(index for index, _ in self._texts)
        for key, text in reversed(list(self._texts.items())):
            index = text.column.feature
            if index in self._inputs or index in read or readings[index] > 1:
                self.steps.steps[text.position : text.position] = self._hashing_steps(text)
                del self._texts[key]
            else:
                self.declare(text.column, Input("", "text", encoder=text.encoder))
        return {text.column.feature: text.slots for text in self._texts.values()}

    def _hashing_steps(self, text: _Text) -> list[Step]:
        """Steps that fill the slots from another step's labels, if the trees know no others."""
        column = self._input(text.column.feature)
        labels = [label for label in column.categories if label not in GAP_LABELS.values()]
        if (labels or column.known_numbers) and isinstance(text.encoder, TextHash):
            halves = hash_tables(text.encoder, labels or column.known_numbers)
            if knows_no_others(self.steps.steps, text.slots, halves):
                steps = (self._lookup_step(text.column, half, np.nan) for half in halves)
                return list(map(self._with_gap_label, steps))
        raise self._two_readings(text.column)

    def _input(self, index: int) -> Input:
        column = self._inputs.get(index) or Input(self.names[index])
        has_label = not set(column.categories).isdisjoint(GAP_LABELS.values())
        if column.categories and (index in self._tell_gaps_apart or has_label):
            return structs.replace(column, labelled_gap="NaN" if index in self._gaps else "None")
        return column

    def _by_feature(self, column: TracedColumn, table: dict[Label, float]) -> dict[float, float]:
        """The table, keyed by what the column's feature holds for each label."""
        if table and self.is_undecided(column):
            self.declare(column, Input("", "nominal", () if are_numbers(table) else tuple(table)))
        labels = self._labels(column)
        if not labels:
            self._require_numbers(column, table)
            self.computes_with_numbers |= bool(table)
            return {float(label): value for label, value in table.items()}
        if not column.labels:  # a label that only this reader knows is unseen to earlier ones
            labels = tuple(dict.fromkeys([*labels, *table]))
            self.declare(column, structs.replace(self._inputs[column.feature], categories=labels))
        return {code: table[label] for code, label in enumerate(labels) if label in table}

    def _labels(self, column: TracedColumn) -> tuple[Label, ...]:
        declared = self._inputs.get(column.feature)
        return column.labels or (declared.categories if declared else ())

    def _require_numbers(self, column: TracedColumn, labels: Iterable[Key]) -> None:
        if not are_numbers(labels):
            raise self._two_readings(column)

    def _two_readings(self, column: TracedColumn) -> UnsupportedError:
        which = repr(self.names[column.feature]) if self.is_raw(column) else "one of its columns"
        return UnsupportedError(
            f"the pipeline reads {which} both as text and in another way; "
            "give each reading its own column"
        )


def imputing(missing: Key, fills: Array) -> Callable[[Array], Step]:
    """A function of some features, which gives the step that fills in their missing values."""
    if isinstance(missing, Gap):
        return lambda features: Impute(features, fills)
    return replacing(float(missing), float(missing), fills)
