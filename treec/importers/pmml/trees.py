"""From a TreeModel element to one tree of the IR."""

import math
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

import numpy as np

from treec.importers.common import fill_inner_values
from treec.importers.pmml.document import predicate_of, unsupported
from treec.importers.pmml.nodes import NodeContents, TargetClasses, read_contents
from treec.importers.pmml.predicates import TRUE, Predicate, read_predicate
from treec.importers.pmml.scope import Scope
from treec.importers.pmml.splits import ChildRouter, Fallbacks
from treec.ir import BLEND, DECLINE, NEXT, STOP, Array, Test, Tree, tree_from_tests
from treec.ir.guards import require, require_limit

MAX_VALUES = 50_000_000  # nodes times classes

_BLENDING = ("weightedConfidence", "aggregateNodes")
_STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild", *_BLENDING)


@dataclass(frozen=True)
class Purpose:
    """What a tree's values are for."""

    classes: TargetClasses | None  # None in a regression
    use: Literal["alone", "summed", "vote"] = "alone"
    fallback: Array | None = None  # values in place of no prediction; a vote has one more


def read_tree(model: Element, scope: Scope, purpose: Purpose) -> Tree:
    strategy = model.get("missingValueStrategy", "none")
    if strategy not in _STRATEGIES:
        raise unsupported(f"missingValueStrategy {strategy!r}")
    if strategy == "aggregateNodes" and (purpose.use == "summed" or purpose.classes is None):
        raise unsupported("aggregateNodes in a regression or an average")
    builder = _TreeBuilder(model, scope, strategy)
    width = len(purpose.classes.labels) if purpose.classes else 1
    scope.shared.value_count += len(builder.nodes) * width
    require_limit(scope.shared.value_count, MAX_VALUES, "values in its nodes")
    contents = read_contents(builder.nodes, purpose.classes, strategy)
    tree = builder.build(contents, purpose)
    if not contents.has_score[np.flatnonzero(~tree.is_leaf)].any():
        fill_inner_values([tree])
    if purpose.fallback is None:  # a row that this tree turns away gets no prediction at all
        scope.shared.checked = builder.checked_by_root
    return tree


class _TreeBuilder:
    def __init__(self, model: Element, scope: Scope, strategy: str) -> None:
        self._field, self._strategy = scope.tested, strategy
        if_no_child = model.get("noTrueChildStrategy", "returnNullPrediction")
        self._stops = {"returnLastPrediction": True, "returnNullPrediction": False}[if_no_child]
        self.nodes: list[Element] = []  # in preorder
        self._parent: list[int] = []
        self._children: list[list[int]] = []
        stack = [(node, -1) for node in model.findall("Node")]
        require(len(stack) == 1, "a TreeModel needs one root")
        while stack:
            node, parent = stack.pop()
            if parent >= 0:
                self._children[parent].append(len(self.nodes))
            stack += [(child, len(self.nodes)) for child in reversed(node.findall("Node"))]
            self.nodes.append(node)
            self._parent.append(parent)
            self._children.append([])
        self._blend_weights = np.zeros(len(self.nodes))
        self._checked = [scope.shared.checked] * len(self.nodes)

    @property
    def checked_by_root(self) -> frozenset[int]:
        return self._checked[min(1, len(self.nodes) - 1)]

    def build(self, contents: NodeContents, purpose: Purpose) -> Tree:
        tests = [self._tests(node, contents) for node in range(len(self.nodes))]
        root = self._predicate(0)
        if root != TRUE or not (tests[0] or contents.has_score[0]):
            tests[0] = self._gated(root, tests[0], bool(contents.has_score[0]))
        values, named = contents.values, contents.named
        overruled = np.flatnonzero(contents.has_score & (values.argmax(1) != named))
        if purpose.use == "vote":
            values[overruled] = named[overruled, None] == np.arange(values.shape[1])
        declining = [] if purpose.fallback is None else self._add_fallbacks(tests)
        if declining and purpose.fallback is not None:
            values = np.pad(values, ((0, 0), (0, len(purpose.fallback) - values.shape[1])))
            values = np.vstack([values, np.tile(purpose.fallback, (len(declining), 1))])
            named = np.append(named, values[len(named) :].argmax(1))
        weights, ids = np.append(self._blend_weights, np.zeros(len(declining))), self._ids()
        return tree_from_tests(
            self._parent,
            tests,
            values,
            ids=np.append(ids, ids[declining]),
            classes=named if purpose.use == "alone" and len(overruled) else None,
            blend_weights=weights if weights.any() else None,
            statistics=contents.statistics(len(declining)),
        )

    def _predicate(self, node: int, checked: frozenset[int] = frozenset()) -> Predicate:
        return read_predicate(predicate_of(self.nodes[node]), self._field, checked)

    def _tests(self, node: int, contents: NodeContents) -> list[Test]:
        children = self._children[node]
        if not children:
            return []
        targets = [c if self._children[c] or contents.has_score[c] else DECLINE for c in children]
        stop = STOP if contents.has_score[node] else DECLINE
        rules = Fallbacks(
            self._if_unknown(node, targets, stop),
            stop if self._stops else DECLINE,
            self._strategy == "aggregateNodes",
        )
        checked = self._checked[node]
        split = ChildRouter([self._predicate(child, checked) for child in children], targets, rules)
        tests = split.tests()
        if split.starts_with_check and tests[0].feature not in checked:
            checked |= {tests[0].feature}
        for child in children:
            self._checked[child] = checked
        if len(split.blends) > 1:
            raise unsupported(f"{self._strategy} over siblings that test different fields")
        for blended in split.blends:
            self._weigh([children[index] for index in blended], contents)
        return tests

    def _if_unknown(self, node: int, targets: list[int], stop: int) -> int | None:
        if self._strategy == "defaultChild":
            wanted = self.nodes[node].get("defaultChild", "")
            ids = [self.nodes[child].get("id") for child in self._children[node]]
            return targets[ids.index(wanted)] if wanted in ids else DECLINE
        plain = {"none": None, "lastPrediction": stop, "nullPrediction": DECLINE}
        return plain.get(self._strategy, BLEND)

    def _weigh(self, children: list[int], contents: NodeContents) -> None:
        if self._strategy == "aggregateNodes":
            self._blend_weights[children] = 1.0
            return
        rows = contents.rows[children]
        if not 0 < rows.sum() < math.inf:
            raise unsupported("weightedConfidence without each node's recordCount", "export those")
        self._blend_weights[children] = rows / rows.sum()

    def _gated(self, predicate: Predicate, tests: list[Test], has_score: bool) -> list[Test]:
        """The root's tests, behind its own predicate."""
        onward = 0  # no test can lead to the root, so its number is free to mark "go on"
        gate = ChildRouter([predicate], [onward], Fallbacks(None, DECLINE)).tests()
        end = STOP if has_score else DECLINE
        for index, test in enumerate(gate):
            jump = NEXT - (len(gate) - index - 1) if tests else end
            gate[index] = _rerouted(test, onward, jump)
        return gate + tests

    def _add_fallbacks(self, tests: list[list[Test]]) -> list[int]:
        """Give each node that can decline one more leaf to go to instead; return those nodes."""
        declining = [
            node
            for node, own in enumerate(tests)
            if any(test.missing == DECLINE or DECLINE in test.routes for test in own)
        ]
        for node in declining:
            tests[node] = [_rerouted(test, DECLINE, len(tests)) for test in tests[node]]
            tests.append([])
            self._parent.append(node)
        return declining

    def _ids(self) -> Array:
        """The file's own, where all are numbers; else each node's position in the file, from 1."""
        given = [node.get("id", "") for node in self.nodes]
        if all(text.isascii() and text.isdigit() and len(text) < 10 for text in given):
            return np.array([int(text) for text in given])
        return np.arange(1, len(given) + 1)


def _rerouted(test: Test, old: int, new: int) -> Test:
    *routes, missing = (new if target == old else target for target in [*test.routes, test.missing])
    return test._replace(routes=routes, missing=missing)
