"""What follows a lone ensemble, where that is only a link and the labels of its classes."""

import math
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from treec.importers.onnx.graph import GraphNode, element_type
from treec.importers.onnx.preprocessing import label_table
from treec.importers.onnx.tensors import Tensor
from treec.ir import Label, Link, Output

_RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "ZipMap")
_LINKS: dict[str, Link] = {"Exp": "exp", "Sigmoid": "sigmoid", "Softmax": "softmax"}


class NeedsStepsError(Exception):
    """What follows the trees is more than one link. `composite` reads such a graph."""


@dataclass(frozen=True)
class Scores:
    """The ensemble's scores as `output` links them, times `factor`."""

    output: Output
    factor: float = 1.0  # only after exp
    is_sliced: bool = False  # if so, it is some of the classes, and nothing may compute with it


@dataclass(frozen=True)
class WinningClass:
    """The label of the class that wins."""

    labels: tuple[Label, ...]


TreeOutput = Scores | WinningClass


def apply(node: GraphNode, inputs: list[Tensor | TreeOutput | None]) -> TreeOutput:
    """What an operator makes of the trees' output. Its other inputs must be constants."""
    results = [given for given in inputs if isinstance(given, TreeOutput)]
    constants = [given for given in inputs if isinstance(given, Tensor)]
    is_first = inputs[0] is results[0]
    made: TreeOutput | None = None
    match results:
        case [result] if is_first and node.operator in _RESHAPING:
            made = result
        case [WinningClass() as classes]:
            made = _relabelled(node, classes, constants)
        case [Scores() as scores]:
            made = _rescored(node, scores, constants, is_first)
    if made is None:
        raise NeedsStepsError
    return made


def _relabelled(
    node: GraphNode, classes: WinningClass, constants: list[Tensor]
) -> WinningClass | None:
    match node.operator:
        case "Cast":
            kind = element_type(node.attributes["to"]).kind
            convert = {"O": str, "f": float, "b": bool}.get(kind, int)
            return WinningClass(tuple(map(convert, classes.labels)))
        case "Gather" | "ArrayFeatureExtractor" if constants[0].cells.ndim == 1:
            names = constants[0].cells.ravel().astype(constants[0].dtype).tolist()
            return WinningClass(tuple(names[int(label)] for label in classes.labels))
        case "LabelEncoder":
            keys, values, other = label_table(node, isinstance(classes.labels[0], str))
            table = dict(zip(keys.tolist(), values.tolist(), strict=True))
            return WinningClass(tuple(table.get(label, other) for label in classes.labels))
    return None


def _rescored(
    node: GraphNode, scores: Scores, constants: list[Tensor], is_first: bool
) -> TreeOutput | None:
    output, given = scores.output, node.attributes
    if scores.is_sliced and node.operator != "Cast":
        return None
    is_plain = output.link == "identity" and not output.labels
    match node.operator:
        case "Cast" if element_type(given["to"]).kind == "f":
            return scores
        case "Slice" if output.labels:  # one output for each class's probability
            return replace(scores, is_sliced=True)
        case "Normalizer" if given.get("norm") == "L1" and _sums_to_one(output):
            return scores
        case "Mul" | "Div" if is_first or node.operator == "Mul":
            numbers = np.unique(constants[0].cells.astype(np.float64))
            return _scaled(scores, node.operator, numbers.item()) if len(numbers) == 1 else None
        case "Exp" | "Sigmoid" | "Softmax" if is_plain and given.get("axis", 1) in (1, -1):
            return Scores(msgspec.structs.replace(output, link=_LINKS[node.operator]))
        case "ArgMax" if given.get("axis") in (1, -1) and not given.get("select_last_index"):
            rises = min(output.scale, output.divisor) > 0 and output.width > 1
            return WinningClass(tuple(range(output.width))) if rises else None
    return None


def _sums_to_one(output: Output) -> bool:
    return output.link == "softmax" or (output.is_binary_margin and output.link == "sigmoid")


def _scaled(scores: Scores, operator: str, number: float) -> Scores | None:
    output = scores.output
    if number == 1:
        return scores
    if output.link == "exp" and 0 < number < math.inf:
        return replace(scores, factor=scores.factor * (number if operator == "Mul" else 1 / number))
    if output.labels or output.link != "identity" or output.scale != 1:
        return None
    if operator == "Mul":
        return Scores(msgspec.structs.replace(output, scale=number))
    return Scores(msgspec.structs.replace(output, divisor=number)) if output.divisor == 1 else None
