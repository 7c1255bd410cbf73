"""Cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984)."""

import heapq
from collections.abc import Callable
from functools import cached_property, partial
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from treec.errors import DataError, OptionError
from treec.fit.folds import Fold, Splitting, dealt_folds
from treec.fit.trees.growth.builder import Progress, sub_progress
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.loss import Loss
from treec.fit.trees.parameters import Count, Folds, Fraction, NonNegative, estimator
from treec.fit.trees.training_set import TrainingSet
from treec.fit.trees.weights import divide_counts, rows_are_distinctive
from treec.ir import Array

_NOISE = 1e-12  # a smaller fraction of the root's risk is rounding error


@estimator
class Prunable:
    """The parameters of an estimator that prunes by cost and complexity."""

    cp: NonNegative | None = None
    prune: Literal["cv", "holdout"] | None = None
    cv: Folds = 10
    enough_held_out: Count | None = None
    validation_fraction: Fraction = 0.3
    standard_errors: NonNegative = 0.0
    random_state: int | np.random.RandomState | None = 0


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError as error:
        raise OptionError(f"random_state: {error}; use a whole number from 0 up") from error


def grow_and_prune(
    data: TrainingSet,
    grow: Callable[[Frontier, Progress], TrainingTree],
    loss: Loss,
    options: Prunable,
    seed: int,
    progress: Progress,
) -> TrainingTree:
    """Grow a tree with `grow`, and keep the subtree that `cp` and validation choose."""

    def grow_path(root: Frontier, progress: Progress) -> PruningPath:
        tree = grow(root, progress)
        if options.cp is not None:
            tree = PruningPath(tree, loss).subtree(options.cp)
        return PruningPath(tree, loss)

    everything = Frontier.root(data, np.arange(len(data.weight)))
    if options.prune is None:
        return grow_path(everything, progress).tree
    if len(data.weight) < 2:
        raise DataError("one sample cannot both grow and prune a tree; give it more rows")
    rows, weights, folds = _folds(data, options, seed)

    def root(parts: Array) -> Frontier:
        kept_weights = np.bincount(rows[parts], weights[parts], len(data.weight))
        return Frontier.root(data, np.flatnonzero(kept_weights), kept_weights)

    if options.prune == "holdout":
        training, held = folds[0]
        path = grow_path(root(training), progress)
        sums = path.losses(root(held), path.alphas)
    else:
        folds = _enough_folds(data, rows, folds, options.enough_held_out)
        path = grow_path(everything, sub_progress(progress, 0, len(folds) + 1))
        midpoints = np.append(np.sqrt(path.alphas[:-1] * path.alphas[1:]), np.inf)
        sums = np.zeros((3, len(midpoints)))
        for fold, (training, held) in enumerate(folds, 1):
            trial = grow_path(root(training), sub_progress(progress, fold, len(folds) + 1))
            sums += trial.losses(root(held), midpoints)
    return path.subtree(path.alphas[_standard_error_rule(sums, options.standard_errors)])


def prune_within_one_error(tree: TrainingTree, loss: Loss) -> TrainingTree:
    """Cut the weakest links for as long as training errors rise by at most a standard error."""
    risks = loss.risks(tree.totals)
    errors, rows = risks[~tree.is_split].sum(), tree.totals[0].sum()
    _, added = _weakest_links(tree, risks)
    return tree.pruned(added > np.sqrt(errors * (1 - errors / rows)))


class PruningPath:
    """The nested subtrees that are best as alpha rises: a leaf's cost, over the root's risk."""

    def __init__(self, tree: TrainingTree, loss: Loss) -> None:
        self.tree, self._loss = tree, loss

    @cached_property
    def collapse_alpha(self) -> Array:
        """Per node: the alpha from which it is a leaf, or pruned away."""
        risks = self._loss.risks(self.tree.totals)
        return _weakest_links(self.tree, risks / (risks[0] or 1.0))[0]

    @cached_property
    def alphas(self) -> Array:
        """The alpha at which each subtree becomes the best, from the whole tree to the root."""
        return np.unique(self.collapse_alpha)

    def subtree(self, alpha: float) -> TrainingTree:
        return self.tree.pruned(self.collapse_alpha > alpha + _NOISE)

    def losses(self, root: Frontier, alphas: Array) -> Array:
        """For the subtree at each alpha: the rows' weight, their loss, and their squared loss."""
        predicted, by_node = self._loss.predictions(self.tree.totals), np.zeros((3, len(self.tree)))
        for level, frontier in self.tree.descend(root):
            lost = self._loss.row_losses(frontier.target, predicted[level][frontier.node])
            terms = frontier.weight, frontier.weight * lost, frontier.weight * lost * lost
            by_node[:, level] = [np.bincount(frontier.node, t, len(frontier)) for t in terms]
        # A node is a leaf from its own alpha until its parent's.
        since = np.searchsorted(alphas + _NOISE, self.collapse_alpha)
        until = np.append(since, len(alphas))[self.tree.parent]
        count = len(alphas) + 1
        changes = [np.bincount(since, s, count) - np.bincount(until, s, count) for s in by_node]
        return np.cumsum(changes, axis=1)[:, :-1]


def _weakest_links(tree: TrainingTree, risks: Array) -> tuple[Array, Array]:
    """Per node: the alpha at which its split is pruned, and the risk added by then.

    Splits are taken by the risk that they save for each leaf, the most first. One that is taken
    before the splits above it keeps those from being pruned, so it joins its parent's block. A
    block whose parent's alpha is settled is pruned as one, at its own saving for each leaf.
    """
    parent = tree.parent.tolist()
    saving = (risks - np.bincount(tree.parent[1:], risks[1:], len(tree))).tolist()
    leaves = (np.diff(tree.first_child) - 1).tolist()
    splits = np.flatnonzero(tree.is_split).tolist()
    block, settled = list(range(len(tree))), {}
    heap = [(-saving[node] / leaves[node], node, leaves[node]) for node in splits]
    heapq.heapify(heap)
    while heap:
        rate, node, size = heapq.heappop(heap)
        if size != leaves[node]:
            continue  # the block has grown since
        above = parent[node]
        while above >= 0 and block[above] != above:
            block[above] = above = block[block[above]]
        if above < 0 or above in settled:
            settled[node] = max(-rate, 0.0)
            continue
        block[node] = above
        saving[above] += saving[node]
        leaves[above] += leaves[node]
        heapq.heappush(heap, (-saving[above] / leaves[above], above, leaves[above]))
    for node in splits:
        block[node] = block[block[node]]
    weakest_first, (cost, added) = list(settled)[::-1], np.zeros((2, len(tree)))
    cost[weakest_first] = [settled[node] for node in weakest_first]
    added[weakest_first] = np.cumsum([saving[node] for node in weakest_first])
    return cost[block], added[block]


def _folds(data: TrainingSet, options: Prunable, seed: int) -> tuple[Array, Array, list[Fold]]:
    """Parts of rows, as each one's row and weight; and each fold's training and held-out parts."""
    rows, weights = np.arange(len(data.weight)), data.weight
    if not isinstance(options.cv, Integral):
        return rows, weights, given_folds(data, options.cv)
    if data.counts is not None and _are_separate_cases(data, data.counts):
        rows, counts = divide_counts(data.counts)
        weights = counts * (data.weight / data.counts)[rows]
    classes = data.target.values[rows] if data.target.class_count else np.zeros(len(rows))
    if options.prune == "holdout":
        splitting = Splitting(holdout=options.validation_fraction, seed=seed)
    else:
        splitting = Splitting(int(options.cv), seed=seed)
    return rows, weights, dealt_folds(classes, splitting)


def _enough_folds(
    data: TrainingSet, rows: Array, folds: list[Fold], enough: int | None
) -> list[Fold]:
    """The fewest folds that hold out enough rows, not counting those of the largest class.

    They are the last folds, since those learn from the most rows where the rows are in time order.
    """
    if enough is None:
        return folds
    counts = np.ones(len(rows), bool)
    if data.target.class_count:
        counts = data.target.values[rows] != np.bincount(data.target.values).argmax()
    held_out = np.cumsum([counts[held].sum() for _, held in reversed(folds)])
    return folds[-1 - int(np.searchsorted(held_out, enough)) :]


def _are_separate_cases(data: TrainingSet, counts: Array) -> bool:
    """Whether folds should share a row's count. Copies of one case must stay together."""
    return bool((counts > 1).any()) and not rows_are_distinctive(pd.DataFrame(data.ranked.codes.T))


def given_folds(data: TrainingSet, cv: Any) -> list[Fold]:
    try:
        if hasattr(cv, "split"):
            folds = list(cv.split(data.weight[:, None], data.target.values))
        else:
            rows = partial(np.isin, data.positions)
            folds = [(np.flatnonzero(rows(one)), np.flatnonzero(rows(other))) for one, other in cv]
    except (TypeError, ValueError) as error:
        raise OptionError(f"cv cannot divide the rows ({error}); give a number of folds") from error
    if not folds or not all(len(training) and len(held) for training, held in folds):
        raise OptionError("cv gives a fold with no rows; give a number of folds")
    return folds


def _standard_error_rule(sums: Array, standard_errors: float) -> int:
    """The index of the smallest subtree whose loss is within some standard errors of the least."""
    rows, lost, squared = sums
    best = lost.argmin()
    error = np.sqrt(max(squared[best] - lost[best] ** 2 / rows[best], 0.0))
    allowed = lost[best] + standard_errors * error + _NOISE * lost.max()
    return int(np.flatnonzero(lost <= allowed)[-1])
