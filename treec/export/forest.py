"""What PMML and SPSS syntax share: a tree or a forest, whose splits test the inputs themselves."""

from typing import ClassVar

import numpy as np

from treec.errors import UnsupportedError, option
from treec.explain.describe.branches import BranchConditions
from treec.explain.describe.single_tree import node_answers
from treec.export.language import Language
from treec.ir import STOP, Array, Model, Tree
from treec.lowering.conditions import Condition


class ForestLanguage(Language):
    """Refuses any model but one tree, or trees that are averaged or that vote."""

    functions: ClassVar[dict[str, str]] = {}

    def __init__(self, model: Model, tree: int | None) -> None:
        super().__init__(model, tree)
        self.output = self.model.outputs[0]
        self.votes = self.model.combine.method == "vote" and not self.is_plain_tree
        if len(self.model.outputs) > 1:
            raise self.refusal("a model with several targets", "fit one for each")
        if self.definitions or any(tree.linear for tree in self.model.trees):
            raise self.refusal("linear leaves, or splits on a combination of columns")
        if self.output.abstains:
            raise self.refusal("a vote in which trees may abstain")
        if not self.is_plain_tree:
            self._check_forest()
        for feature in self.read_slots:
            self._check_distinct(feature)

    def refusal(self, what: str, remedy: str = "use treec predict, or SQL") -> UnsupportedError:
        return UnsupportedError(f"treec cannot write {what} as {self.name}; {remedy}")

    def exits(self, tree: Tree) -> list[dict[int, Condition]]:
        """For each node, the condition under which a row goes to each of its targets."""
        branches = BranchConditions(tree, self.last_codes)
        return [branches.exact(node) for node in range(tree.node_count)]

    def node_results(self, tree: Tree) -> tuple[Array, Array | None]:
        """Each node's class number or value, and its probabilities, if there are any."""
        if self.is_plain_tree:
            answers = node_answers(self.model)
            assert answers.predictions is not None
            return answers.predictions[:, 0], answers.probabilities
        if not self.output.labels:
            return tree.values[:, 0], None
        return tree.values.argmax(1) if tree.classes is None else tree.classes, tree.values

    def _check_forest(self) -> None:
        combine, output, trees = self.model.combine, self.output, self.model.trees
        is_whole = all(tree.width == max(len(output.labels), 1) for tree in trees)
        is_unscaled = combine.scale == output.scale == output.divisor == 1 and not any(combine.base)
        total = sum(combine.weights) if self.votes else len(trees)
        is_mean = output.link == "identity" and np.isclose(combine.divisor, total, 1e-12, 0)
        if combine.method == "median":
            raise self.refusal("a median of trees")
        if combine.score_type == "float32":
            raise self.refusal("trees that are added in 32-bit arithmetic")
        if not (is_whole and is_unscaled and (is_mean or output.link == "normalize")):
            raise self.refusal("boosted trees", f"use SQL, or choose a tree with {option('tree')}")
        if output.labels and not self.votes:
            for tree in trees:
                if not np.allclose(tree.values[tree.is_leaf].sum(1), 1, 0, 1e-12):
                    raise self.refusal("a forest whose leaves do not hold probabilities")

    def _check_distinct(self, feature: int) -> None:
        texts = [label for label in self.labels(feature) if isinstance(label, str)]
        if len({text.rstrip(" ") for text in texts}) < len(texts):
            raise self.refusal(
                f"categories of {self.slots[feature].name!r} that differ only in trailing spaces",
                "trim them, and fit again",
            )


def ending_nodes(exits: list[dict[int, Condition]]) -> list[int]:
    """The nodes whose own answer a row can get."""
    return [node for node, own in enumerate(exits) if not own or STOP in own]
