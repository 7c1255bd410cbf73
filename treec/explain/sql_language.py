"""SQL's names, literals and conditions, and one tree as an expression."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import ClassVar

from treec.errors import UnsupportedError
from treec.explain.derived import Definition, Formula
from treec.explain.language import Language
from treec.explain.values import Bound, Members
from treec.explain.words import printable
from treec.ir import BLEND, DECLINE, STOP, Label, Model, Tree
from treec.passes.conditions import Condition

LONGEST_CHAIN = 400  # terms joined by one operator; SQLite stops at an expression 1,000 deep
MAX_CHARACTERS = 100_000_000

TreeWays = Sequence[Mapping[int, str]]  # for each node, the condition for each target


class Sql(Language):
    """Conditions are never negated, so that an unknown comparison with NULL is simply false."""

    name = "SQL"
    functions: ClassVar = {"log": "LN"} | {
        name: name.upper() for name in ("abs", "ceil", "floor", "trunc", "sqrt", "exp", "log10")
    }

    def __init__(self, model: Model, tree: int | None) -> None:
        super().__init__(model, tree)
        self._taken: set[str] = set()
        self._columns = {place: self.fresh(slot.name) for place, slot in enumerate(self.slots)}
        for place in self.read_slots:
            if self._columns[place] != identifier(name := self.slots[place].name):
                renamed = printable(self._columns[place])
                self.heading.append(f"It reads {printable(name)} from the column {renamed}.")
        for definition in self.definitions:
            self._columns[definition.feature] = self.fresh(f"derived_{definition.feature}")

    def fresh(self, name: str) -> str:
        """An identifier that no other column has, in any letter case."""
        name = name.replace("\0", "_") or "_"
        names = (name if number == 1 else f"{name}_{number}" for number in count(1))
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return identifier(name)

    def column(self, feature: int) -> str:
        # Qualified, as SQLite would take a quoted name that it cannot find for a string.
        return f"t.{self._columns[feature]}"

    def define(self, definition: Definition) -> tuple[str, str]:
        cases = [(self.say(condition), self.compute(x)) for condition, x in definition.cases]
        return self._columns[definition.feature], case(cases, self.compute(definition.otherwise))

    def compute(self, formula: Formula) -> str:
        return formula.spell(self._number, literal, self.functions.__getitem__)

    def _number(self, feature: int) -> str:
        labels = self.slots[feature].input.categories if feature < len(self.slots) else ()
        column = self.column(feature)
        if not labels:
            return column
        cases = [(f"{column} = {literal(label)}", str(code)) for code, label in enumerate(labels)]
        return case([*cases, (self.present(feature), str(len(labels)))])

    def tree_ways(self, tree: Tree) -> TreeWays:
        ways = self.ways(tree)
        return [self._said(ways.exact(node)) for node in range(tree.node_count)]

    def _said(self, ways: Mapping[int, Condition]) -> dict[int, str]:
        return {target: self.say(condition) for target, condition in ways.items()}

    def all_of(self, parts: Sequence[str]) -> str:
        return chain(parts, " AND ") or "1 = 1"

    def any_of(self, parts: Sequence[str]) -> str:
        return f"({chain(parts, ' OR ')})" if len(parts) > 1 else "".join(parts) or "1 = 0"

    def compare(self, feature: int, bound: Bound) -> str:
        return f"{self.column(feature)} {bound.operator} {literal(bound.value)}"

    def among(self, feature: int, members: Members) -> str:
        column, labels = self.column(feature), ", ".join(map(literal, members.labels))
        if len(members.labels) == 1:
            return f"{column} {'<>' if members.negated else '='} {labels}"
        return f"{column} {'NOT IN' if members.negated else 'IN'} ({labels})"

    def missing(self, feature: int) -> str:
        return f"{self.column(feature)} IS NULL"

    def present(self, feature: int) -> str:
        return f"{self.column(feature)} IS NOT NULL"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Label) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, str):
        return "NULL" if math.isnan(value) else repr(value).replace("inf", "9e999")
    if "\0" in value:
        raise UnsupportedError(f"SQL cannot hold the NUL character in {value!r}; rename it")
    return "'" + value.replace("'", "''") + "'"


def chain(parts: Sequence[str], operator: str) -> str:
    """The parts joined; a long run of them goes in brackets."""
    while len(parts) > LONGEST_CHAIN:
        starts = range(0, len(parts), LONGEST_CHAIN)
        parts = [f"({operator.join(parts[start : start + LONGEST_CHAIN])})" for start in starts]
    return operator.join(parts)


def case(cases: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    whens = "".join(f"WHEN {condition} THEN {result} " for condition, result in cases)
    return f"CASE {whens}ELSE {otherwise} END" if whens else otherwise


def nested_case(ways: TreeWays, result: Callable[[int], str], margin: str = "    ") -> str:
    """The `result` of the node at which a row ends; NULL if it is declined or blended.

    A node's most deeply nested child continues its parent's CASE, so nesting grows only with the
    logarithm of the tree's size. A subtree with one result throughout is not written out.
    """
    same: list[str | None] = [None] * len(ways)
    nesting = [0] * len(ways)

    def settled(node: int, target: int) -> str | None:
        return same[target] if target >= 0 else result(node) if target == STOP else "NULL"

    for node in reversed(range(len(ways))):
        results = {settled(node, target) for target in ways[node]} or {result(node)}
        same[node] = results.pop() if len(results) == 1 else None
        if same[node] is None:
            second, first = sorted([0, 0, *(nesting[t] for t in ways[node] if t >= 0)])[-2:]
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
        *others, last = sorted(ways[node], key=lambda target: nesting[target] if target >= 0 else 0)
        items: list[str | tuple[int, str]] = []
        for target in others:
            found = settled(node, target)
            items.append(f"{indent}WHEN {ways[node][target]} THEN {found or 'CASE'}")
            items += [] if found else [(target, indent + "  "), f"{indent}END"]
        found = settled(node, last)
        stack += reversed([*items, f"{indent}ELSE {found}" if found else (last, indent)])
    return "\n".join(lines)


def blended_sum(tree: Tree, ways: TreeWays, score: int) -> str:
    """Each ending's weight times its value, added in the order that the reference adds them."""
    terms, size = [], 0
    for node, target, factors in _weighted_endings(tree, ways):
        weight = " * ".join(factors) or "1"
        if target == DECLINE:
            terms.append(case([(f"{weight} > 0", "NULL")], "0"))
        elif value := float(tree.values[node, score]):
            terms.append(f"{weight} * {literal(value)}")
        if (size := size + len(weight)) > MAX_CHARACTERS:
            raise too_long()
    return "(" + (chain(terms, "\n      + ") or "0.0") + ")"


def _weighted_endings(tree: Tree, ways: TreeWays) -> Iterator[tuple[int, int, list[str]]]:
    """A branch's factor is 1 where a row takes it, its share where the row is blended, else 0."""
    assert tree.blend_weights is not None
    children = tree.children()
    stack: list[tuple[int, list[str]]] = [(0, [])]
    while stack:
        node, factors = stack.pop()
        onward = ways[node]
        if not onward:
            yield node, STOP, factors
        for target in (STOP, DECLINE):
            if target in onward:
                yield node, target, [*factors, case([(onward[target], "1")], "0")]
        for child in reversed(children[node]):
            cases = [(onward[child], "1")] if child in onward else []
            if BLEND in onward and (share := float(tree.blend_weights[child])) > 0:
                cases.append((onward[BLEND], literal(share)))
            if cases:
                stack.append((child, [*factors, case(cases, "0")]))


def too_long() -> UnsupportedError:
    return UnsupportedError(
        f"this model's SQL would pass the limit of {MAX_CHARACTERS:,} characters; "
        "choose one tree with --tree, or use treec predict"
    )
