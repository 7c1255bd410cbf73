"""What a model element gives, and the trees and constants that this comes to."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from treec.importers.pmml.document import unsupported
from treec.importers.pmml.sums import Sum
from treec.ir import Combine, FloatType, Output, Tree
from treec.ir.arrays import demand
from treec.ir.model import MAX_NODES, demand_limit


class Result(NamedTuple):
    sums: list[Sum]  # side by side: one score each, or all the scores of classification trees
    outputs: list[Output]
    method: Literal["sum", "vote", "median"] = "sum"

    def only_sum(self) -> Sum:
        """The result as something that other models can build on."""
        if len(self.sums) > 1 or self.method != "sum" or self.outputs[0].is_binary_margin:
            raise unsupported("ensemble over votes, medians or boosted classifiers")
        link = self.outputs[0].link
        return self.sums[0].linked(link) if link in ("exp", "sigmoid") else self.sums[0]


def regression(total: Sum) -> Result:
    if total.link == "1 + exp":
        raise unsupported("arithmetic on a score after its link")
    return Result([total.unlinked()], [Output(link=total.link)])


def assemble(result: Result, score_type: FloatType) -> tuple[list[Tree], Combine]:
    """Factors that all sums share are applied once, as a scorer does; others go in the leaves."""
    factors = {(total.divisor, total.scale) for total in result.sums if total.terms}
    demand(len(factors) > 0, "it has no trees")
    divisor, scale = next(iter(factors)) if len(factors) == 1 else (1.0, 1.0)
    trees: list[Tree] = []
    weights: list[float] = []
    base: list[float] = []
    node_count = 0
    for total in result.sums:
        own = 1.0 if len(factors) == 1 else total.scale / total.divisor
        weighted = total.trees()
        node_count += sum(tree.node_count for tree, _ in weighted)
        demand_limit(node_count, MAX_NODES, "nodes")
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
    return trees, combine
