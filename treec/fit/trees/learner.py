"""A learner that is set up for one table: all that it takes to split or grow any node."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from treec import ir
from treec.fit.trees.growth.blocks import SplitSearch
from treec.fit.trees.growth.builder import SizeLimits
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import LevelSplits
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels.routing import NodeTests
from treec.fit.trees.loss import Loss
from treec.fit.trees.to_ir import make_tree
from treec.fit.trees.training_set import TrainingSet


class Splitter(Protocol):
    """How a learner finds and scores splits."""

    def __call__(self, frontier: Frontier, depth: int) -> LevelSplits:
        """Each node's best split, where it is good enough."""

    def search(self, frontier: Frontier) -> SplitSearch:
        """Each column's best split at each node."""

    def split_on(self, frontier: Frontier, search: SplitSearch, column: ir.Array) -> LevelSplits:
        """Each node's best split on its entry of `column`, however poor, if there is one."""

    def score(self, frontier: Frontier, tests: NodeTests) -> ir.Array:
        """The statistics of one node's first test, which pays no penalty for a search."""

    def adopt(self, frontier: Frontier, test: NodeTests) -> LevelSplits:
        """One node's given test, with its statistics and the learner's rule for missing values."""


@dataclass(frozen=True)
class Learner:
    """While a tree grows, its totals are `scale` times those that the model records."""

    data: TrainingSet
    root: Frontier
    splitter: Splitter
    limits: SizeLimits
    loss: Loss  # chooses each node's answer
    pruning_loss: Loss  # of the scaled totals
    criterion: str  # the name of the splits' statistic
    scale: ir.Array | float = 1.0
    blends: ir.Array | None = None  # per column: whether a split on it divides undecided rows
    prune: Callable[[TrainingTree, Frontier], TrainingTree] | None = None  # its own, node by node

    def to_ir(self, tree: TrainingTree) -> ir.Tree:
        unscaled = replace(tree, totals=tree.totals / self.scale)
        return make_tree(self.data, unscaled, self.loss, self.criterion)
