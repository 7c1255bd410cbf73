"""Ways to make trees and steps without laying out their arrays by hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from treec.ir.arrays import Array, joined_ranges, offsets
from treec.ir.model import Model
from treec.ir.steps import Cast, Step
from treec.ir.tree import Linear, Test, Tree


def tree_from_tests(
    parent: Sequence[int] | Array, tests: Sequence[Sequence[Test]], values: ArrayLike, **fields: Any
) -> Tree:
    """A tree from each node's parent and tests. `fields` are further fields of `Tree`."""
    flat = [test for node in tests for test in node]
    return Tree(
        parent=np.asarray(parent),
        values=np.asarray(values, np.float64).reshape(len(parent), -1),
        first_test=offsets([len(node) for node in tests]),
        feature=np.array([test.feature for test in flat]),
        match=np.array([test.match for test in flat]),
        missing=np.array([test.missing for test in flat]),
        first_cut=offsets([len(test.cuts) for test in flat]),
        cuts=np.concatenate([[], *(test.cuts for test in flat)]),
        routes=np.concatenate([[], *(test.routes for test in flat)]),
        **fields,
    )


def linear_trees(weights: Array, intercepts: Array, features: Array) -> list[Tree]:
    """A linear model as a tree of one leaf for each score. `weights` is scores x features."""
    trees = []
    for score, (own, intercept) in enumerate(zip(weights, intercepts, strict=True)):
        leaf = Linear(np.array([intercept]), np.array([0, len(own)]), features, own)
        trees.append(tree_from_tests([-1], [[]], [intercept], first_score=score, linear=leaf))
    return trees


def take_linear(linear: Linear, nodes: Array) -> Linear:
    """The linear leaves of just these nodes, in this order."""
    counts = np.diff(linear.first_term)[nodes]
    terms = joined_ranges(linear.first_term[nodes], counts)
    return Linear(
        linear.constant[nodes], offsets(counts), linear.feature[terms], linear.coefficient[terms]
    )


class StepList:
    """Collects a model's steps, and numbers the features that they make."""

    def __init__(self, slot_count: int) -> None:
        self.steps: list[Step] = []
        self.feature_count = slot_count

    def add(self, step: Step) -> Array:
        """Append a step, and return the numbers of its outputs."""
        self.steps.append(step)
        self.feature_count += step.width
        return np.arange(self.feature_count - step.width, self.feature_count)


def renumber_step(step: Step, numbers: Array) -> Step:
    """The step, reading feature `numbers[f]` in place of f. A negative number stands for none."""
    if isinstance(step, Cast) and step.like:
        like = numbers[list(step.like)]
        step = replace(step, like=tuple(like[like >= 0].tolist()))
    return replace(step, features=numbers[step.features].astype(np.int32))


def renumber_tree(tree: Tree, numbers: Array) -> Tree:
    """The tree, reading feature `numbers[f]` in place of f."""
    if linear := tree.linear:
        linear = replace(linear, feature=numbers[linear.feature].astype(np.int32))
    return replace(tree, feature=numbers[tree.feature].astype(np.int32), linear=linear)


def with_first_step(model: Model, step: Step) -> Model:
    """The model with a new first step, whose outputs are read in place of its input slots."""
    slot_count = model.slot_count
    numbers = np.arange(slot_count + sum(later.width for later in model.steps))
    numbers[slot_count:] += step.width
    numbers[step.features] = slot_count + np.arange(step.width)
    return replace(
        model,
        steps=(step, *(renumber_step(later, numbers) for later in model.steps)),
        trees=tuple(renumber_tree(tree, numbers) for tree in model.trees),
    )
