"""Graphs of several ensembles, or that compute on from one: calibration, voting, stacking..."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from treec.importers.composite import Composite, Response, Value, values
from treec.importers.composite.responses import link, respond
from treec.importers.expressions import Feature
from treec.importers.onnx import layout
from treec.importers.onnx.cells import Cell, Choice
from treec.importers.onnx.ensemble import class_labels, linear_link
from treec.importers.onnx.graph import ENSEMBLES, GraphNode, OnnxGraph, unsupported
from treec.importers.onnx.postprocessing import Postprocessing, shape_of
from treec.importers.onnx.reader import GraphReader
from treec.importers.onnx.results import TreeOutput
from treec.importers.onnx.tensors import Tensor, each
from treec.ir import NEXT, Array, Combine, Model, Output, Test, tree_from_tests
from treec.ir.build import linear_trees, renumber_step, renumber_tree
from treec.ir.guards import require, require_limit
from treec.ir.steps import Feedback

LINEAR = ("LinearClassifier", "LinearRegressor", "MatMul")
STEPS_SETTING = "operators after the trees"  # in the provenance of a model that this module read

_FLOAT = np.dtype(np.float32)
_UNNAMED = {*ENSEMBLES, "ArrayFeatureExtractor", "Cast", "Gather", "Shape", "ZipMap"}


class CompositeReader(GraphReader):
    """A cell may also be a `Value` or a `Choice`, which depends on the answers of some trees."""

    _spare_slots = 10_000  # they stand for the answers that later trees read

    def __init__(self, graph: OnnxGraph) -> None:
        super().__init__(graph)
        self._composite = Composite()
        self._postprocessing = Postprocessing(self._composite.recorder)
        self._feedback: list[Feedback] = []
        self._fed_back: dict[Value, Feature] = {}
        self._operators: dict[str, None] = {}  # those after the trees, in order
        self._linear_count = 0

    def model(self) -> Model:
        self._evaluate()
        ends = [end for name in self._graph.outputs if _depends_on_trees(end := self._values[name])]
        responses, notes = self._responses([end for end in ends if isinstance(end, Tensor)])
        operators = ", ".join(self._operators)
        assembly = self._composite.finish(responses, f"the graph's {operators or 'outputs'}")
        steps, trees = self._builder.finish(assembly.trees)
        numbers = np.arange(sum(self._widths) + self._spare_slots + sum(s.width for s in steps))
        numbers[sum(self._widths) + self._spare_slots :] -= self._spare_slots - len(self._fed_back)
        steps = (*self._feedback, *(renumber_step(step, numbers) for step in steps))
        trees = tuple(renumber_tree(tree, numbers) for tree in trees)
        model = assembly.complete(self._model(steps, trees, assembly.combine, assembly.outputs))
        source = model.provenance
        settings = source.settings | {STEPS_SETTING: operators}
        return replace(
            model, provenance=replace(source, settings=settings, notes=source.notes + notes)
        )

    def _responses(self, ends: list[Tensor]) -> tuple[list[Response], tuple[str, ...]]:
        """The answers that the graph's outputs hold, and a note on any that is left out."""
        require(bool(ends), "no output comes from its trees")
        as_value = self._postprocessing.as_value
        numbers = [
            as_value(x, end.dtype) for end in ends if end.dtype.kind == "f" for x in end.cells.flat
        ]
        chosen = next((end for end in ends if end.dtype.kind != "f"), None)
        if chosen is None:
            return [Response(number) for number in numbers], ()
        classes = [_classes(cell) for cell in chosen.cells.flat]
        counts = [len(response.labels) for response in classes]
        if len(numbers) == len(counts) > 1 and set(counts) == {2}:
            numbers = [own for second in numbers for own in (1 - second, second)]
        if len(numbers) != sum(counts):
            note = "the graph's numbers are not one for each class, so treec gives only its classes"
            return classes, (note,) if numbers else ()
        parts = np.split(np.array(numbers, object), np.cumsum(counts)[:-1])
        return [
            Response(r.prediction, r.labels, list(own))
            for r, own in zip(classes, parts, strict=True)
        ], ()

    def _apply(
        self, node: GraphNode, inputs: list[Tensor | TreeOutput | None]
    ) -> list[Tensor | TreeOutput]:
        tensors = [given for given in inputs if not isinstance(given, TreeOutput)]
        is_late = any(map(_depends_on_trees, tensors))
        if not (is_late or node.operator in LINEAR[:2]) or not (first := tensors[0]):
            return super()._apply(node, inputs)
        if node.operator == "Shape":
            return [shape_of(first)]
        has_late_index = node.operator != "Concat" and any(map(_depends_on_trees, tensors[1:]))
        if (
            not has_late_index
            and (cells := layout.rearrange(node, first.cells, tensors)) is not None
        ):
            return [Tensor(cells, first.dtype)]
        if node.operator not in _UNNAMED:
            self._operators[node.operator] = None
        if node.operator in LINEAR:
            return [*self._linear(node, first, tensors)]
        reads_columns = any(isinstance(x, Feature) for t in tensors if t for x in t.cells.flat)
        if node.operator in ENSEMBLES or (reads_columns and node.operator != "Cast"):
            return super()._apply(
                node, [tensor and self._as_features(tensor) for tensor in tensors]
            )
        if reads_columns:
            return [self._cast_each(node, first)]
        return [*self._postprocessing.apply(node, tensors)]

    def _cast_each(self, node: GraphNode, x: Tensor) -> Tensor:
        """A stack may cast its members' answers and the columns that it passes through together."""
        parts = []
        for cell in x.cells.flat:
            one = Tensor(np.array([cell], object), x.dtype)
            parts += (
                [self._preprocessing.apply(node, [one])]
                if isinstance(cell, Feature)
                else self._postprocessing.apply(node, [one])
            )
        return Tensor(
            np.concatenate([part.cells for part in parts]).reshape(x.cells.shape), parts[0].dtype
        )

    def _as_features(self, x: Tensor) -> Tensor:
        """The tensor with features in place of the trees' answers, for later trees to read."""
        late = {
            c: self._postprocessing.as_value(c, x.dtype)
            for c in x.cells.flat
            if isinstance(c, Value | Choice)
        }
        if fresh := [
            value for value in dict.fromkeys(late.values()) if value not in self._fed_back
        ]:
            self._feedback.append(self._composite.feed_back(fresh))
            for value in fresh:
                self._fed_back[value] = Feature(sum(self._widths) + len(self._fed_back), "float64")
            require_limit(len(self._fed_back), self._spare_slots, "answers that later trees read")
        if not late:
            return x
        cells = each(lambda cell: self._fed_back[late[cell]] if cell in late else cell, x.cells)
        return self._preprocessing.rounded(cells, x.dtype)

    def _ensemble(self, node: GraphNode, x: Tensor) -> list[Tensor | TreeOutput]:
        super()._ensemble(node, x)
        trees, combine, output, _ = self._ensembles[-1]
        name = f"ensemble_{len(self._ensembles) - 1}"
        names = [f"{name}_{score}" for score in range(output.width)] if output.width > 1 else [name]
        scores = self._composite.scores(combine, trees, names)
        linked = link(output, scores)
        if output.is_binary_margin:
            linked = [self._first_of_two(node, output, linked[0]), linked[0]]
        dtype = np.dtype(combine.score_type) if node.operator == "TreeEnsemble" else _FLOAT
        numbers = _row([own.rounded(dtype == _FLOAT) for own in linked], dtype)
        if not output.labels:
            return [numbers]
        return [_labels(output.labels, respond(output, scores).prediction), numbers]

    def _first_of_two(self, node: GraphNode, output: Output, second: Value) -> Value:
        """ONNX Runtime makes up the first class's number from the second's."""
        if output.has_probabilities:
            return 1 - second
        if (
            node.array("class_ids", np.int64).any()
            or len(node.array("base_values", np.float64)) > 1
        ):
            raise unsupported("classifier of two classes with two scores, as a member of a graph,")
        return -second

    def _linear(self, node: GraphNode, x: Tensor, inputs: list[Tensor | None]) -> list[Tensor]:
        cells = x.cells.ravel()
        if node.operator == "MatMul":
            _, right = filter(None, inputs)
            if any(isinstance(cell, Value | Choice | Feature) for cell in right.cells.flat):
                raise unsupported("MatMul after the trees, except by constants,")
            weights = right.cells.astype(np.float64).reshape(len(cells), -1).T
        else:
            weights = node.array("coefficients", np.float64).reshape(-1, len(cells))
        intercepts = node.array("intercepts", np.float64)
        dtype = x.dtype if node.operator == "MatMul" else _FLOAT
        sums = self._weighted_sums(
            x, weights, intercepts if len(intercepts) else np.zeros(len(weights))
        )
        scores = [own.rounded(dtype == _FLOAT) for own in sums]
        if node.operator != "LinearClassifier":
            return [_row(link(Output(link=linear_link(node)), scores), dtype)]
        scores = [-scores[0], scores[0]] if len(scores) == 1 else scores
        labels = tuple(node.attributes.get("classlabels_ints", ())) or class_labels(node)
        require(len(labels) == len(scores), "classes and scores differ")
        return [
            _labels(labels, values.argmax(scores)),
            _row(link(Output(link=linear_link(node)), scores), dtype),
        ]

    def _weighted_sums(self, x: Tensor, weights: Array, intercepts: Array) -> list[Value]:
        """In float64. Columns go in a linear leaf, and the trees' answers in output steps."""
        cells, composite = x.cells.ravel(), self._composite
        is_column = np.array([isinstance(cell, Feature) for cell in cells])
        sums = [composite.recorder.constant(start) for start in intercepts]
        if features := [cell.number for cell in cells[is_column]]:
            sums = self._column_sums(features, weights[:, is_column], intercepts)
        for cell, own in zip(cells[~is_column], weights.T[~is_column], strict=True):
            value = self._postprocessing.as_value(cell, x.dtype)
            sums = [total + value * weight for total, weight in zip(sums, own, strict=True)]
        return sums

    def _column_sums(self, features: list[int], weights: Array, intercepts: Array) -> list[Value]:
        """A last tree gives 0 where a column is missing, which makes the sums NaN."""
        trees = linear_trees(weights, intercepts, np.array(features))
        tests = [Test(feature, [], [NEXT], 1) for feature in features]
        tests[-1] = tests[-1]._replace(routes=[2])
        trees.append(
            tree_from_tests([-1, 0, 0], [tests, [], []], [1, 0, 1], first_score=len(trees))
        )
        parts = [*range(len(weights)), "is_complete"]
        names = [f"linear_{self._linear_count}_{part}" for part in parts]
        self._linear_count += 1
        *sums, is_complete = self._composite.scores(Combine((0.0,) * len(trees)), trees, names)
        return [total + 0 / is_complete for total in sums]


def _depends_on_trees(x: object) -> bool:
    return isinstance(x, Tensor) and any(isinstance(cell, Value | Choice) for cell in x.cells.flat)


def _row(cells: Sequence[Cell], dtype: np.dtype) -> Tensor:
    return Tensor(np.array([cells], object), dtype)


def _labels(labels: Sequence[object], index: Value) -> Tensor:
    table = np.array(labels, object if isinstance(labels[0], str) else np.int64)
    return Tensor(np.array([Choice.among(table, index)], object), table.dtype)


def _classes(cell: Cell) -> Response:
    """A label among the graph's outputs. The classes are the values that it can have."""
    if not isinstance(cell, Choice):
        raise unsupported("output of whole numbers that are no class's label", "give it as floats")
    given = cell.table.tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(given))}
    if len(numbers) < 2:
        raise unsupported("classifier of one class", "train the model on two or more")
    index = Choice(cell.x, cell.cuts, np.array([numbers[label] for label in given])).value()
    return Response(index, tuple(numbers))
