"""How an ensemble operator combines its trees, and what it makes of the sums."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treec.importers.onnx.graph import GraphNode, unsupported
from treec.importers.onnx.trees import NodeArrays, make_trees, read_forest
from treec.ir import Array, Combine, FloatType, Label, Link, Output, Tree
from treec.ir.guards import MAX_SCORES, require

_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_LINKS: dict[str, Link] = {"NONE": "identity", "SOFTMAX": "softmax", "LOGISTIC": "sigmoid"}


class Ensemble(NamedTuple):
    """An ensemble operator in the IR's terms."""

    trees: list[Tree]
    combine: Combine
    output: Output  # of all the scores; without labels unless the operator is a classifier
    notes: list[str]


def read_ensemble(
    node: GraphNode, features: Array, truncated: Array, float_type: FloatType
) -> Ensemble:
    """`features` and `truncated` are as for `make_trees`."""
    transform = _named(node, "post_transform", _TRANSFORMS, "NONE")
    aggregate = _named(node, "aggregate_function", _AGGREGATES, "SUM")
    if transform not in _LINKS:
        raise unsupported(f"post_transform {transform}")
    if aggregate not in ("SUM", "AVERAGE"):
        raise unsupported(f"aggregate_function {aggregate}")
    labels = class_labels(node)
    width = len(labels) or node.attributes["n_targets"]
    require(0 < width <= MAX_SCORES, f"it claims {width:,} scores")
    forest, base = read_forest(node, float_type), node.array("base_values", float_type)
    require((forest.weight_score >= 0) & (forest.weight_score < width), "a weight has no score")
    link = _link(node, transform, width)
    note = f"its post_transform is {transform}, for which ONNX Runtime and treec apply {link}"
    notes = [] if link == _LINKS[transform] else [note]
    output = Output(labels=labels, width=width, link=link)
    if len(labels) == 2:
        forest, base, output = _binary(forest, base, output)
    elif len(labels) == 1:
        raise unsupported("classifier of one class", "train the model on two or more")
    elif labels:
        _require_every_class_scored(forest, base, width)
    require(len(base) in (0, output.width), "its base values and its scores differ in number")
    combine = Combine(
        tuple(base.tolist()) or (0.0,) * output.width,
        float_type,
        base_last=True,
        divisor=float(len(forest.roots)) if aggregate == "AVERAGE" else 1.0,
    )
    return Ensemble(make_trees(forest, features, truncated), combine, output, notes)


def class_labels(node: GraphNode) -> tuple[Label, ...]:
    given = node.attributes
    return tuple(given.get("classlabels_strings") or given.get("classlabels_int64s") or ())


def linear_link(node: GraphNode) -> Link:
    """The link of a LinearClassifier or a LinearRegressor."""
    transform = _named(node, "post_transform", _TRANSFORMS, "NONE")
    if transform not in _LINKS or (transform != "NONE" and node.operator == "LinearRegressor"):
        raise unsupported(f"post_transform {transform} of a {node.operator}")
    return _LINKS[transform]


def _link(node: GraphNode, transform: str, width: int) -> Link:
    """ONNX Runtime leaves one score unlinked, and swaps softmax and logistic in TreeEnsemble."""
    if width == 1 or transform == "NONE":
        return "identity"
    is_softmax = (transform == "SOFTMAX") != (node.operator == "TreeEnsemble")
    return "softmax" if is_softmax else "sigmoid"


def _named(node: GraphNode, attribute: str, names: tuple[str, ...], default: str) -> str:
    """The newest operator gives numbers where the older ones give names."""
    given = node.attributes.get(attribute, default)
    return names[given] if isinstance(given, int) else str(given)


def _binary(forest: NodeArrays, base: Array, output: Output) -> tuple[NodeArrays, Array, Output]:
    """With two classes, ONNX Runtime decides on one score: the second class's, if it has any."""
    second = forest.weight_score == 1
    is_single = second.all() or not second.any()
    all_positive = bool((forest.weight >= 0).all())
    cutoff = 0.5 if is_single and all_positive else 0.0
    link, scale, has_probabilities = output.link, 1.0, len(base) < 2
    if not second.any():
        has_probabilities &= link == "sigmoid" or all_positive
        link, base = "sigmoid" if link == "sigmoid" else "identity", base[:1]
    else:
        if len(base) == 2 and base.any():
            raise unsupported("classifier with two classes, two scores and base_values")
        nodes = len(forest.mode)
        first_scores, second_scores = (
            np.bincount(forest.weight_node[part], forest.weight[part], nodes)
            for part in (~second, second)
        )
        is_mirrored = np.array_equal(first_scores, -second_scores)
        scale = 2.0 if is_mirrored and link == "softmax" else 1.0
        fits = is_mirrored or (link == "softmax" and not first_scores.any())
        has_probabilities &= fits and link != "identity" and not base.any()
        link, base = "sigmoid" if has_probabilities else "identity", base[:0]
        forest = replace(
            forest,
            weight_node=forest.weight_node[second],
            weight_score=forest.weight_score[second] - 1,
            weight=forest.weight[second],
        )
    margin = Output("", output.labels, 1, link, 1.0, scale, cutoff, has_probabilities)
    return forest, base, margin


def _require_every_class_scored(forest: NodeArrays, base: Array, width: int) -> None:
    """ONNX Runtime never picks a class without weights, even if its 0 beats negative scores."""
    if not len(base) and (forest.weight < 0).any() and len(np.unique(forest.weight_score)) < width:
        raise unsupported("classifier with a class that no leaf weighs, and no base_values")
