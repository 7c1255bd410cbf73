"""Boosting by SAMME (Zhu, Zou, Rosset and Hastie, 2009), which is AdaBoost for any classes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.grown import Grown
from treec.fit.trees.growth.levels import Progress, portion
from treec.fit.trees.sample import Sample
from treec.ir import Array


def boost(
    sample: Sample,
    grow: Callable[[Sample, Progress], Grown],
    trials: int,
    learning_rate: float,
    progress: Progress,
) -> tuple[list[Grown], list[float]]:
    """Trees and their votes. It stops early at a tree that is perfect, or no better than chance."""
    classes, rows = sample.target.class_count, sample.weight.sum()
    trees: list[Grown] = []
    votes: list[float] = []
    for trial in range(trials):
        tree = grow(sample, portion(progress, trial, trials))
        wrong = _predict(tree, sample) != sample.target.values
        error = sample.weight[wrong].sum() / rows
        if trees and error >= 1 - 1 / classes - 1e-9:
            break
        # A perfect tree is charged half a row, which keeps its vote finite.
        odds = max((1 - error) / (error or 0.5 / rows) * (classes - 1), 1 + 1e-9)
        trees.append(tree)
        votes.append(learning_rate * float(np.log(odds)))
        if error == 0:
            break
        weight = np.where(wrong, sample.weight * np.exp(votes[-1]), sample.weight)
        sample = replace(sample, weight=np.maximum(weight * rows / weight.sum(), 1e-12))
    progress(1.0)
    return trees, votes


def _predict(tree: Grown, sample: Sample) -> Array:
    count = len(sample.weight)
    shares = tree.totals / tree.totals.sum(1, keepdims=True)
    scores = np.zeros((count, sample.target.class_count))
    for level, frontier in tree.descend(Frontier.root(sample, np.arange(count), np.ones(count))):
        is_leaf = ~tree.is_split[level]
        leaves = frontier.of_nodes(is_leaf)
        np.add.at(scores, leaves.row, leaves.weight[:, None] * shares[level][is_leaf][leaves.node])
    return scores.argmax(1)
