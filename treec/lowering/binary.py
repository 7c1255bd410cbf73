"""The pass that turns a folded model into a `Graph` of two-way tests on ranks."""

import numpy as np

from treec.ir import BLEND, DECLINE, NEXT, STOP, Array, Model
from treec.ir.arrays import offsets, run_indices
from treec.ir.flat import distinct_pairs, join
from treec.lowering.graph import NO_FORK, NO_SET, Graph, RankedFeature
from treec.lowering.leaves import gather_leaves
from treec.lowering.row import Row
from treec.lowering.splits import TwoWaySplit, two_way


def binarize(folded: Model, row: Row) -> Graph:
    """The graph of a model from `fold`, without the nodes that decide nothing or are unreached."""
    first_source = offsets([tree.node_count for tree in folded.trees])
    draft = _Draft(folded, first_source)
    _skip_idle_nodes(draft)
    nodes = _reached_nodes(draft)
    ends = np.append(draft.branches[nodes], draft.roots)
    leaves = np.flatnonzero(np.bincount(~ends[ends < 0]))
    number = np.zeros(len(draft.source) + 2 * first_source[-1], np.int32)
    number[nodes], number[~leaves] = np.arange(len(nodes)), ~np.arange(len(leaves))

    columns, column, rank, sets, set_number = _rank_tests(draft, nodes, row)
    forks = nodes[np.isin(nodes, list(draft.forks))]
    fork_number = np.full(len(nodes), NO_FORK, np.int32)
    fork_number[number[forks]] = np.arange(len(forks))
    first_leaf = np.searchsorted(leaves >> 1, first_source)
    leaf_nodes = (leaves >> 1) - first_source[run_indices(first_leaf)]
    return Graph(
        columns=columns,
        column=column,
        rank=rank,
        set_number=set_number,
        missing_right=draft.missing_right[nodes],
        sources=draft.source[nodes],
        left=number[draft.branches[nodes, 0]],
        right=number[draft.branches[nodes, 1]],
        sets=sets,
        fork_number=fork_number,
        fork_weights=np.array([draft.forks[fork] for fork in forks.tolist()]).reshape(-1, 2),
        fork_ids=np.concatenate([tree.node_ids for tree in folded.trees])[draft.source[forks]],
        roots=number[draft.roots],
        first_node=np.searchsorted(draft.source[nodes], first_source),
        first_leaf=first_leaf,
        first_score=np.array([tree.first_score for tree in folded.trees]),
        widths=np.array([tree.width for tree in folded.trees]),
        leaves=gather_leaves(folded, row, first_leaf, leaf_nodes, leaves & 1 == 1),
    )


class _Draft:
    """Two-way nodes for every test, in the tests' order; some may decide nothing or be unreached.

    The IR's nodes, of all trees, are the *sources*. Source n ends a walk as leaf 2n, or declines as
    leaf 2n + 1. A reference is as in `Graph`. Most tests are already two-way, and are copied as
    whole arrays.
    """

    def __init__(self, model: Model, first_source: Array) -> None:
        tests, blended = join(model.trees), _blended_children(model, first_source)
        self._first_test = offsets(np.concatenate([np.diff(t.first_test) for t in model.trees]))
        self._test_source = run_indices(self._first_test)
        self._tree_start = first_source[run_indices(first_source)][self._test_source]

        cut_counts = np.diff(tests.first_cut)
        targets = tests.routes[tests.first_route[:-1, None] + np.outer(cut_counts > 0, [0, 1])]
        is_plain = (cut_counts == 1) & (targets == tests.missing[:, None]).any(1)
        splits = {test: two_way(tests, test) for test in np.flatnonzero(~is_plain).tolist()}
        # A source's forks follow the splits of its last test.
        blending = np.array(list(blended), np.int64)
        fork_counts = np.array([len(children) - 1 for children in blended.values()], np.int64)
        after_last_test = self._first_test[blending + 1]
        sizes = np.ones(len(is_plain), np.int64)
        sizes[list(splits)] = [len(own) for own in splits.values()]
        sizes[after_last_test - 1] += fork_counts
        self._first_draft = offsets(sizes)
        self._first_fork = np.zeros(first_source[-1], np.int64)
        self._first_fork[blending] = self._first_draft[after_last_test] - fork_counts

        test = run_indices(self._first_draft)  # per draft node, as are the next five
        self.source = self._test_source[test]
        self.feature = tests.feature[test]
        self.threshold = np.append(tests.cuts, np.inf)[tests.first_cut[test]]
        self.missing_right = (tests.missing == targets[:, 1])[test]
        self.branches = targets[test].astype(np.int64)  # left and right
        self.roots = self._entries(first_source[:-1])
        self.edges: dict[int, Array] = {}  # of the nodes that test a set
        self.forks: dict[int, tuple[float, float]] = {}  # the weights of those that blend
        exits = ~self._fill_splits(splits)
        self.branches[exits] = self._references(test[exits.nonzero()[0]], self.branches[exits])
        self._fill_forks(blended)

    def _fill_splits(self, splits: dict[int, list[TwoWaySplit]]) -> Array:
        """Fill in the tests that are not plain two-way ones. Mark the branches within each."""
        is_inner = np.zeros(self.branches.shape, bool)
        for test, own in splits.items():
            for node, split in enumerate(own, int(self._first_draft[test])):
                self.branches[node], is_inner[node] = split.branches, split.is_inner
                self.missing_right[node] = split.missing_right
                self.threshold[node] = split.edges[0] if len(split.edges) == 1 else np.inf
                if len(split.edges) > 1:
                    self.edges[node] = split.edges
        self.branches += is_inner * self._first_draft[run_indices(self._first_draft), None]
        return is_inner

    def _fill_forks(self, blended: dict[int, list[tuple[int, float]]]) -> None:
        for source, children in blended.items():
            entries = self._entries(np.array([child for child, _ in children]))
            for index in range(len(children) - 1):
                node, is_last = int(self._first_fork[source]) + index, index == len(children) - 2
                self.branches[node] = entries[index], entries[-1] if is_last else node + 1
                self.forks[node] = children[index][1], children[-1][1] if is_last else 1.0
                self.threshold[node] = np.inf

    def _entries(self, sources: Array) -> Array:
        first = self._first_test[sources]
        is_leaf = first == self._first_test[sources + 1]
        return np.where(is_leaf, ~(2 * sources), self._first_draft[first])

    def _references(self, test: Array, targets: Array) -> Array:
        source = self._test_source[test]
        found = self._entries(self._tree_start[test] + np.maximum(targets, 0))
        for kind, references in (
            (STOP, ~(2 * source)),
            (DECLINE, ~(2 * source + 1)),
            (BLEND, self._first_fork[source]),
        ):
            np.copyto(found, references, where=targets == kind)
        jumps = targets <= NEXT
        found[jumps] = self._first_draft[test[jumps] + 1 + NEXT - targets[jumps]]
        return found


def _blended_children(model: Model, first_source: Array) -> dict[int, list[tuple[int, float]]]:
    """For each node that may blend, two or more children and their weights."""
    blended = {}
    for tree, start in zip(model.trees, first_source.tolist(), strict=False):
        if tree.blend_weights is not None and tree.uses(BLEND):
            weights = tree.blend_weights.tolist()
            for node, children in enumerate(tree.children()):
                weighted = [(start + c, weights[c]) for c in children if weights[c] > 0]
                if len(weighted) == 1:  # a fork needs two sides, so repeat it with no weight
                    weighted.append((weighted[0][0], 0.0))
                if weighted:
                    blended[start + node] = weighted
    return blended


def _skip_idle_nodes(draft: _Draft) -> None:
    """Lead past nodes whose two branches are the same."""
    is_test = np.ones(len(draft.source), bool)
    is_test[list(draft.forks)] = False
    moved = len(is_test) > 0
    while moved:
        idle, moved = is_test & (draft.branches[:, 0] == draft.branches[:, 1]), False
        for references in (draft.branches.reshape(-1), draft.roots):
            skipping = (references >= 0) & idle[np.maximum(references, 0)]
            references[skipping] = draft.branches[references[skipping], 0]
            moved |= bool(skipping.any())


def _reached_nodes(draft: _Draft) -> Array:
    reached, frontier = np.zeros(len(draft.source), bool), draft.roots
    while len(frontier := np.unique(frontier[frontier >= 0])):
        frontier = frontier[~reached[frontier]]
        reached[frontier] = True
        frontier = draft.branches[frontier].ravel()
    return np.flatnonzero(reached)


def _rank_tests(
    draft: _Draft, nodes: Array, row: Row
) -> tuple[tuple[RankedFeature, ...], Array, Array, tuple[Array, ...], Array]:
    features, column = np.unique(draft.feature[nodes], return_inverse=True)
    with_set = np.flatnonzero(np.isin(nodes, list(draft.edges)))
    edges = [draft.edges[node] for node in nodes[with_set].tolist()]
    # Here each column has an infinite last cut, the rank of a test for missing values.
    edge_columns = np.repeat(column[with_set], list(map(len, edges)))
    cut_columns = np.concatenate([column, np.arange(len(features)), edge_columns])
    cuts = np.concatenate([draft.threshold[nodes], np.full(len(features), np.inf), *edges])
    distinct, position = distinct_pairs(cut_columns, cuts)
    cuts = cuts[distinct]
    first_cut = np.append(0, np.flatnonzero(cuts == np.inf) + 1)
    columns = tuple(
        RankedFeature(position, cuts[first_cut[index] : first_cut[index + 1] - 1])
        for index, position in enumerate(row.positions(features).tolist())
    )
    rank = position[: len(nodes)] - first_cut[column]
    rank[with_set] = 0

    set_number = np.full(len(nodes), NO_SET, np.int32)
    known: dict[tuple[int, bytes], int] = {}
    for node, own in zip(with_set.tolist(), edges, strict=True):
        index = int(column[node])
        mask = np.searchsorted(own, cuts[first_cut[index] : first_cut[index + 1]]) & 1 == 1
        set_number[node] = known.setdefault((index, mask.tobytes()), len(known))
    sets = tuple(np.frombuffer(mask, bool) for _, mask in known)
    return columns, column, rank, sets, set_number
