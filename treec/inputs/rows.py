"""From a user's table to a model's rows.

A numeric array holds slots as they are, so a category is its code. Every other table holds one
cell for each input, and a category is its label.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treec.errors import DataError, warn
from treec.inputs.cells import InputReader, LabelInput, NumberInput, TextInput
from treec.inputs.columns import Column, TextEncoding, dictionary, first_pandas_row
from treec.inputs.notes import TableNotes, float32_note
from treec.inputs.number_types import NumberTypes, RowTypes, column_type
from treec.inputs.positions import find_inputs, require_width
from treec.inputs.single_row import RowLayout, lay_out_rows
from treec.inputs.tables import ArrayTable, RecordTable, Table, TableLike, as_table
from treec.inputs.windows import feature_table
from treec.ir import Array, Model
from treec.ir.model import UNUSED_INPUT
from treec.reference.text import is_missing

_MOST_LAYOUTS = 64


def encode(model: Model, X: TableLike) -> Array:
    """The rows x slots array for X. Unseen labels and missing values pass without a word."""
    return RowEncoder(model).rows(X)


class Encoded(NamedTuple):
    slots: Array | list[Array]  # rows x slots, or one array for each slot
    model: Model  # the copy that computes as the source does for this table's types

    @property
    def rows(self) -> Array:
        return self.slots if isinstance(self.slots, np.ndarray) else np.array(self.slots).T


class RowEncoder:
    """Encodes tables for one model, and keeps its look-ups from call to call.

    With `strict`, it refuses the cells that the model's source library refuses.
    """

    def __init__(self, model: Model, strict: bool = False) -> None:
        self._model, self._strict, self._width = model, strict, model.slot_count
        self._has_labels = any(column.categories or column.encoder for column in model.inputs)
        self._last: tuple[list[Hashable], bool, list[int]] | None = None  # table's positions
        self._row_layouts: dict[Any, RowLayout | None] = {}  # by a row's type, and keys or length
        self._takes_any_table = model.inputs == (UNUSED_INPUT,)
        # A window model's rows are samples, and not its inputs.
        has_garbled_names = any(column.garbled_names for column in model.inputs)
        self._has_layouts = not (self._takes_any_table or has_garbled_names or model.window)
        self._types = NumberTypes(model)
        self.encode_texts: TextEncoding | None = None  # a Predictor lends its C for this
        # The slots to look at in a numeric array, with the positions of their inputs.
        first_slots = model.first_slots
        self._checked = {
            first_slots[position]: position
            for position, c in enumerate(model.inputs)
            if strict
            and not (c.categories or c.encoder)
            and (c.refuses_missing or c.refuses_unseen)
        }
        self._refuses_numbers = any(model.inputs[p].refuses_unseen for p in self._checked.values())
        self.refuses_gaps = bool(self._checked)  # in some slots of a numeric array
        self.takes_any_numbers = not (self._refuses_numbers or model.window)

    def table(self, X: TableLike) -> Table:
        """X as a Table. A list of numbers is a numeric array, unless numbers may be labels."""
        if self._model.window:
            X = feature_table(self._model.window, X)
        table = as_table(X, self._has_labels, self.encode_texts)
        if self._model.conventions.takes_codes and isinstance(table, ArrayTable):
            return ArrayTable(_as_numbers(table.cells))
        return table

    def rows(self, X: TableLike) -> Array:
        """Rows x slots, in any memory order. A float array comes back as it is."""
        return self.encode(self.table(X)).rows

    def encode(self, table: Table, notes: TableNotes | None = None) -> Encoded:
        """The slots all have one float type, and are views of the table where that is possible."""
        if self._takes_any_table:
            return Encoded(np.zeros((table.shape[0], 1)), self._model)
        if self._holds_slots(table):
            return Encoded(self._numeric(table, notes), self._model)
        columns = table.columns(self.positions(table))
        dtype, model, _, rounded = self._row_types(table, columns)
        if rounded and notes:
            notes.note_float32([self._model.inputs[position].name for position in rounded])
        slots = self._slots(table, columns, dtype, rounded, notes)
        if not self._has_labels:
            return Encoded(list(slots), model)
        # The system would take many small arrays back after each call, and fresh memory is slow.
        count = table.shape[0]
        spare = 0 if count % 256 else 16  # or a row's slots would compete for lines of the cache
        rows = np.empty((count + spare, self._width), dtype, order="F")[:count]
        for target, slot in zip(rows.T, slots, strict=True):
            target[:] = slot
        return Encoded(rows, model)

    def _slots(
        self,
        table: Table,
        columns: list[Column],
        dtype: np.dtype,
        rounded: list[int],
        notes: TableNotes | None,
    ) -> Iterator[Array]:
        for position, (reader, cells) in enumerate(zip(self._readers, columns, strict=True)):
            own = reader.read(cells, table, dtype, notes)
            if position in rounded:
                with np.errstate(over="ignore"):
                    own = [own[0].astype(np.float32).astype(dtype)]
            yield from own

    def layout(self, row: Any) -> RowLayout | None:
        """The quick way to read rows like this one, if it is a dict, a list or a tuple."""
        if type(row) not in (dict, list, tuple):
            return None
        keys: Any = (dict, *row) if type(row) is dict else (type(row), len(row))
        try:
            return self._row_layouts[keys]
        except KeyError:
            pass
        table: Table
        if type(row) is dict:
            table = RecordTable([], list(row))
        elif row:
            table = ArrayTable(np.empty((0, len(row)), object))
        else:
            return None
        return self._new_layout(keys, type(row), table)

    def frame_layout(self, frame: TableLike) -> tuple[RowLayout | None, Any]:
        """The same for a pandas frame of one row, and that row's cells."""
        cells, kinds = first_pandas_row(frame)
        keys = (*kinds, *frame.columns.tolist())
        try:
            return self._row_layouts[keys], cells
        except KeyError:
            pass
        table = as_table(frame)
        # Other columns of numbers have a type, or a meaning, that depends on their cells.
        is_plain = self._has_layouts and all(
            isinstance(kinds[position], np.dtype) or column.categories or column.encoder
            for column, position in zip(self._model.inputs, self.positions(table), strict=True)
        )
        return self._new_layout(keys, list, table if is_plain else None), cells

    def _new_layout(self, keys: Hashable, row_type: type, table: Table | None) -> RowLayout | None:
        layout, inputs = None, self._model.inputs
        if table and self._has_layouts:
            positions = self.positions(table)
            types = self._row_types(table, table.columns(positions))
            if types.rounded:
                warn(float32_note([inputs[position].name for position in types.rounded]))
            layout = lay_out_rows(row_type, table, positions, types, self._readers)
        if len(self._row_layouts) < _MOST_LAYOUTS:
            self._row_layouts[keys] = layout
        return layout

    def in_one_type(self, rows: Encoded, background: Encoded) -> tuple[Array, Array]:
        """Both tables' rows in one float type, in which each row keeps its own answer."""
        first, second = rows.rows, background.rows
        are_alike = first.dtype == second.dtype and rows.model is background.model
        if self._types.changes_rounding and not are_alike:
            raise DataError(
                "the background's columns have other float types than the rows', and this "
                "pipeline rounds differently in each; give both tables the same types"
            )
        common = np.result_type(first, second)
        return first.astype(common, copy=False), second.astype(common, copy=False)

    def model_for(self, table: Table) -> Model:
        """The model as its source computes it for the types of this table's columns."""
        if not self._types.can_matter or self._holds_slots(table):
            return self._model
        return self.row_types(table).model

    def row_types(self, table: Table) -> RowTypes:
        return self._row_types(table, table.slice(slice(1)).columns(self.positions(table)))

    def cells(self, table: Table, inputs: list[int]) -> dict[int, list[Any]]:
        """The user's own cells for some of the inputs; None where one is missing."""
        holds_slots, found = self._holds_slots(table), {}
        positions = self._model.first_slots if holds_slots else self.positions(table)
        for index, column in zip(
            inputs, table.columns([positions[i] for i in inputs]), strict=True
        ):
            distinct = dictionary(column)
            values: list[Any] = [None if is_missing(value) else value for value in distinct.values]
            labels = dict(enumerate(self._model.inputs[index].categories)) if holds_slots else {}
            values = [distinct.value_labels.get(x, labels.get(x, x)) for x in values]
            found[index] = [values[at] for at in distinct.indices.tolist()]
        return found

    def positions(self, table: Table) -> list[int]:
        """Where each input is among a table's columns."""
        if table.names is None:
            require_width(table.shape[1], len(self._model.inputs))
            return list(range(table.shape[1]))
        last = self._last
        if last is None or last[0] != table.names or last[1] != table.is_record:
            positions = find_inputs(self._model, table.names, ordered=not table.is_record)
            last = self._last = (table.names, table.is_record, positions)
        return last[2]

    @cached_property
    def _readers(self) -> list[InputReader]:
        readers: list[InputReader] = []
        for column in self._model.inputs:
            kind = TextInput if column.encoder else LabelInput if column.categories else NumberInput
            readers.append(kind(self._model, column, self._strict))
        return readers

    def _holds_slots(self, table: Table) -> bool:
        if not isinstance(table, ArrayTable) or table.cells.dtype.kind not in "fiub":
            return False
        reads_labels = self._has_labels and self._model.conventions.category_numbers == "labels"
        has_a_cell_each = table.shape[1] == len(self._model.inputs)
        return not (reads_labels and table.cells.dtype.kind != "f" and has_a_cell_each)

    def _numeric(self, table: Table, notes: TableNotes | None) -> Array:
        require_width(table.shape[1], self._width)
        rows: Array = table.cells.astype(self._types.array_type(table.cells.dtype), copy=False)
        if self._checked and (self._refuses_numbers or np.isnan(rows.min(initial=0))):
            for slot, position in self._checked.items():
                reader = self._readers[position]
                assert isinstance(reader, NumberInput)
                reader.check(rows[:, slot], table, notes)
        return rows

    def _row_types(self, table: Table, columns: list[Column]) -> RowTypes:
        types = tuple([column_type(cells, table.is_typed) for cells in columns])
        return self._types.row_types(types, table.is_numpy, table.is_file)


def _as_numbers(cells: Array) -> Array:
    """The numeric array that a library makes of objects that are all numbers; else the cells."""
    number = int | float | np.number | np.bool_ | None
    if cells.dtype != object or not all(issubclass(t, number) for t in set(map(type, cells.flat))):
        return cells
    numbers = np.array(cells.tolist()).reshape(cells.shape)
    return numbers.astype(np.float64) if numbers.dtype == object else numbers
