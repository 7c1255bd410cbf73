import numpy as np

from treec.codegen.common.context import make_context
from treec.codegen.options import CodeOptions
from treec.ir import Combine, Input, Model, Output, binary_tree
from treec.lowering.diagram import BinarySplit, DiagramNode, reduce_graph


def diagram_of(feature, cut, codes, missing_left=(True, True, True)):
    """Of a full tree of three splits, whose four leaves have these codes."""
    tree = binary_tree(
        left=np.array([1, 3, 5, -1, -1, -1, -1]),
        right=np.array([2, 4, 6, -1, -1, -1, -1]),
        feature=np.pad(feature, (0, 4)),
        cut=np.pad(cut, (0, 4)),
        missing_left=np.pad(missing_left, (0, 4)),
        values=np.arange(7.0),
    )
    inputs = (Input("a"), Input("b"))
    model = Model(inputs=inputs, trees=(tree,), combine=Combine((0.0,)), outputs=(Output(),))
    return reduce_graph(
        make_context(model, CodeOptions()).graph, np.array(codes), takes_missing=True
    )


def test_splits_that_cannot_change_the_answer_are_dropped():
    diagram = diagram_of([0, 1, 1], [1.0, 2.0, 3.0], [0, 0, 1, 1])
    assert diagram.nodes == [DiagramNode(BinarySplit(0, (1.0,), False), ~0, ~1)]


def test_equal_subtrees_are_one():
    diagram = diagram_of([0, 1, 1], [1.0, 2.0, 2.0], [0, 1, 0, 1])
    assert diagram.nodes == [DiagramNode(BinarySplit(1, (2.0,), False), ~0, ~1)]


def test_a_split_is_absorbed_by_a_later_one_on_the_same_feature():
    diagram = diagram_of([0, 1, 0], [1.0, 2.0, 3.0], [0, 0, 0, 1], (True, True, False))
    assert diagram.nodes == [DiagramNode(BinarySplit(0, (3.0,), False), ~0, ~1)]
