"""From grown rules to IR trees: rounding the votes, and writing each rule as a tree."""

import math

import numpy as np

from treec import ir
from treec.fit.trees.compact.rule_growth import Rule, RuleSet
from treec.ir import Array

_VOTE_BITS = range(3, 7)  # of a rule's index into the table of votes
_LARGEST_VOTES = {1: 127, 2: 1023}  # by the bytes of a vote in that table
_LARGEST_BASE = 2**22  # in units; sums must stay exact in a float


def round_votes(sets: list[RuleSet]) -> float:
    """Confine the votes to a few levels, and return the power of two that they are multiples of.

    More levels lose less and take more bytes, so the price of a byte decides. Each vote is then
    rounded in turn, and makes up for what rounding did to those before it.
    """
    first, costs = sets[0], sets[0].costs
    votes, curvatures = np.array([(r.vote, r.curvature) for rules in sets for r in rules.rules()]).T
    byte_price, sizes = 0.0, [1]  # an instruction holds any one-byte vote at no further cost
    if costs.encoding.is_table:
        byte_price, sizes = first.price * costs.byte_cost, [1, 2]
    finest = max(len(sets) * abs(first.bases[0].vote) / _LARGEST_BASE, 1e-9)
    choices = []
    for bits in _VOTE_BITS:
        centres = _cluster(votes, curvatures**0.7, 1 << bits)
        for size in sizes:
            least = max(np.abs(centres).max() / _LARGEST_VOTES[size], finest)
            unit = 2.0 ** math.ceil(math.log2(least))
            levels = unit * np.unique(np.rint(centres / unit))
            # Refitting makes up for about two thirds of the loss that rounding adds.
            lost = curvatures @ ((votes[:, None] - levels) ** 2).min(1) / 6
            price = byte_price * (len(votes) * bits / 8 + (size << bits))
            choices.append((lost + price, bits, size, unit, levels))
    _, costs.vote_bits, costs.vote_bytes, unit, levels = min(choices, key=lambda c: c[:3])
    for rules in sets:
        rules.levels = levels
        rules.sweep()
    return unit


def _cluster(values: Array, weights: Array, count: int) -> Array:
    """Lloyd's algorithm, from centres that are closer together near zero, as votes are."""
    roots = np.sign(values) * np.sqrt(np.abs(values))
    centres = np.linspace(roots.min(), roots.max(), 2 * count + 1)[1::2]
    centres *= np.abs(centres)
    for _ in range(30):
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, values)
        totals = np.bincount(nearest, weights, count)
        sums = np.bincount(nearest, weights * values, count)
        centres = np.sort(np.divide(sums, totals, out=centres, where=totals > 0))
    return centres


def as_trees(rules: RuleSet, unit: float) -> list[ir.Tree]:
    """A tree for each rule that has a vote, in whole numbers of the `unit`."""
    weight = rules.fit.weight
    sizes = {rule: weight[rows].sum() for rule, rows in rules.walk(rules.rows)}
    sizes[rules.top], trees = weight[rules.rows].sum(), []
    paths = [[rule] for rule in reversed(rules.top.children)]
    while paths:
        path = paths.pop()
        paths += [[*path, child] for child in reversed(path[-1].children)]
        if vote := round(path[-1].vote / unit):
            reached = np.array([sizes[rule] for rule in (rules.top, *path)])
            trees.append(_as_tree(rules, path, vote, reached))
    return trees


def _as_tree(rules: RuleSet, path: list[Rule], vote: int, reached: Array) -> ir.Tree:
    """Node 2i tests condition i, and leads to 2i + 2 if that holds, or else to a leaf of 0.

    `reached` has the weight of the rows at each even node.
    """
    count = 2 * len(path) + 1
    tests: list[list[ir.Test]] = [[] for _ in range(count)]
    for node, rule in zip(range(0, count, 2), path, strict=False):
        ways = (node + 1, node + 2) if rule.negated else (node + 2, node + 1)
        tests[node].append(rules.conditions.test(rule.condition, *ways))
    rows, means = np.zeros((2, count))
    rows[0::2], rows[1::2] = reached, np.maximum(-np.diff(reached), 0)
    means[0::2] = vote * reached[-1] / np.maximum(reached, 1e-300)
    means[-1] = vote
    parent = np.append(-1, np.arange(count - 1) // 2 * 2)
    statistics = ir.Statistics(rows)
    return ir.tree_from_tests(
        parent, tests, means, first_score=path[-1].score, statistics=statistics
    )
