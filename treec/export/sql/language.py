"""A model's conditions and formulas in SQL."""

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from treec.explain.derived import Definition, Formula
from treec.explain.describe.bounds import cut_bounds
from treec.explain.describe.branches import BranchConditions
from treec.export.language import Language
from treec.export.sql.syntax import ColumnNamer, any_float32, case, chain, double, literal
from treec.export.sql.trees import SqlBranches
from treec.ir import Label, Model, Tree

_LONGEST_SUM = 700  # terms of a formula added strictly in order; more would nest too deeply


class Sql(Language):
    """Conditions are never negated, so that an unknown comparison with NULL is simply false."""

    name = "SQL"
    rounds_to_float32 = True
    takes_output_steps = True
    functions: ClassVar = {"log": "LN", "min": "<=", "max": ">="} | {
        name: name.upper() for name in ("abs", "ceil", "floor", "trunc", "sqrt", "exp", "log10")
    }
    tests: ClassVar = {
        **{operator: "{} " + operator + " {}" for operator in ("<", "<=", ">", ">=", "=")},
        "!=": "{} <> {}",
        "in": "{} IN ({})",
        "not in": "{} NOT IN ({})",
        "missing": "{} IS NULL",
        "present": "{} IS NOT NULL",
    }

    def __init__(self, model: Model, tree: int | None, input_type: DTypeLike) -> None:
        super().__init__(model, tree, input_type)
        self._sides = cache(self._say_sides)  # A booster's trees share their cuts.
        # The prefix keeps these apart from the stages' other columns.
        names = ColumnNamer()
        self.names = {slot: names.plain(f"x_{self.slots[slot].name}") for slot in self.read_slots}
        for definition in self.definitions:
            self.names[definition.feature] = f"derived_{definition.feature}"

    def reference(self, feature: int) -> str:
        """A feature's column in the previous stage."""
        return f"s.{self.names[feature]}"

    def define(self, definition: Definition) -> tuple[str, str]:
        """The name and value of a derived feature's column."""
        cases = [(self.say(condition), self.compute(x)) for condition, x in definition.cases]
        value = double(case(cases, self.compute(definition.otherwise)))
        return self.names[definition.feature], f"NULLIF({value}, 'NaN')"

    def compute(self, formula: Formula) -> str:
        """A formula as an expression."""
        if formula.to_float32:
            return any_float32(f"({self.compute(formula._replace(to_float32=False))})")
        if formula.function in ("min", "max"):  # no such function is in every engine
            a, b = map(self._number, formula.features)
            return case([(f"{a} {self.functions[formula.function]} {b}", a)], b)
        if len(formula.operands) > 2 * _LONGEST_SUM:
            terms = formula.pattern.replace(" - {}", " + -1 * {}").split(" + ")
            formula = formula._replace(pattern=chain(terms, " + "))
        return formula.spell(self._number, literal, self.functions.__getitem__)

    def _number(self, feature: int) -> str:
        """A feature as a number. A category is held as its label's text, and gives its code."""
        if not (labels := self.labels(feature)):
            return self.reference(feature)
        cases = [(self.test(feature, "=", label), str(code)) for code, label in enumerate(labels)]
        return double(case([*cases, (self.test(feature, "present"), str(len(labels)))]))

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
        low, high = (self.test(feature, *bound) for bound in cut_bounds(cut, np.float64))
        if missing_is_low:
            return self.any_of([low, self.test(feature, "missing")]), high
        return low, self.any_of([high, self.test(feature, "missing")])

    def all_of(self, parts: Sequence[str]) -> str:
        return chain(parts, " AND ") or "1 = 1"

    def any_of(self, parts: Sequence[str]) -> str:
        return f"({chain(parts, ' OR ')})" if len(parts) > 1 else "".join(parts) or "1 = 0"

    def operand(self, feature: int, value: Label) -> str:
        return literal(str(value) if feature in self.last_codes else value)
