"""A model's conditions and formulas in SQL, and one tree as an expression."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from treec.errors import UnsupportedError, option
from treec.explain.derived import Definition, Formula
from treec.explain.describe.bounds import Bound, ValueSet, cut_bounds
from treec.explain.describe.branches import BranchConditions
from treec.export.language import Language
from treec.export.sql.syntax import ColumnNamer, case, chain, double, literal
from treec.ir import BLEND, DECLINE, STOP, Model, Tree

MAX_CHARACTERS = 100_000_000  # of a query
_LONGEST_SUM = 700  # terms of a formula added strictly in order; more would nest too deeply

SqlBranches = Sequence[Mapping[int, str]]  # for each node, the condition for each target


class Sql(Language):
    """Conditions are never negated, so that an unknown comparison with NULL is simply false."""

    name = "SQL"
    functions: ClassVar = {"log": "LN"} | {
        name: name.upper() for name in ("abs", "ceil", "floor", "trunc", "sqrt", "exp", "log10")
    }

    def __init__(self, model: Model, tree: int | None, input_type: DTypeLike) -> None:
        super().__init__(model, tree, input_type)
        self._sides = cache(self._say_sides)  # A booster's trees share their cuts.
        # The prefix keeps these apart from the stages' other columns.
        names = ColumnNamer()
        self.names = {slot: names.plain(f"x_{self.slots[slot].name}") for slot in self.read_slots}
        for definition in self.definitions:
            self.names[definition.feature] = f"derived_{definition.feature}"

    def column(self, feature: int) -> str:
        """A feature's column in the previous stage."""
        return f"s.{self.names[feature]}"

    def define(self, definition: Definition) -> tuple[str, str]:
        """The name and value of a derived feature's column."""
        cases = [(self.say(condition), self.compute(x)) for condition, x in definition.cases]
        value = double(case(cases, self.compute(definition.otherwise)))
        return self.names[definition.feature], f"NULLIF({value}, 'NaN')"

    def compute(self, formula: Formula) -> str:
        """A formula as an expression."""
        if len(formula.operands) > 2 * _LONGEST_SUM:
            terms = formula.pattern.replace(" - {}", " + -1 * {}").split(" + ")
            formula = formula._replace(pattern=chain(terms, " + "))
        return formula.spell(self._number, literal, self.functions.__getitem__)

    def _labels(self, feature: int) -> list[str]:
        """A category is held as its label's text."""
        is_slot = feature < len(self.slots)
        return [str(label) for label in self.slots[feature].input.categories] if is_slot else []

    def _number(self, feature: int) -> str:
        column, labels = self.column(feature), self._labels(feature)
        if not labels:
            return column
        cases = [(f"{column} = {literal(label)}", str(code)) for code, label in enumerate(labels)]
        return double(case([*cases, (self.present(feature), str(len(labels)))]))

    def tree_branches(self, tree: Tree) -> SqlBranches:
        """The conditions of all of a tree's branches. Binary splits take a quicker route."""
        branches = BranchConditions(tree, self.last_codes)
        found: list[dict[int, str]] = [{}] * tree.node_count
        others = ~tree.is_leaf
        for node, feature, cut, left, right, missing in branches.binary_splits():
            low, high = self._sides(feature, cut, missing == left)
            found[node], others[node] = {left: low, right: high}, False
        for node in others.nonzero()[0].tolist():
            found[node] = {target: self.say(c) for target, c in branches.exact(node).items()}
        return found

    def _say_sides(self, feature: int, cut: float, missing_is_low: bool) -> tuple[str, str]:
        low, high = (self.compare(feature, bound) for bound in cut_bounds(cut, np.float64))
        if missing_is_low:
            return self.any_of([low, self.missing(feature)]), high
        return low, self.any_of([high, self.missing(feature)])

    def all_of(self, parts: Sequence[str]) -> str:
        return chain(parts, " AND ") or "1 = 1"

    def any_of(self, parts: Sequence[str]) -> str:
        return f"({chain(parts, ' OR ')})" if len(parts) > 1 else "".join(parts) or "1 = 0"

    def compare(self, feature: int, bound: Bound) -> str:
        return f"{self.column(feature)} {bound.operator} {literal(bound.value)}"

    def among(self, feature: int, members: ValueSet) -> str:
        column, are_texts = self.column(feature), feature in self.last_codes
        labels = ", ".join(literal(str(x) if are_texts else x) for x in members.labels)
        if len(members.labels) == 1:
            return f"{column} {'<>' if members.negated else '='} {labels}"
        return f"{column} {'NOT IN' if members.negated else 'IN'} ({labels})"

    def missing(self, feature: int) -> str:
        return f"{self.column(feature)} IS NULL"

    def present(self, feature: int) -> str:
        return f"{self.column(feature)} IS NOT NULL"


def nested_case(
    branches: SqlBranches, results: Sequence[str] | Mapping[int, str], margin: str = "    "
) -> str:
    """The result for the node at which a row ends; NULL if it is declined or blended.

    A node's most deeply nested child continues its parent's CASE, so nesting grows only with the
    logarithm of the tree's size. A subtree with one result throughout is not written out.
    """
    same: list[str | None] = [None] * len(branches)  # a subtree's result, if it has only one
    nesting = [0] * len(branches)

    def settled(node: int, target: int) -> str | None:
        return same[target] if target >= 0 else results[node] if target == STOP else "NULL"

    for node in reversed(range(len(branches))):
        if not branches[node]:
            same[node] = results[node]
            continue
        distinct = {settled(node, target) for target in branches[node]}
        same[node] = distinct.pop() if len(distinct) == 1 else None
        if same[node] is None:
            second, first = sorted([0, 0, *(nesting[t] for t in branches[node] if t >= 0)])[-2:]
            nesting[node] = max(first, second + 1)
    if same[0] is not None:
        return same[0]

    lines = ["CASE"]
    stack: list[str | tuple[int, str]] = [f"{margin}END", (0, margin + "  ")]
    while stack:
        if isinstance(item := stack.pop(), str):
            lines.append(item)
            continue
        node, indent = item
        *others, last = sorted(branches[node], key=lambda t: nesting[t] if t >= 0 else 0)
        items: list[str | tuple[int, str]] = []
        for target in others:
            found = settled(node, target)
            items.append(f"{indent}WHEN {branches[node][target]} THEN {found or 'CASE'}")
            items += [] if found else [(target, indent + "  "), f"{indent}END"]
        found = settled(node, last)
        stack += reversed([*items, f"{indent}ELSE {found}" if found else (last, indent)])
    return "\n".join(lines)


def blended_sum(tree: Tree, branches: SqlBranches, score: int) -> str:
    """Each leaf's weight times its value, added in the order that the reference adds them."""
    terms, size = [], 0
    for node, target, factors in _weighted_paths(tree, branches):
        weight = " * ".join(map(double, factors)) or "1"
        if target == DECLINE:
            terms.append(case([(f"{weight} > 0", "NULL")], "0"))
        elif value := float(tree.values[node, score]):
            terms.append(f"{weight} * {literal(value)}")
        size += len(weight)
        check_length(size)
    return double(chain(terms, "\n      + ") or "0")


def _weighted_paths(tree: Tree, branches: SqlBranches) -> Iterator[tuple[int, int, list[str]]]:
    """A branch's factor is 1 if a row takes it, its blend weight if blended, or else 0."""
    assert tree.blend_weights is not None
    children = tree.children()
    stack: list[tuple[int, list[str]]] = [(0, [])]
    while stack:
        node, factors = stack.pop()
        exits = branches[node]
        if not exits:
            yield node, STOP, factors
        for target in (STOP, DECLINE):
            if target in exits:
                yield node, target, [*factors, case([(exits[target], "1")], "0")]
        for child in reversed(children[node]):
            cases = [(exits[child], "1")] if child in exits else []
            if BLEND in exits and (weight := float(tree.blend_weights[child])) > 0:
                cases.append((exits[BLEND], literal(weight)))
            if cases:
                stack.append((child, [*factors, case(cases, "0")]))


def check_length(characters: int) -> None:
    """Refuse a query that has grown too long, before it fills the memory."""
    if characters > MAX_CHARACTERS:
        raise UnsupportedError(
            f"this model's SQL would pass the limit of {MAX_CHARACTERS:,} characters; "
            f"choose one tree with {option('tree')}, or use treec predict"
        )
