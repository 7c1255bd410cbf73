"""A model of one tree needs no arithmetic: its answer at each leaf is worked out here."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.comparisons import Keys
from treec.ir import Array
from treec.lowering.diagram import Diagram, reduce_graph
from treec.lowering.leaves import single_tree_predictions
from treec.reference.scores import finish_sums, first_sums


@dataclass(frozen=True)
class ClassTree:
    """A leaf's code is its class, or one of the two codes that follow the classes."""

    diagram: Diagram
    declined: int | None  # the code for no prediction
    blended: int | None  # the code for a row that the exact fallback must answer
    code_count: int


def plan_class_tree(context: Context, keys: Keys) -> ClassTree | None:
    """None unless the leaf of a single tree decides a single class."""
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
    declined = len(model.outputs[0].labels)
    codes, blended = np.where(classes < 0, declined, classes), declined + 1
    return ClassTree(
        diagram=reduce_graph(graph, codes, keys.takes_missing, fork_code=blended),
        declined=declined if classes.min() < 0 else None,
        blended=blended if model.blends else None,
        code_count=blended + 1,
    )


@np.errstate(all="ignore")
def finished_scores(context: Context) -> Array | None:
    """Each leaf's raw scores, or None unless the leaf of a single tree gives them."""
    model, graph = context.model, context.graph
    is_single = graph.tree_count == 1 and model.combine.method != "median"
    # Output steps, and several outputs' classes, start from scores that have not been rounded.
    needs_exact = model.output_steps or (model.is_classifier and len(model.outputs) > 1)
    if not is_single or model.blends or graph.leaves.linear or needs_exact:
        return None
    sums = np.tile(first_sums(model.combine), (len(graph.leaves), 1))
    sums[:, graph.first_score[0] : graph.first_score[0] + graph.widths[0]] += graph.leaves.values
    sums[graph.leaves.ids < 0] = np.nan
    return finish_sums(model.combine, sums).astype(context.interface.score_dtype)
