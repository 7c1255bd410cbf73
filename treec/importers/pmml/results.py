"""What a model element gives, and how that becomes the IR's trees and constants."""

from dataclasses import replace
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from treec.importers.pmml.document import unsupported
from treec.importers.pmml.sums import Sum
from treec.ir import Combine, FloatType, Output, Tree, tree_from_tests
from treec.ir.guards import MAX_NODES, require_limit


class ModelResult(NamedTuple):
    """What one model element predicts."""

    sums: list[Sum]  # side by side: one score each, or all the scores of classification trees
    outputs: list[Output]
    method: Literal["sum", "vote", "median"] = "sum"

    def only_sum(self) -> Sum:
        """The result as something that other models can build on."""
        if len(self.sums) > 1 or self.method != "sum" or self.outputs[0].is_binary_margin:
            raise unsupported("ensemble over votes, medians or boosted classifiers")
        link = self.outputs[0].link
        return self.sums[0].linked(link) if link in ("exp", "sigmoid") else self.sums[0]


def regression(total: Sum) -> ModelResult:
    """The result of a model that predicts this one value."""
    if total.link == "1 + exp":
        raise unsupported("arithmetic on a score after its link")
    return ModelResult([total.unlinked()], [Output(link=total.link)])


def assemble(result: ModelResult, score_type: FloatType) -> tuple[list[Tree], Combine]:
    """The IR's trees and their rule. A factor goes in the leaves, unless all the sums share it."""
    if not any(total.terms for total in result.sums):  # a constant, and the IR needs a tree
        leaf = tree_from_tests([-1], [[]], np.zeros((1, 1)))
        result = result._replace(sums=[replace(s, terms=((leaf, 1.0),)) for s in result.sums])
    factors = {(total.divisor, total.scale) for total in result.sums if total.terms}
    divisor, scale = next(iter(factors)) if len(factors) == 1 else (1.0, 1.0)
    trees: list[Tree] = []
    weights: list[float] = []
    base: list[float] = []
    node_count = 0
    for total in result.sums:
        own = 1.0 if len(factors) == 1 else total.scale / total.divisor
        weighted = total.trees()
        node_count += sum(tree.node_count for tree, _ in weighted)
        require_limit(node_count, MAX_NODES, "nodes")
        for tree, weight in weighted:
            if result.method != "sum":
                weights.append(weight)
            values = tree.values * (own * weight if result.method == "sum" else 1.0)
            values = values.astype(score_type).astype(np.float64)
            trees.append(msgspec.structs.replace(tree, values=values, first_score=len(base)))
        base += [total.constant] * max((tree.width for tree, _ in weighted), default=1)
    combine = Combine(
        tuple(base), score_type, result.method, tuple(weights), any(base), divisor, scale
    )
    if result.method == "vote":
        combine = _first_vote_wins(combine, trees, len(result.outputs[0].labels))
    return trees, combine


def _first_vote_wins(combine: Combine, trees: list[Tree], class_count: int) -> Combine:
    """Of tied classes, JPMML takes the one that got a vote first, even a vote of no weight."""
    are_alike = len(set(combine.weights)) == 1 and all(t.width == 2 for t in trees)
    is_odd_choice = class_count == 2 and are_alike and len(trees) % 2 == 1
    if class_count == 1 or len(trees) == 1 or is_odd_choice:
        return combine  # it cannot tie
    if min(combine.weights) < 0:
        raise unsupported("vote with a negative weight")
    limits = np.finfo(combine.score_type)
    return msgspec.structs.replace(
        combine,
        weights=tuple(weight or float(limits.tiny) for weight in combine.weights),
        tie_break=2 * float(limits.eps) * combine.divisor,
    )
