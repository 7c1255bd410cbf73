"""Refusing a model whose parts do not fit, and so could make a walk loop or leave its tables.

Values are checked for all trees at once: most trees are small, and numpy's cost is per call.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from treec.ir import guards
from treec.ir.arrays import Array, offsets, run_indices
from treec.ir.guards import require, require_limit, require_offsets, require_shape
from treec.ir.steps import Cast
from treec.ir.tree import BLEND, NEXT, Linear, Tree

if TYPE_CHECKING:
    from treec.ir.model import Model


def check_model(model: "Model") -> None:
    require_limit(len(model.trees), guards.MAX_TREES, "trees")
    require_limit(model.node_count, guards.MAX_NODES, "nodes")
    require_limit(model.score_count, guards.MAX_SCORES, "scores")
    feature_count = _check_features(model)
    _check_scores(model)
    _check_trees(model.trees, feature_count)
    _check_output_steps(model)
    is_median = model.combine.method == "median"
    for tree in model.trees:
        require(0 <= tree.first_score <= model.score_count - tree.width, "a tree has no score")
        if is_median or tree.linear:
            require(not tree.uses(BLEND), "a median or a linear tree blends")
            require(tree.classes is None, "a median or a linear tree names classes")
        if tree.classes is not None:
            require(model.names_classes and len(model.outputs) == 1, "several trees name classes")
            label_count = len(model.outputs[0].labels)
            require((tree.classes >= 0) & (tree.classes < label_count), "a class is unknown")


def _check_features(model: "Model") -> int:
    """Check the inputs and steps, and return the number of features."""
    require(len(model.inputs) > 0, "it has no inputs")
    for column in model.inputs:
        require((column.kind == "text") == bool(column.encoder), "text lacks its encoder")
        require(len(column.codes) in (0, len(column.categories)), "codes and labels differ")
        if column.encoder:
            column.encoder.check()
    if model.window:
        require([not (c.categories or c.encoder) for c in model.inputs], "a feature is no number")
        model.window.check([column.name for column in model.inputs])
    count = model.slot_count
    for step in model.steps:
        require(step.features.ndim == 1, "a step's features are not a list")
        require((step.features >= 0) & (step.features < count), "a step's feature is unknown")
        if isinstance(step, Cast):
            require([0 <= other < count for other in step.like], "a cast's type is unknown")
        step.check()
        count += step.width
    require_limit(count, guards.MAX_FEATURES, "features")
    return count


def _check_scores(model: "Model") -> None:
    combine = model.combine
    require(len(model.outputs) > 0, "it has no output")
    require(len(model.trees) > 0, "it has no trees")
    linked_count = 0 if model.steps_decide else model.score_count
    require(sum(o.width for o in model.outputs) == linked_count, "outputs and scores differ")
    constants = [*combine.base, *combine.weights, combine.divisor, combine.scale, combine.tie_break]
    for output in model.outputs:
        require(bool(output.labels) == model.is_classifier, "outputs differ in kind")
        require(len(output.codes) in (0, len(output.labels)), "codes and labels differ")
        wanted = len(output.labels) + output.abstains if output.labels else 1
        wanted *= not model.steps_decide
        fits = output.width == wanted or (output.is_binary_margin and not output.abstains)
        require(model.is_classifier or not output.abstains, "a regression abstains")
        require(not (model.is_classifier and output.ordered), "classes are sorted as values")
        require(fits, "classes and scores differ")
        require(output.divisor != 0, "it divides by zero")
        constants += [output.divisor, output.scale, output.cutoff]
    require(np.isfinite(constants), "a constant is not finite")
    require(combine.divisor != 0, "it divides by zero")
    weight_count = 0 if combine.method == "sum" else len(model.trees)
    require(len(combine.weights) == weight_count, "trees and weights differ")
    if combine.tie_break:
        is_one_vote = combine.method == "vote" and len(model.outputs) == 1
        is_whole = all(t.first_score == 0 and t.width > 1 for t in model.trees)
        require(is_one_vote and is_whole and model.is_classifier, "a tie-break has no vote")
        require(min(combine.weights) > 0 and not any(combine.base), "tied votes are not counts")
    if combine.method == "median":
        require(model.score_count == 1 and weight_count > 0, "a median needs one score")


def _check_output_steps(model: "Model") -> None:
    after, combine, outputs = model.output_steps, model.combine, model.outputs
    if after is None:
        require(not (model.feedback or combine.float32_scores), "its output steps are missing")
        return
    require(len(after.score_names) == model.score_count, "scores and their names differ")
    after.check()
    is_plain = not (model.names_classes or any(o.abstains or o.ordered for o in outputs))
    require(combine.method == "sum" and is_plain, "its output steps follow no plain sum")
    narrow = [0 <= score < model.score_count for score in combine.float32_scores]
    is_unfinished = combine.divisor == combine.scale == 1 and not combine.base_last
    fits = all(narrow) and is_unfinished and combine.score_type == "float64" and model.steps_decide
    require(not narrow or fits, "its float32 scores do not fit")
    class_count = sum(len(o.labels) for o in outputs) if model.has_probabilities else 0
    fits = len(after.probabilities) == class_count and after.are_numbers(after.probabilities)
    require(fits, "classes and probabilities differ")
    if not after.predictions:
        require(len(outputs) == 1 and outputs[0].is_binary_margin, "it has no predictions")
    else:
        require(len(after.predictions) == len(outputs), "outputs and predictions differ")
    for output, value in zip(outputs, after.predictions, strict=False):
        count = len(output.labels)
        is_known = after.is_bucket(value, count) if count else after.are_numbers([value])
        require(is_known, "a prediction is unknown")
    stages = model.stages() if model.feedback else np.zeros(0)
    for stage, step in enumerate(model.feedback):
        require(after.are_numbers(step.values) and not model.can_decline, "feedback is unknown")
        for index in model.trees_behind(step.values):
            require(stages[model.trees[index].features_read] <= stage, "a tree reads its own score")


def _check_trees(trees: Sequence[Tree], feature_count: int) -> None:
    for tree in trees:
        _check_shapes(tree)
        if tree.linear:
            _check_linear(tree, tree.linear, feature_count)
    values = np.concatenate([tree.values.ravel() for tree in trees])
    require(np.isfinite(values), "a node's value is not finite")
    ids = [tree.ids for tree in trees if tree.ids is not None]
    require(np.concatenate([[], *ids]) >= 0, "a node's id is negative")
    forest = _JoinedTrees(trees)
    forest.check_tests(feature_count)
    forest.check_targets(forest.joined("missing"), np.arange(len(forest.node_of_test)))
    forest.check_targets(forest.joined("routes"), run_indices(offsets(forest.cut_counts + 1)))


def _check_shapes(tree: Tree) -> None:
    require(tree.parent.ndim == tree.feature.ndim == tree.cuts.ndim == 1, "an array is not a list")
    nodes, tests = len(tree.parent), len(tree.feature)
    require(nodes > 0, "a tree has no root")
    require(tree.values.ndim == 2 and tree.values.size > 0, "values is not a table")
    shapes = {
        "values": (nodes, tree.width),
        "first_test": (nodes + 1,),
        "first_cut": (tests + 1,),
        "routes": (len(tree.cuts) + tests,),
        **dict.fromkeys(("match", "missing"), (tests,)),
        **dict.fromkeys(("ids", "classes", "blend_weights"), (nodes,)),
    }
    for name, shape in shapes.items():
        require_shape(getattr(tree, name), shape, name)
    for name, array in tree.statistics.arrays().items() if tree.statistics else ():
        dimensions = 2 if name == "class_counts" else 1
        require(array.ndim == dimensions and len(array) == nodes, f"{name} has the wrong length")


def _check_linear(tree: Tree, linear: Linear, feature_count: int) -> None:
    require(tree.width == 1 and linear.feature.ndim == 1, "a linear leaf is misshapen")
    require_shape(linear.constant, (tree.node_count,), "constant")
    require_shape(linear.coefficient, linear.feature.shape, "coefficient")
    require_offsets(linear.first_term, tree.node_count, linear.feature, "first_term")
    require((linear.feature >= 0) & (linear.feature < feature_count), "unknown feature")


class _JoinedTrees:
    """Well-shaped trees end to end, with their nodes and tests numbered throughout."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = trees
        first_node = offsets([tree.node_count for tree in trees])
        tree_of_node = run_indices(first_node)
        self._root, self._end = first_node[:-1][tree_of_node], first_node[1:][tree_of_node]
        parent, index = self.joined("parent"), np.arange(first_node[-1]) - self._root
        require(parent[index == 0] == -1, "a tree has no root")
        require((index == 0) | ((parent >= 0) & (parent < index)), "a node precedes its parent")
        self._parent = np.where(index == 0, -1, self._root + parent)
        test_counts = self._run_lengths("first_test", items="feature")
        require(test_counts[self._parent[index > 0]] > 0, "a leaf has children")
        self._first_test = offsets(test_counts)
        self.node_of_test = run_indices(self._first_test)
        self.cut_counts = self._run_lengths("first_cut", items="cuts")

    def joined(self, name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in self._trees])

    def check_tests(self, feature_count: int) -> None:
        feature, cuts = self.joined("feature"), self.joined("cuts")
        require((feature >= 0) & (feature < feature_count), "a split's feature is unknown")
        require(~np.isnan(cuts), "a threshold is NaN")
        new_test = np.diff(run_indices(offsets(self.cut_counts))) > 0
        require(new_test | (cuts[1:] > cuts[:-1]), "a split's thresholds are out of order")

    def check_targets(self, targets: Array, test: Array) -> None:
        node = self.node_of_test[test]
        descends, jumps, blends = targets >= 0, targets <= NEXT, targets == BLEND
        child = self._root[node] + targets
        require(child < self._end[node], "a split leads out of its tree")
        require(self._parent[child[descends]] == node[descends], "a split leads to another's child")
        landing = test[jumps] + 1 + NEXT - targets[jumps].astype(np.int64)
        require(landing < self._first_test[node[jumps] + 1], "a test jumps out of its node")
        if blends.any():
            self._check_blends(node[blends])

    def _check_blends(self, nodes: Array) -> None:
        given = [(tree.blend_weights, tree.node_count) for tree in self._trees]
        weights = np.concatenate([np.zeros(count) if own is None else own for own, count in given])
        require(np.isfinite(weights) & (weights >= 0), "a blend weight is negative")
        totals = np.bincount(self._parent + 1, weights, len(weights) + 1)[1:]
        require(totals[nodes] > 0, "a node blends children that have no weight")

    def _run_lengths(self, name: str, items: str) -> Array:
        """How long the runs are that each tree's array of offsets cuts its items into."""
        pairs = [(getattr(tree, name), len(getattr(tree, items))) for tree in self._trees]
        spans = [first[0] == 0 and first[-1] == count for first, count in pairs]
        require(spans, f"{name} does not span its array")
        ends = np.concatenate([first[1:] for first, _ in pairs], dtype=np.int64)
        lengths = ends - np.concatenate([first[:-1] for first, _ in pairs])
        require(lengths >= 0, f"{name} is out of order")
        return lengths
