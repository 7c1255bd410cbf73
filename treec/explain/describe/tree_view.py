"""One tree's nodes in words and numbers: all that a listing or picture of it says."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from treec.explain.derived import linear_leaf
from treec.explain.describe.branches import BranchConditions, PrimarySplit, decision_paths
from treec.explain.describe.extent import node_index
from treec.explain.describe.footnotes import (
    derived_feature_notes,
    missing_code_notes,
    window_notes,
    without_missing_codes,
)
from treec.explain.describe.phrases import Phrase, Phraser
from treec.explain.describe.single_tree import method_name, node_answers, single_tree
from treec.explain.describe.titles import column_title, value_titles
from treec.ir import BLEND, DECLINE, STOP, Array, Model, Statistics
from treec.lowering import fold
from treec.lowering.conditions import AnyOf, Condition, Within
from treec.wording import number, plural, printable

_FALLBACKS = {  # what may become of a row that takes no branch
    STOP: "the node's own answer stands",
    DECLINE: "there is no prediction",
    BLEND: "the branches' answers are blended by weight",
}
_LOWEST_LOG = -700  # exp() underflows a little below this


@dataclass
class NodeView:
    """One node. A number is NaN, and a text empty, where the model does not record it."""

    index: int  # in the tree's arrays
    id: int  # as the source library numbers it
    depth: int
    branch: Phrase | None  # the condition that leads here from the parent
    rows: float
    unweighted_rows: float = math.nan
    missing_rows: float = math.nan  # those of its parent that lacked the value for the split
    answer: str = ""
    chosen: int = -1  # the class that it predicts
    proportions: Array | None = None  # of each class
    counts: Array | None = None
    value: float = math.nan
    mean: float = math.nan  # of its training rows; a booster's value is not that
    deviation: float = math.nan
    split_on: str = ""
    statistics: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    parent: "NodeView | None" = field(default=None, repr=False, compare=False)
    children: list["NodeView"] = field(default_factory=list)
    hidden: int = 0  # how many nodes below it are past the depth shown

    @property
    def confidence(self) -> float:
        """The proportion of the class that it predicts."""
        return math.nan if self.proportions is None else float(self.proportions[self.chosen])

    def lineage(self) -> list["NodeView"]:
        """The nodes from the root down to this one."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]


class TreeView:
    """A tree's `title`, its `nodes` in preorder, and its `notes`. Thresholds have `digits`.

    With `node`, an id, the nodes are that one and those down to `max_depth` levels below it.
    `root` is always the whole tree's.
    """

    def __init__(
        self,
        model: Model,
        tree: int | None = None,
        max_depth: int | None = None,
        digits: int = 6,
        node: int | None = None,
    ) -> None:
        alone, missing_codes = without_missing_codes(single_tree(model, tree or 0))
        self._model = fold(alone)
        [self._tree] = self._model.trees
        self.phraser = Phraser(self._model, digits)
        self._conditions = BranchConditions(self._tree, self.phraser.last_codes)
        self._answers = node_answers(self._model)
        self._statistics = self._tree.statistics or Statistics()
        self._fallbacks = [target for target in _FALLBACKS if self._tree.uses(target)]
        self._children, self._ids = self._tree.children(), self._tree.node_ids
        self._depth = int(self._tree.depths().max())
        self._splits: dict[int, PrimarySplit] = {}

        outputs = self._model.outputs
        self.target = ", ".join(column_title(o) if o.name else "prediction" for o in outputs)
        self._labels = [[printable(x) for x in value_titles(output)] for output in outputs]
        self.labels = self._labels[0] if len(outputs) == 1 else []
        self.root = self._node(0, 0, None)
        top = self._descend(node_index(self._tree, node))
        self.nodes = self._preorder(top, top.depth + (math.inf if max_depth is None else max_depth))
        self.title = self._title(model, tree or 0)
        self.notes = self._way_down(top) + self._split_notes()
        self.notes += missing_code_notes(self._model, missing_codes, self.phraser)
        self.notes += derived_feature_notes(self._model, self.phraser) + window_notes(model)
        if model.output_steps:
            self.notes.append(f"After the trees: {printable(model.output_steps.description)}.")

    def branches(self, node: int) -> Mapping[int, Condition]:
        """The condition for each of a node's targets. A node at the depth limit has none."""
        return self._splits[node].branches if node in self._splits else {}

    def conditions_to(self, node: NodeView) -> list[Condition] | None:
        """What a row must meet to reach a node, merged by feature. None if no row can."""
        steps = {
            above.index: {below.index: self.branches(above.index).get(below.index, AnyOf(()))}
            for above, below in pairwise(node.lineage())
        }
        path = next(decision_paths(lambda index: steps.get(index, {})), None)
        return None if path is None else path.conditions

    def _descend(self, index: int) -> NodeView:
        """The node at an index. Each of its ancestors keeps only the branch that leads to it."""
        path, node = [index], self.root
        while path[-1]:
            path.append(int(self._tree.parent[path[-1]]))
        for step in reversed(path[:-1]):
            self._add_split(node)
            split = self._splits[node.index]
            only = {step: split.branches.get(step, AnyOf(()))}
            self._splits[node.index] = split._replace(branches=only)
            node = next(child for child in node.children if child.index == step)
        return node

    def _way_down(self, top: NodeView) -> list[str]:
        """A note of the conditions that lead to a branch."""
        if top is self.root:
            return []
        if (conditions := self.conditions_to(top)) is None:
            return [f"No value leads to node {top.id}."]
        return [f"Node {top.id} is reached by: {'; '.join(map(self.phraser.say, conditions))}."]

    def _preorder(self, top: NodeView, max_depth: float) -> list[NodeView]:
        sizes = [1] * self._tree.node_count
        for child, parent in reversed(list(enumerate(self._tree.parent.tolist()))[1:]):
            sizes[parent] += sizes[child]
        nodes, stack = [], [top]
        while stack:
            nodes.append(node := stack.pop())
            if node.depth >= max_depth:
                node.hidden = sizes[node.index] - 1
            elif self._children[node.index]:
                self._add_split(node)
                stack += reversed(node.children)
        return nodes

    def _node(self, index: int, depth: int, branch: Phrase | None) -> NodeView:
        known = self._statistics
        node = NodeView(index, int(self._ids[index]), depth, branch, _at(known.rows, index))
        node.unweighted_rows = _at(known.unweighted_rows, index)
        node.mean = _at(known.mean, index)
        if self.labels and known.class_counts is not None:
            counts = known.class_counts[index]
            if len(counts) == len(self.labels) and counts.sum() > 0:
                node.counts, node.proportions = counts, counts / counts.sum()
                node.rows = counts.sum() if math.isnan(node.rows) else node.rows
        # Boosters and some files leave the values of inner nodes at zero, which is no answer.
        is_blank = self._children[index] and not self._tree.values[index].any()
        is_recorded = node.counts is not None or _at(known.mean, index) == 0
        if not is_blank or is_recorded or STOP in self._fallbacks:
            self._add_answer(node)
        return node

    def _add_answer(self, node: NodeView) -> None:
        predictions, probabilities = self._answers.predictions, self._answers.probabilities
        assert predictions is not None
        found = predictions[node.index].tolist()
        if not self._model.is_classifier:
            node.answer = ", ".join(map(number, found))
            node.value = found[0] if len(found) == 1 else math.nan
            node.deviation = _at(self._statistics.deviation, node.index)
            formula = None if self._children[node.index] else linear_leaf(self._tree, node.index)
            if formula and formula.features:
                node.answer = formula.spell(self.phraser.name, number)
            return
        pairs = zip(self._labels, found, strict=True)
        node.answer = ", ".join(labels[c] if c >= 0 else "none" for labels, c in pairs)
        node.chosen = found[0]
        lacks_counts = self.labels and node.counts is None and node.chosen >= 0
        if lacks_counts and probabilities is not None:
            own = probabilities[node.index]
            node.proportions = own if np.isfinite(own).all() else None

    def _add_split(self, node: NodeView) -> None:
        name, say = self.phraser.name, self.phraser.say
        branches, surrogates = self._conditions.primary(node.index)
        start, end = self._tree.first_test[node.index : node.index + 2]
        first, *others = self._tree.feature[start:end].tolist()
        on_one = all(isinstance(c, Within) and c.feature == first for c in branches.values())
        if not on_one or self.phraser.is_nominal(first):  # there is no order of values to follow
            order = sorted(branches, key=lambda t: self._ids[t] if t >= 0 else math.inf)
            branches = {target: branches[target] for target in order}
        self._splits[node.index] = PrimarySplit(branches, surrogates)
        node.split_on = ", ".join(map(name, [first] if on_one else dict.fromkeys([first, *others])))
        node.statistics = _split_statistics(self._statistics, node.index)
        if surrogates:
            node.remarks.append("surrogates: " + ", ".join(map(name, surrogates)))
        if len(self._fallbacks) > 1:
            node.remarks += [f"if {say(c)}, {_FALLBACKS[t]}" for t, c in branches.items() if t < 0]
        reachable = [child for child in branches if child >= 0]
        for child in reachable + [c for c in self._children[node.index] if c not in branches]:
            condition = branches.get(child, AnyOf(()))
            if on_one and isinstance(condition, Within):
                branch = self.phraser.phrase(condition)
            else:
                said = "otherwise" if surrogates and child not in branches else say(condition)
                branch = Phrase(said, said)
            below = self._node(child, node.depth + 1, branch)
            below.parent, below.missing_rows = node, _at(self._statistics.missing_rows, node.index)
            node.children.append(below)

    def _title(self, model: Model, tree: int) -> str:
        which = f", tree {tree} (of {len(model.trees):,})" if len(model.trees) > 1 else " tree"
        target = f" for {self.target}" if any(o.name for o in self._model.outputs) else ""
        leaves = plural(int(self._tree.is_leaf.sum()), "leaf", "leaves")
        size = f"{plural(self._tree.node_count, 'node')}, {leaves}"
        title = f"{printable(method_name(model))}{which}{target}: {size}, depth {self._depth}"
        top = self.nodes[0]
        return title if top is self.root else f"{title}; the branch at node {top.id}"

    def _split_notes(self) -> list[str]:
        notes = []
        if any(node.hidden for node in self.nodes):
            notes.append(f"Shown to depth {max(n.depth for n in self.nodes)} of {self._depth}.")
        if any(split.surrogates for split in self._splits.values()):
            notes.append("Where a split's value is missing, its surrogates decide, in order.")
        if len(self._fallbacks) == 1:
            notes.append(f"Where no branch applies, {_FALLBACKS[self._fallbacks[0]]}.")
        return notes


def _at(array: Array | None, node: int) -> float:
    return math.nan if array is None else float(array[node])


def _split_statistics(known: Statistics, node: int) -> list[str]:
    parts = []
    if math.isfinite(statistic := _at(known.statistic, node)):
        parts.append(f"{printable(known.criterion or 'Statistic')} = {number(statistic, 6)}")
    freedoms = (_at(known.freedom, node), _at(known.residual_freedom, node))
    if finite := [number(freedom) for freedom in freedoms if math.isfinite(freedom)]:
        parts.append(f"df = {', '.join(finite)}")
    if not math.isnan(log_p := _at(known.log_p, node)):
        parts.append(f"adj. p = {_p_value(log_p)}")
    return parts


def _p_value(log_p: float) -> str:
    """Written from its logarithm, as a strong predictor's p-value is too small for a float."""
    if log_p > _LOWEST_LOG or math.isinf(log_p):
        p = math.exp(min(log_p, 0))
        return f"{p:.3f}" if p >= 0.001 or not p else f"{p:.1e}"
    exponent, fraction = divmod(log_p / math.log(10), 1)
    return f"{10**fraction:.1f}e{exponent:.0f}"
