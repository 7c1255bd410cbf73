"""One tree in words and figures: what every listing and picture says."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from treec.errors import OptionError
from treec.explain.derived import definitions, linear_leaf
from treec.explain.describe.branches import BranchConditions, PrimarySplit
from treec.explain.describe.missing_codes import without_missing_codes
from treec.explain.describe.phrases import Phrase, Phraser
from treec.explain.describe.single_tree import method_name, node_answers, single_tree
from treec.ir import BLEND, DECLINE, STOP, Array, Model, Statistics
from treec.lowering import fold
from treec.lowering.conditions import AnyOf, Condition, Within
from treec.wording import number, plural, printable

FALLBACKS = {
    STOP: "the node's own answer stands",
    DECLINE: "there is no prediction",
    BLEND: "the branches' answers are blended by weight",
}
_MOST_DEFINITIONS = 40


@dataclass
class NodeView:
    """Figures are NaN, and texts empty, where the model does not record them."""

    index: int  # in the tree's arrays
    id: int
    depth: int
    branch: Phrase | None  # what leads here
    rows: float
    unweighted_rows: float = math.nan
    answer: str = ""
    chosen: int = -1  # the class that it predicts
    probabilities: Array | None = None  # of each class
    counts: Array | None = None
    value: float = math.nan
    deviation: float = math.nan
    split_on: str = ""
    statistics: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    children: list["NodeView"] = field(default_factory=list)
    hidden: int = 0  # nodes below it that are past the depth shown

    @property
    def confidence(self) -> float:
        return math.nan if self.probabilities is None else float(self.probabilities[self.chosen])


class TreeView:
    def __init__(self, model: Model, tree: int | None, max_depth: int | None, digits: int) -> None:
        if max_depth is not None and max_depth < 0:
            raise OptionError("the depth to show must be 0 or more")
        alone, self._missing_codes = without_missing_codes(single_tree(model, tree or 0))
        self._model = fold(alone)
        [self._tree] = self._model.trees
        self.phraser = Phraser(self._model, digits)
        self._branches = BranchConditions(self._tree, self.phraser.last_codes)
        self._answers = node_answers(self._model)
        self._statistics = self._tree.statistics or Statistics()
        self._fallbacks = [target for target in FALLBACKS if self._tree.uses(target)]
        self._children, self._ids = self._tree.children(), self._tree.node_ids
        self._splits: dict[int, PrimarySplit] = {}

        outputs = self._model.outputs
        self.target = ", ".join(printable(o.name or "prediction") for o in outputs)
        self.labels = [printable(x) for x in outputs[0].labels] if len(outputs) == 1 else []
        self.nodes = self._preorder(math.inf if max_depth is None else max_depth)
        self.title = self._title(model, tree or 0)
        self.notes = self._notes()

    def branches(self, node: int) -> Mapping[int, Condition]:
        """The branches out of a node; none where the view ends."""
        return self._splits[node].branches if node in self._splits else {}

    def _preorder(self, max_depth: float) -> list[NodeView]:
        sizes = [1] * self._tree.node_count
        for child, parent in reversed(list(enumerate(self._tree.parent.tolist()))[1:]):
            sizes[parent] += sizes[child]
        nodes, stack = [], [self._node(0, 0, None)]
        while stack:
            nodes.append(node := stack.pop())
            if node.depth >= max_depth:
                node.hidden = sizes[node.index] - 1
            elif self._children[node.index]:
                self._split(node)
                stack += reversed(node.children)
        return nodes

    def _node(self, index: int, depth: int, branch: Phrase | None) -> NodeView:
        known = self._statistics
        node = NodeView(index, int(self._ids[index]), depth, branch, _figure(known.rows, index))
        node.unweighted_rows = _figure(known.unweighted_rows, index)
        if self.labels and known.class_counts is not None:
            counts = known.class_counts[index]
            if len(counts) == len(self.labels) and counts.sum() > 0:
                node.counts, node.probabilities = counts, counts / counts.sum()
                node.rows = counts.sum() if math.isnan(node.rows) else node.rows
        # Boosters and some files leave the values of inner nodes at zero.
        stops = STOP in self._fallbacks
        is_blank = self._children[index] and not self._tree.values[index].any()
        if not is_blank or node.counts is not None or _figure(known.mean, index) == 0 or stops:
            self._answer(node)
        return node

    def _answer(self, node: NodeView) -> None:
        assert self._answers.predictions is not None
        found = self._answers.predictions[node.index].tolist()
        if not self._model.is_classifier:
            node.answer = ", ".join(map(number, found))
            node.value = found[0] if len(found) == 1 else math.nan
            node.deviation = _figure(self._statistics.deviation, node.index)
            formula = None if self._children[node.index] else linear_leaf(self._tree, node.index)
            if formula and formula.features:
                node.answer = formula.spell(self.phraser.name, number)
            return
        pairs = zip(self._model.outputs, found, strict=True)
        node.answer = ", ".join(printable(o.labels[c]) if c >= 0 else "none" for o, c in pairs)
        node.chosen = found[0]
        probabilities = self._answers.probabilities
        if (
            self.labels
            and node.probabilities is None
            and probabilities is not None
            and node.chosen >= 0
        ):
            node.probabilities = (
                probabilities[node.index] if np.isfinite(probabilities[node.index]).all() else None
            )

    def _split(self, node: NodeView) -> None:
        branches, surrogates = self._splits[node.index] = self._branches.primary(node.index)
        start, end = self._tree.first_test[node.index : node.index + 2]
        first, *others = self._tree.feature[start:end].tolist()
        single = all(isinstance(c, Within) and c.feature == first for c in branches.values())
        tested = [first] if single else dict.fromkeys([first, *others])
        node.split_on = ", ".join(map(self.phraser.name, tested))
        node.statistics = _test_figures(self._statistics, node.index)
        if surrogates:
            node.remarks.append("surrogates: " + ", ".join(map(self.phraser.name, surrogates)))
        if len(self._fallbacks) > 1:
            fallbacks = [target for target in branches if target < 0]
            node.remarks += [
                f"if {self.phraser.say(branches[t])}, {FALLBACKS[t]}" for t in fallbacks
            ]
        reachable = [child for child in branches if child >= 0]
        for child in reachable + [c for c in self._children[node.index] if c not in branches]:
            condition = branches.get(child, AnyOf(()))
            if single and isinstance(condition, Within):
                branch = self.phraser.phrase(condition)
            else:
                said = (
                    self.phraser.say(condition)
                    if child in branches or not surrogates
                    else "otherwise"
                )
                branch = Phrase(said, said)
            node.children.append(self._node(child, node.depth + 1, branch))

    def _title(self, model: Model, tree: int) -> str:
        which = f", tree {tree} (of {len(model.trees):,})" if len(model.trees) > 1 else " tree"
        named = any(output.name for output in self._model.outputs)
        target = f" for {self.target}" if named else ""
        leaves = plural(int(self._tree.is_leaf.sum()), "leaf", "leaves")
        size = f"{plural(self._tree.node_count, 'node')}, {leaves}"
        return f"{printable(method_name(model))}{which}{target}: {size}, depth {self._depth}"

    @property
    def _depth(self) -> int:
        return int(self._tree.depths().max())

    def _notes(self) -> list[str]:
        notes = []
        if any(node.hidden for node in self.nodes):
            notes.append(f"Shown to depth {max(n.depth for n in self.nodes)} of {self._depth}.")
        if any(split.surrogates for split in self._splits.values()):
            notes.append("Where a split's value is missing, its surrogates decide, in order.")
        if len(self._fallbacks) == 1:
            notes.append(f"Where no branch applies, {FALLBACKS[self._fallbacks[0]]}.")
        return notes + self._missing_notes() + self._definitions()

    def _missing_notes(self) -> list[str]:
        """Which numbers count as missing, in the columns that the tree reads."""
        read = set(self._model.tree_features().tolist())
        read.update(source for d in definitions(self._model, read) for source in d.sources)
        columns: dict[str, list[str]] = {}
        for slot, codes in self._missing_codes.items():
            if slot in read:
                listed = " or ".join(dict.fromkeys(codes))
                columns.setdefault(listed, []).append(self.phraser.name(slot))
        every = {tuple(self._missing_codes.get(x, ())) for x in range(self._model.slot_count)}
        if len(every) == 1:
            return [f"In every column, {listed} counts as missing." for listed in columns]
        return [f"In {', '.join(names)}, {x} counts as missing." for x, names in columns.items()]

    def _definitions(self) -> list[str]:
        """What the derived features are: in full if that is short, else what they are made of."""
        name, say, shown = self.phraser.name, self.phraser.say, self.phraser.derived
        slots = self._model.slots
        needed = definitions(self._model, shown)
        cases = sum(len(definition.cases) for definition in needed)
        if len(needed) + cases <= _MOST_DEFINITIONS and not any(s.input.encoder for s in slots):
            return [
                f"{name(d.feature)} = "
                + "".join(f"{x.spell(name, number)} if {say(c)}, else " for c, x in d.cases)
                + d.otherwise.spell(name, number)
                for d in needed
                if name(d.feature) not in map(name, d.sources)
            ]
        lines = []
        for feature in shown:
            read = {source for d in definitions(self._model, [feature]) for source in d.sources}
            inputs = dict.fromkeys(slots[f].input.name for f in sorted(read) if f < len(slots))
            lines.append(f"{name(feature)} is computed from {', '.join(map(printable, inputs))}.")
        return lines


def _figure(array: Array | None, node: int) -> float:
    return math.nan if array is None else float(array[node])


def _test_figures(statistics: Statistics, node: int) -> list[str]:
    figures = []
    if math.isfinite(statistic := _figure(statistics.statistic, node)):
        figures.append(f"{printable(statistics.criterion or 'Statistic')} = {number(statistic, 6)}")
    freedoms = (_figure(array, node) for array in (statistics.freedom, statistics.residual_freedom))
    if known := [number(freedom) for freedom in freedoms if math.isfinite(freedom)]:
        figures.append(f"df = {', '.join(known)}")
    if not math.isnan(log_p := _figure(statistics.log_p, node)):
        figures.append(f"adj. p = {_probability(log_p)}")
    return figures


def _probability(log_p: float) -> str:
    """From the logarithm, as a strong predictor's p is too small for a float."""
    if log_p > -700 or math.isinf(log_p):
        p = math.exp(min(log_p, 0))
        return f"{p:.3f}" if p >= 0.001 or not p else f"{p:.1e}"
    exponent, fraction = divmod(log_p / math.log(10), 1)
    return f"{10**fraction:.1f}e{exponent:.0f}"
