"""Boosting by SAMME (Zhu, Zou, Rosset and Hastie, 2009): AdaBoost for any number of classes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from treec.fit.trees.growth.builder import Progress, sub_progress
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array

_TIE = 1e-9  # a smaller difference is rounding error
_MIN_WEIGHT = 1e-12  # keeps a row's weight from underflowing to zero


def boost(
    data: TrainingSet,
    grow: Callable[[TrainingSet, Progress], TrainingTree],
    trials: int,
    learning_rate: float,
    progress: Progress,
) -> tuple[list[TrainingTree], list[float]]:
    """Trees and their votes. It stops early at a tree that is perfect, or no better than chance."""
    classes, rows = data.target.class_count, data.weight.sum()
    trees: list[TrainingTree] = []
    votes: list[float] = []
    for trial in range(trials):
        tree = grow(data, sub_progress(progress, trial, trials))
        wrong = _predict(tree, data) != data.target.values
        error = data.weight[wrong].sum() / rows
        if trees and error >= 1 - 1 / classes - _TIE:
            break
        # A perfect tree is charged half a row, which keeps its vote finite.
        odds = max((1 - error) / (error or 0.5 / rows) * (classes - 1), 1 + _TIE)
        trees.append(tree)
        votes.append(learning_rate * float(np.log(odds)))
        if error == 0:
            break
        weight = np.where(wrong, data.weight * np.exp(votes[-1]), data.weight)
        data = replace(data, weight=np.maximum(weight * rows / weight.sum(), _MIN_WEIGHT))
    progress(1.0)
    return trees, votes


def _predict(tree: TrainingTree, data: TrainingSet) -> Array:
    count = len(data.weight)
    proportions = tree.totals / tree.totals.sum(1, keepdims=True)
    scores = np.zeros((count, data.target.class_count))
    for level, frontier in tree.descend(Frontier.root(data, np.arange(count), np.ones(count))):
        is_leaf = ~tree.is_split[level]
        leaves = frontier.select_nodes(is_leaf)
        reached = proportions[level][is_leaf][leaves.node]
        np.add.at(scores, leaves.row, leaves.weight[:, None] * reached)
    return scores.argmax(1)
