"""Where rows end in a tree."""

from typing import NamedTuple

import numpy as np

from treec.ir import BLEND, DECLINE, NEXT, Array, Tree
from treec.ir.arrays import count_below, joined_ranges, offsets


class Endings(NamedTuple):
    """The nodes at which rows ended. A row that was blended has several."""

    row: Array
    node: Array  # -1 where the tree declined
    weight: Array
    first_blend: Array  # per row: the node that first blended it, or -1


def find_buckets(first_cut: Array, cuts: Array, match: Array, tests: Array, x: Array) -> Array:
    """The bucket of each value at its own test; meaningless for NaN."""
    starts, ends = first_cut[tests], first_cut[tests + 1]
    bucket = count_below(cuts, starts, ends, x)
    matching = np.flatnonzero(match[tests] & (starts + bucket < ends))
    other = matching[cuts[starts[matching] + bucket[matching]] != x[matching]]
    bucket[other] = ends[other] - starts[other]
    return bucket


def walk(tree: Tree, table: Array, column: Array, taken: Array | None = None) -> Endings:
    """Walk the rows of `table`, in which feature f is column `column[f]`.

    `taken` has a flag for each route and then each missing target; those followed are set.
    """
    row_count, is_leaf = len(table), tree.is_leaf
    step = Stepper(tree, table, column, taken)
    first_blend = np.full(row_count, -1, np.int32)
    row, node = np.arange(row_count), np.zeros(row_count, np.int32)
    weight = np.ones(row_count)
    endings = [(row[:0], node[:0], weight[:0])]
    while len(row):
        done = is_leaf[node]
        if done.any():
            endings.append((row[done], node[done], weight[done]))
            going = np.flatnonzero(~done)
            row, node, weight = row[going], node[going], weight[going]
        target = step.leave(node, row)
        if not len(row) or target.min() >= 0:
            node = target
            continue
        blends, descends = target == BLEND, target >= 0
        ends = ~(blends | descends)
        endings.append((row[ends], np.where(target == DECLINE, -1, node)[ends], weight[ends]))
        fresh = blends & (first_blend[row] < 0)
        first_blend[row[fresh]] = node[fresh]
        moves = [(row[descends], target[descends], weight[descends])]
        if blends.any():
            moves.append(_spread(tree, row[blends], node[blends], weight[blends]))
        row, node, weight = map(np.concatenate, zip(*moves, strict=True))
    row, node, weight = map(np.concatenate, zip(*endings, strict=True))
    return Endings(row, node, weight, first_blend)


class Stepper:
    """Takes rows through single nodes. The arguments are as for `walk`."""

    def __init__(self, tree: Tree, table: Array, column: Array, taken: Array | None) -> None:
        self._tree, self._taken = tree, taken
        self._cells, self._stride = table.ravel(), table.shape[1]
        self._column = column[tree.feature]
        self._first_route = tree.first_route
        self._targets = np.concatenate([tree.routes, tree.missing])
        self._binary = not tree.match.any() and bool((np.diff(tree.first_cut) == 1).all())

    def leave(self, node: Array, row: Array) -> Array:
        """The target by which each row leaves its node."""
        test = self._tree.first_test[node].astype(np.intp)
        target = self._follow(test, row)
        jumping = np.flatnonzero(target <= NEXT)
        while len(jumping):
            test[jumping] += 1 + NEXT - target[jumping]
            target[jumping] = self._follow(test[jumping], row[jumping])
            jumping = jumping[target[jumping] <= NEXT]
        return target

    def _follow(self, test: Array, row: Array) -> Array:
        tree = self._tree
        x = self._cells[row * self._stride + self._column[test]]
        if self._binary:
            branch = 2 * test + (x > tree.cuts[test])
        else:
            bucket = find_buckets(tree.first_cut, tree.cuts, tree.match, test, x)
            branch = self._first_route[test] + bucket
        missing = np.isnan(x)
        branch[missing] = len(tree.routes) + test[missing]
        if self._taken is not None:
            self._taken[branch] = True
        return self._targets[branch]


def _spread(tree: Tree, row: Array, node: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Send rows on to every child that has a blend weight."""
    assert tree.blend_weights is not None
    children = np.flatnonzero(tree.blend_weights[1:] > 0) + 1
    children = children[np.argsort(tree.parent[children], kind="stable")]
    counts = np.bincount(tree.parent[children], minlength=tree.node_count)
    child = children[joined_ranges(offsets(counts)[node], counts[node])]
    weights = np.repeat(weight, counts[node]) * tree.blend_weights[child]
    return np.repeat(row, counts[node]), child, weights
