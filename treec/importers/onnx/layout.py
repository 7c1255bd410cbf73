"""Operators that only move cells about."""

from collections.abc import Callable

import numpy as np

from treec.importers.onnx.graph import GraphNode
from treec.importers.onnx.tensors import Tensor, require_room
from treec.ir import Array
from treec.ir.guards import require

Inputs = list[Tensor | None]


def _setting(node: GraphNode, inputs: Inputs, name: str, index: int) -> list[int]:
    """Whole numbers that older versions give as an attribute, and newer ones as an input."""
    given = inputs[index] if index < len(inputs) else None
    numbers = node.array(name, np.int64) if given is None else given.whole_numbers().ravel()
    return list(numbers.tolist())


def _reshape(node: GraphNode, cells: Array, inputs: Inputs) -> Array:
    sizes = _setting(node, inputs, "shape", 1)
    return cells.reshape([size or cells.shape[axis] for axis, size in enumerate(sizes)])


def _flatten(node: GraphNode, cells: Array, _: Inputs) -> Array:
    return cells.reshape(int(np.prod(cells.shape[: node.attributes.get("axis", 1)])), -1)


def _squeeze(node: GraphNode, cells: Array, inputs: Inputs) -> Array:
    axes = _setting(node, inputs, "axes", 1)
    return cells.squeeze(tuple(axes or [a for a in range(1, cells.ndim) if cells.shape[a] == 1]))


def _unsqueeze(node: GraphNode, cells: Array, inputs: Inputs) -> Array:
    return np.expand_dims(cells, tuple(_setting(node, inputs, "axes", 1)))


def _concat(node: GraphNode, _: Array, inputs: Inputs) -> Array:
    parts = [tensor.cells for tensor in inputs if tensor]
    require(len({tensor.dtype for tensor in inputs if tensor}) == 1, "a Concat mixes types")
    require_room((sum(part.size for part in parts),))
    return np.concatenate(parts, node.attributes["axis"])


def _gather(node: GraphNode, cells: Array, inputs: Inputs) -> Array:
    _, given = filter(None, inputs)
    indices, axis = given.whole_numbers(), node.attributes.get("axis", 0)
    if node.operator == "ArrayFeatureExtractor":
        cells, indices, axis = np.atleast_2d(cells), indices.ravel(), -1
    require_room((cells.size // cells.shape[axis], indices.size))
    return np.asarray(cells.take(indices, axis), object)


def _slice(node: GraphNode, cells: Array, inputs: Inputs) -> Array:
    starts, ends, axes, steps = (
        _setting(node, inputs, name, index)
        for index, name in enumerate(("starts", "ends", "axes", "steps"), 1)
    )
    parts = [slice(None)] * cells.ndim
    ranges = zip(starts, ends, steps or [1] * len(starts), strict=True)
    for axis, bounds in zip(axes or range(len(starts)), ranges, strict=True):
        parts[axis] = slice(*bounds)
    return cells[tuple(parts)]


OPERATORS: dict[str, Callable[[GraphNode, Array, Inputs], Array]] = {
    "Identity": lambda _, cells, __: cells,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Concat": _concat,
    "Gather": _gather,
    "ArrayFeatureExtractor": _gather,
    "Slice": _slice,
}
