"""The class at each leaf of a tree that decides alone."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.comparisons import plan_keys
from treec.lowering.diagram import Diagram, reduce_graph
from treec.lowering.leaves import single_tree_predictions


@dataclass(frozen=True)
class LoneTree:
    """A leaf's code is its class, or one of the two codes that follow the classes."""

    diagram: Diagram
    declined: int | None
    blended: int | None  # the replay must answer
    code_count: int


def plan_lone_tree(context: Context) -> LoneTree | None:
    model, graph = context.model, context.graph
    if not model.is_classifier or len(model.outputs) > 1:
        return None
    classes = graph.leaves.classes
    if classes is None and not (model.blends and model.combine.method == "vote"):
        # A row that meets no fork is answered as if the tree could not blend.
        trees = tuple(msgspec.structs.replace(tree, blend_weights=None) for tree in model.trees)
        leaves = replace(graph.leaves, values=graph.leaves.values.astype(model.combine.score_type))
        predictions = single_tree_predictions(msgspec.structs.replace(model, trees=trees), leaves)
        classes = None if predictions is None else predictions[:, 0]
    if classes is None:
        return None
    count = len(model.outputs[0].labels)
    codes = np.where(classes < 0, count, classes)
    return LoneTree(
        diagram=reduce_graph(graph, codes, plan_keys(context).takes_missing, count + 1),
        declined=count if classes.min() < 0 else None,
        blended=count + 1 if model.blends else None,
        code_count=count + 2,
    )
