"""Cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984)."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from treec.errors import DataError
from treec.ir import Array
from treec.learn.frontier import Frontier
from treec.learn.grown import Grown
from treec.learn.growth import Progress, portion
from treec.learn.loss import Loss
from treec.learn.sample import Sample

_NOISE = 1e-12  # of the root's risk


@dataclass(frozen=True)
class Pruning:
    cp: float | None  # a split must save more than this share of the root's risk for each leaf
    prune: Literal["cv", "holdout"] | None
    cv: int
    validation_fraction: float
    standard_errors: float
    seed: int


def grow_and_prune(
    sample: Sample,
    grow: Callable[[Array, Progress], Grown],
    loss: Loss,
    options: Pruning,
    progress: Progress,
) -> Grown:
    """Grow on some rows, with `grow`, and keep the subtree that the options ask for."""

    def grown(rows: Array, progress: Progress) -> Path:
        tree = grow(rows, progress)
        return Path(tree if options.cp is None else Path(tree, loss).subtree(options.cp), loss)

    everything = np.arange(len(sample.weight))
    if options.prune is None:
        return grown(everything, progress).tree
    if len(everything) < 2:
        raise DataError("one sample cannot both grow and prune a tree; give it more rows")
    dealt = _deal(sample, options.seed)
    if options.prune == "holdout":
        held_count = np.clip(round(len(dealt) * options.validation_fraction), 1, len(dealt) - 1)
        held = dealt * held_count % len(dealt) < held_count
        path = grown(everything[~held], progress)
        sums = path.losses(Frontier.root(sample, everything[held]), path.stages)
        return path.subtree(path.stages[_simplest_good(sums, options.standard_errors)])
    folds = min(options.cv, len(dealt))
    path = grown(everything, portion(progress, 0, folds + 1))
    typical = np.append(np.sqrt(path.stages[:-1] * path.stages[1:]), np.inf)
    sums = np.zeros((3, len(typical)))
    for fold in range(folds):
        held = dealt % folds == fold
        trial = grown(everything[~held], portion(progress, fold + 1, folds + 1))
        sums += trial.losses(Frontier.root(sample, everything[held]), typical)
    return path.subtree(path.stages[_simplest_good(sums, options.standard_errors)])


def prune_within_one_error(tree: Grown, root: Frontier, loss: Loss) -> Grown:
    """The smallest subtree that is within a standard error of the tree on its own training rows."""
    path = Path(tree, loss)
    return path.subtree(path.stages[_simplest_good(path.losses(root, path.stages), 1.0)])


class Path:
    """The nested subtrees that are best as each leaf costs more. Costs are shares of root risk."""

    def __init__(self, tree: Grown, loss: Loss) -> None:
        self.tree, self._loss = tree, loss

    @cached_property
    def collapse(self) -> Array:
        """Per node: the cost from which it is a leaf, or gone."""
        risks = self._loss.risks(self.tree.totals)
        return _weakest_links(self.tree, risks / (risks[0] or 1.0))

    @cached_property
    def stages(self) -> Array:
        """The cost at which each subtree becomes the best, from zero to the bare root's."""
        return np.unique(self.collapse)

    def subtree(self, cost: float) -> Grown:
        return self.tree.keeping(self.collapse > cost + _NOISE)

    def losses(self, root: Frontier, costs: Array) -> Array:
        """For the subtree at each cost: the rows' weight, their loss, and their squared loss."""
        answers, by_node = self._loss.answers(self.tree.totals), np.zeros((3, len(self.tree)))
        for level, frontier in self.tree.descend(root):
            lost = self._loss.of_rows(frontier.target, answers[level][frontier.node])
            terms = frontier.weight, frontier.weight * lost, frontier.weight * lost * lost
            by_node[:, level] = [np.bincount(frontier.node, t, len(frontier)) for t in terms]
        # A node is a leaf from its own collapse until its parent's.
        since = np.searchsorted(costs + _NOISE, self.collapse)
        until = np.append(since, len(costs))[self.tree.parent]
        count = len(costs) + 1
        changes = [np.bincount(since, s, count) - np.bincount(until, s, count) for s in by_node]
        return np.cumsum(changes, axis=1)[:, :-1]


def _weakest_links(tree: Grown, risks: Array) -> Array:
    """Each node's collapse cost, from one pass over the splits, the most valuable first.

    A split that saves more for each leaf than the splits above it props them up, so it joins the
    block that its parent is in. A block whose parent is settled falls as one, at its own rate.
    """
    parent = tree.parent.tolist()
    saving = (risks - np.bincount(tree.parent[1:], risks[1:], len(tree))).tolist()
    leaves = (np.diff(tree.first_child) - 1).tolist()
    splits = np.flatnonzero(tree.is_split).tolist()
    block, settled = list(range(len(tree))), {-1: np.inf}
    heap = [(-saving[node] / leaves[node], node, leaves[node]) for node in splits]
    heapq.heapify(heap)
    while heap:
        rate, node, size = heapq.heappop(heap)
        if size != leaves[node]:
            continue  # the block has grown since
        above = parent[node]
        while above >= 0 and block[above] != above:
            block[above] = above = block[block[above]]
        if above in settled:
            settled[node] = max(-rate, 0.0)
            continue
        block[node] = above
        saving[above] += saving[node]
        leaves[above] += leaves[node]
        heapq.heappush(heap, (-saving[above] / leaves[above], above, leaves[above]))
    collapse = [0.0] * len(tree)
    for node in splits:
        collapse[node] = settled[node] if block[node] == node else collapse[block[node]]
    return np.array(collapse)


def _deal(sample: Sample, seed: int) -> Array:
    """Each row's turn in a shuffle that keeps classes together, so that folds are stratified."""
    order = np.random.default_rng(seed).permutation(len(sample.weight))
    if sample.target.class_count:
        order = order[np.argsort(sample.target.values[order], kind="stable")]
    return np.argsort(order)


def _simplest_good(sums: Array, standard_errors: float) -> int:
    """The last stage whose loss is within some standard errors of the least."""
    rows, lost, squared = sums
    best = lost.argmin()
    error = np.sqrt(max(squared[best] - lost[best] ** 2 / rows[best], 0.0))
    allowed = lost[best] + standard_errors * error + _NOISE * lost.max()
    return int(np.flatnonzero(lost <= allowed)[-1])
