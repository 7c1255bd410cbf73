"""ONNX Runtime, on one thread, as a reference."""

from typing import Any

import numpy as np
import onnx
import onnxruntime

from treec.importers.common import ImportOptions
from treec.importers.onnx.composite import LINEAR, STEPS_SETTING
from treec.importers.onnx.ensemble import class_labels
from treec.importers.onnx.graph import ENSEMBLES, parse, read_graph
from treec.importers.onnx.reader import FACTOR_SETTING, input_widths
from treec.ir import Array, Model
from treec.ir.arrays import offsets
from treec.ir.steps import Affine
from treec.reference import Answers
from treec.reference.steps import Features
from treec.verification.libraries import shapes
from treec.verification.libraries.base import LibraryAdapter

_RUNTIME_ERRORS = tuple(  # they have no base class of their own
    getattr(onnxruntime.capi.onnxruntime_pybind11_state, name)
    for name in ("Fail", "InvalidArgument", "InvalidGraph", "NotImplemented", "RuntimeException")
)


def open_file(data: bytes, model: Model, options: ImportOptions) -> "OnnxAdapter | None":
    return open_estimator(parse(data), model, options)


def open_estimator(proto: Any, model: Model, options: ImportOptions) -> "OnnxAdapter | None":
    try:
        return OnnxAdapter(proto, model)
    except _RUNTIME_ERRORS:
        return None  # the file is newer than this runtime, or has types that it lacks


class OnnxAdapter(LibraryAdapter):
    name = f"ONNX Runtime {onnxruntime.__version__}"

    def __init__(self, proto: Any, model: Model) -> None:
        self.model, self._graph = model, read_graph(proto)
        self._ensemble = next(node for node in self._graph.nodes if node.operator in ENSEMBLES)
        ends = offsets(input_widths(self._graph)).tolist()
        self._input_slots = list(zip(self._graph.inputs, map(slice, ends, ends[1:]), strict=True))
        self._whole = self._unlinked = _session(proto)
        self._shows_scores = STEPS_SETTING not in model.provenance.settings
        if self._shows_scores:
            self._unlinked = _session(_without_link(proto))
        has_product = any(isinstance(step, Affine) for step in model.steps)
        has_product |= any(node.operator in LINEAR for node in self._graph.nodes)
        # A sum of doubles passes through float in every link, and in the older operators.
        is_plain = self._ensemble.operator == "TreeEnsemble" and model.outputs[0].link == "identity"
        narrows = model.combine.score_type == "float64" and not is_plain
        self.exact = not (has_product or narrows)

    def accepts(self, rows: Array) -> Array:
        """Some operators raise an error for one row, so the rows are halved until it is found."""
        accepted = shapes.decodable(self.model, rows)
        for given, slots in self._input_slots:
            cells = rows[:, slots]
            if given.dtype.kind in "biu":
                with np.errstate(invalid="ignore"):
                    accepted &= (cells.astype(given.dtype) == cells).all(1)
            elif given.dtype.kind == "O":
                accepted &= ~np.isnan(cells).any(1)
        accepted &= self._has_whole_members(rows)
        pending = [np.flatnonzero(accepted)]
        while pending:
            if len(indices := pending.pop()):
                try:
                    self._unlinked.run(None, self._feed(shapes.decode(self.model, rows[indices])))
                except _RUNTIME_ERRORS:
                    accepted[indices] = len(indices) > 1
                    pending += np.array_split(indices, 2) if len(indices) > 1 else []
        return accepted

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        model, feed, count = self.model, self._feed(table), len(table)
        tables = [_table(result, count) for result in self._whole.run(None, feed)]
        results = [table for table in tables if table is not None]
        scores = None
        if self._shows_scores:
            scores = self._scores(shapes.as_table(self._unlinked.run(None, feed)[-1]))
        numbers = [table for table in results if table.dtype.kind == "f"]
        labels = [table for table in results if table.dtype.kind != "f"]
        if not model.is_classifier:
            return Answers(numbers[0], scores)
        has_all = sum(table.shape[1] for table in numbers) == sum(
            len(o.labels) for o in model.outputs
        )
        probabilities = np.hstack(numbers) if has_all and model.has_probabilities else None
        return Answers(self._class_numbers(labels[0]) if labels else None, scores, probabilities)

    def _has_whole_members(self, rows: Array) -> Array:
        """For some sets only, the runtime drops a value's fraction before it looks for it."""
        whole, features = np.ones(len(rows), bool), Features(self.model, rows)
        trees = self.model.trees if "membership_values" in self._ensemble.attributes else ()
        for feature in {f for tree in trees for f in tree.feature[tree.match].tolist()}:
            whole &= ~(np.trunc(abs(features[feature])) < abs(features[feature]))
        return whole

    def _scores(self, raw: Array) -> Array | None:
        if FACTOR_SETTING in self.model.provenance.settings:
            return None
        if self.model.outputs[0].is_binary_margin:
            has_two_bases = len(self._ensemble.array("base_values", np.float64)) == 2
            return None if has_two_bases else raw[:, 1:]
        return raw

    def _class_numbers(self, labels: Array) -> Array:
        scored = np.unique(self._ensemble.array("class_ids", np.int64))
        is_pair = len(scored) == len(class_labels(self._ensemble)) == 2
        if is_pair and labels.dtype.kind == "i" and self._shows_scores:
            return labels  # with a score for each of two classes, the runtime gives their numbers
        return shapes.class_numbers(self.model, labels)

    @np.errstate(over="ignore")
    def _feed(self, table: Any) -> dict[str, Array]:
        """The runtime takes no table, so each of the graph's inputs gets its columns of one."""
        if not isinstance(table, np.ndarray):
            columns = [shapes.column_cells(self.model, c, table) for c in self.model.inputs]
            table = np.array(columns, object).T
        feed = {}
        for given, slots in self._input_slots:
            cells = table[:, slots].astype(given.dtype)
            feed[given.name] = cells[:, 0] if len(given.shape) == cells.shape[1] == 1 else cells
        return feed


def _session(proto: Any) -> Any:
    """A session that takes any number of rows, whatever the file declares."""
    freed = onnx.ModelProto.FromString(proto.SerializeToString())
    for value in freed.graph.input:
        value.type.tensor_type.ClearField("shape")
    for value in freed.graph.output:
        value.ClearField("type")
    del freed.graph.value_info[:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        freed.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def _without_link(proto: Any) -> Any:
    """The graph as far as its ensemble's raw scores."""
    cut = onnx.ModelProto.FromString(proto.SerializeToString())
    ensemble = next(node for node in cut.graph.node if node.op_type in ENSEMBLES)
    for attribute in [a for a in ensemble.attribute if a.name == "post_transform"]:
        ensemble.attribute.remove(attribute)
    del cut.graph.output[:]
    cut.graph.output.add(name=ensemble.output[-1])
    return cut


def _table(result: Any, row_count: int) -> Array | None:
    """An output with a line for each row; None if it is a constant, such as the list of classes."""
    if isinstance(result, list) and not isinstance(result[0], dict):  # one table for each target
        return np.hstack(result)
    if isinstance(result, list):  # from ZipMap
        return np.array([list(row.values()) for row in result], np.float32)
    return shapes.as_table(result) if len(result) == row_count else None
