"""The cells of a tensor after the trees, and the operators that act on each cell by itself."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treec.importers.composite import Value, values
from treec.importers.composite.values import Operand
from treec.importers.onnx.graph import unsupported
from treec.ir import Array
from treec.reference.output_steps import ROUNDER


@dataclass(frozen=True, eq=False)
class Choice:
    """A cell that has few values, such as a label: the table's entry for the bucket that x is in.

    An operator that reads only this and constants is applied to the table, and costs no step.
    """

    x: Value
    cuts: Array
    table: Array  # of the tensor's type

    @classmethod
    def among(cls, table: Array, index: Value) -> "Choice":
        return cls(index, np.arange(len(table) - 1) + 0.5, table)

    def value(self) -> Value:
        is_index = np.array_equal(self.cuts, np.arange(len(self.cuts)) + 0.5)
        table = self.table if self.table.dtype.kind == "f" else self.table.astype(np.float64)
        found = values.take(table, self.x) if is_index else values.look_up(self.x, self.cuts, table)
        return replace(found, is_float32=table.dtype == np.float32)


Cell = Value | Choice | float | str


def as_operand(cell: Cell) -> Operand:
    return (
        cell.value()
        if isinstance(cell, Choice)
        else cell
        if isinstance(cell, Value)
        else float(cell)
    )


def _is_above(a: Operand, b: Operand, then: bool = True) -> Choice:
    return Choice.among(np.array([not then, then]), values.choose(a, b, 1, 0))


def _is_equal(a: Operand, b: Operand) -> Choice:
    return Choice.among(np.array([True, False]), values.choose(a, b, 1, values.choose(b, a, 1, 0)))


def _power(base: Operand, exponent: Operand) -> Value:
    if isinstance(base, Value) or base <= 0:
        raise unsupported("operator Pow after the trees, except of a positive constant,")
    assert isinstance(exponent, Value)
    return values.exp(exponent.widened() * math.log(base)).rounded(exponent.is_float32)


def _sign(x: Value) -> Choice:
    index = values.choose(x, 0, 2, values.choose(0, x, 0, 1))
    return Choice.among(np.array([-1, 0, 1], np.float32 if x.is_float32 else np.float64), index)


def truncated(x: Value) -> Value:
    size = values.absolute(x.widened())
    nearest = (size + ROUNDER) - ROUNDER
    whole = values.choose(nearest, size, nearest - 1, nearest)
    return values.choose(0, x, -whole, whole)


# For each operator, its function of tables and its function of values.
ELEMENTWISE: dict[str, tuple[Callable[..., Any], Callable[..., Cell]]] = {
    **dict.fromkeys(("Add", "Sum"), (np.add, operator.add)),
    "Sub": (np.subtract, operator.sub),
    "Mul": (np.multiply, operator.mul),
    "Div": (np.divide, operator.truediv),
    "Max": (np.maximum, values.maximum),
    "Min": (np.minimum, values.minimum),
    "Pow": (np.power, _power),
    "Neg": (np.negative, operator.neg),
    "Abs": (np.abs, values.absolute),
    "Sign": (np.sign, _sign),
    "Exp": (np.exp, values.exp),
    "Log": (np.log, values.log),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), values.sigmoid),
    "Greater": (np.greater, _is_above),
    "Less": (np.less, lambda a, b: _is_above(b, a)),
    "GreaterOrEqual": (np.greater_equal, lambda a, b: _is_above(b, a, False)),
    "LessOrEqual": (np.less_equal, lambda a, b: _is_above(a, b, False)),
    "Equal": (np.equal, _is_equal),
    "Not": (np.logical_not, lambda x: _is_above(x, 0, False)),
    "And": (np.logical_and, lambda a, b: _is_above(a * b, 0)),
    "Or": (np.logical_or, lambda a, b: _is_above(a + b, 0)),
    "Where": (np.where, lambda flag, a, b: values.choose(flag, 0, a, b)),
}
TESTS = ("Greater", "Less", "GreaterOrEqual", "LessOrEqual", "Equal")  # which give truth values


def compute(name: str, dtype: np.dtype, *cells: Cell) -> Cell:
    """One cell of an operator's result. `dtype` is that of its numbers."""
    on_tables, on_values = ELEMENTWISE[name]
    choices = [cell for cell in cells if isinstance(cell, Choice)]
    buckets = {(choice.x.number, choice.cuts.tobytes()) for choice in choices}
    if len(buckets) > 1 or any(isinstance(cell, Value) for cell in cells):
        found = on_values(*map(as_operand, cells))
        return found.rounded(dtype == np.float32) if isinstance(found, Value) else found
    tables = (cell.table if isinstance(cell, Choice) else np.array(cell, dtype) for cell in cells)
    table = np.asarray(on_tables(*tables))
    return replace(choices[0], table=table) if choices else float(table)


def fold(name: str, dtype: np.dtype, cells: Sequence[Cell]) -> Cell:
    """An operator of two cells, applied from the first to the last."""
    return functools.reduce(functools.partial(compute, name, dtype), cells)


def cast(cell: Cell, source: np.dtype, dtype: np.dtype) -> Cell:
    if isinstance(cell, Choice):
        table = cell.table.astype(str) if dtype.kind == "O" else cell.table
        return replace(cell, table=table.astype(dtype))
    if not isinstance(cell, Value):
        return float(np.array(cell).astype(dtype))
    if dtype.kind == "f":
        return cell.rounded(dtype == np.float32)
    if dtype.kind == "b":
        return _is_above(values.absolute(cell), 0)
    if dtype.kind == "O":
        raise unsupported("Cast to text after the trees")
    return truncated(cell) if source.kind == "f" else cell


def pick(options: Sequence[Cell], dtype: np.dtype, index: Cell) -> Cell:
    """The option at an index that depends on the row."""
    if isinstance(index, Value):
        index = Choice.among(np.arange(len(options)), index)
    if not isinstance(index, Choice):
        return options[int(index)]
    possible = index.table.astype(np.int64)
    if not any(isinstance(option, Value | Choice) for option in options):
        return replace(index, table=np.array(options).astype(dtype)[possible])
    found = as_operand(options[possible[0]])
    for cut, number in zip(index.cuts, possible[1:], strict=True):
        found = values.choose(index.x, cut, as_operand(options[number]), found)
    return found.rounded(dtype == np.float32) if isinstance(found, Value) else float(found)
