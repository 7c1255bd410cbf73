"""Running a graph on one row of symbolic cells, so that each operator adds its steps."""

import math

import msgspec
import numpy as np

from treec.importers.common import input_names
from treec.importers.expressions import ExpressionBuilder, Feature
from treec.importers.onnx import layout, results
from treec.importers.onnx.ensemble import Ensemble, read_ensemble
from treec.importers.onnx.graph import (
    ENSEMBLES,
    GraphNode,
    OnnxGraph,
    unsupported,
)
from treec.importers.onnx.preprocessing import Preprocessing
from treec.importers.onnx.refusals import Refusals
from treec.importers.onnx.results import Scores, TreeOutput, WinningClass
from treec.importers.onnx.tensors import Tensor, TextCell, constant, require_room
from treec.ir import Combine, Input, Model, Output, Provenance, Tree
from treec.ir.conventions import EXCHANGE_FORMAT
from treec.ir.guards import require, require_limit
from treec.ir.steps import Step

MAX_CELLS_IN_ALL = 10_000_000  # in all the tensors before the trees
FACTOR_SETTING = "factor after exp"


def input_widths(graph: OnnxGraph) -> list[int]:
    """How many columns each input has; where that is left open, as many as are read."""
    widths = []
    for given in graph.inputs:
        if len(given.shape) > 2:
            raise unsupported(f"input {given.name!r} of more than two dimensions")
        width = given.shape[-1] if given.shape else 0
        if len(given.shape) == 1 and (width == 0 or len(graph.inputs) > 1):
            width = 1
        widths.append(width or _columns_read(graph))
    require_room((sum(widths),))
    return widths


def _columns_read(graph: OnnxGraph) -> int:
    counts = [1]
    for node in graph.nodes:
        counts.append(node.array("nodes_featureids", np.int64).max(initial=0) + 1)
        counts += [len(node.array(name, np.float64)) for name in ("scale", "imputed_value_floats")]
    if len(graph.inputs) > 1:
        raise unsupported("input of open width beside others", "declare each input's shape")
    return int(max(counts))


class GraphReader:
    """Reads a graph of one ensemble, whose scores pass through at most one link."""

    _spare_slots = 0  # numbered after the inputs' own

    def __init__(self, graph: OnnxGraph) -> None:
        self._graph, self._widths = graph, input_widths(graph)
        self._builder = ExpressionBuilder(sum(self._widths) + self._spare_slots)
        self._preprocessing = Preprocessing(self._builder)
        self._refusals = Refusals()
        self._values: dict[str, Tensor | TreeOutput] = {}
        self._texts: dict[int, TextCell] = {}
        self._ensembles: list[Ensemble] = []

    def model(self) -> Model:
        self._evaluate()
        (ensemble,) = self._ensembles
        outputs, factor = _outputs([self._values[name] for name in self._graph.outputs], ensemble)
        steps, trees = self._builder.finish(ensemble.trees)
        model = self._model(steps, trees, _times(ensemble.combine, outputs[0], factor), outputs)
        if factor != 1:
            model.provenance.settings[FACTOR_SETTING] = factor
        return model

    def _model(
        self,
        steps: tuple[Step, ...],
        trees: tuple[Tree, ...],
        combine: Combine,
        outputs: tuple[Output, ...],
    ) -> Model:
        graph = self._graph
        operators = dict.fromkeys(
            node.operator for node in graph.nodes if node.operator in ENSEMBLES
        )
        notes = dict.fromkeys(note for ensemble in self._ensembles for note in ensemble.notes)
        is_wide = any(given.dtype in (np.float64, np.int64, np.int32) for given in graph.inputs)
        return Model(
            inputs=self._inputs(),
            steps=steps,
            trees=trees,
            combine=combine,
            outputs=outputs,
            value_type="float64" if is_wide else "float32",
            named_inputs=len(graph.inputs) > 1 and set(self._widths) == {1},
            conventions=EXCHANGE_FORMAT,
            provenance=Provenance(
                "ONNX", "", ", ".join(operators), {"written by": graph.producer}, tuple(notes)
            ),
        )

    def _inputs(self) -> tuple[Input, ...]:
        names = input_names(None, sum(self._widths))
        if len(self._widths) > 1:
            pairs = zip(self._graph.inputs, self._widths, strict=True)
            names = [g.name if w == 1 else f"{g.name}_{i}" for g, w in pairs for i in range(w)]
        inputs = [Input(name) for name in names]
        for slot, text in self._texts.items():
            inputs[slot] = Input(names[slot], "nominal", tuple(text.codes) or ("",))
        return tuple(self._refusals.mark(slot, column) for slot, column in enumerate(inputs))

    def _evaluate(self) -> None:
        self._values |= {name: constant(array) for name, array in self._graph.constants.items()}
        self._feed_inputs()
        computed = 0
        for node in self._graph.nodes:
            made = self._apply(node, [self._values[name] if name else None for name in node.inputs])
            self._values.update(zip(node.outputs, made, strict=False))
            if isinstance(made[0], Tensor):
                computed += made[0].cells.size
            require_limit(computed, MAX_CELLS_IN_ALL, "values in its tensors")

    def _feed_inputs(self) -> None:
        first = 0
        for given, width in zip(self._graph.inputs, self._widths, strict=True):
            slots, first = range(first, first + width), first + width
            shape = (width,) if len(given.shape) == 1 else (1, width)
            if given.dtype == object:
                self._texts |= {slot: TextCell(Feature(slot)) for slot in slots}
                cells = np.array([self._texts[slot] for slot in slots], object)
                fed = Tensor(cells.reshape(shape), given.dtype)
            else:
                cells = np.array([Feature(slot) for slot in slots], object).reshape(shape)
                fed = self._preprocessing.rounded(cells, given.dtype)
            self._values[given.name] = fed
            self._refusals.feed(fed, slots)

    def _apply(
        self, node: GraphNode, inputs: list[Tensor | TreeOutput | None]
    ) -> list[Tensor | TreeOutput]:
        if node.operator == "Constant":
            (value,) = node.attributes.values()
            return [constant(np.asarray(value))]
        if node.operator in ("LinearClassifier", "LinearRegressor"):
            raise results.NeedsStepsError
        tensors = [given for given in inputs if not isinstance(given, TreeOutput)]
        if len(tensors) < len(inputs):
            return [results.apply(node, inputs)]
        if (first := tensors[0]) is None:
            raise KeyError(f"the input of {node.operator}")
        if node.operator in ENSEMBLES:
            return self._ensemble(node, first)
        if node.operator == "Split":
            return [*layout.split(node, first, tensors)]
        if (cells := layout.rearrange(node, first.cells, tensors)) is not None:
            return [Tensor(cells, first.dtype)]
        made = self._preprocessing.apply(node, tensors)
        self._refusals.follow(node, first, made)
        return [made]

    def _ensemble(self, node: GraphNode, x: Tensor) -> list[Tensor | TreeOutput]:
        require(x.cells.shape[:-1] in ((), (1,)) and x.dtype != object, "its trees read no table")
        x = self._preprocessing.rounded(x.cells, x.dtype if x.dtype.kind == "f" else np.dtype("f4"))
        builder, cells = self._builder, list(map(self._builder.as_curve, x.cells.flat))
        features = np.array([builder.feature(cell).number for cell in cells])
        wholes = map(builder.truncate, cells) if node.operator == "TreeEnsemble" else cells
        truncated = np.array([builder.feature(cell).number for cell in wholes])
        self._ensembles.append(read_ensemble(node, features, truncated, x.float_type))
        output = self._ensembles[0].output
        return [WinningClass(output.labels), Scores(output)] if output.labels else [Scores(output)]


def _outputs(
    ends: list[Tensor | TreeOutput], ensemble: Ensemble
) -> tuple[tuple[Output, ...], float]:
    """The model's outputs, and the factor that the graph applies after them."""
    classes = [end for end in ends if isinstance(end, WinningClass)]
    scores = [end for end in ends if isinstance(end, Scores)]
    require(bool(classes or scores), "no output comes from its trees")
    output, factor = (scores[0].output, scores[0].factor) if scores else (ensemble.output, 1.0)
    labels = classes[0].labels if classes else output.labels
    if not labels and output.link != "softmax":
        return (msgspec.structs.replace(output, width=1),) * output.width, factor
    return (msgspec.structs.replace(output, labels=labels or tuple(range(output.width))),), factor


def _times(combine: Combine, output: Output, factor: float) -> Combine:
    """Move a factor into the base score, as `factor * exp(z)` is `exp(z + log(factor))`."""
    shift = math.log(factor) * output.divisor / output.scale
    base = np.array(combine.base) + shift if shift else np.array(combine.base)
    return msgspec.structs.replace(combine, base=tuple(base.astype(combine.score_type).tolist()))
