"""The cells of a table for which ONNX Runtime raises an error."""

import math
from typing import NamedTuple

from msgspec import structs

from treec.importers.onnx.graph import GraphNode
from treec.importers.onnx.tensors import Tensor
from treec.ir import Input


class _Origin(NamedTuple):
    """The input that a cell of a tensor was computed from, and how much of it is left."""

    slot: int
    keeps_labels: bool = True
    keeps_missing: bool = True


class Refusals:
    """Follows each input through the graph, to the operators that take only some values."""

    def __init__(self) -> None:
        self._origins: dict[object, _Origin] = {}
        self._refuses_missing: set[int] = set()
        self._known: dict[int, set[str | int]] = {}  # by slot, where other labels are refused

    def feed(self, given: Tensor, slots: range) -> None:
        """Take note of an input of the graph."""
        for cell, slot in zip(given.cells.ravel(), slots, strict=True):
            self._origins[cell] = _Origin(slot)
        if given.dtype.kind in "biu":
            self._refuses_missing.update(slots)

    def follow(self, node: GraphNode, x: Tensor, made: Tensor) -> None:
        """Take note of an operator, whose first input is `x`."""
        for index, cell in enumerate(x.cells.flat):
            if (origin := self._origins.get(cell)) is None:
                continue
            self._restrict(node, origin)
            if made.cells.shape == x.cells.shape and (passed := _through(node, origin, made)):
                self._origins.setdefault(made.cells.flat[index], passed)

    def mark(self, slot: int, column: Input) -> Input:
        """The input, with what the graph refuses in it."""
        known = self._known.get(slot, set())
        return structs.replace(
            column,
            refuses_missing=slot in self._refuses_missing,
            refuses_unseen=slot in self._known,
            known_numbers=() if column.categories else tuple(sorted(map(float, known))),
        )

    def _restrict(self, node: GraphNode, origin: _Origin) -> None:
        given = node.attributes
        if node.operator == "Binarizer" and origin.keeps_missing:
            self._refuses_missing.add(origin.slot)
        if node.operator == "OneHotEncoder" and not given.get("zeros", 1):
            labels = set(given.get("cats_strings") or given["cats_int64s"])
            if origin.keeps_labels:
                self._known[origin.slot] = self._known.get(origin.slot, labels) & labels
            if origin.keeps_missing and "nan" not in labels:
                self._refuses_missing.add(origin.slot)


def _through(node: GraphNode, origin: _Origin, made: Tensor) -> _Origin | None:
    match node.operator:
        case "Cast" if made.dtype != bool:
            return origin
        case "Imputer" if math.isnan(node.attributes.get("replaced_value_float", 0)):
            return origin._replace(keeps_missing=False)
        case "Scaler" | "Add" | "Sub" | "Mul" | "Div":
            return origin._replace(keeps_labels=False)
    return None
