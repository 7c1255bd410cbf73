"""Recognising a model whose trees are rules, and nesting the rules that begin alike.

A tree is a *rule* if one of its leaves adds a whole number, its *vote*, and the others add nothing.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treec.codegen.common.context import Context
from treec.ir import Array, Model
from treec.lowering.diagram import BinarySplit, Diagram, Fork, reduce_graph

EXACT_SUM = 2**24  # a 32-bit float holds every whole number below this
SAFE_EXPONENT = 100  # such sums, times a power of two up to this either way, are normal floats


class Record(NamedTuple):
    """A rule, less the conditions that it shares with the last record of a smaller depth."""

    depth: int
    split: BinarySplit
    goes_right: bool  # the branch on which its condition holds
    score: int
    vote: int


class RuleList(NamedTuple):
    records: list[Record]
    starts: Array  # per score
    largest_sum: int
    diagram: Diagram


@dataclass
class _Prefix:
    """The rules that begin with some conditions."""

    votes: list[tuple[int, int]] = field(default_factory=list)  # of those that end here, by score
    longer: "dict[tuple[BinarySplit, bool], _Prefix]" = field(default_factory=dict)


def is_rule_model(model: Model) -> bool:
    """Whether its answer follows from sums of whole votes, which nothing rounds."""
    combine, output = model.combine, model.outputs[0]
    fraction, exponent = math.frexp(combine.scale)
    is_plain_sum = (combine.method, combine.score_type, combine.divisor) == ("sum", "float32", 1)
    is_plain_sum &= fraction == 0.5 and abs(exponent) <= SAFE_EXPONENT
    is_plain_sum &= not (combine.base_last or combine.tie_break or model.output_steps)
    is_decided = not (output.cutoff or output.abstains) if output.labels else model.links_nothing
    if not (is_plain_sum and is_decided and len(model.outputs) == 1):
        return False
    if any(t.width > 1 or t.linear or t.classes is not None for t in model.trees):
        return False
    votes = [tree.values[tree.is_leaf, 0] for tree in model.trees]
    sizes = np.abs(np.concatenate([*votes, combine.base]))
    if (sizes % 1).any() or not sizes.sum() < EXACT_SUM:
        return False
    is_one_each = all(np.count_nonzero(leaves) == 1 for leaves in votes)
    return is_one_each and not (model.blends or model.can_decline or model.feedback)


def nest_rules(context: Context, takes_missing: bool) -> RuleList | None:
    """None if lowering has left a tree with more than one way to its vote, or a set to test."""
    graph, values = context.graph, context.graph.leaves.values[:, 0]
    if (values % 1).any():  # a row can stop at an inner node
        return None
    votes, codes = np.unique(np.append(values, 0).astype(np.int64), return_inverse=True)
    diagram, nothing = reduce_graph(graph, codes[:-1], takes_missing), ~int(codes[-1])
    starts, top = np.array(context.model.combine.base, np.int64), _Prefix()
    for node, score in zip(diagram.roots, graph.first_score.tolist(), strict=True):
        prefix = top
        while node >= 0:
            split, left, right = diagram.nodes[node]
            if nothing not in (left, right) or isinstance(split, Fork) or len(split.edges) > 2:
                return None
            prefix = prefix.longer.setdefault((split, left == nothing), _Prefix())
            node = right if left == nothing else left
        prefix.votes.append((score, int(votes[~node])))
    for score, vote in top.votes:
        starts[score] += vote
    records = _in_preorder(top)
    largest = int(np.abs(starts).max()) + sum(abs(record.vote) for record in records)
    return RuleList(records, starts, largest, diagram) if records and largest < EXACT_SUM else None


def _in_preorder(top: _Prefix) -> list[Record]:
    records = []
    pending = [(0, *entry) for entry in reversed(top.longer.items())]
    while pending:
        depth, condition, prefix = pending.pop()
        records += [Record(depth, *condition, *vote) for vote in prefix.votes or [(0, 0)]]
        pending += [(depth + 1, *entry) for entry in reversed(prefix.longer.items())]
    return records
