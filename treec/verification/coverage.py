"""How much of a model some rows have exercised."""

import numpy as np

from treec.ir import Array, Model, Tree
from treec.ir.arrays import run_indices


class Coverage:
    """Counts the leaves and branches that the reference took."""

    def __init__(self, model: Model) -> None:
        self._trees = model.trees
        # For `reference.answer` to fill in.
        self.taken = [np.zeros(len(t.routes) + len(t.missing), bool) for t in model.trees]

    def leaves(self) -> tuple[int, int]:
        """How many were reached, and how many there are."""
        reached = 0
        for tree, taken in zip(self._trees, self.taken, strict=True):
            nodes = np.unique(np.append(_targets(tree)[taken], 0))
            reached += int(tree.is_leaf[nodes[nodes >= 0]].sum())
        return reached, sum(int(tree.is_leaf.sum()) for tree in self._trees)

    def branches(self) -> tuple[int, int]:
        """The same for branches. A branch is a test with one of its targets."""
        followed = total = 0
        for tree, taken in zip(self._trees, self.taken, strict=True):
            tests = np.append(run_indices(tree.first_route), np.arange(len(tree.missing)))
            branches = (tests << 32) + _targets(tree)
            followed += len(set(branches[taken].tolist()))
            total += len(set(branches.tolist()))
        return followed, total


def _targets(tree: Tree) -> Array:
    return np.concatenate([tree.routes, tree.missing])
