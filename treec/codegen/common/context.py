"""What every back end starts from, and what it hands back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.codegen.arithmetic import choose_conversion, input_dtype
from treec.codegen.common.interface import Interface, describe
from treec.codegen.common.names import Names
from treec.codegen.options import CodeOptions
from treec.codegen.training import require_whole_cuts
from treec.errors import OptionError
from treec.ir import Input, Model
from treec.lowering import Graph, binarize, fold
from treec.lowering.conversion import Conversion
from treec.lowering.row import Row, lay_out_row
from treec.targets import Cpu


@dataclass(frozen=True)
class Context:
    model: Model  # folded for the input type
    options: CodeOptions
    conversion: Conversion
    names: Names
    interface: Interface
    row: Row
    graph: Graph


@dataclass(frozen=True)
class Plan:
    """A back end's decisions. Its template extends c/common/source.c.j2, and sees `values`."""

    template: str
    values: dict[str, Any]
    summary: str  # for the banner and for `emit`, as in "if/else"
    header_template: str = "c/common/header.h.j2"
    freestanding: bool = False  # if so, it includes only <stdint.h> and links nothing
    flags: tuple[str, ...] = ()  # compiler flags that make it fast
    notes: tuple[str, ...] = ()  # on how an answer may differ from Python's


def lower(model: Model, options: CodeOptions) -> Context:
    dtype = input_dtype(model, options)
    require_input_type(model, options.target, dtype)
    conversion = choose_conversion(model, options)
    folded = fold(model, conversion, missing=options.missing)
    row = lay_out_row(folded, dtype, conversion.arithmetic)
    graph = binarize(folded, row)
    positions = [column.position for column in graph.columns]
    positions += graph.leaves.linear.feature.tolist() if graph.leaves.linear else []
    names = Names(options.name)
    interface = describe(
        folded,
        names,
        value_dtype=dtype,
        score_dtype=np.dtype("float32" if options.on_chip else model.combine.score_type),
        read=set(folded.with_sources(row.features[positions])),
        missing=options.missing,
    )
    return Context(folded, options, conversion, names, interface, row, graph)


def require_input_type(model: Model, target: Cpu, dtype: np.dtype) -> None:
    """Refuse a type that the CPU lacks, or that cannot hold the training values."""
    if dtype == np.float64 and not target.has_double:
        raise OptionError("an ATmega has no 64-bit double; use --input-type float")
    for column in model.inputs if dtype.kind != "f" else ():
        _require_fit(column, dtype)
    require_whole_cuts(model, dtype)


def _require_fit(column: Input, dtype: np.dtype) -> None:
    """Refuse an integer type that cannot hold what the model is known to take."""
    low, high = column.seen or (0, 0)
    if column.categories:
        low, high = 0, len(column.categories)
    elif column.encoder:
        low, high = 0, column.encoder.largest_value
    elif column.whole is False:
        raise OptionError(
            f"{dtype} cannot hold the fractions that {column.name!r} had in training; use "
            "--input-type float, or fit the model on the raw integer readings"
        )
    if low < np.iinfo(dtype).min or high > np.iinfo(dtype).max:
        raise OptionError(
            f"{dtype} cannot hold {column.name!r}, which runs from {low:g} to {high:g}; "
            "use a wider --input-type"
        )
