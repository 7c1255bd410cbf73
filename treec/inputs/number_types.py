"""The float types in which a source computes a table's numbers.

A scaler rounds in the type that it is handed, and scikit-learn hands each step its own group of
columns in that group's common type. A row has one type, so a table whose groups differ in type gets
a copy of the model in which each group's type is stated.

Records and CSV files have no types. Their columns take those that the model shows it was fitted on.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.errors import DataError
from treec.inputs.columns import Column, Dictionary
from treec.ir import FloatType, Model
from treec.ir.steps import Cast, Step, rounds_by_type
from treec.lowering.analysis.precision import fitted_precision

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_GROUPS_UNKNOWN = "scales groups"  # marks a pipeline of format 1, which did not record its groups

ColumnTypes = tuple[np.dtype | None, ...]  # for each input; None where the table does not say


class RowTypes(NamedTuple):
    """How a table with one mix of column types is computed."""

    dtype: np.dtype  # of its rows
    model: Model  # the copy that computes as the source does for these types
    input_types: list[np.dtype]  # as in the table or, where that does not say, in training
    rounded: list[int]  # the untyped inputs that held float32 in training, and are rounded to it


class _Float32Inputs(NamedTuple):
    held: set[int]  # the positions of those whose values were float32
    computed: set[int]  # and of those that a step also computed with in float32


def column_type(cells: Column, is_typed: bool) -> np.dtype | None:
    if isinstance(cells, Dictionary):
        first = next((cell for cell in cells.values if cell is not None), None)
        return FLOAT64 if is_typed else FLOAT32 if isinstance(first, np.float32) else None
    if not is_typed:
        return None
    return cells.dtype if cells.dtype.kind in "fiub" else FLOAT64


class NumberTypes:
    """Works out, once for each mix of column types, the rows' type and the model for them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._numbers = [p for p, c in enumerate(model.inputs) if not (c.categories or c.encoder)]
        self._computes = any(map(rounds_by_type, model.steps))
        has_groups = any(map(_follows_table, model.steps))
        self.can_matter = has_groups or _GROUPS_UNKNOWN in model.provenance.settings
        self.changes_rounding = self._computes or self.can_matter  # in a step, by a table's types
        self._found: dict[tuple[ColumnTypes, bool, bool], RowTypes] = {}
        self._copies: dict[tuple[FloatType, ...], Model] = {}

    def array_type(self, dtype: np.dtype) -> np.dtype:
        """The rows' type for a numeric array."""
        self._refuse_float16([dtype])
        if dtype.kind != "f":
            return np.dtype(self._model.integers_as)
        return FLOAT32 if dtype.itemsize <= 4 else FLOAT64

    def row_types(
        self, types: ColumnTypes, is_numpy: bool = True, is_file: bool = False
    ) -> RowTypes:
        """The flags are those of the `Table` whose inputs have these types."""
        if (found := self._found.get((types, is_numpy, is_file))) is None:
            untyped = [position for position in self._numbers if types[position] is None]
            rounded = [position for position in untyped if position in self._fitted.held]
            filled = [FLOAT64 if dtype is None else dtype for dtype in types]
            if is_file and self.can_matter:  # Polars's float32 was scaled in float64
                for position in self._fitted.held - self._fitted.computed:
                    filled[position] = FLOAT64
            for position in untyped:
                if position in self._fitted.computed:
                    filled[position] = FLOAT32
            found = RowTypes(*self._type_and_model(filled, is_numpy), filled, rounded)
            self._found[types, is_numpy, is_file] = found
        return found

    @cached_property
    def _fitted(self) -> _Float32Inputs:
        model = self._model
        if model.value_type == "float32" and not self._computes:
            return _Float32Inputs(set(), set())  # the trees round every number so themselves
        shown, slots = fitted_precision(model), list(enumerate(model.first_slots))
        computed = {position for position, slot in slots if slot in shown.single_slots}
        held = {position for position, slot in slots if slot in shown.binary_slots}
        if shown.dtype == FLOAT32 and not self._computes:
            computed = {
                position for position in self._numbers if model.inputs[position].kind != "nominal"
            }
        return _Float32Inputs(held | computed, computed)

    def _type_and_model(self, types: list[np.dtype], is_numpy: bool) -> tuple[np.dtype, Model]:
        model, numbers = self._model, {types[position] for position in self._numbers}
        self._refuse_float16(numbers)
        is_mixed = FLOAT32 in numbers and len(numbers) > 1
        if is_mixed and is_numpy and _GROUPS_UNKNOWN in model.provenance.settings:
            raise DataError(
                "the table mixes float32 with other types, which this pipeline would round in a "
                "way that its file does not record; save it again from the fitted pipeline"
            )
        casts = _cast_types(model, types, is_numpy)
        common = _common_float(numbers)
        if not (is_numpy or casts or model.value_type == "float32"):
            common = FLOAT64
        if set(casts) == {"float64"}:
            return FLOAT64, model
        if set(casts) <= {common.name}:
            return common, model
        return common, self._copies.setdefault(casts, _with_casts(model, casts))

    def _refuse_float16(self, types: Collection[np.dtype]) -> None:
        if self._computes and np.dtype(np.float16) in types:
            raise DataError(
                "the pipeline would scale float16 columns in float16, which treec does not "
                "reproduce; convert them to float32, and fit it again"
            )


def with_column_types(model: Model, dtypes: Mapping[Any, Any]) -> Model:
    """The model as its source computes it for a frame with these types, whatever a row's type."""
    by_name = {str(name): dtype for name, dtype in dtypes.items()}
    names = [column.name for column in model.inputs]
    by_position = not model.named_inputs and len(by_name) == len(names)
    given = list(by_name.values()) if by_position else [by_name.get(name) for name in names]
    is_numpy = not any(type(dtype).__module__.startswith("polars") for dtype in given)
    casts = _cast_types(model, [_numpy_type(dtype) for dtype in given], is_numpy)
    return _with_casts(model, casts)


def _numpy_type(dtype: Any) -> np.dtype:
    """float64 for what scikit-learn converts to that: pandas's own types, text and objects."""
    is_polars = type(dtype).__module__.startswith("polars")
    try:
        found = np.dtype(str(dtype).lower() if is_polars else dtype)
    except TypeError:
        return FLOAT64
    return found if found.kind in "fiub" else FLOAT64


def _follows_table(step: Step) -> bool:
    return isinstance(step, Cast) and step.to is None


def _common_float(types: Collection[np.dtype]) -> np.dtype:
    """float32 only where numpy promotes the types to that; integers alone become float64."""
    common = np.result_type(*types) if types else FLOAT64
    return FLOAT32 if common.kind == "f" and common.itemsize <= 4 else FLOAT64


def _cast_types(model: Model, types: Sequence[np.dtype], is_numpy: bool) -> tuple[FloatType, ...]:
    """The type that each of the casts that follow the table gives, in order."""
    pairs = zip(model.inputs, types, strict=True)
    feature_types = [dtype for column, dtype in pairs for _ in range(column.slot_count)]
    casts: list[FloatType] = []
    for step in model.steps:
        if not isinstance(step, Cast):
            sources = map(step.sources, range(step.width))
            feature_types += [feature_types[own[0]] if own else FLOAT64 for own in sources]
            continue
        to = step.to
        if to is None:
            common = _common_float({feature_types[feature] for feature in step.like})
            is_single = common == FLOAT32 and (is_numpy or not step.widens_other_frames)
            casts.append(to := "float32" if is_single else "float64")
        feature_types += [np.dtype(to)] * step.width
    return tuple(casts)


def _with_casts(model: Model, casts: Sequence[FloatType]) -> Model:
    types = iter(casts)
    steps = [Cast(s.features, next(types)) if _follows_table(s) else s for s in model.steps]
    return replace(model, steps=tuple(steps))
