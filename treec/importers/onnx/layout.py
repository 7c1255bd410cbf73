"""Operators that only move cells about."""

import numpy as np

from treec.importers.expressions import Feature
from treec.importers.onnx.graph import GraphNode
from treec.importers.onnx.tensors import Tensor, require_room
from treec.ir import Array
from treec.ir.guards import require

Inputs = list[Tensor | None]


def rearrange(node: GraphNode, cells: Array, inputs: Inputs) -> Array | None:
    """What an operator makes of its first input's cells; None if it is not one of these.

    A Gather whose indices are computed is not.
    """
    match node.operator:
        case "Identity":
            return cells
        case "Reshape":
            sizes = _setting(node, inputs, "shape", 1)
            return cells.reshape([size or cells.shape[axis] for axis, size in enumerate(sizes)])
        case "Flatten":
            return cells.reshape(int(np.prod(cells.shape[: node.attributes.get("axis", 1)])), -1)
        case "Squeeze":
            ones = [axis for axis in range(1, cells.ndim) if cells.shape[axis] == 1]
            return cells.squeeze(tuple(_setting(node, inputs, "axes", 1) or ones))
        case "Unsqueeze":
            return np.expand_dims(cells, tuple(_setting(node, inputs, "axes", 1)))
        case "Concat":
            parts = [tensor.cells for tensor in inputs if tensor]
            require(len({tensor.dtype for tensor in inputs if tensor}) == 1, "a Concat mixes types")
            require_room((sum(part.size for part in parts),))
            return np.concatenate(parts, node.attributes["axis"])
        case "Gather" | "ArrayFeatureExtractor" if _is_constant(inputs[1]):
            return _gather(node, cells, inputs)
        case "Slice":
            return _slice(node, cells, inputs)
    return None


def split(node: GraphNode, x: Tensor, inputs: Inputs) -> list[Tensor]:
    """The outputs of a Split."""
    axis, count = node.attributes.get("axis", 0), len(node.outputs)
    sizes = _setting(node, inputs, "split", 1) or [-(-x.cells.shape[axis] // count)] * count
    return [Tensor(part, x.dtype) for part in np.split(x.cells, np.cumsum(sizes[:-1]), axis)]


def reduced_axes(node: GraphNode, x: Tensor, inputs: Inputs) -> list[int]:
    """The axes along which a ReduceSum or ReduceProd works."""
    every = [] if node.attributes.get("noop_with_empty_axes") else range(x.cells.ndim)
    return _setting(node, inputs, "axes", 1) or list(every)


def _is_constant(tensor: Tensor | None) -> bool:
    return not (tensor and any(isinstance(cell, Feature) for cell in tensor.cells.flat))


def _setting(node: GraphNode, inputs: Inputs, name: str, index: int) -> list[int]:
    """Whole numbers that older versions give as an attribute, and newer ones as an input."""
    given = inputs[index] if index < len(inputs) else None
    numbers = node.array(name, np.int64) if given is None else given.whole_numbers().ravel()
    return list(numbers.tolist())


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
