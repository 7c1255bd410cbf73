"""Operators that compute on the answers of a graph's ensembles, as output steps."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from treec.importers.composite import Value, values
from treec.importers.composite.values import Recorder
from treec.importers.onnx import layout
from treec.importers.onnx.cells import (
    ELEMENTWISE,
    TESTS,
    Cell,
    Choice,
    as_operand,
    cast,
    compute,
    fold,
    pick,
)
from treec.importers.onnx.graph import GraphNode, element_type, unsupported
from treec.importers.onnx.preprocessing import label_table
from treec.importers.onnx.tensors import Tensor, constant, each
from treec.ir import Array
from treec.ir.floats import just_below

_WHOLE, _TRUTH = np.dtype(np.int64), np.dtype(bool)
_REDUCTIONS = {"ReduceSum": "Add", "ReduceMean": "Add", "ReduceMax": "Max", "ReduceMin": "Min"}

Inputs = list[Tensor | None]


class Postprocessing:
    """Each operator is a method of a node and its inputs."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._operators: dict[str, Callable[..., Tensor | list[Tensor]]] = {
            **dict.fromkeys(ELEMENTWISE, self._elementwise),
            **dict.fromkeys(_REDUCTIONS, self._reduce),
            **dict.fromkeys(("ArgMax", "ArgMin"), self._arg_max),
            **dict.fromkeys(("ArrayFeatureExtractor", "Gather"), self._gather),
            **dict.fromkeys(("LpNormalization", "Normalizer"), self._normalize),
            "Cast": self._cast,
            "Clip": self._clip,
            "CumSum": self._running_sum,
            "GatherElements": self._gather_elements,
            "LabelEncoder": self._label_encoder,
            "Scaler": self._scaler,
            "SequenceConstruct": self._sequence,
            "Softmax": self._softmax,
            "TopK": self._top,
            "Transpose": _transpose,
            "ZipMap": _unchanged,
        }

    def apply(self, node: GraphNode, inputs: Inputs) -> list[Tensor]:
        if node.operator not in self._operators:
            raise unsupported(f"operator {node.operator} after the trees")
        made = self._operators[node.operator](node, *inputs)
        return [made] if isinstance(made, Tensor) else made

    def as_value(self, cell: Cell, dtype: np.dtype) -> Value:
        found = as_operand(cell)
        return (
            found
            if isinstance(found, Value)
            else self._recorder.constant(float(found), dtype == np.float32)
        )

    def _elementwise(self, node: GraphNode, *inputs: Tensor) -> Tensor:
        name, cells = node.operator, [x.cells for x in inputs]
        dtype = inputs[name == "Where"].dtype
        if dtype.kind == "O" or (name == "Div" and dtype.kind != "f"):
            raise unsupported(f"operator {name} of text or whole numbers, after the trees,")
        if name in ("Sum", "Max", "Min"):
            return Tensor(each(lambda *own: fold(name, dtype, own), *cells), dtype)
        return Tensor(
            each(partial(compute, name, dtype), *cells), _TRUTH if name in TESTS else dtype
        )

    def _cast(self, node: GraphNode, x: Tensor) -> Tensor:
        dtype = element_type(node.attributes["to"])
        return Tensor(each(lambda cell: cast(cell, x.dtype, dtype), x.cells), dtype)

    def _clip(self, node: GraphNode, x: Tensor, *limits: Tensor | None) -> Tensor:
        cells = x.cells
        for name, attribute, given in itertools.zip_longest(("Max", "Min"), ("min", "max"), limits):
            if (limit := given.cells if given else node.attributes.get(attribute)) is not None:
                cells = each(partial(compute, name, x.dtype), cells, limit)
        return Tensor(cells, x.dtype)

    def _scaler(self, node: GraphNode, x: Tensor) -> Tensor:
        cells = x.cells
        for name, setting in (("Sub", "offset"), ("Mul", "scale")):
            cells = each(partial(compute, name, x.dtype), cells, node.array(setting, np.float64))
        return Tensor(cells, x.dtype)

    def _label_encoder(self, node: GraphNode, x: Tensor) -> Tensor:
        keys, entries, other = label_table(node, x.dtype == object)
        table = dict(zip(keys.tolist(), entries.tolist(), strict=True))

        def encoded(cell: Cell) -> Choice:
            if not isinstance(cell, Choice):  # a bucket for each key, and one for each gap
                known = np.unique(keys.astype(np.float64))
                cuts = np.column_stack([just_below(known), known]).ravel()
                cell = Choice(self.as_value(cell, x.dtype), cuts, np.append(cuts, np.inf))
            found = [table.get(key, other) for key in cell.table.tolist()]
            return replace(cell, table=np.array(found, entries.dtype))

        return Tensor(each(encoded, x.cells), entries.dtype)

    def _reduce(self, node: GraphNode, x: Tensor, *others: Tensor | None) -> Tensor:
        axes, cells = layout.reduced_axes(node, x, [x, *others]), x.cells
        for axis in axes:
            cells = _along(
                lambda line: [fold(_REDUCTIONS[node.operator], x.dtype, line)], cells, axis
            )
        if node.operator == "ReduceMean":
            cells = each(partial(compute, "Div", x.dtype), cells, float(x.cells.size // cells.size))
        return Tensor(
            cells if node.attributes.get("keepdims", 1) else cells.squeeze(tuple(axes)), x.dtype
        )

    def _running_sum(self, node: GraphNode, x: Tensor, axis: Tensor) -> Tensor:
        if node.attributes.get("exclusive") or node.attributes.get("reverse"):
            raise unsupported("CumSum that is exclusive or reversed")
        add = partial(compute, "Add", x.dtype)
        sums = _along(
            lambda line: list(itertools.accumulate(line, add)), x.cells, axis.whole_numbers().item()
        )
        return Tensor(sums, x.dtype)

    def _values_along(
        self, function: Callable[[list[Value]], Sequence[Cell]], x: Tensor, axis: int
    ) -> Array:
        return _along(
            lambda line: function([self.as_value(c, x.dtype) for c in line]), x.cells, axis
        )

    def _softmax(self, node: GraphNode, x: Tensor) -> Tensor:
        return Tensor(
            self._values_along(values.softmax, x, node.attributes.get("axis", -1)), x.dtype
        )

    def _normalize(self, node: GraphNode, x: Tensor) -> Tensor:
        if node.attributes.get("norm", node.attributes.get("p")) not in ("L1", 1):
            raise unsupported(f"{node.operator} after the trees, except by the L1 norm,")

        def normalized(line: list[Value]) -> list[Value]:
            whole = values.total(map(values.absolute, line))
            return [values.choose(whole, 0, part / whole, part) for part in line]

        return Tensor(self._values_along(normalized, x, node.attributes.get("axis", -1)), x.dtype)

    def _arg_max(self, node: GraphNode, x: Tensor) -> Tensor:
        axis, order = (
            node.attributes.get("axis", 0),
            -1 if node.attributes.get("select_last_index") else 1,
        )

        def best(line: list[Value]) -> list[Cell]:
            line = line if node.operator == "ArgMax" else [-value for value in line]
            return [Choice.among(np.arange(len(line))[::order], values.argmax(line[::order]))]

        cells = self._values_along(best, x, axis)
        return Tensor(cells if node.attributes.get("keepdims", 1) else cells.squeeze(axis), _WHOLE)

    def _top(self, node: GraphNode, x: Tensor, count: Tensor | None = None) -> list[Tensor]:
        kept = count.whole_numbers().item() if count else node.attributes["k"]
        axis, is_falling = node.attributes.get("axis", -1), node.attributes.get("largest", 1)

        def order(line: list[Value]) -> list[Cell]:
            return _falling_order(line if is_falling else [-value for value in line])[:kept]

        indices = Tensor(self._values_along(order, x, axis), _WHOLE)
        return [
            self._gather_elements(replace(node, attributes={"axis": axis}), x, indices),
            indices,
        ]

    def _gather(self, node: GraphNode, x: Tensor, indices: Tensor) -> Tensor:
        cells, chosen, axis = x.cells, indices.cells, node.attributes.get("axis", 0)
        if node.operator == "ArrayFeatureExtractor":
            cells, chosen, axis = np.atleast_2d(cells), chosen.ravel(), -1
        found = _along(
            lambda line: [pick(line, x.dtype, index) for index in chosen.flat], cells, axis
        )
        axis %= cells.ndim
        return Tensor(
            found.reshape(*cells.shape[:axis], *chosen.shape, *cells.shape[axis + 1 :]), x.dtype
        )

    def _gather_elements(self, node: GraphNode, x: Tensor, indices: Tensor) -> Tensor:
        axis, found = node.attributes.get("axis", 0) % x.cells.ndim, indices.cells.copy()
        for place, index in np.ndenumerate(indices.cells):
            found[place] = pick(list(x.cells[*place[:axis], :, *place[axis + 1 :]]), x.dtype, index)
        return Tensor(found, x.dtype)

    def _sequence(self, _: GraphNode, *parts: Tensor) -> Tensor:
        """A sequence is only ever an output, whose cells are read in order."""
        return Tensor(np.concatenate([part.cells.ravel() for part in parts]), parts[0].dtype)


def shape_of(x: Tensor) -> Tensor:
    return constant(np.array(x.cells.shape))


def _along(function: Callable[[list[Cell]], Sequence[Cell]], cells: Array, axis: int) -> Array:
    """The cells, with each line along an axis replaced by a function of it."""
    lines = np.moveaxis(cells, axis, -1)
    found = np.array([function(list(line)) for line in lines.reshape(-1, lines.shape[-1])], object)
    return np.moveaxis(found.reshape(*lines.shape[:-1], -1), -1, axis)


def _falling_order(line: list[Value]) -> list[Cell]:
    """The indices from the largest value to the smallest. Equal values keep their order."""
    indices = [line[0].recorder.constant(0)] * len(line)
    for index, own in enumerate(line[1:], 1):
        ahead = [values.choose(own, other, 0, 1) for other in line[:index]]
        rank = values.total(
            ahead + [values.choose(other, own, 1, 0) for other in line[index + 1 :]]
        )
        for place, found in enumerate(indices):
            indices[place] = values.choose(
                rank, place + 0.5, found, values.choose(rank, place - 0.5, index, found)
            )
    return [Choice.among(np.arange(len(line)), index) for index in indices]


def _transpose(node: GraphNode, x: Tensor) -> Tensor:
    return Tensor(x.cells.transpose(node.attributes.get("perm")), x.dtype)


def _unchanged(_: GraphNode, x: Tensor) -> Tensor:
    return x
