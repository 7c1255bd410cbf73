"""The type of the C's inputs, and refusing one that cannot hold what the model was trained on."""

from collections.abc import Sequence

import numpy as np

from treec.codegen.options import INPUT_TYPES, CodeOptions
from treec.errors import OptionError, option
from treec.ir import Input, Model
from treec.ir.window import FEATURE_TYPE
from treec.lowering.analysis.column_cuts import cuts_by_column

# How far rounding may move a cut: absolutely, and relative to it and to what a scaler subtracts.
_ABSOLUTE_ERROR, _RELATIVE_ERROR = 1e-3, 1e-5


def fitted_for(model: Model, choice: str) -> str | None:
    """The `backend` or `input_type` with which a compact model met its budget."""
    settings = model.provenance.settings
    known = ("tables", "branches") if choice == "backend" else INPUT_TYPES
    return str(settings[choice]) if "cpu" in settings and settings.get(choice) in known else None


def input_dtype(model: Model, options: CodeOptions) -> np.dtype:
    """The type that was asked for or fitted for; else float on a chip, and the model's own."""
    if model.window and not options.conversion:
        return FEATURE_TYPE
    usual = fitted_for(model, "input_type") or "float" if options.on_chip else model.value_type
    name = options.input_type or usual
    return np.dtype("float32" if name == "float" else name)


def require_input_type(model: Model, options: CodeOptions) -> None:
    """Refuse a type that the CPU lacks, or that cannot hold the training values."""
    dtype = input_dtype(model, options)
    if dtype == np.float64 and not options.target.has_double:
        raise OptionError(f"an ATmega has no 64-bit double; use {option('input_type', 'float')}")
    if model.window and dtype.kind != "f" and options.input_type not in (None, "int16", "int32"):
        given = option("input_type", options.input_type)
        raise OptionError(f"a window's samples are int16 and its features int32; leave out {given}")
    if dtype.kind == "f" or model.window:
        return
    check_columns(model.inputs, dtype)
    if not model.conventions.records_ranges and model.conventions.cut_position != "unknown":
        _check_cuts(model, dtype)


def check_columns(columns: Sequence[Input], dtype: np.dtype) -> None:
    """Refuse an integer type that cannot hold what training saw in these columns."""
    if dtype.kind != "f":
        for column in columns:
            _check_recorded_values(column, dtype)


def _check_recorded_values(column: Input, dtype: np.dtype) -> None:
    low, high = column.seen or (0, 0)
    if column.categories:
        low, high = 0, len(column.categories)
    elif column.encoder:
        low, high = 0, column.encoder.largest_value
    elif column.whole is False:
        raise _has_fractions(dtype, column.name)
    if low < np.iinfo(dtype).min or high > np.iinfo(dtype).max:
        raise _is_too_wide(dtype, column.name, f"runs from {low:g} to {high:g}")


def _check_cuts(model: Model, dtype: np.dtype) -> None:
    """Infer the training values from the cuts, where the model does not record them.

    The library cuts at a training value, or midway between two. So whole numbers give only cuts at
    multiples of a half, and no cut lies outside the range of the values.
    """
    conventions, slots, limits = model.conventions, model.slots, np.iinfo(dtype)
    for column in filter(lambda column: column.is_linear, cuts_by_column(model)):
        name, (cuts, size) = slots[column.slot].name, column.in_own_units()
        is_off = np.abs(cuts - np.round(2 * cuts) / 2) > _ABSOLUTE_ERROR + _RELATIVE_ERROR * size
        # Most cuts must be off, as a few may lie beside a value that an imputer filled in.
        if is_off.mean() > 0.5 and conventions.cut_position != "random":
            raise _has_fractions(dtype, name, f" (it is split at {cuts[is_off][0]:g})")
        # A library that cuts at values splits off missing ones by a cut beyond all the others.
        inner = cuts[1:-1] if conventions.cuts_at_values else cuts
        if len(beyond := inner[(inner < limits.min - 0.25) | (inner > limits.max + 0.25)]):
            raise _is_too_wide(dtype, name, f"is split at {beyond[0]:g}")


def _has_fractions(dtype: np.dtype, name: str, evidence: str = "") -> OptionError:
    return OptionError(
        f"{dtype} cannot hold the fractions that {name!r} had in training{evidence}; "
        f"use {option('input_type', 'float')}, or fit the model on the raw integer readings"
    )


def _is_too_wide(dtype: np.dtype, name: str, evidence: str) -> OptionError:
    return OptionError(
        f"{dtype} cannot hold {name!r}, which {evidence}; use a wider {option('input_type')}"
    )
