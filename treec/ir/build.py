"""Ways to make trees and steps without laying out their arrays by hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treec.ir.arrays import Array, offsets, spans
from treec.ir.steps import Step
from treec.ir.tree import Linear, Test, Tree


def tree_from_tests(
    parent: Sequence[int] | Array, tests: Sequence[Sequence[Test]], values: Any, **fields: Any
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


def take_linear(linear: Linear, nodes: Array) -> Linear:
    counts = np.diff(linear.first_term)[nodes]
    terms = spans(linear.first_term[nodes], counts)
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
