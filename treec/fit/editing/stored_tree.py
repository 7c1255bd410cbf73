"""A model's tree as the growth engine holds it: the way back from `trees.to_ir`."""

import numpy as np

from treec import ir
from treec.fit.trees.growth.splits import STATISTICS
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels.routing import NodeTests
from treec.fit.trees.learner import Learner
from treec.ir import NEXT, Array
from treec.ir.arrays import offsets, run_indices


def training_tree(tree: ir.Tree, learner: Learner) -> TrainingTree:
    """The tree, whose features are the learner's columns, with the counts that it records."""
    assert tree.statistics is not None
    first_child = 1 + offsets(np.bincount(tree.parent[1:], minlength=tree.node_count))
    totals, recorded = _totals(tree.statistics) * learner.scale, tree.statistics.arrays()
    unknown = np.full(tree.node_count, np.nan)
    statistics = np.stack([recorded.get(name, unknown) for name in STATISTICS], axis=1)

    counts = np.array([len(column.categories) for column in learner.data.inputs])
    has_unseen = tree.match | (counts[tree.feature] > 0)  # such a test's last route is for those
    tests, fraction = _as_branches(tree, first_child), _fractions(tree, has_unseen)
    if learner.blends is not None and tree.classes is not None:
        _restore_blends(tree, learner.blends, totals.sum(1), tests, fraction)
    tests = _without_unseen_levels(tests, has_unseen & ~tree.match)
    return TrainingTree(learner.root.row, first_child, tests, fraction, totals, statistics)


def _totals(known: ir.Statistics) -> Array:
    if known.class_counts is not None:
        return known.class_counts
    assert known.rows is not None and known.mean is not None and known.deviation is not None
    squares = np.nan_to_num(known.deviation**2 * (known.rows - 1))
    return np.stack([known.rows, known.mean, squares], axis=1)


def _as_branches(tree: ir.Tree, first_child: Array) -> NodeTests:
    """The tests, with each route as a branch's number, or NEXT."""
    first = first_child[run_indices(tree.first_test)]
    first_of_route = first[run_indices(tree.first_route)]
    return NodeTests(
        tree.first_test.astype(np.int64),
        tree.feature.astype(np.int64),
        tree.match,
        np.where(tree.missing < 0, NEXT, tree.missing - first),
        tree.first_cut.astype(np.int64),
        tree.cuts,
        np.where(tree.routes < 0, NEXT, tree.routes - first_of_route),
    )


def _fractions(tree: ir.Tree, has_unseen: Array) -> Array:
    """Without blends, an undecided row goes where its node's last test sends one."""
    if tree.blend_weights is not None:
        return tree.blend_weights.copy()
    fallback = np.where(has_unseen, tree.routes[tree.first_route[1:] - 1], tree.missing)
    fraction = np.zeros(tree.node_count)
    fraction[0] = fraction[fallback[tree.first_test[1:][~tree.is_leaf] - 1]] = 1.0
    return fraction


def _restore_blends(
    tree: ir.Tree, blends: Array, sizes: Array, tests: NodeTests, fraction: Array
) -> None:
    """A model whose classes follow costs cannot blend, but its learner did, by these `sizes`.

    A node is left alone if that would change the child to which the model sends undecided rows.
    """
    for node, children in enumerate(tree.children()):
        test = tree.first_test[node]
        if not (children and blends[tree.feature[test]]):
            continue
        if children[sizes[children].argmax()] == tree.missing[test]:
            tests.missing[test], fraction[children] = NEXT, sizes[children] / sizes[node]


def _without_unseen_levels(tests: NodeTests, is_ordinal: Array) -> NodeTests:
    which = np.flatnonzero(is_ordinal)
    ends = tests.first_cut[which + 1]
    return tests._replace(
        first_cut=offsets(np.diff(tests.first_cut) - is_ordinal),
        cuts=np.delete(tests.cuts, ends - 1),
        routes=np.delete(tests.routes, ends + which),
    )
