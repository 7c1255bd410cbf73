"""The binary trees that path-dependent contributions walk, with the training rows' fractions.

Most graphs are such trees already. In the others, a split of the model has become several nodes
that share their exits, as with surrogates or blending. It is then a chain with a node for each
exit, and the C first follows the graph, to learn how much of the row takes each.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treec.errors import UnsupportedError, option
from treec.ir import Array, Model, Tree
from treec.ir.arrays import offsets, run_indices
from treec.lowering.graph import NO_FORK, Graph
from treec.reference.contributions import LEAST_COVER, leaf_covers, node_covers


class Forest(NamedTuple):
    """Binary nodes. A *position* counts the nodes of all trees, and then the leaves."""

    left: Array  # per node: a position
    right: Array
    player: Array  # per node
    roots: Array  # per tree: a position
    first_node: Array  # per tree, and the end

    def local(self, graph: Graph) -> Array:
        """For each position, its index among the nodes and then the leaves of its own tree."""
        first_leaf, of_leaf = graph.first_leaf, run_indices(graph.first_leaf)
        nodes = np.arange(len(self.left)) - self.first_node[run_indices(self.first_node)]
        leaves = np.arange(len(of_leaf)) - first_leaf[of_leaf] + np.diff(self.first_node)[of_leaf]
        return np.concatenate([nodes, leaves])


class Paths(NamedTuple):
    """What is known of the way down to each node."""

    ratio: Array  # the fraction of its training rows that went right
    above: Array  # the position below the nearest earlier split by its player; else the root
    fraction: Array  # of training rows that pass those earlier splits
    depth: Array  # per position
    most_players: Array  # per tree, on any one path
    leaf_reach: Array  # the fraction of training rows at each leaf


def as_forest(graph: Graph, players: Array) -> Forest:
    left, right, roots = (
        np.where(r < 0, graph.node_count + ~r, r) for r in (graph.left, graph.right, graph.roots)
    )
    return Forest(left, right, players, roots, graph.first_node)


def is_plain(graph: Graph, forest: Forest, split_players: Array) -> bool:
    """Whether the graph is a tree, in which each node tests the player of the model's split."""
    parents = np.bincount(np.append(forest.left, forest.right), minlength=1)
    has_forks = (graph.fork_number != NO_FORK).any()
    return parents.max() <= 1 and not has_forks and np.array_equal(forest.player, split_players)


def as_chains(graph: Graph, forest: Forest, split_players: Array) -> tuple[Forest, Array]:
    """A chain for each split, and nodes x 2: each side's exit, as a position in `forest`.

    The exit is -1 where the left side is the chain's next node.
    """
    first = np.flatnonzero(np.diff(graph.sources, prepend=-1, append=-1))
    exits = [
        sorted({*forest.left[start:end], *forest.right[start:end]} - {*range(start, end)})
        for start, end in pairwise(first)
    ]
    first_link = offsets([len(own) - 1 for own in exits])
    count = int(first_link[-1])
    position = np.arange(graph.node_count + len(graph.leaves)) - graph.node_count + count
    sides, chains = np.full((count, 2), -1), zip(first, first_link, exits, strict=False)
    for start, link, own in reversed(list(chains)):
        position[start] = link if len(own) > 1 else position[own[0]]
        if len(own) > 1:
            sides[link : link + len(own) - 1, 1] = own[:-1]
            sides[link + len(own) - 2, 0] = own[-1]
    left = np.where(sides[:, 0] < 0, np.arange(count) + 1, position[sides[:, 0]])
    players = split_players[first[:-1]][run_indices(first_link)]
    first_node = first_link[np.searchsorted(first, graph.first_node)]
    return Forest(left, position[sides[:, 1]], players, position[forest.roots], first_node), sides


def find_paths(model: Model, graph: Graph, forest: Forest) -> Paths:
    left, right, count = forest.left, forest.right, len(forest.left)
    levels, nodes = [], forest.roots
    while len(nodes := nodes[nodes < count]):
        levels.append(nodes)
        nodes = np.append(left[nodes], right[nodes])
    cover = np.append(np.zeros(count), _covers(model, graph))
    for nodes in reversed(levels):
        cover[nodes] = cover[left[nodes]] + cover[right[nodes]]
    ratio = np.divide(cover[right], cover[:count], where=cover[:count] > 0, out=np.zeros(count))

    parent = np.full(len(cover), -1)
    parent[left] = parent[right] = np.arange(count)
    above, searching = np.arange(count), np.flatnonzero(parent[:count] >= 0)
    while len(searching):
        searching = searching[forest.player[parent[above[searching]]] != forest.player[searching]]
        above[searching] = parent[above[searching]]
        searching = searching[parent[above[searching]] >= 0]

    fraction, reach = np.ones(len(cover)), np.ones(len(cover))
    depth, players = np.zeros(len(cover), int), np.zeros(len(cover), int)
    for nodes in levels:
        for side, part in (left[nodes], 1 - ratio[nodes]), (right[nodes], ratio[nodes]):
            fraction[side], reach[side] = fraction[above[nodes]] * part, reach[nodes] * part
            depth[side] = depth[nodes] + 1
            players[side] = players[nodes] + (parent[above[nodes]] < 0)
    most_players = np.maximum.reduceat(players[count:], graph.first_leaf[:-1])
    return Paths(ratio, above, fraction[above], depth, most_players, reach[count:])


def _covers(model: Model, graph: Graph) -> Array:
    """Each of the graph's leaves' weight in training."""
    found = []
    for index, tree in enumerate(model.trees):
        nodes = graph.leaves.nodes[slice(*graph.first_leaf[index : index + 2])]
        known = leaf_covers(tree)
        lost = np.setdiff1d(np.flatnonzero(tree.is_leaf), nodes)
        if len(lost) and _weigh_anything(tree, lost):
            raise UnsupportedError(
                "the training rows weigh a leaf that no row of this input type reaches, so "
                f"contributions need typical rows; pass some with {option('background')}"
            )
        found.append(LEAST_COVER * tree.is_leaf[nodes] + (0 if known is None else known[nodes]))
    return np.concatenate(found)


def _weigh_anything(tree: Tree, leaves: Array) -> bool:
    """Whether these leaves may have a share of a split's weight that is not negligible."""
    covers, is_kept = node_covers(tree), tree.is_leaf.copy()
    is_kept[leaves] = False
    for node in range(tree.node_count - 1, 0, -1):
        is_kept[tree.parent[node]] |= is_kept[node]
    tops = np.flatnonzero(~is_kept[1:]) + 1
    tops = tops[is_kept[tree.parent[tops]] | (tree.parent[tops] == 0)]
    return bool((covers[tops] > np.finfo(float).eps * covers[tree.parent[tops]]).any())
