"""One tree of a model as a model of its own, and what each of its nodes answers."""

import numpy as np
from msgspec.structs import replace

from treec.errors import OptionError
from treec.inputs.answers import score_names
from treec.ir import Combine, Input, Model, Output, Test, tree_from_tests
from treec.reference import Answers, answer


def single_tree(model: Model, index: int) -> Model:
    """A forest's tree gives its own prediction, and a boosted tree what it adds to a score."""
    count = len(model.trees)
    if not (isinstance(index, int | np.integer) and 0 <= index < count):
        span = "only tree 0" if count == 1 else f"trees 0 to {count - 1}"
        raise OptionError(f"there is no tree {index!r}; this model has {span}")
    if count == 1:
        return model
    tree = model.trees[index]
    if predicts_alone(model) and tree.width == model.score_count:
        link = "normalize" if model.is_classifier else "identity"
        outputs = tuple(replace(o, link=link, divisor=1.0, scale=1.0) for o in model.outputs)
    else:
        names = score_names(model)[tree.first_score : tree.first_score + tree.width]
        outputs = tuple(Output(name) for name in names)
    alone = (replace(tree, first_score=0),)
    return replace(
        model, trees=alone, combine=Combine((0.0,) * tree.width), outputs=outputs, output_steps=None
    )


def predicts_alone(model: Model) -> bool:
    """Whether each tree gives a prediction of its own, as in a forest."""
    if model.output_steps or any(output.is_binary_margin for output in model.outputs):
        return False
    if model.combine.method != "sum":
        return True
    averaged = model.combine.divisor != 1 and not any(model.combine.base)
    return averaged and all(o.link in ("identity", "normalize") for o in model.outputs)


def node_answers(model: Model) -> Answers:
    """What a model of one tree answers for a row that ends at each node.

    The reference computes the answers, from a stump with one leaf for each of the nodes.
    """
    [tree] = model.trees
    nodes = np.arange(tree.node_count)
    stump = tree_from_tests(
        [-1, *[0] * len(nodes)],
        [[Test(0, nodes[:-1], nodes + 1, 1)], *[[]] * len(nodes)],
        tree.values[[0, *nodes]],
        first_score=tree.first_score,
        classes=None if tree.classes is None else tree.classes[[0, *nodes]],
    )
    by_node = replace(model, inputs=(Input("node"),), steps=(), trees=(stump,))
    return answer(by_node, nodes[:, None].astype(np.float64))


def method_name(model: Model) -> str:
    """What fitted the model, such as "CHAID" or "XGBoost gbtree"."""
    library, method = model.provenance.library, model.provenance.method
    return (method or "Model") if library == "treec" else f"{library} {method}".strip()
