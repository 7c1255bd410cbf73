"""What flows through a graph before the trees: one row, in tensors of `expressions` operands."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from treec.importers.expressions import Feature, Operand
from treec.ir import Array, FloatType
from treec.ir.guards import require_limit

MAX_CELLS = 250_000  # in one tensor


@dataclass(frozen=True, eq=False)
class TextCell:
    """A cell of a text input, whose categories are the texts that the graph asks about."""

    feature: Feature
    codes: dict[str, int] = field(default_factory=dict)

    def code(self, text: str) -> float:
        return float(self.codes.setdefault(text, len(self.codes)))


@dataclass(frozen=True, eq=False)
class ChosenText:
    """A text that is `then` where the condition holds, as an imputer makes one."""

    condition: Operand
    then: "Text"
    otherwise: "Text"


Text = TextCell | ChosenText | str


class Tensor(NamedTuple):
    """A value in the graph, with the element type that ONNX gives it."""

    cells: Array  # of operands or, where `dtype` is object, of Text
    dtype: np.dtype

    @property
    def float_type(self) -> FloatType:
        """Whole numbers and truth values are held as float64."""
        return "float32" if self.dtype == np.float32 else "float64"

    def whole_numbers(self) -> Array:
        """A constant that gives sizes, axes or indices."""
        return np.clip(self.cells.astype(np.float64), -(2**62), 2**62).astype(np.int64)


def constant(array: Array) -> Tensor:
    require_room(array.shape)
    cells = array if array.dtype == object else array.astype(np.float64).astype(object)
    return Tensor(cells, array.dtype)


def each(function: Callable[..., Any], *arrays: Any) -> Array:
    """A function of each cell, with the arrays broadcast together."""
    require_room(np.broadcast_shapes(*map(np.shape, arrays)))
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def require_room(shape: tuple[int, ...]) -> None:
    """Refuse a tensor of this shape if it is past the limit."""
    require_limit(math.prod(shape), MAX_CELLS, "values in a tensor for one row")
