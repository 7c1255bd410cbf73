"""Refusing an input type that would change an answer on the user's own table."""

from dataclasses import replace

import numpy as np

from treec.codegen.arithmetic import choose_conversion, fit_to_data
from treec.codegen.common.literals import c_type
from treec.codegen.input_type import input_dtype, require_input_type
from treec.codegen.options import CodeOptions
from treec.errors import DataError, OptionError, option
from treec.ir import Array, Model
from treec.lowering.analysis.column_cuts import cuts_by_column
from treec.reference import answer

_NARROWEST_FIRST = ("uint8", "int8", "int16", "uint16", "int32", "float", "double")
_ROWS_AT_ONCE = 20_000  # bounds the memory that the reference takes
_NOISE = 64  # two cuts within this many rounding errors count as one
_MOST_MERGED = 0.05  # of a column's cuts; a few may fall within one float by chance


def options_for_data(
    model: Model, options: CodeOptions, data: Array
) -> tuple[CodeOptions, list[str]]:
    """`fit_to_data`, but it raises unless every encoded row keeps its answer in the input type."""
    if not options.missing and np.isnan(data).any():
        promise = option("missing", False)
        raise DataError(f"the data has missing values; drop them, or leave out {promise}")
    fitted, notes = fit_to_data(model, options, data)
    if loss := describe_loss(model, fitted, data):
        raise DataError(f"{loss}; {_find_remedy(model, options, data)}")
    if _find_crowded_column(model, fitted):  # without the data, these options would be refused
        fitted = replace(fitted, conversion=choose_conversion(model, fitted))
    return fitted, notes


def check_default_type(model: Model, options: CodeOptions) -> None:
    """Without data, refuse to default to `float` where the cuts show that it is too coarse."""
    if name := _find_crowded_column(model, options):
        raise OptionError(
            f"float cannot tell apart the values that {name!r} is split between; use "
            f"{option('input_type', 'double')} (or int32, for whole numbers), or "
            f"{option('input_type', 'float')} to accept other answers"
        )


@np.errstate(over="ignore")
def _find_crowded_column(model: Model, options: CodeOptions) -> str | None:
    """A column whose distinct cuts often round to the same float, as a timestamp's can."""
    if options.input_type or input_dtype(model, options) == model.value_type:
        return None
    for column in cuts_by_column(model):
        rounding = np.finfo(np.float64 if column.is_compared_in_float64 else np.float32).eps
        is_apart = np.diff(column.cuts) > _NOISE * rounding * np.abs(column.cuts).max()
        is_merged = is_apart & (np.diff(column.in_own_units()[0].astype(np.float32)) == 0)
        if is_merged.sum() > _MOST_MERGED * len(column.cuts):
            return model.slots[column.slot].name
    return None


@np.errstate(invalid="ignore", over="ignore")
def describe_loss(model: Model, options: CodeOptions, data: Array) -> str | None:
    """What storing the data in the input type changes; None if every answer stays."""
    conversion = choose_conversion(model, options)
    stored = data.astype(conversion.stored)
    if stored.dtype.kind != "f" and (lost := stored != data).any():
        row, slot = np.argwhere(lost)[0]
        value = "a missing value" if np.isnan(data[row, slot]) else f"{data[row, slot]:.10g}"
        return f"{stored.dtype} cannot hold {value}, in row {row + 1} of {model.slots[slot].name!r}"
    imitated = conversion.rows(stored)
    is_suspect = _differ(imitated, data) | (imitated.dtype != data.dtype)
    changed: list[int] = []
    for start in range(0, len(data), _ROWS_AT_ONCE):
        suspects = start + np.flatnonzero(is_suspect[start : start + _ROWS_AT_ONCE])
        if len(suspects):
            before, after = (_answers(model, options, rows[suspects]) for rows in (data, imitated))
            changed += suspects[_differ(before, after)].tolist()
    if not changed:
        return None
    return (
        f"with {c_type(stored.dtype)} inputs, the answer changes for {len(changed):,} of the "
        f"data's {len(data):,} rows (the first is row {changed[0] + 1})"
    )


def _answers(model: Model, options: CodeOptions, rows: Array) -> Array:
    """Predictions and raw scores side by side, as precisely as the C gives them."""
    answers = answer(model, rows)
    both = np.hstack([np.asarray(answers.predictions), np.asarray(answers.scores)])
    return both.astype(np.float32) if options.on_chip else both


def _differ(these: Array, those: Array) -> Array:
    return np.asarray(((these != those) & ~(np.isnan(these) & np.isnan(those))).any(axis=1))


def _find_remedy(model: Model, options: CodeOptions, data: Array) -> str:
    if options.arithmetic and _keeps_answers(model, replace(options, arithmetic=None), data):
        return f"leave out {option('arithmetic')}"
    for input_type in _NARROWEST_FIRST:
        if _keeps_answers(model, replace(options, input_type=input_type, arithmetic=None), data):
            without = f" without {option('arithmetic')}" if options.arithmetic else ""
            return f"use {option('input_type', input_type)}{without}"
    return f"use {option('input_type', 'double')}, on a CPU that has it ({options.cpu} does not)"


def _keeps_answers(model: Model, options: CodeOptions, data: Array) -> bool:
    try:
        require_input_type(model, options)
    except OptionError:
        return False
    return not describe_loss(model, fit_to_data(model, options, data)[0], data)
