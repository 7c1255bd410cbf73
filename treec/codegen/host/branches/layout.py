"""A tree as functions of flat statements, so that neither Jinja nor C nests without bound."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from treec.codegen.host.branches.arms import arrange
from treec.codegen.host.branches.expressions import Expressions, bracket
from treec.ir import DECLINE, STOP, Tree

MAX_NESTING = 10  # a deeper subtree gets a function of its own
MAX_CONDITION_WIDTH = 88

Ending = tuple[int, bool]  # a node, and whether the tree declines there


class Statement(NamedTuple):
    kind: Literal["if", "end", "return", "call"]
    indent: str
    lines: tuple[str, ...] = ()  # of an `if`: alternatives
    ending: Ending = (0, False)  # of a `return`
    node: int = 0  # of a `call`: the subtree's root


@dataclass(frozen=True)
class Function:
    node: int
    statements: tuple[Statement, ...]

    @property
    def reads_row(self) -> bool:
        return self.statements[0].kind != "return"


def lay_out(tree: Tree, is_leaf: list[bool], expressions: Expressions) -> list[Function]:
    """Functions in the order that C needs them: the root's comes last."""
    functions, roots = [], [0]
    for root in roots:
        statements: list[Statement] = []
        pending: list[Statement | tuple[int, int, int]] = [(root, root, 1)]
        while pending:
            item = pending.pop()
            if isinstance(item, Statement):
                statements.append(item)
                continue
            node, target, depth = item
            indent = "    " * depth
            if target in (STOP, DECLINE) or is_leaf[target]:
                ending = (target if target >= 0 else node, target == DECLINE)
                statements.append(Statement("return", indent, ending=ending))
            elif depth > MAX_NESTING:
                statements.append(Statement("call", indent, node=target))
                roots.append(target)
            else:
                arms = arrange(tree.tests(target))
                pending.append((target, arms.otherwise, depth))
                for condition, way in reversed(arms.guarded):
                    opening = Statement("if", indent, _wrap(expressions.terms(condition)))
                    pending += [Statement("end", indent), (target, way, depth + 1), opening]
        functions.append(Function(root, tuple(statements)))
    return functions[::-1]


def _wrap(terms: list[str]) -> tuple[str, ...]:
    """Break a condition at its `||`s, indenting each line by the brackets that are open."""
    if len(terms) == 1 and len(terms[0]) < MAX_CONDITION_WIDTH:
        return (terms[0],)
    whole = " || ".join(map(bracket, terms)) if len(terms) > 1 else terms[0]
    lines: list[str] = []
    depth = 0
    for piece in whole.split(" || "):
        opened = piece.count("(") - piece.count(")")
        if lines and opened == 0 and len(lines[-1]) + len(piece) < MAX_CONDITION_WIDTH:
            lines[-1] += f" || {piece}"
        else:
            lines.append("  " * depth + piece)
        depth += opened
    return tuple(lines)
