"""Operators whose last bits only ONNX Runtime knows, as curves that it is asked to compute."""

import numpy as np

from treec.errors import import_optional
from treec.importers.tabulation import Functions, Points


def asked_operator(operator: str, dtype: np.dtype, *constants: float) -> Functions:
    """An operator that rises or falls on either side of zero, with its further inputs fixed."""
    runtime = import_optional("onnxruntime", "onnx", f"reading ONNX's operator {operator}")
    from onnx import helper, numpy_helper

    kind = helper.np_dtype_to_tensor_dtype(dtype)
    x, y = (helper.make_tensor_value_info(name, kind, None) for name in "xy")
    fixed = [numpy_helper.from_array(np.array(c, dtype), f"c{i}") for i, c in enumerate(constants)]
    node = helper.make_node(operator, ["x", *(tensor.name for tensor in fixed)], ["y"])
    graph = helper.make_graph([node], operator, [x], [y], fixed)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 15)])
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def evaluate(points: Points) -> Points:
        return {0: session.run(None, {"x": points[0]})[0]}

    return Functions(f"ONNX's operator {operator}", evaluate, {0: np.zeros(0)}, types=(dtype,))
