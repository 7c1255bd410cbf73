"""ONNX: tree-ensemble operators, with what converters put before and after them.

Where the specification leaves room, this follows ONNX Runtime on one thread.
"""

from typing import Any

from treec.importers.common import refusing_damage
from treec.importers.onnx.composite import CompositeReader
from treec.importers.onnx.graph import ENSEMBLES, parse, read_graph, unsupported
from treec.importers.onnx.reader import GraphReader
from treec.importers.onnx.results import NeedsStepsError
from treec.importers.tabulation import with_curves_tabulated
from treec.ir import Model


def read(data: bytes) -> Model:
    return convert(parse(data))


def convert(proto: Any) -> Model:
    """A model from a ModelProto. It has output steps only where one link is not enough."""
    with refusing_damage("the ONNX model"):
        graph = read_graph(proto)
        count = sum(node.operator in ENSEMBLES for node in graph.nodes)
        if not count:
            raise unsupported("graph with 0 tree-ensemble operators", "export a model of trees")
        try:
            model = (GraphReader if count == 1 else CompositeReader)(graph).model()
        except NeedsStepsError:
            model = CompositeReader(graph).model()
        return with_curves_tabulated(model)
