"""An ONNX file's graph as plain Python. Nothing outside the file is ever read."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from treec.errors import ModelError, UnsupportedError, import_optional
from treec.importers.common import one_line
from treec.ir import Array
from treec.ir.guards import require

ENSEMBLES = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble")
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


@dataclass(frozen=True)
class GraphNode:
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]  # text as str, and tensors as arrays

    def array(self, name: str, dtype: DTypeLike) -> Array:
        """A list of numbers, which some operators also take as a tensor; empty if absent."""
        given = self.attributes.get(name, self.attributes.get(f"{name}_as_tensor", ()))
        return np.asarray(given, dtype).ravel()


@dataclass(frozen=True)
class GraphInput:
    name: str
    dtype: np.dtype  # object for text
    shape: list[int]  # 0 where a size is left open


@dataclass(frozen=True)
class OnnxGraph:
    inputs: list[GraphInput]
    constants: dict[str, Array]
    nodes: list[GraphNode]  # each after those that it reads
    outputs: list[str]
    producer: str


def parse(data: bytes) -> Any:
    """The file's ModelProto."""
    onnx = import_optional("onnx", "onnx", "reading an ONNX file")
    from google.protobuf.message import DecodeError

    try:
        return onnx.load_model_from_string(data)
    except DecodeError:
        raise ModelError("the ONNX file is cut off or damaged; export it again") from None


def read_graph(proto: Any) -> OnnxGraph:
    constants = {tensor.name: _array(tensor) for tensor in proto.graph.initializer}
    nodes = [_node(node) for node in proto.graph.node]
    makers = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    reads = {i: [makers[n] for n in node.inputs if n in makers] for i, node in enumerate(nodes)}
    return OnnxGraph(
        [_input(given) for given in proto.graph.input if given.name not in constants],
        constants,
        [nodes[index] for index in TopologicalSorter(reads).static_order()],
        [output.name for output in proto.graph.output],
        one_line(f"{proto.producer_name} {proto.producer_version}"),
    )


def element_type(number: int) -> np.dtype:
    """The numpy type for one of ONNX's type numbers."""
    from onnx.helper import tensor_dtype_to_np_dtype

    dtype = np.dtype(tensor_dtype_to_np_dtype(number))
    if dtype.kind not in "biuO" and dtype not in (np.float32, np.float64):
        raise unsupported(f"element type {dtype}", "export the model with float or double")
    return dtype


def unsupported(what: str, remedy: str = "export the model without it") -> UnsupportedError:
    return UnsupportedError(f"ONNX's {one_line(what)} is not supported; {remedy}")


def _input(given: Any) -> GraphInput:
    if not given.type.HasField("tensor_type"):
        raise unsupported(f"input {given.name!r}, which is no tensor,", "export with tensor inputs")
    tensor = given.type.tensor_type
    shape = [max(size.dim_value, 0) for size in tensor.shape.dim]
    return GraphInput(str(given.name), element_type(tensor.elem_type), shape)


def _node(node: Any) -> GraphNode:
    from onnx.helper import get_attribute_value

    if node.domain not in _DOMAINS:
        raise unsupported(f"operator {node.domain}.{node.op_type}")
    attributes = {}
    for attribute in node.attribute:
        value = get_attribute_value(attribute)
        if attribute.type == attribute.TENSOR:
            value = _array(value)
        elif attribute.type == attribute.STRING:
            value = value.decode()
        elif attribute.type == attribute.STRINGS:
            value = [text.decode() for text in value]
        attributes[attribute.name] = value
    return GraphNode(
        node.op_type, list(node.input), [name for name in node.output if name], attributes
    )


def _array(tensor: Any) -> Array:
    from onnx.numpy_helper import to_array

    if tensor.data_location == tensor.EXTERNAL:
        raise unsupported("external data", "save the model as one file")
    element_type(tensor.data_type)
    require(all(size >= 0 for size in tensor.dims), "a tensor's size is negative")
    return np.asarray(to_array(tensor))
